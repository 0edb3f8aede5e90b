import type { Check } from '../../core/check.ts';
import { Cursor } from '../../core/cursor.ts';

/** Values by limit and key, with no string built for a look-up. */
export class CheckMap<T> {
  size = 0;
  private readonly byLimit: ({ values: Map<string, T>; cursor: Cursor<string, T> } | undefined)[] = [];

  get({ limit, key }: Check): T | undefined {
    return this.byLimit[limit.index]?.values.get(key);
  }

  set({ limit, key }: Check, value: T): void {
    let shelf = this.byLimit[limit.index];
    if (!shelf) {
      const values = new Map<string, T>();
      shelf = this.byLimit[limit.index] = { values, cursor: new Cursor(values) };
    }
    this.size -= shelf.values.size;
    this.size += shelf.values.set(key, value).size;
  }

  delete({ limit, key }: Check): void {
    if (this.byLimit[limit.index]?.values.delete(key)) this.size--;
  }

  /** Looks at the next few values of each limit, and drops those for which `isDone` holds. */
  sweep(steps: number, isDone: (value: T) => boolean): void {
    for (const shelf of this.byLimit) {
      for (let left = Math.min(steps, shelf?.values.size ?? 0); left > 0; left--) {
        const [key, value] = shelf!.cursor.next() ?? shelf!.cursor.next()!;
        if (isDone(value) && shelf!.values.delete(key)) this.size--;
      }
    }
  }

  *values(): Generator<T> {
    for (const shelf of this.byLimit) yield* shelf?.values.values() ?? [];
  }
}
