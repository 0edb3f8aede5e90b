import type { Clock } from '../../options/store.ts';
import { type Check, type CheckResult, heldFor } from '../check.ts';
import type { CounterStore } from '../counter-store.ts';

/** Leases by id, each with the result that granted it. */
type Held = Map<number, CheckResult>;

/** Renews the leases that this process holds, three times a lease, until their release or their maximum hold. */
export class LeaseRenewer {
  /** One timer for each length of lease. */
  private readonly groups = new Map<number, { held: Held; timer: NodeJS.Timeout }>();

  constructor(
    private readonly store: CounterStore,
    private readonly clock: Clock,
  ) {}

  /** Takes on the leases that the results have granted. */
  hold(results: readonly CheckResult[]): void {
    for (const result of results) {
      const { lease, cost, limit } = result.check;
      if (!lease || result.chargeId === undefined || cost === 0) continue;
      // One that ends by itself is kept only if the store has yet to hear of it.
      if (lease.holdMs <= limit.windowMs && result.answeredBy !== 'fallback') continue;
      this.groupOf(limit.windowMs).set(lease.id, result);
    }
  }

  drop({ limit, lease }: Check): void {
    this.groups.get(limit.windowMs)?.held.delete(lease!.id);
  }

  /** Charges every lease again. That also restores one that the store has lost, or has never heard of. */
  renewAll(): void {
    for (const { held } of this.groups.values()) this.renew(held);
  }

  close(): void {
    for (const { timer } of this.groups.values()) clearInterval(timer);
    this.groups.clear();
  }

  private groupOf(leaseMs: number): Held {
    if (!this.groups.has(leaseMs)) {
      const held: Held = new Map();
      this.groups.set(leaseMs, { held, timer: setInterval(() => this.renew(held), leaseMs / 3).unref() });
    }
    return this.groups.get(leaseMs)!.held;
  }

  private renew(held: Held): void {
    const now = this.clock();
    for (const [id, { check, at }] of held) {
      const leftMs = at + check.lease!.holdMs - now;
      if (leftMs > 0) void this.store.adjust({ verb: 'charge', check: heldFor(check, leftMs), amount: check.cost });
      else held.delete(id);
    }
  }
}
