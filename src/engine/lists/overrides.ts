// Finds the count that applies to a check. It is the first of: the key's own quota, its stored plan, the call's quota,
// the call's plan, a stored quota for all, and the rule's own count.
import type { Calendar } from '../../algorithms/calendar.ts';
import { anchoredAt } from '../../options/anchor.ts';
import { type Plan, type PlanLimit, planNamed } from '../../options/plans.ts';
import { valueFor } from '../../options/take.ts';
import { type Check, withCount } from '../check.ts';
import type { Limit, Rule } from '../rule.ts';
import { type Entry, inForce, type Lists } from './lists.ts';

/** The subject of a quota for all. */
export const EVERY_KEY = '*';

function quotaIn(lists: Lists, scopes: readonly string[], key: string, now: number): Entry | undefined {
  for (let index = 0; index < scopes.length; index++) {
    const entry = inForce(lists.scoped('quota', scopes[index])?.forKey(key), now);
    if (entry) return entry;
  }
  return undefined;
}

export function ownQuota(lists: Lists, limit: Limit, key: string, now: number): Entry | undefined {
  return quotaIn(lists, limit.quotaScopes, key, now);
}

export function quotaForAll(lists: Lists, limit: Limit, now: number): Entry | undefined {
  return quotaIn(lists, limit.quotaForAllScopes, EVERY_KEY, now);
}

/** Rules share stored plans, so one that this rule does not name is passed over. */
export function storedPlan(lists: Lists, { plans, planScopes }: Rule, key: string, now: number): Entry | undefined {
  if (plans.length === 0) return undefined;
  for (let index = 0; index < planScopes.length; index++) {
    const entry = inForce(lists.scoped('plan', planScopes[index])?.forKey(key), now);
    if (entry && planNamed(plans, entry.plan)) return entry;
  }
  return undefined;
}

export function limitUnder(plan: Plan | undefined, limit: Limit): PlanLimit | undefined {
  return plan && (valueFor(plan.limits, limit.name) as PlanLimit | undefined);
}

/** A stored date that is corrupt must not fail the decision. */
function calendarFor({ limit, calendar }: Check, anchor: Entry['anchor']): Calendar | undefined {
  try {
    return limit.calendar && anchor !== undefined ? anchoredAt(limit.calendar, anchor) : calendar;
  } catch {
    return calendar;
  }
}

/** The check with the count, burst and billing date in force. The same object if nothing overrides them. */
export function withOverrides(lists: Lists, check: Check, now: number): Check {
  const { rule, limit, key } = check;
  // A limit that is not the rule's own, such as the spacing of outbound calls, already follows the count in force.
  if (limit !== rule.limits[0] && !rule.limits.includes(limit)) return check;
  const own = ownQuota(lists, limit, key, now)?.quota;
  const stored = storedPlan(lists, rule, key, now);
  const plan = stored ? planNamed(rule.plans, stored.plan) : check.plan;
  const planned = limitUnder(plan, limit);
  const count =
    own ??
    (stored && planned?.count) ??
    (check.hasCallQuota ? check.count : undefined) ??
    planned?.count ??
    quotaForAll(lists, limit, now)?.quota ??
    check.count;
  if (!plan && count === check.count) return check;
  return withCount(check, count, planned?.burst, plan, calendarFor(check, stored?.anchor));
}
