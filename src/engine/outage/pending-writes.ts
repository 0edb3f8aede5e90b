import { after, all, type MaybePromise } from '../../common/maybe-promise.ts';
import type { Check, Checks } from '../check.ts';
import { CounterMap } from '../counter-map.ts';
import type { Adjusted, Adjustment, CounterStore, Failed } from '../counter-store.ts';
import type { Remote } from './remote.ts';

const MAX_CHARGES = 1_000_000;
const MAX_REFUNDS = 100_000;
/** So many are sent before their answers are waited for, so that live decisions are not held up. */
const ROUND = 1024;

/** The usage of one counter that the stand-in has and the store has not. */
interface PendingCharge {
  readonly check: Check;
  amount: number;
  /** Set once it is sent. Gives the charge's id, unless it failed. */
  sent?: MaybePromise<number | undefined>;
}

interface ShardWrites {
  readonly charges: CounterMap<PendingCharge>;
  readonly refunds: Adjustment[];
}

/** What the store has yet to hear because it was down. Only what was never sent is kept, so nothing is applied twice. */
export class PendingWrites {
  size = 0;
  /** By shard, so that one that is dead does not hold up the rest. */
  private readonly shards = new Map<number, ShardWrites>();
  private readonly chargeOf = new WeakMap<Check, PendingCharge>();
  private sending: Promise<void> | undefined;

  constructor(
    private readonly store: CounterStore,
    private readonly remote: Remote,
    /** The units that a check's counter has in use in the stand-in. */
    private readonly usedLocally: (check: Check) => number,
  ) {}

  add(check: Check, amount: number): void {
    const { charges } = this.writesFor(check);
    let charge = charges.get(check);
    if (!charge) {
      if (this.size >= MAX_CHARGES) return;
      // A copy, by which a charge that fails to be sent can be followed to its next attempt.
      charges.set(check, (charge = { check: { ...check }, amount: 0 }));
      this.size++;
    }
    charge.amount += amount;
    this.chargeOf.set(check, charge);
  }

  /** Takes a refund off what is pending for the check, or off what the store has been charged for it since. */
  async cancel(check: Check, amount: number): Promise<void> {
    const charge = this.chargeOf.get(check);
    if (!charge || amount <= 0) return;
    if (!('sent' in charge)) return void (charge.amount -= amount);
    const chargeId = await charge.sent;
    if (chargeId === undefined) await this.cancel(charge.check, amount);
    else await this.refund({ verb: 'refund', check: charge.check, amount, chargeId });
  }

  /** Sends a refund, and keeps it for later if the store has certainly not had it. */
  refund(refund: Adjustment): MaybePromise<Adjusted | Failed> {
    return after(this.store.adjust(refund), (outcome) => {
      // Releasing a lease twice does no harm.
      if (outcome.status === 'adjusted' || (outcome.mayHaveRun && !refund.check.lease)) return outcome;
      const { refunds } = this.writesFor(refund.check);
      if (refunds.length < MAX_REFUNDS && refunds.push(refund)) this.size++;
      return outcome;
    });
  }

  /** Sends what is pending for these checks ahead of them, so that they are decided on the whole usage. */
  sendAhead(checks: Checks): void {
    for (const check of checks) {
      const shard = this.remote.shardOf(check.key);
      const charge = this.remote.isDown(shard) ? undefined : this.shards.get(shard)?.charges.get(check);
      if (charge) void this.send(charge);
    }
  }

  /** Sends all that can be sent. Never rejects. */
  sendAll(): Promise<void> {
    return (this.sending ??= this.drain().finally(() => (this.sending = undefined)));
  }

  /** Drops some of the charges whose usage has run out meanwhile. */
  sweep(): void {
    for (const { charges } of this.shards.values()) {
      this.size -= charges.size;
      charges.sweep(100, (charge) => this.stillCounting(charge) <= 0);
      this.size += charges.size;
    }
  }

  private async drain(): Promise<void> {
    for (const [shard, { charges, refunds }] of this.shards) {
      if (this.remote.isDown(shard)) continue;
      this.size -= refunds.length;
      const trips: MaybePromise<unknown>[] = refunds.splice(0).map((refund) => this.refund(refund));
      let left = charges.size;
      for (const charge of charges.values()) {
        if (this.remote.isDown(shard) || left-- === 0) break;
        if (trips.push(this.send(charge)) >= ROUND) await all(trips.splice(0));
      }
      await all(trips);
    }
  }

  private send(charge: PendingCharge): MaybePromise<unknown> {
    const { check } = charge;
    const amount = this.stillCounting(charge);
    this.writesFor(check).charges.delete(check);
    this.size--;
    if (amount <= 0) return undefined;
    return (charge.sent = after(this.store.adjust({ verb: 'charge', check, amount }), (outcome) => {
      if (outcome.status === 'adjusted') return outcome.chargeId;
      if (!outcome.mayHaveRun) this.add(check, amount);
      return undefined;
    }));
  }

  /** Usage that has left its window during the outage is not charged to a later one. */
  private stillCounting({ check, amount }: PendingCharge): number {
    return Math.min(amount, this.usedLocally(check));
  }

  private writesFor({ key }: Check): ShardWrites {
    const shard = this.remote.shardOf(key);
    if (!this.shards.has(shard)) this.shards.set(shard, { charges: new CounterMap(), refunds: [] });
    return this.shards.get(shard)!;
  }
}
