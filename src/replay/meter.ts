import { type Algorithm, type Counters, EXPIRES } from '../algorithms/algorithm.ts';
import { algorithms } from '../algorithms/index.ts';
import { type Check, withCount } from '../engine/check.ts';
import type { Limit } from '../engine/rule.ts';

/** A client's different values are followed up to this many. */
const MOST_VALUES = 1000;

/** Runs one limit's own algorithm but refuses nothing, so that it shows what each client asked for. */
export class Meter implements Counters {
  readonly cells: Float64Array;
  readonly extras: unknown[];
  private readonly algorithm: Algorithm;
  private readonly width: number;

  constructor({ algorithm }: Limit, slots: number) {
    this.algorithm = algorithms[algorithm];
    this.width = this.algorithm.width;
    this.cells = new Float64Array(slots * this.width);
    this.extras = Array.from({ length: slots });
  }

  isIdle(slot: number, now: number): boolean {
    return this.cells[slot * this.width + EXPIRES] <= now;
  }

  /** The capacity that admits the check. `settled` is what it costs once its response is known. */
  read(slot: number, given: Check, settled: number, now: number): number {
    const { algorithm } = this;
    const check = given.value > 0 ? withCount(given, Math.max(given.count + 1, MOST_VALUES)) : given;
    const needed = algorithm.usage(this, slot, check, now) + check.cost;
    if (settled > 0) algorithm.add(this, slot, check, settled, now);
    return needed;
  }

  copy(other: Meter, from: number, to: number): void {
    const { width } = this;
    for (let cell = 0; cell < width; cell++) this.cells[to * width + cell] = other.cells[from * width + cell];
    this.extras[to] = other.extras[from];
  }
}
