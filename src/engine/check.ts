import { randomInt } from 'node:crypto';
import type { Terms } from '../algorithms/algorithm.ts';
import { inField, invalidOption } from '../common/errors.ts';
import { readKey, valueId } from '../common/keys.ts';
import { detach } from '../common/text.ts';
import { isRecord } from '../common/values.ts';
import { type Plan, requestedPlan } from '../options/plans.ts';
import { checkNames, checkTakeOptions, readTakeOptions, type TakeOptions, valueFor } from '../options/take.ts';
import type { Limit, Rule } from './rule.ts';

export interface CounterName {
  readonly limit: Limit;
  readonly key: string;
}

/** The question that a call asks of one limit for one key. It never changes, and it survives JSON. */
export interface Check extends Terms {
  readonly rule: Rule;
  readonly limit: Limit;
  readonly key: string;
  /** The call's plan. The first step of a decision applies it, or puts the key's stored plan in its place. */
  readonly plan: Plan | undefined;
  /** Whether `count` is the call's own `quota`, and not the rule's. */
  readonly hasCallQuota: boolean;
}

export type Checks = readonly Check[];

/** The answer to a check. It never changes either. */
export interface CheckResult {
  readonly check: Check;
  /** The units in use after the call. */
  readonly used: number;
  readonly remaining: number;
  /** How long until `remaining` grows. */
  readonly resetMs: number;
  /** Above 0 if the check has no room for its cost. */
  readonly retryAfterMs: number;
  /** Set if the cost was charged. A refund needs it. */
  readonly chargeId: number | undefined;
  /** The store's time when it answered; 0 if no counter was read. */
  readonly at: number;
  readonly answeredBy: Answerer | undefined;
  /** Why a refusal may not be the client's fault: charges that may be refunded, or an outage's estimate of the usage. */
  readonly doubt: 'unsettled' | 'estimate' | undefined;
  /** For a reservation: its charge to the count of unsettled units. */
  readonly unsettled: CheckResult | undefined;
}

/**
 * Who answered in the store's place: this process during an outage, the refusal cache, a pause, or the allowlist, which
 * also stands for an unlimited plan.
 */
type Answerer = 'fallback' | 'cache' | 'allowlist' | 'pause';

export function createCheck(
  rule: Rule,
  limit: Limit,
  key: string,
  cost = 1,
  count = limit.count,
  calendar = limit.calendar,
  lease = limit.maxHoldMs === undefined ? undefined : { id: newLeaseId(), holdMs: limit.maxHoldMs },
): Check {
  const capacity = capacityOf(count, limit.burst);
  return {
    rule,
    limit,
    key,
    cost,
    count,
    capacity,
    calendar,
    lease,
    value: 0,
    isReservation: false,
    plan: undefined,
    hasCallQuota: false,
  };
}

function capacityOf(count: number, burst: number | undefined): number {
  return burst === undefined || count === 0 || count === Infinity ? count : burst;
}

/** A count of Infinity is unlimited, and such a check never reaches a counter. */
export function withCount(
  check: Check,
  count: number,
  burst = check.limit.burst,
  plan = check.plan,
  calendar = check.calendar,
): Check {
  const { rule, limit, key, cost, lease, value, isReservation, hasCallQuota } = check;
  const capacity = capacityOf(count, burst);
  return { rule, limit, key, cost, count, capacity, calendar, lease, value, isReservation, plan, hasCallQuota };
}

/** The same check for another attempt, as no two may share a lease. */
export function withNewLease(check: Check): Check {
  return check.lease ? { ...check, lease: { id: newLeaseId(), holdMs: check.lease.holdMs } } : check;
}

/** A copy to keep, whose key does not keep alive the text from which it was cut. */
export function detached(check: Check): Check {
  const key = detach(check.key);
  return { ...check, key };
}

function newLeaseId(): number {
  return randomInt(2 ** 48 - 1);
}

/** The same check with a lease that ends after `holdMs` at the latest. */
export function heldFor(check: Check, holdMs: number): Check {
  const { lease } = check;
  return lease && holdMs < lease.holdMs ? { ...check, lease: { id: lease.id, holdMs } } : check;
}

/**
 * Reads a call's arguments into one check for each of the rule's limits. Throws before anything is charged.
 * `isCallQuota` is false where `options.quota` is a rule's fixed value, which plans and quotas for all replace.
 */
export function checksFor(rule: Rule, keys: unknown, options?: TakeOptions, isCallQuota = true): Check[] {
  const { limits } = rule;
  checkNames(keys, limits, 'INVALID_KEY');
  if (options) checkTakeOptions(options, limits);
  const key = isRecord(keys) ? keys : readKey(keys);
  const plan = options && requestedPlan(rule, options.plan);
  const checks = [checkFor(rule, limits[0], key, options, plan, isCallQuota)];
  for (let index = 1; index < limits.length; index++)
    checks.push(checkFor(rule, limits[index], key, options, plan, isCallQuota));
  return checks;
}

function keyByName(keys: Record<string, unknown>, name: string): string {
  return inField(name, () => readKey(valueFor(keys, name)));
}

function checkFor(
  rule: Rule,
  limit: Limit,
  keys: string | Record<string, unknown>,
  options: TakeOptions | undefined,
  plan: Plan | undefined,
  isCallQuota: boolean,
): Check {
  const key = typeof keys === 'string' ? keys : keyByName(keys, limit.name);
  if (!options) return createCheck(rule, limit, key);
  const { cost, count, calendar } = readTakeOptions(options, limit, rule.limits);
  // Nobody has seen it yet, so it needs no copy.
  const check: { -readonly [Field in keyof Check]: Check[Field] } = createCheck(
    rule,
    limit,
    key,
    cost,
    count,
    calendar,
  );
  check.plan = plan;
  check.hasCallQuota = isCallQuota && valueFor(options.quota, limit.name) !== undefined;
  if (options.distinct !== undefined) check.value = valueId(String(options.distinct));
  return check;
}

/** Throws if the checks are to be charged to a limit on different values, and have no value. */
export function requireValue(checks: Checks): void {
  const { value, limit } = checks[0];
  if (value > 0 || limit.algorithm !== 'distinct') return;
  throw invalidOption(
    `this counts different values, so a call has to give one, as in { distinct: 'alice' }`,
    'distinct',
  );
}

export function createResult(
  check: Check,
  used = 0,
  resetMs = 0,
  retryAfterMs = 0,
  at = 0,
  chargeId?: number,
  answeredBy?: Answerer,
): CheckResult {
  const remaining = used < check.capacity ? check.capacity - used : 0;
  return {
    check,
    used,
    remaining,
    resetMs,
    retryAfterMs,
    chargeId,
    at,
    answeredBy,
    doubt: undefined,
    unsettled: undefined,
  };
}

/** What the result would be if its charge were taken back. */
export function withoutCharge(result: CheckResult): CheckResult {
  const { check, resetMs, chargeId, at, answeredBy } = result;
  const used = result.used - check.cost;
  return chargeId === undefined
    ? result
    : createResult(check, used, used > 0 ? resetMs : 0, 0, at, undefined, answeredBy);
}

/** The results in the order of `checks`. A check that has none is not read, and counts as answered by `others`. */
export function inOrderOf(checks: Checks, results: readonly CheckResult[], others?: Answerer): CheckResult[] {
  const byCheck = results.length > 0 ? new Map(results.map((result) => [result.check, result])) : undefined;
  return checks.map((check) => byCheck?.get(check) ?? createResult(check, 0, 0, 0, 0, undefined, others));
}

export function isRefused(result: CheckResult): boolean {
  return result.retryAfterMs > 0;
}

/** The order of limits: the longest wait first, and then the least room. */
export function tighterFirst(a: CheckResult, b: CheckResult): number {
  return b.retryAfterMs - a.retryAfterMs || a.remaining - b.remaining || b.resetMs - a.resetMs;
}
