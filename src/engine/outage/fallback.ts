import { after, type Awaitable, type MaybePromise } from '../../common/maybe-promise.ts';
import type { Clock } from '../../options/store.ts';
import { type Check, type CheckResult, type Checks, createResult, inOrderOf } from '../check.ts';
import type { Adjusted, Adjustment, Counted, CounterStore, Failed, LocalCounterStore } from '../counter-store.ts';
import { LeaseRenewer } from './lease-renewer.ts';
import { PendingWrites } from './pending-writes.ts';
import { RefusalCache } from './refusal-cache.ts';
import type { Remote } from './remote.ts';

/**
 * Wraps a store that can fail. While it is down, calls are counted in a stand-in in this process, and what the store
 * has missed is written to it afterwards.
 */
export class OutageFallback implements CounterStore {
  private readonly refusals: RefusalCache;
  readonly leases: LeaseRenewer;
  readonly pending: PendingWrites;
  private readonly standIn: LocalCounterStore;
  private readonly clock: Clock;

  constructor(store: CounterStore, standIn: LocalCounterStore, remote: Remote, clock: Clock) {
    this.standIn = standIn;
    this.clock = clock;
    this.refusals = new RefusalCache(store, remote);
    this.leases = new LeaseRenewer(store, clock);
    this.pending = new PendingWrites(this.refusals, remote, (check) => this.usedLocally(check));
  }

  take(checks: Checks, isCharging: boolean, listsVersion?: string): Counted | Awaitable<Counted> {
    if (this.pending.size > 0) this.pending.sendAhead(checks);
    return this.refusals.take(checks, isCharging, listsVersion);
  }

  /** Takes note of the leases and refusals that a charging call has ended with. */
  noteResults(results: readonly CheckResult[]): void {
    this.leases.hold(results);
    this.refusals.remember(results);
  }

  /** Decides checks that the store failed to, as each rule's `onStoreError` says. Undefined if they are unavailable. */
  takeLocally(checks: Checks, isCharging: boolean, mayHaveRun: boolean): CheckResult[] | undefined {
    const results = checks.some(({ rule }) => rule.onStoreError === 'deny')
      ? undefined
      : this.countLocally(checks, isCharging);
    for (const [index, check] of checks.entries()) {
      const isCharged = results?.[index].chargeId !== undefined;
      if (!check.lease) {
        if (isCharged && !mayHaveRun) this.pending.add(check, check.cost);
      } else if (isCharging && !isCharged && mayHaveRun) {
        // The store may have granted a slot that nobody will release.
        void this.pending.refund({ verb: 'refund', check, amount: check.cost, chargeId: check.lease.id });
      }
    }
    return results;
  }

  adjust(adjustment: Adjustment): MaybePromise<Adjusted | Failed> {
    const { verb, check, amount } = adjustment;
    if (verb === 'refund') return this.refund(adjustment);
    if (verb === 'reset') this.pending.sendAhead([check]);
    return after(this.refusals.adjust(adjustment), (outcome) => {
      const isFailed = outcome.status === 'failed';
      if (verb === 'charge' ? isFailed : !isFailed) this.standIn.adjust(adjustment);
      if (verb === 'charge' && isFailed && !outcome.mayHaveRun) this.pending.add(check, amount);
      return outcome;
    });
  }

  /** Call it when a shard has gone down: the slots held in the store then count against the local cap too. */
  shardFailed(): void {
    this.leases.renewAll(this.standIn);
  }

  /** Call it a few times a second. */
  upkeep(): void {
    if (this.pending.size > 0) void this.pending.sendAll();
    this.pending.sweep();
    this.refusals.sweep(this.clock());
  }

  private countLocally(checks: Checks, isCharging: boolean): CheckResult[] | undefined {
    const now = this.clock();
    const refused: CheckResult[] = [];
    const open: Check[] = [];
    for (const check of checks) {
      if (check.rule.onStoreError !== 'local') continue;
      const refusal = this.refusals.stillRefused(check, now);
      if (refusal) refused.push(refusal);
      else open.push(check);
    }
    const counted = this.standIn.take(open, isCharging && refused.length === 0);
    if (!Array.isArray(counted)) return undefined;
    const results = open.length === checks.length ? counted : inOrderOf(checks, [...refused, ...counted]);
    return results.map(({ check, used, resetMs, retryAfterMs, at, chargeId }) =>
      createResult(check, used, resetMs, retryAfterMs, at, chargeId, 'fallback'),
    );
  }

  private refund(refund: Adjustment): MaybePromise<Adjusted | Failed> {
    const { check, isLocal } = refund;
    if (check.lease) {
      this.leases.drop(check);
      this.standIn.adjust(refund);
    }
    if (check.lease || !isLocal) return this.pending.refund(refund);
    this.refusals.invalidate(check);
    const outcome = this.standIn.adjust(refund);
    return this.pending.cancel(check, outcome.usedBefore - this.usedLocally(check)).then(() => outcome);
  }

  private usedLocally(check: Check): number {
    return (this.standIn.take([check], false) as CheckResult[])[0].used;
  }
}
