import { after, type Awaitable, type MaybePromise } from '../../common/maybe-promise.ts';
import type { Clock } from '../../options/store.ts';
import { type Check, type CheckResult, type Checks, inOrderOf } from '../check.ts';
import type { Adjusted, Adjustment, Counted, CounterStore, Failed, LocalCounterStore } from '../counter-store.ts';
import { type KnownUsage, reservedUnits, withoutLatest } from './known-usage.ts';
import { LeaseRenewer } from './lease-renewer.ts';
import { CATCH_UP_MS, LocalCounting } from './local-counting.ts';
import { LostReservations } from './lost-reservations.ts';
import { PendingWrites } from './pending-writes.ts';
import { RefusalCache } from './refusal-cache.ts';
import type { Remote } from './remote.ts';

/** What the fallback needs beside the store that it wraps. */
export interface OutageParts {
  readonly remote: Remote;
  readonly known: KnownUsage;
  readonly standIn: LocalCounterStore;
}

const CATCHING_UP: Failed = {
  status: 'failed',
  mayHaveRun: false,
  code: 'STORE_UNAVAILABLE',
  problem: 'the store has yet to hear what other processes admitted while it was down',
};

/**
 * Wraps a store that can fail. While it is down, calls are counted in this process, from the usage that the store last
 * reported. What the store has missed is written to it afterwards, with its own times.
 */
export class OutageFallback implements CounterStore {
  readonly leases: LeaseRenewer;
  readonly pending: PendingWrites;
  readonly known: KnownUsage;
  private readonly clock: Clock;
  private readonly lostReservations: LostReservations;
  private readonly refusals: RefusalCache;
  private readonly local: LocalCounting;
  private readonly remote: Remote;
  /** On the clock of `performance.now()`; 0 once it has passed. */
  private caughtUpAt = 0;
  private lastLocalAt = 0;

  constructor(store: CounterStore, { remote, known, standIn }: OutageParts, clock: Clock) {
    this.remote = remote;
    this.known = known;
    this.clock = clock;
    this.lostReservations = new LostReservations(store);
    this.refusals = new RefusalCache(this.lostReservations, remote);
    this.leases = new LeaseRenewer(store, clock);
    this.local = new LocalCounting(standIn, known, remote, clock);
    this.pending = new PendingWrites(this.refusals, remote, this.local, clock);
    standIn.dropObservers.add((counter) => this.pending.dropCharges(counter));
  }

  take(checks: Checks, isCharging: boolean, startedAt?: number, listsVersion?: string): Counted | Awaitable<Counted> {
    if (this.pending.size > 0) this.pending.sendAhead(checks);
    if (this.caughtUpAt > 0 && this.staysLocal(checks)) return CATCHING_UP;
    return this.refusals.take(checks, isCharging, startedAt, listsVersion);
  }

  /** Takes note of the leases and refusals that a charging call has ended with. */
  noteResults(results: readonly CheckResult[]): void {
    this.leases.hold(results);
    this.refusals.remember(results);
  }

  /** Decides checks that the store failed to, as each rule's `onStoreError` says. Undefined if they are unavailable. */
  takeLocally(checks: Checks, isCharging: boolean, { mayHaveRun, ifUncharged }: Failed): CheckResult[] | undefined {
    this.lastLocalAt = performance.now();
    const local = checks.filter(({ rule }) => rule.onStoreError === 'local');
    const counted = checks.some(isDenied) ? undefined : this.local.take(local, isCharging);
    const results = counted && (local.length === checks.length ? counted : inOrderOf(checks, counted));
    for (const [index, check] of checks.entries()) {
      const chargeId = results?.[index].chargeId;
      if (!check.lease) {
        if (chargeId === undefined) continue;
        this.pending.add(check, [chargeId, check.cost], mayHaveRun);
        ifUncharged?.(() => this.pending.markUnsent(check, [chargeId, check.cost]));
      } else if (isCharging && chargeId === undefined && mayHaveRun) {
        // The store may have granted a slot that nobody will release.
        void this.pending.refund({ verb: 'refund', check, amount: check.cost, chargeId: check.lease.id });
      }
    }
    return results?.map((result) => ({ ...result, answeredBy: 'fallback' }));
  }

  adjust(adjustment: Adjustment): MaybePromise<Adjusted | Failed> {
    const { verb, check, amount } = adjustment;
    if (verb === 'refund') return this.refund(adjustment);
    if (this.pending.size > 0) this.pending.sendAhead([check]);
    return after(this.refusals.adjust(adjustment), (outcome) => {
      if (outcome.status === 'adjusted') {
        if (verb === 'reset') this.local.follow(adjustment);
      } else if (verb === 'charge') {
        this.pending.add(check, [this.local.adjust(adjustment).chargeId, amount], outcome.mayHaveRun);
      }
      return outcome;
    });
  }

  /** Call it when a shard is back. */
  shardRecovered(): void {
    this.caughtUpAt = performance.now() + CATCH_UP_MS;
    this.leases.renewAll();
  }

  /** Call it when a server may have lost data, as after a restart or a failover. Busy clients get their usage back. */
  restoreUsage(shards: ReadonlySet<number>): void {
    for (const [check, charges] of this.known.busyCounters()) {
      if (!shards.has(this.remote.shardOf(check.key))) continue;
      const reserved = reservedUnits(this.known, check);
      const settled = withoutLatest(charges, reserved);
      if (check.limit.algorithm === 'distinct') {
        for (const [seenAt, units, value] of settled)
          this.pending.add({ ...check, value: value! }, [seenAt, units], true);
        continue;
      }
      if (reserved > 0) this.lostReservations.suspect(check, this.clock());
      this.pending.addLost(check, settled);
    }
    this.leases.renewAll();
  }

  /** Call it a few times a second. */
  upkeep(): void {
    const realNow = performance.now();
    if (realNow >= this.caughtUpAt) this.caughtUpAt = 0;
    const isOver =
      this.remote.outageReason === undefined && realNow > Math.max(this.caughtUpAt, this.lastLocalAt + CATCH_UP_MS);
    if (this.pending.size > 0) void this.pending.sendAll();
    else if (isOver && !this.local.isEmpty) this.local.clear();
    this.refusals.sweep();
    this.lostReservations.sweep(this.clock());
  }

  /** The first process to reach the store again must not give a client the room that others have already given it. */
  private staysLocal(checks: Checks): boolean {
    return checks.some((check) => this.local.hasSpentShare(check)) && !checks.some(isDenied);
  }

  private refund(refund: Adjustment): MaybePromise<Adjusted | Failed> {
    const { check, isLocal } = refund;
    if (check.lease) this.leases.drop(check);
    if (isLocal) {
      const outcome = this.local.adjust(refund);
      const amount = check.lease ? refund.amount : this.pending.cancel(refund);
      return amount > 0 ? this.pending.refund({ ...refund, amount }) : outcome;
    }
    return this.pending.refund(refund, (isApplied) =>
      isApplied ? this.local.follow(refund) : this.local.adjust(refund),
    );
  }
}

function isDenied({ rule }: Check): boolean {
  return rule.onStoreError === 'deny';
}
