import { OTHERS_LEASE } from '../../algorithms/concurrency.ts';
import type { Clock } from '../../options/store.ts';
import { type Check, type CheckResult, type Checks, isRefused } from '../check.ts';
import { CounterMap } from '../counter-map.ts';
import type { Adjusted, Adjustment, LocalCounterStore } from '../counter-store.ts';
import { type KnownUsage, type Share, shareOf, WHOLE } from './known-usage.ts';
import type { Remote } from './remote.ts';

/** For this long after a shard is back, the other processes may not have written their usage to it yet. */
export const CATCH_UP_MS = 1500;

/** Slots of others that were seen this shortly before an outage are taken to be in steady use. */
const FRESH_REPORT_MS = 5000;

/** A client may be ahead of its pace by this many calls and this share of its limit. */
const LEAD_CALLS = 2;
const LEAD_SHARE = 0.05;

/** How a counter that the store had reported is counted in this process. */
interface Estimate {
  /** The time of the report that it went on from. */
  readonly reportedAt: number;
  readonly share: Share;
  /** 1 until the client outruns its pace, and then the share's. */
  weight: number;
  /** How many units it is ahead of its pace. */
  lead: number;
  /** The units admitted here since, less refunds. */
  units: number;
  usedAt: number;
  hasRefused: boolean;
}

/** Counts in the stand-in while the store cannot, going on from what the store last said. */
export class LocalCounting {
  isEmpty = true;
  private estimates = new CounterMap<Estimate>();

  constructor(
    private readonly standIn: LocalCounterStore,
    private readonly known: KnownUsage,
    private readonly remote: Remote,
    private readonly clock: Clock,
  ) {
    standIn.dropObservers.add((counter) => this.estimates.delete(counter));
  }

  /** Undefined if there is no room for a counter. */
  take(checks: Checks, isCharging: boolean): CheckResult[] | undefined {
    const estimates = checks.map((check) => this.estimateFor(check));
    if (isCharging) estimates.forEach((estimate, index) => estimate && this.checkPace(estimate, checks[index]));
    const counted = this.standIn.take(checks, isCharging);
    if (!Array.isArray(counted)) return undefined;
    return counted.map((result, index) => {
      const estimate = estimates[index];
      // The values that other processes have counted are not known here, so this one may be a repeat.
      if (estimate && result.check.value > 0 && isRefused(result) && this.isShared(result.check))
        return { ...result, doubt: 'estimate' };
      if (!estimate || estimate.share.weight === 1) return result;
      if (isRefused(result)) {
        estimate.hasRefused ||= isCharging;
        return { ...result, doubt: 'estimate' };
      }
      const amount = result.chargeId === undefined ? 0 : othersShare(estimate, result.check.cost);
      if (amount === 0) return result;
      return { ...result, chargeId: this.standIn.adjust({ verb: 'charge', check: result.check, amount }).chargeId };
    });
  }

  /** A refund is weighted only if its charge was. */
  adjust(adjustment: Adjustment): Adjusted {
    const { verb, check, amount, isLocal } = adjustment;
    const estimate = this.estimateFor(check);
    const change = verb === 'charge' ? amount : isLocal ? -amount : 0;
    return this.standIn.adjust({
      ...adjustment,
      amount: amount + Math.abs(estimate ? othersShare(estimate, change) : 0),
    });
  }

  /** Applies what the store has done to the stand-in's counter, if there is one. */
  follow(adjustment: Adjustment): void {
    if (!this.isEmpty) this.standIn.adjust(adjustment);
  }

  /** The units that the whole fleet is estimated to have in use. */
  used(check: Check): number {
    return (this.standIn.take([check], false) as CheckResult[])[0].used;
  }

  weightOf(check: Check): number {
    return this.estimates.get(check)?.weight ?? 1;
  }

  /** Whether the client has used up this process's share of its limit. */
  hasSpentShare(check: Check): boolean {
    return this.estimates.get(check)?.hasRefused ?? false;
  }

  clear(): void {
    this.standIn.clear();
    this.estimates = new CounterMap();
    this.isEmpty = true;
  }

  private isShared(check: Check): boolean {
    const history = this.known.historyOf(check);
    return !history || history.others + history.backlog > 0;
  }

  /** Starts the counter anew whenever the store has reported it since. Undefined if it never has. */
  private estimateFor(check: Check): Estimate | undefined {
    this.isEmpty = false;
    const now = this.clock();
    const last = this.estimates.get(check);
    const history = this.known.historyOf(check);
    if (!history || history.reportedAt === last?.reportedAt) {
      if (last) {
        last.lead = Math.max(
          0,
          last.lead - ((now - last.usedAt) * last.share.pace * check.count) / check.limit.windowMs,
        );
        last.usedAt = now;
      }
      return last;
    }

    // A report from between two outages may lack what the other processes had admitted in the first.
    const carried = last && now - last.usedAt < CATCH_UP_MS && !check.lease && check.value === 0 ? this.used(check) : 0;
    this.known.copyToStandIn(check);
    const amount = carried - this.used(check);
    if (amount > 0 && last!.hasRefused) this.standIn.adjust({ verb: 'charge', check, amount });
    if (check.lease && history.busyUntil > now && now - history.reportedAt < FRESH_REPORT_MS)
      this.keepOthersSlots(check);

    const share =
      check.lease || check.limit.algorithm === 'distinct'
        ? WHOLE
        : shareOf(history, check.limit.windowMs, this.remote.fleetSize, now);
    const weight = share.pace === 0 || (carried > 0 && last!.weight > 1) ? share.weight : 1;
    const estimate = {
      reportedAt: history.reportedAt,
      share,
      weight,
      lead: 0,
      units: 0,
      usedAt: now,
      hasRefused: false,
    };
    this.estimates.set(check, estimate);
    return estimate;
  }

  /** Once a client outruns its pace, the units that put it ahead are weighted too, and all that follow. */
  private checkPace(estimate: Estimate, check: Check): void {
    if (estimate.weight === estimate.share.weight) return;
    const { lead, units } = estimate;
    estimate.lead += check.cost;
    if (estimate.lead <= LEAD_CALLS * Math.min(check.cost, check.capacity / 10) + LEAD_SHARE * check.capacity) return;
    [estimate.weight, estimate.units] = [estimate.share.weight, 0];
    const amount = othersShare(estimate, Math.min(lead, units));
    if (amount > 0) this.standIn.adjust({ verb: 'charge', check, amount });
  }

  /** They stay taken for the whole outage rather than for one lease, unless that leaves this process none. */
  private keepOthersSlots(check: Check): void {
    const { usedBefore } = this.standIn.adjust({ verb: 'refund', check, amount: 0, chargeId: OTHERS_LEASE });
    const amount = usedBefore - this.used(check);
    const lease = { id: OTHERS_LEASE, holdMs: amount < check.capacity ? check.limit.maxHoldMs! : check.limit.windowMs };
    if (amount > 0) this.standIn.adjust({ verb: 'charge', check: { ...check, lease }, amount });
  }
}

/** The units that other processes are taken to admit while this one admits `units`, which may be negative. */
function othersShare(estimate: Estimate, units: number): number {
  const before = Math.floor(estimate.units * (estimate.weight - 1));
  estimate.units = Math.max(0, estimate.units + units);
  return Math.floor(estimate.units * (estimate.weight - 1)) - before;
}
