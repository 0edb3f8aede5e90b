import { parseRange } from '../../../common/address.ts';
import type { Revision } from '../../../engine/lists/list-store.ts';
import { type Entry, entryId, type EntryPlace, feedOfScope, withEndlessTimes } from '../../../engine/lists/lists.ts';
import { type Keyspace, LIST_SHARD } from '../keyspace.ts';

/** The keys of lists.lua, in its order. */
export function listKeys(keyspace: Keyspace): string[] {
  return ['entries', 'changes', 'expiries', 'pending'].map((name) => keyspace.named(LIST_SHARD, name));
}

/** A change for lists.lua. JSON writes Infinity as null. */
export function putting(entry: Entry, condition = '', restored?: true): string {
  const { since, until, keepUntil, reason, rule, offences, quota, plan, anchor, batch, covered } = entry;
  const value = JSON.stringify({
    since,
    until,
    keepUntil,
    reason,
    rule,
    offences,
    quota,
    plan,
    anchor,
    batch,
    covered,
    restored,
  });
  return [condition, keepUntil === Infinity ? 'inf' : keepUntil, entryId(entry), value].join('\n');
}

export function removing(place: EntryPlace): string {
  return `\n\n${entryId(place)}\n`;
}

/** No entry began at 0, so that condition holds only where there is none. */
export function revising({ id, before, after }: Revision): string {
  const condition = before ? `<${before.since + 1}` : '0';
  return after ? putting(after, condition) : `${condition}\n\n${id}\n`;
}

/** Writes back an entry, or the removal of one at the time given, unless Redis has a later change to it. */
export function restoring(id: string, change: Entry | number): string {
  return typeof change === 'number' ? `<${change + 1}\n\n${id}\n` : putting(change, `<${change.since}`, true);
}

export function isRestored(value: string): boolean {
  return value.endsWith('"restored":true}');
}

/** lists.lua gives the time of its removal in place of an entry. Infinity for anything else. */
export function removalTime(value: string): number {
  return /^\d+$/.test(value) ? Number(value) : Infinity;
}

/** Undefined for an entry that was removed, or that is corrupt. */
export function readEntry(id: string, value: string): Entry | undefined {
  if (!value.startsWith('{')) return undefined;
  try {
    const [list, scope, kind, subject] = JSON.parse(id) as [Entry['list'], string, Entry['kind'], string];
    const { since, until, keepUntil, reason, rule, offences, quota, plan, anchor, batch, covered } = JSON.parse(
      value,
    ) as Entry;
    const isPlaced =
      ['ban', 'allow', 'quota', 'plan', 'pause'].includes(list) &&
      typeof scope === 'string' &&
      typeof subject === 'string';
    if (!isPlaced || typeof since !== 'number' || (kind === 'address' && !parseRange(subject))) return undefined;
    const times = { since, until: until ?? Infinity, keepUntil: keepUntil ?? Infinity };
    const origin = { feed: feedOfScope(scope), batch, covered: covered?.map(withEndlessTimes) };
    return { list, scope, kind, subject, ...times, reason, rule, offences, quota, plan, anchor, ...origin };
  } catch {
    return undefined;
  }
}
