/**
 * An algorithm says how many units of a limit a key has in use, and when they come back. A store admits a call when
 * `used + cost <= capacity`, whatever the algorithm.
 *
 * The `Steps` have twins of the same names in the .lua file beside each module. The rest is written here alone.
 */
import type { Calendar } from './calendar.ts';

/** The counters of one limit in memory. A counter is `width` numbers from `cells[slot * width]`, and `extras[slot]`. */
export interface Counters<Extra = unknown> {
  readonly cells: Float64Array;
  readonly extras: (Extra | undefined)[];
}

/** The cells that every counter starts with. All zeros is an unused counter. */
export const EXPIRES = 0;
export const USED = 1;
/** Set by the memory store, which is slower to evict a counter while its client is refused. */
export const REFUSED_UNTIL = 2;

/** A stored time that is further ahead than this shows that the clock has stepped back, and is brought back to now. */
export const MAX_SKEW_MS = 100;

export interface Lease {
  readonly id: number;
  /** The longest that the lease is kept without a release. */
  readonly holdMs: number;
}

/** What one call asks of a limit. */
export interface Terms {
  readonly limit: { readonly windowMs: number };
  /** Units per window. */
  readonly count: number;
  /** The most units in use at once: the count, or a token bucket's burst. */
  readonly capacity: number;
  readonly cost: number;
  readonly calendar: Calendar | undefined;
  readonly lease: Lease | undefined;
  /** For a limit on different values: the digest of the call's value. Otherwise 0. */
  readonly value: number;
  /** Whether the charge is sure to be settled when its request ends, and may be refunded then. */
  readonly isReservation: boolean;
}

/** What another store has said of a counter at the time `at`. */
export interface Report {
  readonly used: number;
  readonly resetMs: number;
  readonly retryAfterMs: number;
  readonly at: number;
}

export type Charge = readonly [chargeId: number, units: number, value?: number];

export interface Steps<Extra> {
  /** The units in use. Comes before any other step on the same counter. */
  usage(counters: Counters<Extra>, slot: number, terms: Terms, now: number): number;
  add(counters: Counters<Extra>, slot: number, terms: Terms, amount: number, now: number): void;
  /** Gives back up to `amount` of the charge that `chargeId` names, if that charge still counts. */
  refund(counters: Counters<Extra>, slot: number, terms: Terms, amount: number, chargeId: number, now: number): void;
  /** Adds a charge that was made earlier, in another store. It ends when it would have, and `chargeId` still names it. */
  restore(counters: Counters<Extra>, slot: number, terms: Terms, amount: number, chargeId: number, now: number): void;
  /**
   * One number that tells when `units` of those in use come back: for a window the wait itself, and for a token bucket
   * how far its refill has got. The arithmetic on it stays out of Redis, whose Lua has no exact large integers.
   */
  timing(counters: Counters<Extra>, slot: number, terms: Terms, units: number, now: number): number;
}

export interface Algorithm<Extra = unknown> extends Steps<Extra> {
  /** Names the algorithm in stored keys, so it never changes. */
  readonly code: string;
  /** How many cells a counter has in memory. */
  readonly width: number;
  /** How long until `units` come back. */
  waitMs(terms: Terms, units: number, timing: number): number;
  /** Names a charge made at `now`, after which `used` units were in use, so that `refund` can find it. */
  chargeId(terms: Terms, used: number, timing: number, now: number): number;
  /** The least time in which `units` more can follow a call that has just found room for its cost. */
  paceMs(terms: Terms, units: number): number;
  /**
   * Makes the counter agree with a report, which includes `own` units that this process has just been charged. The
   * report before it came at `since`. Returns the units that other processes have added in between.
   */
  follow(counters: Counters<Extra>, slot: number, terms: Terms, report: Report, own: number, since: number): number;
  /** The usage as charges for `restore`, the oldest first. */
  charges(counters: Counters<Extra>, slot: number, terms: Terms, now: number): Charge[];
  /** Charges of one group can be kept as one, under the latest id. */
  groupOf(chargeId: number, windowMs: number): number;
  /** A charge counts until the time that its id gives, and this many windows more. */
  readonly windowsAfterId: number;
  /** For an algorithm that keeps extras. */
  copy?(extra: Extra): Extra;
  /** An extra as numbers for the state file, and back. */
  pack?(extra: Extra): number[];
  unpack?(numbers: number[]): Extra;
}

export function timingAsWait(_terms: Terms, _units: number, timing: number): number {
  return timing;
}

export function paceByWindows(terms: Terms, units: number): number {
  return (Math.ceil((terms.cost + units) / terms.capacity) - 1) * terms.limit.windowMs;
}
