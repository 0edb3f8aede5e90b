// A feed's entries have a scope of their own, so they never meet an operator's or another feed's.
import { SegmentedMap } from '../common/segmented-map.ts';
import { forEachInSlices, yieldToTraffic } from '../common/slices.ts';
import type { Engine } from '../engine/engine.ts';
import { type Entry, entryId, feedScope, type Lists, MAX_ENTRIES } from '../engine/lists/lists.ts';
import { findEntries, reviseSlice, slicesOf } from '../engine/lists/revise.ts';
import type { Row } from '../list-files/prepare-list.ts';
import type { FeedDefinition } from '../options/feeds.ts';

type FeedList = FeedDefinition['list'];

const LISTS = ['ban', 'allow'] as const;

/** The feeds that have entries, and the list that those are on. */
export function feedsInLists(lists: Lists): Map<string, FeedList> {
  return new Map(LISTS.flatMap((list) => lists.feeds(list).map(({ feed }) => [feed!, list] as const)));
}

export function entryCount(lists: Lists, name: string, among: readonly FeedList[] = LISTS): number {
  return among.reduce((sum, list) => sum + (lists.scoped(list, feedScope(name))?.ranges.size ?? 0), 0);
}

async function remove(engine: Engine, entries: readonly Entry[], signal: AbortSignal): Promise<void> {
  for (const slice of slicesOf(entries)) {
    signal.throwIfAborted();
    await reviseSlice(engine, slice, () => undefined);
  }
}

/** The lists must be in sync. */
export async function removeEntries(
  engine: Engine,
  name: string,
  signal: AbortSignal,
  among: readonly FeedList[] = LISTS,
): Promise<void> {
  if (entryCount(engine.lists, name, among) === 0) return;
  const isMeant = ({ feed, list }: Entry): boolean => feed === name && among.includes(list as FeedList);
  await remove(engine, await findEntries(engine, isMeant), signal);
}

/** Writes only the difference, so an address that stays in the feed is never let go. The lists must be in sync. */
export async function replaceEntries(
  engine: Engine,
  { name: feed, list }: FeedDefinition,
  slices: Iterable<Row[]>,
  signal: AbortSignal,
): Promise<void> {
  const { lists } = engine;
  const [scope, since] = [feedScope(feed), engine.now()];
  const stale = new SegmentedMap<string, Entry>();
  await forEachInSlices(lists.entries, ([id, entry]) => entry.feed === feed && stale.set(id, entry));

  const writes: Entry[] = [];
  let added = 0;
  for (const rows of slices) {
    for (const [kind, subject, ownReason] of rows) {
      if (kind === 'key') continue;
      const reason = ownReason ?? undefined;
      const entry = { list, scope, kind, subject, since, until: Infinity, keepUntil: Infinity, reason, feed };
      const id = entryId(entry);
      const current = lists.entries.get(id);
      if (current) stale.delete(id);
      else added++;
      if (!current || current.reason !== reason) writes.push(entry);
    }
    await yieldToTraffic();
  }
  lists.checkRoom(added - stale.size);

  // New entries go in first if there is room, as one may take the place of a range that is going.
  const leaving = [...stale.values()];
  if (lists.entries.size + added > MAX_ENTRIES) await remove(engine, leaving.splice(0), signal);
  for (const slice of slicesOf(writes)) {
    signal.throwIfAborted();
    await reviseSlice(engine, slice, (current, entry) => {
      if (!current) return entry;
      return current.reason === entry.reason ? current : { ...entry, since: Math.max(since, current.since + 1) };
    });
  }
  await remove(engine, leaving, signal);
}
