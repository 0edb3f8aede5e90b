import type { Check } from '../../core/check.ts';
import { CHARGE } from './job.ts';
import type { StoreClock } from './clock.ts';
import { change } from './change.ts';
import type { Dispatcher } from './dispatcher.ts';

/** Renews the leases that this process holds, three times a lease, until their release or their maximum hold. */
export class Leases {
  private readonly dispatcher: Dispatcher;
  private readonly clock: StoreClock;
  /** One timer for each length of lease. */
  private readonly groups = new Map<number, { held: Set<Check>; timer: NodeJS.Timeout }>();

  constructor(dispatcher: Dispatcher, clock: StoreClock) {
    this.dispatcher = dispatcher;
    this.clock = clock;
  }

  hold(check: Check): void {
    const leaseMs = check.limit.windowMs;
    if (check.lease!.holdMs <= leaseMs || check.cost === 0) return;
    let group = this.groups.get(leaseMs);
    if (!group) {
      const held = new Set<Check>();
      this.groups.set(leaseMs, (group = { held, timer: setInterval(() => this.renew(held), leaseMs / 3).unref() }));
    }
    group.held.add(check);
  }

  drop(check: Check): void {
    this.groups.get(check.limit.windowMs)?.held.delete(check);
  }

  held(): Check[] {
    return [...this.groups.values()].flatMap(({ held }) => [...held]);
  }

  /** Renewing also restores a lease that Redis has lost, or that was granted while it was down. */
  renew(checks: Iterable<Check> = this.held()): void {
    const now = this.clock.now();
    for (const check of checks) {
      if (now >= check.chargedAt + check.lease!.holdMs) this.drop(check);
      else change(this.dispatcher, CHARGE, check, check.cost).catch(() => {});
    }
  }

  close(): void {
    for (const { timer } of this.groups.values()) clearInterval(timer);
    this.groups.clear();
  }
}
