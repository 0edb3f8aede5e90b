import { Cursor } from '../common/cursor.ts';
import type { Check } from './check.ts';

/** Values by limit and key, with no string built for a look-up. */
export class CounterMap<T> {
  size = 0;
  private readonly byLimit = new Map<string, { values: Map<string, T>; cursor: Cursor<string, T> }>();

  get({ limit, key }: Check): T | undefined {
    return this.byLimit.get(limit.id)?.values.get(key);
  }

  set({ limit, key }: Check, value: T): void {
    let ofLimit = this.byLimit.get(limit.id);
    if (!ofLimit) {
      const values = new Map<string, T>();
      this.byLimit.set(limit.id, (ofLimit = { values, cursor: new Cursor(values) }));
    }
    this.size -= ofLimit.values.size;
    this.size += ofLimit.values.set(key, value).size;
  }

  delete({ limit, key }: Check): void {
    if (this.byLimit.get(limit.id)?.values.delete(key)) this.size--;
  }

  /** Looks at the next few values of each limit, and drops those for which `isDone` holds. */
  sweep(steps: number, isDone: (value: T) => boolean): void {
    for (const { values, cursor } of this.byLimit.values()) {
      for (let left = Math.min(steps, values.size); left > 0; left--) {
        const [key, value] = cursor.next() ?? cursor.next()!;
        if (isDone(value) && values.delete(key)) this.size--;
      }
    }
  }

  *values(): Generator<T> {
    for (const { values } of this.byLimit.values()) yield* values.values();
  }
}
