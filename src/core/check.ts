import { randomInt } from 'node:crypto';
import type { Lease, Periods, Terms } from '../algorithms/algorithm.ts';
import type { Limit } from './rule.ts';

/** One limit applied to one key in one call. The store fills in what it found. */
export class Check implements Terms {
  readonly limit: Limit;
  readonly key: string;
  cost: number;
  count: number;
  periods: Periods | undefined;
  readonly lease: Lease | undefined;
  /** The key is on the allowlist: nothing is read or charged. */
  exempt = false;

  /** The units in use after the call. */
  used = 0;
  /** How long until `remaining` grows. */
  resetMs = 0;
  /** Above 0 if this check has no room for its cost. */
  retryAfterMs = 0;
  /** The algorithm's mark for `resetMs`. */
  mark = 0;
  /** The counter's place in a memory table, while that table decides. */
  slot = 0;
  /** What the store still has to hear about: an admitted charge that can be settled or released, and where it is. */
  open: false | 'store' | 'local' = false;
  /** Names the open charge to the algorithm. */
  chargedAt = 0;

  constructor(limit: Limit, key: string, cost: number, count: number) {
    this.limit = limit;
    this.key = key;
    this.cost = cost;
    this.count = count;
    this.periods = limit.billing?.standard;
    this.lease = limit.maxHoldMs === undefined ? undefined : { id: randomInt(2 ** 48 - 1), holdMs: limit.maxHoldMs };
  }

  get capacity(): number {
    return this.limit.burst === undefined || this.count === 0 ? this.count : this.limit.burst;
  }

  get remaining(): number {
    return Math.max(0, this.capacity - this.used);
  }

  /** The units that have to come back before `remaining` grows. */
  get unitsToReset(): number {
    return Math.min(this.used, Math.max(1, this.used - this.capacity + 1));
  }

  /** The units that have to come back before the cost fits; 0 or less if it does. */
  get shortfall(): number {
    return this.used + this.cost - this.capacity;
  }

  get receipt(): number {
    return this.limit.algorithm.receipt(this, this.used, this.mark, this.chargedAt);
  }

  noteCharge(where: 'store' | 'local', now: number): void {
    this.used += this.cost;
    this.open = where;
    this.chargedAt = now;
  }

  undoCharge(): void {
    this.used -= this.cost;
    this.open = false;
    if (this.used === 0) this.resetMs = 0;
  }

  /** The same question, not yet answered. */
  copy(): Check {
    const check = new Check(this.limit, this.key, this.cost, this.count);
    check.periods = this.periods;
    return check;
  }

  /** Takes the mark for `unitsToReset`. */
  noteReset(mark: number): void {
    this.mark = mark;
    this.resetMs = this.used > 0 ? this.limit.algorithm.waitMs(this, this.unitsToReset, mark) : 0;
  }

  /** Takes the mark for `shortfall`. */
  noteRefusal(mark: number): void {
    this.retryAfterMs = this.cost > this.capacity ? Infinity : this.limit.algorithm.waitMs(this, this.shortfall, mark);
  }
}
