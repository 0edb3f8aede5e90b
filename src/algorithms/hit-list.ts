import type { Charge } from './algorithm.ts';

type GroupOf = (time: number) => number;

/** Past hits as (time, units), oldest first. */
export class HitList {
  total = 0;
  /** Time and units in turn. Those before `first` are dropped, and cut off once they are half of the array. */
  private pairs: number[];
  private first = 0;

  constructor(time: number, units: number) {
    this.pairs = [time, units];
    this.total = units;
  }

  /** From times and units in turn. */
  static of(pairs: number[]): HitList {
    const list = new HitList(0, 0);
    list.pairs = pairs;
    for (let at = 1; at < pairs.length; at += 2) list.total += pairs[at];
    return list;
  }

  get oldest(): number {
    return this.pairs[this.first];
  }

  push(time: number, units: number): void {
    this.pairs.push(time, units);
    this.total += units;
  }

  /** Adds a hit in its place. If its group has one, they become one at the later time. */
  insert(time: number, units: number, groupOf: GroupOf): void {
    const index = this.lastUpTo(groupOf(time), groupOf);
    if (index >= this.first && groupOf(this.pairs[index]) === groupOf(time)) {
      this.pairs[index] = Math.max(this.pairs[index], time);
      this.pairs[index + 1] += units;
    } else {
      this.pairs.splice(index + 2, 0, time, units);
    }
    this.total += units;
  }

  /** Drops the oldest `units`, or all if there are fewer. */
  dropUnits(units: number): void {
    const kept = Math.max(0, this.total - units);
    while (this.total > kept) {
      const taken = Math.min(this.total - kept, this.pairs[this.first + 1]);
      this.total -= taken;
      if ((this.pairs[this.first + 1] -= taken) === 0) this.first += 2;
    }
    this.dropUntil(-Infinity);
  }

  /** Drops the hits up to and including `time`, and returns their units. */
  dropUntil(time: number): number {
    const before = this.total;
    for (; this.pairs[this.first] <= time; this.first += 2) this.total -= this.pairs[this.first + 1];
    if (this.first * 2 > this.pairs.length) {
      this.pairs = this.pairs.slice(this.first);
      this.first = 0;
    }
    return before - this.total;
  }

  /** The time of the hit that brings the sum from the oldest on to `units`, which is at most `total`. */
  timeOfUnit(units: number): number {
    let index = this.first;
    for (let sum = this.pairs[index + 1]; sum < units; sum += this.pairs[index + 1]) index += 2;
    return this.pairs[index];
  }

  /** Takes up to `units` off the hit that falls in the same group as `time`, and returns what it took. */
  takeBack(time: number, units: number, groupOf: GroupOf): number {
    const group = groupOf(time);
    const index = this.lastUpTo(group, groupOf);
    if (index < this.first || groupOf(this.pairs[index]) !== group) return 0;
    const taken = Math.min(units, this.pairs[index + 1]);
    if ((this.pairs[index + 1] -= taken) === 0) this.pairs.splice(index, 2);
    this.total -= taken;
    return taken;
  }

  hits(): Charge[] {
    const hits: Charge[] = [];
    for (let at = this.first; at < this.pairs.length; at += 2) hits.push([this.pairs[at], this.pairs[at + 1]]);
    return hits;
  }

  toPairs(): number[] {
    return this.pairs.slice(this.first);
  }

  /** A copy whose hits are `shiftMs` later. */
  copy(shiftMs = 0): HitList {
    return HitList.of(this.toPairs().map((value, index) => (index % 2 === 0 ? value + shiftMs : value)));
  }

  /** The index of the latest hit that is in `group` or before it; below `first` if there is none. */
  private lastUpTo(group: number, groupOf: GroupOf): number {
    let index = this.pairs.length - 2;
    while (index >= this.first && groupOf(this.pairs[index]) > group) index -= 2;
    return index;
  }
}
