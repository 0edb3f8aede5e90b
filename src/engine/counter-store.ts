import type { Algorithm } from '../algorithms/algorithm.ts';
import type { ErrorCode } from '../common/errors.ts';
import type { Awaitable, MaybePromise } from '../common/maybe-promise.ts';
import { type Check, type CheckResult, type Checks, type CounterName, createResult } from './check.ts';

/** A change to one counter that needs no room. */
export interface Adjustment {
  readonly verb: 'charge' | 'refund' | 'reset' | 'restore';
  readonly check: Check;
  readonly amount: number;
  /** Names the charge to refund, or to restore. */
  readonly chargeId?: number;
  /** Whether that charge was made in this process, without the store. */
  readonly isLocal?: boolean;
  /** For a refund: when the charge was made. A reset since then leaves nothing to refund. */
  readonly chargedAt?: number;
  /** For the settlement of a reservation that the store has had: when it was made. */
  readonly reservedAt?: number;
  /** For a restore of what the store may have already: the usage past which nothing is added. */
  readonly ceiling?: number;
}

export interface Adjusted {
  readonly status: 'adjusted';
  /** The units that were in use before. A refund of slots may leave it 0. */
  readonly usedBefore: number;
  /** Names a charge, for its refund. */
  readonly chargeId: number;
}

/** The store could not be reached, or could not do the work. */
export interface Failed {
  readonly status: 'failed';
  /** If so, the request must never be sent again. */
  readonly mayHaveRun: boolean;
  /** Takes a function to call if the store's answer still comes, and shows that it charged nothing. */
  readonly ifUncharged?: (callback: () => void) => void;
  readonly code: ErrorCode;
  readonly problem: string;
}

/** Why a store has no results for a call. Nothing was charged, unless it failed and may have run. */
export type NotCounted =
  | Failed
  /** The lists are no longer at the version that the caller has seen. */
  | { readonly status: 'stale' }
  /** The checks cannot be charged atomically. Each of these groups can. */
  | { readonly status: 'split'; readonly groups: readonly Checks[] }
  /** There is no room for another counter, or for another unanswered call. */
  | { readonly status: 'full' | 'overloaded' };

/** Makes the answer to a charge, after which `used` units are in use. `timing` is the algorithm's, for one unit. */
export type ChargeAnswer<T> = (key: string, used: number, timing: number, now: number) => T;

export type Counted = CheckResult[] | NotCounted;

/** Keeps counters, and nothing else. Its methods return a promise only if they have to wait, and it never rejects. */
export interface CounterStore {
  /**
   * Gives a result for each check, in order. With `isCharging`, it charges all of them if all have room. The call's
   * deadline counts from `startedAt`, by `Remote.elapsedMs`, and it has passed the lists at `listsVersion`.
   */
  take(checks: Checks, isCharging: boolean, startedAt?: number, listsVersion?: string): Counted | Awaitable<Counted>;
  adjust(adjustment: Adjustment): MaybePromise<Adjusted | Failed>;
  /** For one-unit.ts: a function that charges `check` to any key whose counter has room, and gives `answer`'s value. */
  charger?<T>(check: Check, answer: ChargeAnswer<T>): (key: string) => T | undefined;
}

/** A store that needs no waiting and cannot fail. */
export interface LocalCounterStore extends CounterStore {
  take(checks: Checks, isCharging: boolean): CheckResult[] | { readonly status: 'full' };
  adjust(adjustment: Adjustment): Adjusted;
  /** Each is told of every counter that expires, is evicted or is reset. */
  readonly dropObservers: Set<(counter: CounterName) => void>;
  clear(): void;
}

/** The units that have to come back before `remaining` grows. */
export function unitsToReset({ capacity }: Check, used: number): number {
  return Math.min(used, Math.max(1, used - capacity + 1));
}

/** The result of a check that was charged at the time `at`. `timing` is for one unit. */
export function chargedResult(by: Algorithm, check: Check, used: number, timing: number, at: number): CheckResult {
  const resetMs = used > 0 ? by.waitMs(check, 1, timing) : 0;
  return createResult(check, used, resetMs, 0, at, by.chargeId(check, used, timing, at));
}

/** The result of one that was not. The timings are for `unitsToReset`, and for the units that its cost lacks. */
export function unchargedResult(
  algorithm: Algorithm,
  check: Check,
  used: number,
  resetTiming: number,
  retryTiming: number,
  now: number,
): CheckResult {
  const resetMs = used > 0 ? algorithm.waitMs(check, unitsToReset(check, used), resetTiming) : 0;
  const lacking = used + check.cost - check.capacity;
  const retryAfterMs = lacking <= 0 ? 0 : lacking > used ? Infinity : algorithm.waitMs(check, lacking, retryTiming);
  return createResult(check, used, resetMs, retryAfterMs, now);
}
