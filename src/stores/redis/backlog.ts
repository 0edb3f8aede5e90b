import type { Check } from '../../core/check.ts';
import type { Ledger } from '../memory/ledger.ts';
import { CHARGE, REFUND } from './job.ts';
import { CheckMap } from './check-map.ts';
import type { Connection } from './connection.ts';
import { change } from './change.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Failure } from './failure.ts';
import { laneOf } from './keyspace.ts';

const MAX_DEBTS = 1_000_000;
const MAX_REFUNDS = 100_000;
/** Sent before waiting for answers, so that live decisions are not held up. */
const ROUND = 1024;

interface Debt {
  readonly check: Check;
  amount: number;
  /** Set once it is sent. Gives the receipt, unless it failed. */
  payment?: Promise<number | undefined>;
}

interface Refund {
  readonly check: Check;
  readonly amount: number;
  readonly receipt: number;
}

/** What Redis has yet to hear because it was down. Only what was never sent is kept, so nothing is applied twice. */
export class Backlog {
  size = 0;
  private readonly connection: Connection;
  private readonly dispatcher: Dispatcher;
  private readonly ledger: Ledger;
  /** By lane, so that one dead shard does not hold up the rest. */
  private readonly lanes = new Map<number, { debts: CheckMap<Debt>; refunds: Refund[] }>();
  private readonly debtOf = new WeakMap<Check, Debt>();
  private paying: Promise<void> | undefined;

  constructor(connection: Connection, dispatcher: Dispatcher, ledger: Ledger) {
    this.connection = connection;
    this.dispatcher = dispatcher;
    this.ledger = ledger;
  }

  /** Notes usage that the ledger has and Redis has not. */
  owe(check: Check, amount: number): void {
    const { debts } = this.laneFor(check);
    let debt = debts.get(check);
    if (!debt) {
      if (this.size >= MAX_DEBTS) return;
      debts.set(check, (debt = { check: check.copy(), amount: 0 }));
      this.size++;
    }
    debt.amount += amount;
    this.debtOf.set(check, debt);
  }

  /** Takes a refund off what is owed for the check, or off what Redis has been charged for it since. */
  async forgive(check: Check, amount: number): Promise<void> {
    const debt = this.debtOf.get(check);
    if (!debt || amount <= 0) return;
    if (debt.payment) {
      const receipt = await debt.payment;
      await (receipt === undefined ? this.forgive(debt.check, amount) : this.refund(debt.check, amount, receipt));
    } else {
      debt.amount -= amount;
    }
  }

  /** Resolves when Redis has the refund, or when it has been kept for later or may have been lost. */
  async refund(check: Check, amount: number, receipt: number): Promise<void> {
    await change(this.dispatcher, REFUND, check, amount, receipt).catch((failure: Failure) => {
      const { refunds } = this.laneFor(check);
      // Releasing a lease twice does no harm.
      if ((failure.mayHaveRun && !check.lease) || refunds.length >= MAX_REFUNDS) return;
      refunds.push({ check, amount, receipt });
      this.size++;
    });
  }

  /** Sends what is owed for these checks ahead of them, so that they are decided on the whole usage. */
  payFor(checks: readonly Check[]): void {
    for (const check of checks) {
      const lane = laneOf(check);
      const debt = this.connection.isDown(lane) ? undefined : this.lanes.get(lane)?.debts.get(check);
      if (debt) void this.pay(debt);
    }
  }

  /** Sends all that can be sent. Never rejects. */
  payAll(): Promise<void> {
    return (this.paying ??= this.drain().finally(() => (this.paying = undefined)));
  }

  /** Drops some of the debts whose usage has run out meanwhile. */
  sweep(): void {
    for (const { debts } of this.lanes.values()) {
      this.size -= debts.size;
      debts.sweep(100, (debt) => this.stillCounting(debt) <= 0);
      this.size += debts.size;
    }
  }

  private async drain(): Promise<void> {
    for (const [lane, { debts, refunds }] of this.lanes) {
      if (this.connection.isDown(lane)) continue;
      this.size -= refunds.length;
      const trips: Promise<unknown>[] = refunds
        .splice(0)
        .map(({ check, amount, receipt }) => this.refund(check, amount, receipt));
      let left = debts.size;
      for (const debt of debts.values()) {
        if (this.connection.isDown(lane) || left-- === 0) break;
        if (trips.push(this.pay(debt)) >= ROUND) await Promise.all(trips.splice(0));
      }
      await Promise.all(trips);
    }
  }

  private async pay(debt: Debt): Promise<void> {
    const { check } = debt;
    const amount = this.stillCounting(debt);
    this.laneFor(check).debts.delete(check);
    this.size--;
    if (amount <= 0) return;
    debt.payment = change(this.dispatcher, CHARGE, check, amount).then(
      ({ now, used, mark }) => check.limit.algorithm.receipt(check, used + amount, mark, now),
      (failure: Failure) => {
        if (!failure.mayHaveRun) this.owe(check, amount);
        return undefined;
      },
    );
    await debt.payment;
  }

  /** Usage that has left its window during the outage is not charged to a later one. */
  private stillCounting({ check, amount }: Debt): number {
    this.ledger.read(check, this.connection.clock.now());
    return Math.min(amount, check.used);
  }

  private laneFor(check: Check): { debts: CheckMap<Debt>; refunds: Refund[] } {
    const lane = laneOf(check);
    if (!this.lanes.has(lane)) this.lanes.set(lane, { debts: new CheckMap(), refunds: [] });
    return this.lanes.get(lane)!;
  }
}
