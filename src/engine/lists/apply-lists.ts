import { type Address, parseAddress, rangeOfKey } from '../../common/address.ts';
import type { Check, Checks } from '../check.ts';
import { POLICY_SCOPE } from '../rule.ts';
import { type Entry, inForce, type ListName, type Lists, longerLasting, type ScopedList } from './lists.ts';
import { withOverrides } from './overrides.ts';

/** A call's checks as the lists leave them. */
export interface ListedChecks {
  /** The ban that refuses the call. */
  readonly ban: Entry | undefined;
  /** With the counts that quotas and plans give. */
  readonly checks: Checks;
  /** Those of them that are not exempt. */
  readonly counted: Checks;
}

/** The policies' ban or allowance for an address, which may be a feed's. */
export function entryForAddress(lists: Lists, list: ListName, address: Address, now: number): Entry | undefined {
  const own = inForce(lists.scoped(list, POLICY_SCOPE)?.ranges.find(address, longerLasting), now);
  const feeds = lists.feeds(list);
  for (let index = 0; index < feeds.length; index++) {
    const fed = feeds[index].ranges.find(address);
    if (fed) return longerLasting(own, fed);
  }
  return own;
}

/** A limiter's key may be an address or a range, such as an IPv6 prefix. A listed range that holds all of it covers it. */
function rangeEntryFor({ ranges }: ScopedList, key: string): Entry | undefined {
  const address = parseAddress(key);
  if (address !== undefined) return ranges.find(address, longerLasting);
  const range = rangeOfKey(key);
  return range && ranges.find(range.base, longerLasting, range.bits);
}

function entryForKey(scoped: ScopedList | undefined, { rule, key }: Check, now: number): Entry | undefined {
  if (!scoped) return undefined;
  const entry = scoped.forKey(key);
  const range = scoped.ranges.size > 0 && rule.keyKind === 'limiter' ? rangeEntryFor(scoped, key) : undefined;
  return inForce(range ? longerLasting(entry, range) : entry, now);
}

/**
 * Undefined if the lists leave the call as it is. An allowed address exempts the whole call. An allowed key exempts only
 * the checks of that key, because a client may be free to send any key. An unlimited plan lifts no ban.
 * With `isCountsOnly`, quotas and plans apply, and bans and allowances do not.
 */
export function applyLists(
  lists: Lists,
  given: Checks,
  address: Address | undefined,
  isCountsOnly: boolean,
  now: number,
): ListedChecks | undefined {
  lists.sweep(now);
  let checks = given;
  let hasUnlimited = false;
  for (let index = 0; index < given.length; index++) {
    const check = withOverrides(lists, given[index], now);
    if (check === given[index]) continue;
    checks = given.length === 1 ? [check] : checks.with(index, check);
    hasUnlimited ||= check.count === Infinity;
  }
  let counted = hasUnlimited ? checks.filter(({ count }) => count < Infinity) : checks;
  if (isCountsOnly || lists.haveCountsOnly) return checks === given ? undefined : { ban: undefined, checks, counted };
  if (address !== undefined && entryForAddress(lists, 'allow', address, now))
    return { ban: undefined, checks, counted: [] };

  let ban = address === undefined ? undefined : entryForAddress(lists, 'ban', address, now);
  for (const check of checks) {
    const { keyScopes, scope } = check.rule;
    if (keyScopes.length > 0 && entryForKey(lists.scoped('allow', scope), check, now)) {
      counted = counted.filter((other) => other !== check);
      continue;
    }
    for (const keyScope of keyScopes) {
      const found = entryForKey(lists.scoped('ban', keyScope), check, now);
      if (found) ban = longerLasting(ban, found);
    }
  }
  return ban || counted !== given ? { ban, checks, counted } : undefined;
}
