/** Goes round a Map a step at a time, so that a sweep never holds up the event loop. */
export class Cursor<K, V> {
  private entries: Iterator<[K, V], undefined> | undefined;

  constructor(private readonly map: Map<K, V>) {}

  /** Undefined once at the end of each round. */
  next(): [K, V] | undefined {
    const { value } = (this.entries ??= this.map.entries()).next();
    if (!value) this.entries = undefined;
    return value;
  }
}
