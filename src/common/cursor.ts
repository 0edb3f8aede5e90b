/** Goes round a Map a step at a time, so that a sweep never holds up the event loop. */
export class Cursor<K, V> {
  private entries: Iterator<[K, V], undefined> | undefined;
  private left = 0;

  constructor(private readonly map: { readonly size: number; entries(): Iterator<[K, V], undefined> }) {}

  /** Undefined once at the end of each round. A round does not chase the entries that are added during it. */
  next(): [K, V] | undefined {
    if (!this.entries) [this.entries, this.left] = [this.map.entries(), this.map.size];
    const value = this.left-- > 0 ? this.entries.next().value : undefined;
    if (!value) this.entries = undefined;
    return value;
  }
}
