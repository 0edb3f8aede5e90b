import { type Address, parseAddress } from './address.ts';
import type { Check } from './check.ts';
import { type Entry, type Lists, longerLasting, POLICY_SCOPE, type Shelf } from './lists.ts';

function inForce(entry: Entry | undefined, now: number): Entry | undefined {
  return entry && entry.until > now ? entry : undefined;
}

function lookUp(shelf: Shelf, { key, limit }: Check, now: number): Entry | undefined {
  const entry = shelf.keys.size > 0 ? shelf.forKey(key) : undefined;
  const address = shelf.ranges.size > 0 && limit.rule.identity === 'limiter' ? parseAddress(key) : undefined;
  return inForce(address === undefined ? entry : shelf.forAddress(address, entry), now);
}

/**
 * Applies the lists to a call, and returns the ban that refuses it, if any. An allowed address exempts the whole call.
 * An allowed key exempts only the checks of that key, because a client may be free to send any key.
 */
export function screen(lists: Lists, checks: Check[], address: Address | undefined, now: number): Entry | undefined {
  let ban: Entry | undefined;
  let allowedAddress = false;
  if (address !== undefined) {
    const shelves = lists.shelves(POLICY_SCOPE);
    allowedAddress = inForce(shelves.allow.forAddress(address), now) !== undefined;
    if (!allowedAddress) ban = inForce(shelves.ban.forAddress(address), now);
  }
  for (const check of checks) {
    const { overrides, rule } = check.limit;
    if (overrides.keys.size > 0) check.count = overrides.forKey(check.key)?.quota ?? check.count;
    check.exempt =
      allowedAddress || (rule.shelves.length > 0 && lookUp(rule.shelves[0].allow, check, now) !== undefined);
    if (check.exempt) continue;
    for (const shelves of rule.shelves) {
      const found = lookUp(shelves.ban, check, now);
      if (found) ban = longerLasting(ban, found);
    }
  }
  return ban;
}

/** The checks that a store has to count. */
export function counted(checks: Check[]): Check[] {
  return checks.some((check) => check.exempt) ? checks.filter((check) => !check.exempt) : checks;
}
