import { randomInt } from 'node:crypto';
import { hashOf } from '../common/text.ts';
import type { Limit } from '../engine/rule.ts';
import { Meter } from './meter.ts';

/** Secret, so that no client can choose keys that collide. */
const SEEDS = [randomInt(2 ** 32) | 0, randomInt(2 ** 32) | 0];

/** Stands for a key: 53 bits, and never 0. Two of 200,000 keys share one in about one replay of 500,000. */
export function idOf(key: string): number {
  return (hashOf(key, SEEDS[0]) >>> 0) * 2 ** 21 + (hashOf(key, SEEDS[1]) >>> 11) + 1;
}

/**
 * A row of numbers and a set of meters for each client, at a place that follows from its id, which is the row's first
 * number. A Map of keys would wait for memory several times on each request, and that is most of a replay's time.
 */
export class ClientTable {
  readonly capacity: number;
  readonly meters: readonly Meter[];
  size = 0;
  private readonly width: number;
  private readonly rows: Float64Array;

  constructor(capacity: number, width: number, limits: readonly Limit[]) {
    this.capacity = capacity;
    this.width = width;
    this.rows = new Float64Array(capacity * width);
    this.meters = limits.map((limit) => new Meter(limit, capacity));
  }

  /** The id's slot, or the empty one that it would take. The table must never fill up. */
  find(id: number): number {
    let slot = (id >>> 0) % this.capacity;
    while (this.get(slot, 0) !== id && !this.isEmpty(slot)) slot = (slot + 1) % this.capacity;
    return slot;
  }

  isEmpty(slot: number): boolean {
    return this.get(slot, 0) === 0;
  }

  occupy(slot: number, id: number): void {
    this.set(slot, 0, id);
    this.size++;
  }

  get(slot: number, column: number): number {
    return this.rows[slot * this.width + column];
  }

  set(slot: number, column: number, value: number): void {
    this.rows[slot * this.width + column] = value;
  }

  slots(): number[] {
    const slots: number[] = [];
    for (let slot = 0; slot < this.capacity; slot++) if (!this.isEmpty(slot)) slots.push(slot);
    return slots;
  }

  /** Copies a client of another table. */
  adopt(other: ClientTable, from: number): void {
    const slot = this.find(other.get(from, 0));
    for (let column = 0; column < this.width; column++) this.set(slot, column, other.get(from, column));
    this.meters.forEach((meter, index) => meter.copy(other.meters[index], from, slot));
    this.size++;
  }
}
