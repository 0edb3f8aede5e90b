import type { Check } from '../../core/check.ts';
import type { Accounts } from './accounts.ts';
import { LOOK, TAKE } from './job.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Failure } from './failure.ts';
import { laneOf } from './keyspace.ts';

/** From best to worst. */
export const ANSWERED = 0;
const DEGRADED = 1;
export const UNAVAILABLE = 2;

const isRefused = (check: Check): boolean => check.retryAfterMs > 0;

/** The checks by lane, the lane with the smallest limit first. */
export function byLane(checks: readonly Check[]): Check[][] {
  const lanes = new Map<number, Check[]>();
  for (const check of checks.toSorted((a, b) => a.capacity - b.capacity)) {
    const lane = laneOf(check);
    lanes.set(lane, [...(lanes.get(lane) ?? []), check]);
  }
  return [...lanes.values()];
}

/** Decides calls whose keys cannot share a script, on Cluster. A refused call ends with nothing charged. */
export class SplitCalls {
  private readonly dispatcher: Dispatcher;
  private readonly accounts: Accounts;

  constructor(dispatcher: Dispatcher, accounts: Accounts) {
    this.dispatcher = dispatcher;
    this.accounts = accounts;
  }

  /**
   * Charges the first part while it looks at the others, and charges those only if all have room. So a client who is
   * over its own limit never takes, even for a moment, from one that it shares.
   */
  async decide([first, ...others]: Check[][], verb: number): Promise<number> {
    const checks = [first, ...others].flat();
    let outcome = Math.max(
      ...(await Promise.all([this.ask(first, verb), ...others.map((part) => this.ask(part, LOOK))])),
    );
    if (verb === LOOK) return outcome;
    if (outcome !== UNAVAILABLE && !checks.some(isRefused)) {
      outcome = Math.max(outcome, ...(await Promise.all(others.map((part) => this.ask(part, TAKE)))));
      if (outcome !== UNAVAILABLE && !checks.some(isRefused)) return outcome;
    }
    const charged = checks.filter((check) => check.open);
    await Promise.all(charged.map((check) => this.accounts.amend({ verb: 'refund', check, amount: check.cost })));
    for (const check of charged) check.undoCharge();
    if (charged.length === 0 && outcome === ANSWERED) this.accounts.noteAnswer(checks, true);
    return outcome;
  }

  private ask(checks: Check[], verb: number): Promise<number> {
    const { accounts } = this;
    return new Promise((resolve) => {
      const answered = (now: number): void => {
        accounts.noteAnswer(checks, verb === TAKE, now);
        resolve(ANSWERED);
      };
      const failed = (failure: Failure): void => {
        if (failure.isMigrating && checks.length > 1)
          resolve(
            this.decide(
              checks.map((check) => [check]),
              verb,
            ),
          );
        else resolve(accounts.decideLocally(checks, verb === TAKE, failure) ? DEGRADED : UNAVAILABLE);
      };
      this.dispatcher.submit({ verb, checks, change: undefined, mayBeOutdated: false, answered, failed });
    });
  }
}
