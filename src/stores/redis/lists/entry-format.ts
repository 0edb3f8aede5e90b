import { parseRange } from '../../../common/address.ts';
import { type Entry, entryId, type EntryPlace } from '../../../engine/lists/lists.ts';
import { type Keyspace, LIST_SHARD } from '../keyspace.ts';

/** The keys of lists.lua, in its order. */
export function listKeys(keyspace: Keyspace): string[] {
  return ['entries', 'changes', 'expiries', 'pending'].map((name) => keyspace.named(LIST_SHARD, name));
}

/** A change for lists.lua. JSON writes Infinity as null. */
export function putting(entry: Entry, replacedSince = ''): string {
  const { since, until, keepUntil, reason, rule, offences, quota } = entry;
  const value = JSON.stringify({ since, until, keepUntil, reason, rule, offences, quota });
  return [replacedSince, keepUntil === Infinity ? 'inf' : keepUntil, entryId(entry), value].join('\n');
}

export function removing(place: EntryPlace): string {
  return `\n\n${entryId(place)}\n`;
}

/** Undefined for an entry that was removed, or that is corrupt. */
export function readEntry(id: string, value: string): Entry | undefined {
  if (value === '') return undefined;
  try {
    const [list, scope, kind, subject] = JSON.parse(id) as [Entry['list'], string, Entry['kind'], string];
    const { since, until, keepUntil, reason, rule, offences, quota } = JSON.parse(value) as Entry;
    const isPlaced =
      ['ban', 'allow', 'quota'].includes(list) && typeof scope === 'string' && typeof subject === 'string';
    if (!isPlaced || typeof since !== 'number' || (kind === 'address' && !parseRange(subject))) return undefined;
    const times = { since, until: until ?? Infinity, keepUntil: keepUntil ?? Infinity };
    return { list, scope, kind, subject, ...times, reason, rule, offences, quota };
  } catch {
    return undefined;
  }
}
