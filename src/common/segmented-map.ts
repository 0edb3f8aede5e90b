/** A Map copies all its entries at once as it grows or shrinks. At this size that takes a few milliseconds. */
const SEGMENT_SIZE = 2 ** 17;

/**
 * A Map that can hold millions of entries without pausing the event loop. No value may be undefined. An iteration gives
 * every entry that is there throughout, and perhaps some that are added meanwhile.
 */
export class SegmentedMap<K, V> {
  size = 0;
  private readonly segments = [new Map<K, V>()];

  constructor(private readonly segmentSize = SEGMENT_SIZE) {}

  get(key: K): V | undefined {
    const { segments } = this;
    let value = segments[0].get(key);
    for (let index = 1; value === undefined && index < segments.length; index++) value = segments[index].get(key);
    return value;
  }

  has(key: K): boolean {
    return this.get(key) !== undefined;
  }

  set(key: K, value: V): this {
    const { segments } = this;
    let segment = segments.find((each) => each.has(key));
    if (!segment) this.size++;
    segment ??= segments.find(({ size }) => size < this.segmentSize);
    if (segment) segment.set(key, value);
    else segments.push(new Map([[key, value]]));
    return this;
  }

  delete(key: K): boolean {
    const { segments } = this;
    if (!segments.some((segment) => segment.delete(key))) return false;
    this.size--;
    while (segments.length > 1 && segments.at(-1)!.size === 0) segments.pop();
    return true;
  }

  keys(): IterableIterator<K, undefined> {
    return this.iterate((segment) => segment.keys());
  }

  values(): IterableIterator<V, undefined> {
    return this.iterate((segment) => segment.values());
  }

  entries(): IterableIterator<[K, V], undefined> {
    return this.iterate((segment) => segment.entries());
  }

  [Symbol.iterator](): IterableIterator<[K, V], undefined> {
    return this.entries();
  }

  /** Takes from each segment no more than it held at the start, so that its new entries cannot crowd out the next one's. */
  private *iterate<T>(open: (segment: Map<K, V>) => Iterable<T>): Generator<T, undefined> {
    for (const [segment, size] of this.segments.map((each) => [each, each.size] as const)) {
      let left = size;
      for (const item of open(segment)) {
        if (left-- === 0) break;
        yield item;
      }
    }
  }
}
