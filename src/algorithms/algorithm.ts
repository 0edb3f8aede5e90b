/**
 * An algorithm says how many units of a limit a key has in use, and when they come back. A store admits a call when
 * `used + cost <= capacity`, whatever the algorithm.
 *
 * The `Transition` half has a twin in the .lua file beside each module. Everything else is written here alone.
 */

/** The counters of one limit in memory. A counter is `width` numbers from `cells[slot * width]`, and `extras[slot]`. */
export interface Counters<Extra = unknown> {
  readonly cells: Float64Array;
  readonly extras: (Extra | undefined)[];
}

/** The cells that every counter starts with. All zeros is an unused counter. */
export const EXPIRES = 0;
export const USED = 1;
export const REFUSED_UNTIL = 2;

export interface Periods {
  /** The start and end of the period that holds `now`, and the end of the next one. */
  around(now: number): readonly [start: number, end: number, nextEnd: number];
}

export interface Lease {
  readonly id: number;
  /** The longest that the lease is kept without a release. */
  holdMs: number;
}

/** What one call asks of a limit. */
export interface Terms {
  readonly limit: { readonly windowMs: number };
  /** Units per window. */
  readonly count: number;
  /** The most units in use at once: the count, or a token bucket's burst. */
  readonly capacity: number;
  readonly cost: number;
  readonly periods: Periods | undefined;
  readonly lease: Lease | undefined;
}

export interface Transition<Extra> {
  readonly width: number;
  /** The units in use. Comes before any other step on the same counter. */
  usage(counters: Counters<Extra>, slot: number, terms: Terms, now: number): number;
  add(counters: Counters<Extra>, slot: number, terms: Terms, amount: number, now: number): void;
  /** Gives back up to `amount` of the charge that `receipt` names, if that charge still counts. */
  refund(counters: Counters<Extra>, slot: number, terms: Terms, amount: number, receipt: number, now: number): void;
  /** What `waitMs` needs from the state to tell when `units` of those in use come back. */
  mark(counters: Counters<Extra>, slot: number, terms: Terms, units: number, now: number): number;
}

export interface Algorithm<Extra = unknown> extends Transition<Extra> {
  /** Names the algorithm in stored keys, so it never changes. */
  readonly code: string;
  /** How long until `units` come back. */
  waitMs(terms: Terms, units: number, mark: number): number;
  /** Names a charge made at `now`, after which `used` units were in use. */
  receipt(terms: Terms, used: number, mark: number, now: number): number;
  /** The least time in which `units` more can follow a call that has just found room for its cost. */
  paceMs(terms: Terms, units: number): number;
}

/** For algorithms whose mark is the wait itself. */
export function markAsWait(_terms: Terms, _units: number, mark: number): number {
  return mark;
}

export function paceByWindows(terms: Terms, units: number): number {
  return (Math.ceil((terms.cost + units) / terms.capacity) - 1) * terms.limit.windowMs;
}
