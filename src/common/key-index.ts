import { randomInt } from 'node:crypto';
import { hashOf } from './text.ts';

/** What `find` gives for a key that is not there. No key ever gets this slot. */
export const NO_SLOT = 0;

const FIRST_BUCKETS = 16;

/** Secret, so that no client can choose keys that collide. */
const SEED = randomInt(2 ** 32) | 0;

/**
 * Gives each key a slot: a small number under which its owner keeps the key's data. Finding a key among many is most of
 * a decision's time in memory, and this waits for memory about half as often as a Map does. It also grows far quicker.
 */
export class KeyIndex {
  size = 0;
  /** By slot. A free one has no key. */
  readonly keys: (string | undefined)[] = [undefined];
  /** A hash and a slot for each bucket. A key is in the first bucket from its own on that was empty. Half are empty. */
  private buckets = new Int32Array(2 * FIRST_BUCKETS);
  private readonly free: number[] = [];

  find(key: string): number {
    const { buckets, keys } = this;
    const hash = hashOf(key, SEED);
    const mask = buckets.length - 1;
    for (let at = (hash << 1) & mask; ; at = (at + 2) & mask) {
      const slot = buckets[at + 1];
      if (slot === NO_SLOT || (buckets[at] === hash && keys[slot] === key)) return slot;
    }
  }

  /** The key must be new. */
  add(key: string): number {
    if (4 * ++this.size > this.buckets.length) this.grow();
    const slot = this.free.pop() ?? this.keys.length;
    this.keys[slot] = key;
    this.place(hashOf(key, SEED), slot);
    return slot;
  }

  delete(slot: number): void {
    const { buckets } = this;
    const mask = buckets.length - 1;
    let gap = (hashOf(this.keys[slot]!, SEED) << 1) & mask;
    while (buckets[gap + 1] !== slot) gap = (gap + 2) & mask;
    // A search stops at an empty bucket, so each later key that belongs at or before the gap moves into it.
    for (let at = (gap + 2) & mask; buckets[at + 1] !== NO_SLOT; at = (at + 2) & mask) {
      if (((at - (buckets[at] << 1)) & mask) < ((at - gap) & mask)) continue;
      buckets[gap] = buckets[at];
      buckets[gap + 1] = buckets[at + 1];
      gap = at;
    }
    buckets[gap + 1] = NO_SLOT;
    this.keys[slot] = undefined;
    this.free.push(slot);
    this.size--;
  }

  private place(hash: number, slot: number): void {
    const { buckets } = this;
    const mask = buckets.length - 1;
    let at = (hash << 1) & mask;
    while (buckets[at + 1] !== NO_SLOT) at = (at + 2) & mask;
    buckets[at] = hash;
    buckets[at + 1] = slot;
  }

  private grow(): void {
    const old = this.buckets;
    this.buckets = new Int32Array(2 * old.length);
    for (let at = 0; at < old.length; at += 2) if (old[at + 1] !== NO_SLOT) this.place(old[at], old[at + 1]);
  }
}
