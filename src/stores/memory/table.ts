import { type Algorithm, type Counters, EXPIRES, REFUSED_UNTIL, USED } from '../../algorithms/algorithm.ts';
import { algorithms } from '../../algorithms/index.ts';
import { Cursor } from '../../common/cursor.ts';
import type { Limit } from '../../engine/rule.ts';

/** Never written to, so a key that has no counter reads as unused. */
export const NO_SLOT = 0;

const FIRST_SLOTS = 64;

/** The counters of one limit: a Map from key to a slot in one typed array, with no object or timer per key. */
export class CounterTable implements Counters {
  cells: Float64Array;
  readonly extras: unknown[] = [undefined];
  readonly slots = new Map<string, number>();
  readonly cursor = new Cursor(this.slots);
  readonly algorithm: Algorithm;
  private readonly width: number;
  private readonly free: number[] = [];
  /** No counter seen in the last round of sweeping expires before this. */
  private sweepFrom = 0;
  private soonestExpiry = Infinity;

  constructor(readonly limit: Limit) {
    this.algorithm = algorithms[limit.algorithm];
    this.width = this.algorithm.width;
    this.cells = new Float64Array(FIRST_SLOTS * this.width);
  }

  insert(key: string): number {
    const slot = this.free.pop() ?? this.slots.size + 1;
    if (slot * this.width === this.cells.length) {
      const cells = new Float64Array(this.cells.length * 2);
      cells.set(this.cells);
      this.cells = cells;
    }
    this.extras[slot] = undefined;
    this.slots.set(key, slot);
    return slot;
  }

  delete(key: string, slot: number): void {
    this.slots.delete(key);
    for (let at = slot * this.width; at < (slot + 1) * this.width; at++) this.cells[at] = 0;
    this.extras[slot] = undefined;
    this.free.push(slot);
  }

  /** Looks at the next few counters, drops those that have expired, and returns how many it dropped. */
  sweep(steps: number, now: number): number {
    let dropped = 0;
    for (let step = 0; step < steps && now >= this.sweepFrom; step++) {
      const entry = this.cursor.next();
      if (entry) {
        const expires = this.cells[entry[1] * this.width + EXPIRES];
        if (expires > now) {
          this.soonestExpiry = Math.min(this.soonestExpiry, expires);
        } else {
          this.delete(entry[0], entry[1]);
          dropped++;
        }
      } else {
        this.sweepFrom = Math.min(this.soonestExpiry, now + this.limit.windowMs);
        this.soonestExpiry = Infinity;
      }
    }
    return dropped;
  }

  protect(slot: number, until: number): void {
    const at = slot * this.width + REFUSED_UNTIL;
    if (slot !== NO_SLOT && until > this.cells[at]) this.cells[at] = until;
  }

  /** What dropping a counter would forget, as a share of the limit. Infinity if it must be kept. */
  worth(slot: number, now: number): number {
    const at = slot * this.width;
    if (this.cells[at + EXPIRES] <= now) return 0;
    if (this.cells[at + REFUSED_UNTIL] > now || this.limit.maxHoldMs !== undefined) return Infinity;
    return this.cells[at + USED] / (this.limit.burst ?? this.limit.count);
  }
}
