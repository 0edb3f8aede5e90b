import { after, type Awaitable, type MaybePromise } from '../../common/maybe-promise.ts';
import { type Check, type Checks, createCheck } from '../check.ts';
import { CounterMap } from '../counter-map.ts';
import type { Adjusted, Adjustment, Counted, CounterStore, Failed } from '../counter-store.ts';

/**
 * Wraps a store that may lose its data. Usage is then restored without the reservations in it, so to settle one of those
 * is to charge all that it has cost. A refund would come off other requests' usage.
 */
export class LostReservations implements CounterStore {
  private readonly suspects = new CounterMap<{ at: number; isLost: MaybePromise<boolean> }>();

  constructor(private readonly store: CounterStore) {}

  take(checks: Checks, isCharging: boolean, startedAt?: number, listsVersion?: string): Counted | Awaitable<Counted> {
    return this.store.take(checks, isCharging, startedAt, listsVersion);
  }

  adjust(adjustment: Adjustment): MaybePromise<Adjusted | Failed> {
    const { verb, check, amount, reservedAt } = adjustment;
    const suspect = reservedAt === undefined ? undefined : this.suspects.get(check);
    if (!suspect || reservedAt! > suspect.at) return this.store.adjust(adjustment);
    const cost = verb === 'refund' ? check.cost - amount : check.cost + amount;
    return after(suspect.isLost, (isLost) =>
      this.store.adjust(isLost ? { verb: 'charge', check, amount: cost } : adjustment),
    );
  }

  /** For a counter that had reservations at the time `at`. Nothing restores their count, so it shows whether they are gone. */
  suspect(check: Check, at: number): void {
    const peek = this.store.take([createCheck(check.rule, check.limit.unsettled!, check.key)], false);
    const isLost = after(peek, (answer: Counted) => Array.isArray(answer) && answer[0].used === 0);
    this.suspects.set(check, { at, isLost });
  }

  /** Forgets the losses that are older than any reservation. */
  sweep(now: number): void {
    this.suspects.sweep(1000, ({ at }) => now - at > 3_600_000);
  }
}
