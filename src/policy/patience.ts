import { after, type MaybePromise } from '../common/maybe-promise.ts';
import { type Check, type CheckResult, type Checks, isRefused, withNewLease } from '../engine/check.ts';
import type { Engine } from '../engine/engine.ts';
import type { Verdict } from '../engine/verdict.ts';
import { isHeldUp } from '../engine/waiting/reservations.ts';
import { Waiters } from '../engine/waiting/waiters.ts';
import type { PolicyRule } from './rule.ts';

/** The longest that a request waits for the reservations in its way to be settled. */
const SETTLING_WAIT_MS = 5000;

/** It waits this long for paths that may turn out to be missing, and then goes on, to be counted when it is answered. */
const PATHS_WAIT_MS = 1000;

/** One try at a request's checks. Only `take` counts a refusal towards a ban. */
export type Attempt = (checks: Checks, mode: 'take' | 'retry') => MaybePromise<Verdict>;

/** A check whose cost is a guess may carry the least that will do, as `leastCost`. */
function leastCostOf(check: Check): number {
  return (check as Check & { leastCost?: number }).leastCost ?? check.cost;
}

/** Tries again with what room there is, if a guessed cost was too much. */
function shrinking(attempt: Attempt): Attempt {
  return (checks, mode) =>
    after(attempt(checks, 'retry'), (verdict) => {
      if (verdict.allowed) return verdict;
      const shrunk = checks.map((check, index) => {
        const cost = Math.max(leastCostOf(check), Math.min(check.cost, verdict.results[index].remaining));
        return withNewLease(cost < check.cost ? { ...check, cost } : check);
      });
      return attempt(shrunk, mode);
    });
}

/** Holds the requests of a policy that would fit soon: behind reservations, or under a rule with `wait`. */
export class Patience {
  private readonly waiters: Waiters;
  /** How many requests are held by `wait`. While any is, a newcomer must not pass those of its own key. */
  private held = 0;

  constructor(engine: Engine) {
    this.waiters = new Waiters(engine);
  }

  /** `rules` are those that the checks come from. */
  ask(checks: Checks, rules: readonly PolicyRule[], given: Attempt, isGone?: () => boolean): MaybePromise<Verdict> {
    const attempt = checks.some((check) => leastCostOf(check) < check.cost) ? shrinking(given) : given;
    const awaitSettling = (verdict: Verdict): MaybePromise<Verdict> => {
      if (!isHeldUp(verdict)) return verdict;
      const isOfPaths = (check: Check): boolean =>
        rules.some((rule) => rule.countsPaths && rule.engineRules.includes(check.rule));
      if (verdict.results.filter(isRefused).every(({ check }) => isOfPaths(check)))
        return this.awaitPaths(checks, isOfPaths, attempt);
      return this.waiters.wait(
        { checks, decide: (again) => attempt(again, 'take'), waitsOut: isHeldUp },
        SETTLING_WAIT_MS,
      );
    };
    const waiting = rules.filter((rule) => rule.waits);
    const lastTry = (): MaybePromise<Verdict> => after(attempt(checks.map(withNewLease), 'take'), awaitSettling);
    if (waiting.length === 0) return after(attempt(checks, 'take'), awaitSettling);

    const hold = async (): Promise<Verdict> => {
      const verdict = await this.hold(checks, waiting, attempt, isGone);
      if (!isGone?.()) return verdict.allowed ? verdict : this.refusal(verdict, lastTry);
      return verdict;
    };
    return this.held > 0 ? hold() : after(attempt(checks, 'retry'), (verdict) => (verdict.allowed ? verdict : hold()));
  }

  /** Slow pages and long polls are no scan, however many of them are open. */
  private async awaitPaths(checks: Checks, isOfPaths: (check: Check) => boolean, attempt: Attempt): Promise<Verdict> {
    const call = { checks, decide: (again: Checks) => attempt(again, 'retry'), waitsOut: isHeldUp };
    const waited = await this.waiters.wait(call, PATHS_WAIT_MS);
    const last = waited.allowed ? waited : await attempt(checks.map(withNewLease), 'take');
    if (!isHeldUp(last)) return last;
    return attempt(
      checks.map((check) => (isOfPaths(check) ? { ...check, cost: 0 } : withNewLease(check))),
      'take',
    );
  }

  /** A refusal has to count towards a ban, and the store has to be asked once more for that. */
  private refusal(verdict: Verdict, lastTry: () => MaybePromise<Verdict>): MaybePromise<Verdict> {
    const mayBan = verdict.results.some(({ check }) => check.rule.ban);
    return mayBan || isHeldUp(verdict) ? lastTry() : verdict;
  }

  private async hold(
    checks: Checks,
    waiting: readonly PolicyRule[],
    attempt: Attempt,
    isGone?: () => boolean,
  ): Promise<Verdict> {
    const mayWait = ({ check, doubt }: CheckResult): boolean =>
      doubt === 'unsettled' || waiting.some((rule) => rule.engineRules.includes(check.rule));
    const waitsOut = ({ reason, results }: Verdict): boolean =>
      reason === 'limited' && !isGone?.() && results.filter(isRefused).every(mayWait);
    const timeoutMs = Math.min(...waiting.map(({ definition }) => definition.waitMs));
    this.held++;
    try {
      return await this.waiters.wait({ checks, decide: (again) => attempt(again, 'retry'), waitsOut }, timeoutMs);
    } finally {
      this.held--;
    }
  }
}
