import { type Address, formatRange, rangeAround, rangeOfKey, widthOf } from '../../common/address.ts';
import { spellingsOf } from '../../common/keys.ts';
import type { Checks } from '../check.ts';
import { POLICY_SCOPE } from '../rule.ts';
import type { EntryPlace, ListName, Lists } from './lists.ts';
import { EVERY_KEY } from './overrides.ts';

/** The ranges that hold an address, the narrowest first, from a prefix of `maxBits` on. */
function* rangePlaces(
  list: ListName,
  scope: string,
  address: Address,
  maxBits = widthOf(address),
): Generator<EntryPlace> {
  for (let bits = maxBits; bits >= 0; bits--) {
    yield { list, scope, kind: 'address', subject: formatRange(rangeAround(address, bits)) };
  }
}

function* keyPlaces(list: ListName, scope: string, key: string): Generator<EntryPlace> {
  for (const subject of spellingsOf(key)) yield { list, scope, kind: 'key', subject };
}

/**
 * Every place at which `applyLists` could find an entry for a call. They come in runs, and whoever has been given one
 * place of a run before has been given the rest of it too.
 */
export function* placesFor(
  checks: Checks,
  address: Address | undefined,
  lists: Lists,
): Generator<Iterable<EntryPlace>> {
  if (address !== undefined) {
    for (const list of ['allow', 'ban'] as const) yield rangePlaces(list, POLICY_SCOPE, address);
    for (const { list, scope } of lists.expectedFeeds) yield rangePlaces(list, scope, address);
  }
  for (const { rule, limit, key } of checks) {
    for (const scope of limit.quotaScopes) yield keyPlaces('quota', scope, key);
    yield limit.quotaForAllScopes.map((scope) => ({ list: 'quota', scope, kind: 'key', subject: EVERY_KEY }));
    if (rule.plans.length > 0) for (const scope of rule.planScopes) yield keyPlaces('plan', scope, key);
    if (rule.keyKind === 'limiter') yield [{ list: 'pause', scope: rule.scope, kind: 'key', subject: key }];
    const range = rule.keyKind === 'limiter' ? rangeOfKey(key) : undefined;
    for (const scope of rule.keyScopes) {
      for (const list of scope === rule.scope ? (['allow', 'ban'] as const) : (['ban'] as const)) {
        yield keyPlaces(list, scope, key);
        if (range) yield rangePlaces(list, scope, range.base, range.bits);
      }
    }
  }
}
