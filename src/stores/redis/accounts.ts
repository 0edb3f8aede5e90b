import type { Check } from '../../core/check.ts';
import type { Amendment } from '../../core/store.ts';
import { DEFAULT_MAX_KEYS, Ledger } from '../memory/ledger.ts';
import { Backlog } from './backlog.ts';
import { CHARGE, RESET } from './job.ts';
import type { StoreClock } from './clock.ts';
import type { Connection } from './connection.ts';
import { change } from './change.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Failure } from './failure.ts';
import { Leases } from './leases.ts';
import { Refusals } from './refusals.ts';

/** This process's side of the counters: its leases, recent refusals, and the ledger that stands in for Redis. */
export class Accounts {
  readonly ledger = new Ledger(DEFAULT_MAX_KEYS);
  readonly refusals: Refusals;
  readonly leases: Leases;
  readonly backlog: Backlog;
  private readonly connection: Connection;
  private readonly dispatcher: Dispatcher;
  private readonly clock: StoreClock;

  constructor(connection: Connection, dispatcher: Dispatcher) {
    this.connection = connection;
    this.dispatcher = dispatcher;
    this.clock = connection.clock;
    this.refusals = new Refusals(connection.clock);
    this.leases = new Leases(dispatcher, connection.clock);
    this.backlog = new Backlog(connection, dispatcher, this.ledger);
  }

  /** Takes note of the leases and refusals in what Redis has decided. */
  noteAnswer(checks: readonly Check[], isTake: boolean, now = this.clock.now()): void {
    let isRefused = false;
    for (const check of checks) {
      isRefused ||= check.retryAfterMs > 0;
      if (check.lease && check.open) this.leases.hold(check);
    }
    if (isTake && (isRefused || !this.refusals.isEmpty)) this.refusals.remember(checks, isRefused, now);
  }

  /** Decides checks that Redis did not. Returns false if they must be refused as unavailable. */
  decideLocally(checks: readonly Check[], commit: boolean, { mayHaveRun }: Failure): boolean {
    const now = this.clock.now();
    const enforced = checks.filter(({ limit }) => limit.rule.onStoreError === 'local');
    const isDenied = checks.some(({ limit }) => limit.rule.onStoreError === 'deny');
    const rest = enforced.filter((check) => !this.refusals.uphold(check, now));
    const isDecided = !isDenied && this.ledger.decide(rest, commit && rest.length === enforced.length, now);
    for (const check of checks) {
      if (check.lease && check.open) this.leases.hold(check);
      else if (check.lease && commit && mayHaveRun) void this.backlog.refund(check, check.cost, 0);
      else if (check.open && !mayHaveRun) this.backlog.owe(check, check.cost);
    }
    return isDecided;
  }

  /** Makes the slots held in Redis count against the local cap too. */
  countLeasesLocally(): void {
    for (const check of this.leases.held())
      this.ledger.amend({ verb: 'charge', check, amount: check.cost }, check.chargedAt);
  }

  /** Rejects only if a reset could not be made. */
  async amend(amendment: Amendment): Promise<void> {
    const { verb, check, amount } = amendment;
    this.refusals.doubt(check);
    await (verb === 'refund'
      ? this.refund(amendment)
      : verb === 'charge'
        ? this.charge(check, amount)
        : this.reset(amendment));
    // A refusal may have been on its way back when this was sent. It stands for an outage, unless room has been made.
    if (verb === 'charge' || this.connection.failure) this.refusals.doubt(check);
    else this.refusals.forget(check);
  }

  private refund(amendment: Amendment): Promise<void> {
    const { check, amount } = amendment;
    if (check.lease) this.leases.drop(check);
    const refunded = check.lease || check.open === 'local' ? this.ledger.amend(amendment, this.clock.now()) : 0;
    if (check.lease || check.open === 'store') return this.backlog.refund(check, amount, check.receipt);
    return this.backlog.forgive(check, refunded);
  }

  private async charge(check: Check, amount: number): Promise<void> {
    await change(this.dispatcher, CHARGE, check, amount).catch((failure: Failure) => {
      this.ledger.amend({ verb: 'charge', check, amount }, this.clock.now());
      if (!failure.mayHaveRun) this.backlog.owe(check, amount);
    });
  }

  private async reset(amendment: Amendment): Promise<void> {
    this.backlog.payFor([amendment.check]);
    await change(this.dispatcher, RESET, amendment.check, 0);
    this.ledger.amend(amendment, this.clock.now());
  }
}
