import { Cursor } from '../common/cursor.ts';
import { detach } from '../common/text.ts';
import type { CounterName } from './check.ts';

/** Values by limit and key, with no string built for a look-up. */
export class CounterMap<T> {
  size = 0;
  private readonly byLimit = new Map<string, { values: Map<string, T>; cursor: Cursor<string, T> }>();

  get({ limit, key }: CounterName): T | undefined {
    return this.byLimit.get(limit.id)?.values.get(key);
  }

  set({ limit, key }: CounterName, value: T): void {
    let ofLimit = this.byLimit.get(limit.id);
    if (!ofLimit) {
      const values = new Map<string, T>();
      this.byLimit.set(limit.id, (ofLimit = { values, cursor: new Cursor(values) }));
    }
    const isNew = !ofLimit.values.has(key);
    if (isNew) this.size++;
    ofLimit.values.set(isNew ? detach(key) : key, value);
  }

  delete({ limit, key }: CounterName): void {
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
