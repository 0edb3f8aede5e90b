// The entries of the blacklist and the allowlist as operators see them, and the ids by which one entry is chosen.
import { parseRange } from '../common/address.ts';
import { invalidOption, WeirgateError } from '../common/errors.ts';
import { spellingsOf } from '../common/keys.ts';
import { belongsTo } from '../engine/lists/batches.ts';
import { type Subject, toListing } from '../engine/lists/list-editor.ts';
import { type Entry, entryId, type Lists } from '../engine/lists/lists.ts';
import { limiterOfScope } from '../engine/rule.ts';
import type { Listing } from './api.ts';
import { binding, origin } from './wording.ts';

/** With its start, so that the id of one ban never stands for a later one of the same client. */
export function idOf(entry: Entry): string {
  return `${entry.since}~${Buffer.from(entryId(entry)).toString('base64url')}`;
}

/** The lists must be in sync. */
export function entryWithId(lists: Lists, id: unknown, now: number): Entry {
  const place = /^[\d.]+~([\w-]+)$/.exec(typeof id === 'string' ? id : '')?.[1];
  if (place === undefined) throw invalidOption('expected the id of an entry, as the lists give it', 'id');
  const entry = lists.entries.get(Buffer.from(place, 'base64url').toString());
  if (entry && idOf(entry) === id && entry.until > now) return entry;
  throw new WeirgateError('ENTRY_CHANGED', 'that entry has ended or been changed meanwhile, so nothing was removed.');
}

export function listingOf(entry: Entry): Listing {
  const limiter = limiterOfScope(entry.scope);
  return { ...toListing(entry), ...(limiter !== undefined && { limiter }), id: idOf(entry) };
}

/** Whether the words that are shown beside an entry's key hold `search`, which is in lower case. */
export function listingHasText(entry: Entry, search: string): boolean {
  const { scope, rule, reason, until, feed } = entry;
  const kind = feed !== undefined ? 'feed' : rule === undefined ? 'manual' : 'automatic';
  const has = (text: string | undefined): boolean => text !== undefined && text.toLowerCase().includes(search);
  // Nearly every entry has one of these words, so a part of one finds nothing.
  if (search === kind || (search === 'until lifted' && until === Infinity)) return true;
  if (belongsTo(entry, search)) return true;
  const limiter = limiterOfScope(scope);
  return (
    has(reason) ||
    ((rule ?? feed) !== undefined && has(origin({ origin: kind, rule, feed }))) ||
    has(binding({ limiter }))
  );
}

/** The entries of policies and limiters that name one of `subjects`, those that have ended included. */
export function entriesNaming(lists: Lists, list: 'ban' | 'allow', subjects: readonly Subject[]): Entry[] {
  const found = lists.scopesOf(list).flatMap((scope) =>
    subjects.flatMap(({ kind, subject }): (Entry | undefined)[] => {
      // To a limiter an address is a key like any other.
      const isKey = kind === 'key' || limiterOfScope(scope) !== undefined;
      const keys = isKey ? spellingsOf(subject).map((key) => lists.scoped(list, scope)!.named(key)) : [];
      return kind === 'key' ? keys : [...keys, lists.entries.get(entryId({ list, scope, kind, subject }))];
    }),
  );
  return [...new Set(found)].filter((entry) => entry !== undefined);
}

/** The entries in force that name one of `subjects`, or are a range around one. The lists must be in sync. */
export function entriesAbout(lists: Lists, list: 'ban' | 'allow', subjects: readonly Subject[], now: number): Entry[] {
  const found = new Set(entriesNaming(lists, list, subjects));
  for (const scope of lists.scopesOf(list)) {
    for (const { kind, subject } of subjects) {
      const range = (kind === 'address' || limiterOfScope(scope) !== undefined) && parseRange(subject);
      if (!range) continue;
      lists.scoped(list, scope)!.ranges.find(range.base, (_, entry) => {
        if (parseRange(entry.subject)!.bits <= range.bits) found.add(entry);
        return entry;
      });
    }
  }
  return [...found].filter(({ until }) => until > now);
}
