import { WeirgateError } from '../common/errors.ts';
import { after, all, type MaybePromise } from '../common/maybe-promise.ts';
import { isRecord } from '../common/values.ts';
import { checkNames, readAmount } from '../options/take.ts';
import { type Check, type CheckResult, checksFor } from './check.ts';
import type { Engine } from './engine.ts';
import type { Rule } from './rule.ts';

/** Throws unless `actual` is a cost, or a record of costs by any of `names`. */
export function checkActualCost(actual: unknown, names: () => readonly string[]): void {
  if (!isRecord(actual)) return void readAmount(actual, 'INVALID_COST');
  checkNames(
    actual,
    names().map((name) => ({ name })),
    'INVALID_COST',
  );
  for (const cost of Object.values(actual)) readAmount(cost, 'INVALID_COST');
}

/** Corrects and ends the charges of one call, each at most once. If the store is down, it hears of that later. */
export class Settlement {
  private readonly closed: CheckResult[] = [];

  constructor(private readonly engine: Engine) {}

  /** Corrects each open charge to its actual cost. Leases, and charges with no actual cost, are left open. */
  settle(results: readonly CheckResult[], actualCost: (check: Check) => number | undefined): MaybePromise<unknown> {
    const trips = [];
    for (const result of results) {
      const actual = result.check.lease ? undefined : actualCost(result.check);
      if (actual !== undefined) trips.push(this.close(result, actual));
    }
    return trips.length === 1 ? trips[0] : all(trips);
  }

  /** Ends the leases among the results. */
  release(results: readonly CheckResult[]): MaybePromise<unknown> {
    const trips = [];
    for (const result of results) if (result.check.lease) trips.push(this.close(result, 0));
    const released = trips.length === 1 ? trips[0] : all(trips);
    const { releaseObservers } = this.engine;
    if (trips.length === 0 || releaseObservers.size === 0) return released;
    return after(released, () => releaseObservers.forEach((observe) => observe(results)));
  }

  /** Gives back everything, as if the call had been refused. */
  cancel(results: readonly CheckResult[]): MaybePromise<unknown> {
    return all([this.settle(results, () => 0), this.release(results)]);
  }

  private close(result: CheckResult, actual: number): MaybePromise<unknown> {
    const { check, chargeId, answeredBy } = result;
    if (chargeId === undefined || this.closed.includes(result)) return undefined;
    this.closed.push(result);
    if (actual === check.cost) return undefined;
    const { counters } = this.engine;
    if (actual > check.cost) return counters.adjust({ verb: 'charge', check, amount: actual - check.cost });
    const isLocal = answeredBy === 'fallback';
    return counters.adjust({ verb: 'refund', check, amount: check.cost - actual, chargeId, isLocal });
  }
}

/** Forgets a key's usage. Its bans and quotas stay. Rejects if the store is down. */
export async function resetUsage(engine: Engine, rule: Rule, key: unknown): Promise<void> {
  const checks = checksFor(rule, key);
  // A reset must not overtake the decisions that wait for the store to start.
  const outcomes = await after(engine.remote?.whenReady(), () =>
    all(checks.map((check) => engine.counters.adjust({ verb: 'reset', check, amount: 0 }))),
  );
  const failure = outcomes.find((outcome) => outcome.status === 'failed');
  if (failure) throw new WeirgateError(failure.code, failure.problem);
}
