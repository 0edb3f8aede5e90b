import type { Engine } from '../engine/engine.ts';
import { entryCount, feedsInLists } from '../feeds/entries.ts';
import { FeedPage } from '../feeds/page.ts';
import { hasConflict } from '../feeds/precedence.ts';
import type { Feed, ImportApi } from './api.ts';

/** Every feed that an instance has, or that still has entries. */
export async function listFeeds(engine: Engine): ReturnType<ImportApi['feeds']> {
  await engine.listStore.sync();
  const page = await FeedPage.read(engine);
  const inLists = feedsInLists(engine.lists);
  const names = new Set([...page.names(), ...inLists.keys()]);
  const feeds = [...names].sort().map((name): Feed => {
    const state = page.stateOf(name);
    const { list = inLists.get(name), source = '', everyMs = 0, skipped = 0 } = state ?? {};
    const { refreshedAt, triedAt, problem } = state ?? {};
    const health = problem !== undefined ? 'failing' : refreshedAt === undefined ? 'loading' : 'ok';
    // Entries are restored if Redis loses its data, and the page is not. A feed that is being removed has no state either.
    const isRecordLost = !state && (page.keptUntil(name) ?? Infinity) > engine.now();
    return {
      name,
      list: list === 'allow' ? 'allowlist' : 'bans',
      source,
      everyMs,
      status: page.isInUse(name) ? health : isRecordLost ? 'unknown' : 'unused',
      entries: entryCount(engine.lists, name),
      skipped,
      refreshedAt,
      triedAt,
      problem,
      hasConflict: hasConflict(name, page),
    };
  });
  return { now: engine.now(), feeds };
}
