import type { PageStore } from '../engine/page-store.ts';
import * as layout from '../telemetry/statistics/pages.ts';
import type { Series } from './api.ts';

/** How long after its end every instance has reported a bucket. */
const REPORTING_MS = 1000;
const MAX_PAGES_PER_TRIP = 100;
const POINTS = 180;

function byOutcome<T>(value: (outcome: number) => T): Record<layout.Outcome, T> {
  return Object.fromEntries(layout.OUTCOMES.map((name, outcome) => [name, value(outcome)])) as Record<
    layout.Outcome,
    T
  >;
}

/** The fleet's counts in one tier. They are kept here, so that a refresh reads only the newest pages. */
export class Traffic {
  /** By rule: the counts of each bucket, at `placeOf`. */
  private readonly rings = new Map<string, Float64Array>();
  /** The tier's span, and the steps at both of its ends. */
  private readonly slots: number;
  private now = 0;
  private version: string | undefined;
  private refreshing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly pageStore: PageStore,
    private readonly tier: layout.Tier,
  ) {
    this.slots = (tier.spanMs + tier.periodMs) / tier.bucketMs + 2;
  }

  /** Reads everything again if `version` has changed. `ruleCount` tells how large a page may be. */
  refresh(now: number, version: string, ruleCount: number): Promise<void> {
    const done = this.refreshing.then(() => this.read(now, version, ruleCount));
    this.refreshing = done.catch(() => {});
    return done;
  }

  /** From `since` up to this moment. */
  totals(rule: string, since: number): layout.Counts {
    return byOutcome((outcome) => this.sum(rule, outcome, this.bucketOf(since), this.bucketOf(this.now) + 1));
  }

  /** In the last complete bucket. */
  perSecond(rule: string): layout.Counts {
    const end = this.bucketOf(this.now - REPORTING_MS);
    return byOutcome((outcome) => this.sum(rule, outcome, end - 1, end) / (this.tier.bucketMs / 1000));
  }

  /** Steps of minutes or more take too long to wait for, so there the last is the one that is still filling. */
  series(rule: string, rangeMs: number): Series {
    const { bucketMs } = this.tier;
    const step = Math.ceil(rangeMs / bucketMs / POINTS);
    const length = rangeMs / bucketMs / step;
    const end = Math.floor(this.bucketOf(this.now - REPORTING_MS) / step) + Number(bucketMs >= layout.MINUTE_MS);
    const first = (end - length) * step;
    const line = (outcome: number): number[] =>
      Array.from({ length }, (_, index) => this.sum(rule, outcome, first + index * step, first + (index + 1) * step));
    return { start: first * bucketMs, stepMs: step * bucketMs, ...byOutcome(line) };
  }

  private async read(now: number, version: string, ruleCount: number): Promise<void> {
    const last = this.bucketOf(now);
    const isCurrent = version === this.version && now >= this.now - layout.LATE_MS;
    const firstOpen = this.bucketOf(Math.min(now, this.now) - layout.LATE_MS) - 1;
    const first = Math.max(0, last - this.slots + 1, isCurrent ? firstOpen : 0);
    const perTrip = Math.min(
      MAX_PAGES_PER_TRIP,
      Math.ceil(layout.FIELDS_PER_TRIP / (layout.OUTCOMES.length * (ruleCount + 1))),
    );
    for (let from = first; from <= last; from += perTrip) {
      const buckets = Array.from({ length: Math.min(perTrip, last - from + 1) }, (_, index) => from + index);
      const pages = await this.pageStore.read(buckets.map((bucket) => layout.trafficPage(this.tier, bucket)));
      pages.forEach((page, index) => this.fill(buckets[index], page));
    }
    for (const [rule, ring] of this.rings) if (ring.every((count) => count === 0)) this.rings.delete(rule);
    this.now = now;
    this.version = version;
  }

  private bucketOf(time: number): number {
    return layout.bucketOf(this.tier, time);
  }

  private placeOf(bucket: number): number {
    return (bucket % this.slots) * layout.OUTCOMES.length;
  }

  private sum(rule: string, outcome: number, from: number, end: number): number {
    const ring = this.rings.get(rule);
    let sum = 0;
    if (ring) for (let bucket = Math.max(0, from); bucket < end; bucket++) sum += ring[this.placeOf(bucket) + outcome];
    return sum;
  }

  private fill(bucket: number, page: Map<string, string>): void {
    const place = this.placeOf(bucket);
    for (const ring of this.rings.values()) ring.fill(0, place, place + layout.OUTCOMES.length);
    for (const [field, count] of page) {
      const [outcome, rule] = layout.readTrafficField(field);
      if (!this.rings.has(rule)) this.rings.set(rule, new Float64Array(this.slots * layout.OUTCOMES.length));
      this.rings.get(rule)![place + outcome] = Number(count);
    }
  }
}
