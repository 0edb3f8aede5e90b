// One refresh of one feed: download, check, and replace its entries.
import { type AddressRange, formatRange, readRange } from '../common/address.ts';
import { WeirgateError } from '../common/errors.ts';
import { digest } from '../common/keys.ts';
import { warn } from '../common/warning.ts';
import type { Engine } from '../engine/engine.ts';
import { syncAndSweep } from '../engine/lists/revise.ts';
import { type PreparedList, type Row, unpack } from '../list-files/prepare-list.ts';
import { prepareInThread } from '../list-files/thread.ts';
import { hourOf, proxiesPage, ruleSetsPage } from '../telemetry/statistics/pages.ts';
import { download, FeedError } from './download.ts';
import { entryCount, removeEntries, replaceEntries } from './entries.ts';
import { type Feed, newState } from './feed.ts';
import type { FeedState } from './page.ts';

/** Half of what a store holds, so that one feed cannot crowd out operators and rules. */
const MAX_FEED_ENTRIES = 500_000;

/** A feed binds every policy on the store, so it spares the proxies that any of them has published. */
async function fleetProxies(engine: Engine): Promise<AddressRange[]> {
  const hour = hourOf(engine.now());
  const ruleSets = await engine.pages.read([hour - 1, hour].map(ruleSetsPage));
  const pages = await engine.pages.read(ruleSets.flatMap((page) => [...page.keys()].map(proxiesPage)));
  return pages.flatMap((page) => [...page.keys()].map(readRange));
}

/** The reader's message quotes the file, and an error page may repeat the secret that it was sent. */
function unreadable({ problem }: WeirgateError): FeedError {
  if (!problem.startsWith('nothing was imported')) return new FeedError(problem.replace(/\. .*|\.$/s, ''));
  const [, line] = /^[^']*?\b(line \d+)/.exec(problem) ?? [];
  return new FeedError(`this is not a list, or it has a mistake${line ? ` on ${line}` : ''}`);
}

function checkIsPlausible({ addresses, keys, share }: PreparedList, { list, maxPercent }: Feed): void {
  if (100 * share > maxPercent) {
    const effect = `${list === 'ban' ? 'ban' : 'exempt'} ${Number((100 * share).toFixed(1))}% of the internet`;
    throw new FeedError(`the list would ${effect}, and maxPercent is ${maxPercent}`);
  }
  if (addresses === 0) throw new FeedError('the list has no address that can be used');
  // Any word reads as a key, and so does an error page in plain text.
  if (keys > addresses) throw new FeedError('most of its lines are not addresses');
  if (addresses > MAX_FEED_ENTRIES)
    throw new FeedError(`the list has more than ${MAX_FEED_ENTRIES.toLocaleString('en-US')} entries`);
}

function* rowsOf({ slices }: PreparedList): Generator<Row[]> {
  for (const slice of slices) yield unpack(slice);
}

async function updateCopy(
  engine: Engine,
  feed: Feed,
  { copy, skipped }: Partial<FeedState>,
  signal: AbortSignal,
): Promise<Pick<FeedState, 'copy' | 'skipped'>> {
  const { name, list, ipv6Prefix } = feed;
  await syncAndSweep(engine);
  await removeEntries(engine, name, signal, [list === 'ban' ? 'allow' : 'ban']);
  const sparedProxies = [...feed.trustedProxies, ...(await fleetProxies(engine))];
  const madeWith = digest([feed.settings, ...new Set(sparedProxies.map(formatRange).sort())].join());
  const isIntact = copy?.madeWith === madeWith && copy.entries === entryCount(engine.lists, name);
  const downloaded = await download(feed, isIntact ? copy : {}, signal);
  if (!downloaded) return { copy, skipped };

  const { bytes: content, ...validators } = downloaded;
  const prepared = await prepareInThread({ content, list, ipv6Prefix, sparedProxies }).catch((error: unknown) => {
    throw error instanceof WeirgateError ? unreadable(error) : error;
  });
  checkIsPlausible(prepared, feed);
  await replaceEntries(engine, feed, rowsOf(prepared), signal);
  const entries = entryCount(engine.lists, name);
  return { copy: { ...validators, entries, madeWith }, skipped: prepared.skipped + prepared.keys };
}

/** Gives the feed's new state. A list that fails leaves the entries as they were. Rejects only once `signal` aborts. */
export async function refresh(engine: Engine, feed: Feed, last: FeedState, signal: AbortSignal): Promise<FeedState> {
  const attempt = { ...newState(feed), triedAt: engine.now() };
  try {
    return { ...attempt, ...(await updateCopy(engine, feed, last, signal)), refreshedAt: engine.now() };
  } catch (error) {
    signal.throwIfAborted();
    const problem = (error as Error).message.replace(/\.$/, '');
    const isStoreAtFault = error instanceof WeirgateError && error.code.startsWith('STORE_');
    if (problem !== last.problem) {
      const outcome = isStoreAtFault ? 'It will be tried again.' : 'Its entries stay as they were.';
      const warning = `the feed '${feed.name}' (${attempt.source}) was not refreshed: ${problem}. ${outcome}`;
      warn('WEIRGATE_FEED', warning);
    }
    // The store may have failed half way, and then the entries are of neither copy.
    const copy = isStoreAtFault ? undefined : last.copy;
    return { ...last, ...attempt, copy, problem, failures: (last.failures ?? 0) + 1 };
  }
}
