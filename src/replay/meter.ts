import { type Counters, EXPIRES } from '../algorithms/algorithm.ts';
import type { Check } from '../core/check.ts';
import type { Limit } from '../core/rule.ts';

/** `cells`, or a larger copy of it, with room for `length` numbers. */
export function withRoom(cells: Float64Array, length: number): Float64Array {
  if (length <= cells.length) return cells;
  const larger = new Float64Array(2 * length);
  larger.set(cells);
  return larger;
}

/** Runs one limit's own algorithm but refuses nothing, so that it shows what each client asked for. */
export class Meter implements Counters {
  cells: Float64Array = new Float64Array();
  readonly extras: unknown[] = [];
  /** The highest reading of any client. */
  highest = 0;
  private readonly width: number;

  constructor({ algorithm }: Limit) {
    this.width = algorithm.width;
  }

  clear(slot: number): void {
    this.cells = withRoom(this.cells, (slot + 1) * this.width);
    for (let cell = slot * this.width; cell < (slot + 1) * this.width; cell++) this.cells[cell] = 0;
    this.extras[slot] = undefined;
  }

  isIdle(slot: number, now: number): boolean {
    return this.cells[slot * this.width + EXPIRES] <= now;
  }

  /** The capacity that admits the check. `settled` is what it costs once its response is known. */
  read(slot: number, check: Check, settled: number, now: number): number {
    const { algorithm } = check.limit;
    const needed = algorithm.usage(this, slot, check, now) + check.cost;
    if (settled > 0) algorithm.add(this, slot, check, settled, now);
    if (needed > this.highest) this.highest = needed;
    return needed;
  }
}
