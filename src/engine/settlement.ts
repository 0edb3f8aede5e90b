import { EVERY_CALL } from '../algorithms/distinct.ts';
import { WeirgateError } from '../common/errors.ts';
import { after, all, appended, type MaybePromise } from '../common/maybe-promise.ts';
import { isRecord } from '../common/values.ts';
import { checkNames, readAmount } from '../options/take.ts';
import { type Check, type CheckResult, checksFor } from './check.ts';
import type { Engine } from './engine.ts';
import { currentActor } from './events/actor.ts';
import { describeResets } from './events/list-changes.ts';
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
  private closed: CheckResult[] | undefined;

  /** `resetsThen` is the engine's count of resets when the call was decided, if that was in this process. */
  constructor(
    private readonly engine: Engine,
    private readonly resetsThen?: number,
  ) {}

  /** Corrects each open charge to its actual cost. Leases, and charges with no actual cost, are left open. */
  settle(results: readonly CheckResult[], actualCost: (check: Check) => number | undefined): MaybePromise<unknown> {
    let trips: MaybePromise<unknown>[] | undefined;
    for (const result of results) {
      const actual = result.check.lease ? undefined : actualCost(result.check);
      if (actual !== undefined) trips = appended(trips, this.close(result, actual));
    }
    return trips?.length === 1 ? trips[0] : trips && all(trips);
  }

  /** Ends the leases among the results. */
  release(results: readonly CheckResult[]): MaybePromise<unknown> {
    let trips: MaybePromise<unknown>[] | undefined;
    for (const result of results) if (result.check.lease) trips = appended(trips, this.close(result, 0));
    return trips?.length === 1 ? trips[0] : trips && all(trips);
  }

  /** Has other requests stop waiting for the reservations among the results. They can still be settled. */
  confirm(results: readonly CheckResult[]): void {
    for (const { check, unsettled } of results) {
      if (unsettled && !this.closed?.includes(unsettled)) void this.announce(check, this.correct(unsettled, 0));
    }
  }

  /** Takes the values of these results out of their counters, whichever calls have brought them. */
  forgetValues(results: readonly CheckResult[]): void {
    for (const { check, chargeId, answeredBy, at } of results) {
      const refund = {
        verb: 'refund',
        check,
        amount: EVERY_CALL,
        chargeId,
        chargedAt: at,
        isLocal: answeredBy === 'fallback',
      } as const;
      if (chargeId !== undefined) void this.engine.counters.adjust(refund);
    }
  }

  /** Gives back everything, as if the call had been refused. */
  cancel(results: readonly CheckResult[]): MaybePromise<unknown> {
    return all([this.settle(results, () => 0), this.release(results)]);
  }

  private close(result: CheckResult, actual: number): MaybePromise<unknown> {
    if (result.chargeId === undefined || this.closed?.includes(result)) return undefined;
    // In this order, no process can see the reservation as final before it has been refunded.
    const trip = this.correct(result, actual);
    const { unsettled } = result;
    return this.announce(result.check, unsettled ? all([trip, this.correct(unsettled, 0)]) : trip);
  }

  private correct(result: CheckResult, actual: number): MaybePromise<unknown> {
    const { check, chargeId, answeredBy } = result;
    if (chargeId === undefined || this.closed?.includes(result)) return undefined;
    this.closed = appended(this.closed, result);
    const { counters, resets } = this.engine;
    if (check.value > 0 && actual > 0) {
      // Only now is the value known to count, and so to have been seen again.
      const final = { ...check, isReservation: false };
      return check.isReservation ? counters.adjust({ verb: 'charge', check: final, amount: 1 }) : undefined;
    }
    if (actual === check.cost) return undefined;
    const isLocal = answeredBy === 'fallback';
    const reservedAt = check.isReservation && !isLocal ? result.at : undefined;
    if (actual > check.cost) return counters.adjust({ verb: 'charge', check, amount: actual - check.cost, reservedAt });
    const chargedAt = check.lease ? result.at : resets.timeOf(result, this.resetsThen);
    if (chargedAt === undefined) return undefined;
    return counters.adjust({
      verb: 'refund',
      check,
      amount: check.cost - actual,
      chargeId,
      isLocal,
      chargedAt,
      reservedAt,
    });
  }

  private announce(check: Check, trip: MaybePromise<unknown>): MaybePromise<unknown> {
    const { settlementObservers } = this.engine;
    if (settlementObservers.size === 0) return trip;
    return after(trip, () => settlementObservers.forEach((observe) => observe(check)));
  }
}

/** Forgets a key's usage. Its bans and quotas stay. Rejects if the store is down. */
export async function resetUsage(engine: Engine, rule: Rule, key: unknown, limits = rule.limits): Promise<void> {
  const checks = checksFor(rule, key).filter(({ limit }) => limits.includes(limit));
  const by = currentActor();
  // A reset must not overtake the decisions that wait for the store to start.
  const outcomes = await after(engine.remote?.whenReady(), () =>
    all(checks.map((check) => engine.counters.adjust({ verb: 'reset', check, amount: 0 }))),
  );
  for (const [index, check] of checks.entries())
    if (outcomes[index].status === 'adjusted') engine.resets.add(check, engine.now());
  const failure = outcomes.find((outcome) => outcome.status === 'failed');
  if (failure) throw new WeirgateError(failure.code, failure.problem);
  // A key that had no usage here may be a credential under another rule, and must not be shown in clear.
  const hadUsage = outcomes.some((outcome) => outcome.status === 'adjusted' && outcome.usedBefore > 0);
  if (hadUsage) for (const reset of describeResets(rule, checks)) engine.events.emit({ ...reset, by });
}
