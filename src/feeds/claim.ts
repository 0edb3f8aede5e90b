import type { Engine } from '../engine/engine.ts';
import { claimField, FeedPage, writeFeedPage } from './page.ts';

/** Another instance takes over this long after the one at work has died. */
const CLAIM_MS = 6000;
const RENEW_MS = 2000;

/**
 * Runs `work` unless another instance is working on the feed. Each writes its claim before it looks for others, so two
 * never both go on; both may give way, and try again later. `work` is given the page as it then stood.
 */
export async function withClaim(
  engine: Engine,
  name: string,
  instance: string,
  work: (page: FeedPage) => Promise<void>,
): Promise<void> {
  const field = claimField(name, instance);
  const claim = (): Promise<void> => writeFeedPage(engine, { [field]: { until: engine.now() + CLAIM_MS } });
  await claim();
  const renewal = setInterval(() => void claim().catch(() => {}), RENEW_MS).unref();
  try {
    const page = await FeedPage.read(engine);
    if (!page.isClaimedByOther(name, instance)) await work(page);
  } finally {
    clearInterval(renewal);
    await writeFeedPage(engine, {}, [field]);
  }
}
