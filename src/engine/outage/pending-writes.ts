import type { Charge } from '../../algorithms/algorithm.ts';
import { EVERY_CALL } from '../../algorithms/distinct.ts';
import { HitList } from '../../algorithms/hit-list.ts';
import { algorithms } from '../../algorithms/index.ts';
import { after, all, type MaybePromise } from '../../common/maybe-promise.ts';
import type { Clock } from '../../options/store.ts';
import { type Check, type Checks, type CounterName, detached } from '../check.ts';
import { CounterMap } from '../counter-map.ts';
import type { Adjusted, Adjustment, CounterStore, Failed } from '../counter-store.ts';
import type { LocalCounting } from './local-counting.ts';
import type { Remote } from './remote.ts';

/** Past these, more are not kept. The stand-in holds fewer counters, and those that it drops make room here. */
const MAX_COUNTERS = 250_000;
const MAX_REFUNDS = 100_000;
/** So many writes are sent before their answers are waited for, so that live decisions are not held up. */
const WRITES_IN_FLIGHT = 256;

/** What the store has yet to hear of one counter. Charges are listed by their ids, which tell their times. */
interface Pending {
  readonly check: Check;
  /** Charges that the store has certainly not had. */
  unsent: HitList | undefined;
  /** Charges that were on their way when it failed. */
  unsure: HitList | undefined;
  /** In their place, for a limit on different values: when each was last seen. */
  values: Map<number, number> | undefined;
  /** What it had before it lost data, to be sent first; and the refunds, to be sent last. */
  lost: readonly Charge[] | undefined;
  refunds: Adjustment[] | undefined;
}

/**
 * What the store has missed. A charge that it may have already is restored only up to the usage that it should have, so
 * nothing is counted twice.
 */
export class PendingWrites {
  size = 0;
  /** By shard, so that one that is dead does not hold up the rest. */
  private readonly shards = new Map<number, CounterMap<Pending>>();
  private refundCount = 0;
  private sending: Promise<void> | undefined;

  constructor(
    private readonly store: CounterStore,
    private readonly remote: Remote,
    private readonly local: LocalCounting,
    private readonly clock: Clock,
  ) {}

  add(check: Check, [chargeId, units]: Charge, mayHaveRun: boolean): void {
    const pending = units > 0 ? this.pendingFor(check) : undefined;
    if (!pending) return;
    if (check.value > 0) return addValue((pending.values ??= new Map()), check, chargeId);
    const list = mayHaveRun ? 'unsure' : 'unsent';
    pending[list]?.dropUntil(this.endedUpTo(check));
    pending[list]?.insert(chargeId, units, groupOf(check));
    pending[list] ??= new HitList(chargeId, units);
  }

  /** For a charge that was on its way, and that the store has turned out not to have. */
  markUnsent(check: Check, [chargeId, units]: Charge): void {
    const unsure = this.countersOf(check).get(check)?.unsure;
    if (unsure) this.add(check, [chargeId, unsure.takeBack(chargeId, units, groupOf(check))], false);
  }

  /** For usage that the store had, and may have lost. */
  addLost(check: Check, charges: readonly Charge[]): void {
    const pending = this.pendingFor(check);
    if (pending) pending.lost = charges;
  }

  /** Takes a refund off its charge if that is still here, and returns the units that are left to refund. */
  cancel({ check, amount, chargeId }: Adjustment): number {
    const pending = this.countersOf(check).get(check);
    const isOwnValue = pending?.values?.get(check.value) === chargeId;
    if ((isOwnValue || amount === EVERY_CALL) && pending?.values?.delete(check.value) && amount === 1) return 0;
    for (const list of [pending?.unsent, pending?.unsure])
      amount -= list?.takeBack(chargeId!, amount, groupOf(check)) ?? 0;
    return amount;
  }

  /** Sends a refund, and keeps it for later if the store has certainly not had it. `onAnswer` is told how it went. */
  refund(refund: Adjustment, onAnswer?: (isApplied: boolean) => void): MaybePromise<Adjusted | Failed> {
    return after(this.store.adjust(refund), (outcome) => {
      onAnswer?.(outcome.status === 'adjusted');
      // Releasing a lease twice does no harm.
      if (outcome.status === 'adjusted' || (outcome.mayHaveRun && !refund.check.lease)) return outcome;
      const pending = this.refundCount < MAX_REFUNDS ? this.pendingFor(refund.check) : undefined;
      if (pending && (pending.refunds ??= []).push(refund)) this.refundCount++;
      return outcome;
    });
  }

  /** For a counter that the stand-in has dropped, because it had run out or was among the least used. */
  dropCharges(counter: CounterName): void {
    const pending = this.size > 0 ? this.countersOf(counter).get(counter) : undefined;
    if (pending && !pending.refunds && !pending.lost) this.remove(pending);
  }

  /** Sends what is pending for these checks ahead of them, so that they are decided on the whole usage. */
  sendAhead(checks: Checks): void {
    for (const check of checks) {
      const pending = this.countersOf(check).get(check);
      if (pending && !this.remote.isDown(this.remote.shardOf(check.key))) void this.send(pending);
    }
  }

  /** Sends all that can be sent. Never rejects. */
  sendAll(): Promise<void> {
    return (this.sending ??= this.drain().finally(() => (this.sending = undefined)));
  }

  private async drain(): Promise<void> {
    const trips: MaybePromise<unknown>[] = [];
    for (const [shard, counters] of this.shards) {
      let left = counters.size;
      for (const pending of counters.values()) {
        if (this.remote.isDown(shard) || left-- === 0) break;
        trips.push(...this.send(pending).slice(-WRITES_IN_FLIGHT));
        if (trips.length >= WRITES_IN_FLIGHT) await all(trips.splice(0));
      }
    }
    await all(trips);
  }

  private send(pending: Pending): MaybePromise<unknown>[] {
    const { check, unsent, unsure, values = [], lost = [], refunds = [] } = pending;
    this.remove(pending);
    this.refundCount -= refunds.length;
    const restoring = (list: HitList | undefined, ceiling?: number): Adjustment[] =>
      this.stillCounting(check, list).map(([chargeId, amount]) => ({
        verb: 'restore',
        check,
        amount,
        chargeId,
        ceiling,
        isLocal: true,
      }));
    const charges = [...restoring(unsent), ...(unsure ? restoring(unsure, this.local.used(check)) : [])];
    for (const [value, chargeId] of values)
      charges.push({ verb: 'restore', check: { ...check, value }, amount: 1, chargeId, isLocal: true });
    return [
      ...this.sendLost(check, lost),
      ...charges.map((restore) =>
        after(this.store.adjust(restore), (outcome) => {
          if (outcome.status === 'adjusted') return;
          this.add(
            restore.check,
            [restore.chargeId!, restore.amount],
            outcome.mayHaveRun || restore.ceiling !== undefined,
          );
        }),
      ),
      ...refunds.map((refund) => this.refund(refund)),
    ];
  }

  /** Each charge tops the counter up to the sum so far, so it does not matter how many processes do this at once. */
  private sendLost(check: Check, lost: readonly Charge[]): MaybePromise<unknown>[] {
    const endedUpTo = this.endedUpTo(check);
    let ceiling = 0;
    return lost
      .filter(([chargeId, amount]) => chargeId > endedUpTo && amount > 0)
      .map(([chargeId, amount]) => {
        const trip = this.store.adjust({ verb: 'restore', check, amount, chargeId, ceiling: (ceiling += amount) });
        return after(trip, ({ status }) => status === 'failed' && this.addLost(check, lost));
      });
  }

  private stillCounting(check: Check, list: HitList | undefined): Charge[] {
    list?.dropUntil(this.endedUpTo(check));
    if (!list || check.limit.algorithm !== 'token-bucket') return list?.hits() ?? [];
    // The bucket has been refilling, and each process restores only its own part of what is still out.
    const part = Math.ceil(this.local.used(check) / this.local.weightOf(check));
    return list.hits().map(([chargeId, units]) => [chargeId, Math.min(units, part)]);
  }

  /** The charges with ids up to this have run out. */
  private endedUpTo({ limit }: Check): number {
    return this.clock() - algorithms[limit.algorithm].windowsAfterId * limit.windowMs;
  }

  private pendingFor(check: Check): Pending | undefined {
    const counters = this.countersOf(check);
    let pending = counters.get(check);
    if (pending || this.size >= MAX_COUNTERS) return pending;
    pending = {
      check: detached(check),
      unsent: undefined,
      unsure: undefined,
      values: undefined,
      lost: undefined,
      refunds: undefined,
    };
    counters.set(pending.check, pending);
    this.size++;
    return pending;
  }

  private remove({ check }: Pending): void {
    this.countersOf(check).delete(check);
    this.size--;
  }

  private countersOf({ key }: CounterName): CounterMap<Pending> {
    const shard = this.remote.shardOf(key);
    if (!this.shards.has(shard)) this.shards.set(shard, new CounterMap());
    return this.shards.get(shard)!;
  }
}

/** Only the latest values can still count. */
function addValue(values: Map<number, number>, { value, count }: Check, seenAt: number): void {
  values.delete(value);
  values.set(value, seenAt);
  if (values.size > count) values.delete(values.keys().next().value!);
}

function groupOf({ limit }: Check): (chargeId: number) => number {
  return (chargeId) => algorithms[limit.algorithm].groupOf(chargeId, limit.windowMs);
}
