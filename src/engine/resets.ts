import type { CheckResult, CounterName } from './check.ts';

/** The latest resets are remembered, here and in Redis. A charge from before an older one can be refunded again. */
const REMEMBERED = 10_000;

/** The resets made through one store object. A reset has wiped the charges before it, so they have nothing to refund. */
export class Resets {
  /** How many there have been. A decision notes it, which orders it against them even within a millisecond. */
  count = 0;
  private readonly latest = new Map<string, { serial: number; at: number }>();

  add(counter: CounterName, at: number): void {
    const id = idOf(counter);
    this.latest.delete(id);
    this.latest.set(id, { serial: ++this.count, at });
    if (this.latest.size > REMEMBERED) this.latest.delete(this.latest.keys().next().value!);
  }

  timeOfLast(counter: CounterName): number {
    return this.latest.get(idOf(counter))?.at ?? -Infinity;
  }

  /**
   * The time of a charge, for a store that compares it with resets made elsewhere: it is moved past one from the same
   * millisecond that is known to have come first. Undefined if a reset has wiped the charge. `countThen` is `count` when
   * the charge was made, if that was in this process.
   */
  timeOf({ check, at }: CheckResult, countThen: number | undefined): number | undefined {
    const reset = this.count > 0 ? this.latest.get(idOf(check)) : undefined;
    if (!reset) return at;
    return (countThen === undefined ? reset.at >= at : reset.serial > countThen) ? undefined : at + 0.5;
  }
}

function idOf({ limit, key }: CounterName): string {
  return [limit.id, key].join(':');
}
