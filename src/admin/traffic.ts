import type { PageStore } from '../engine/page-store.ts';
import * as layout from '../telemetry/statistics/pages.ts';
import type { Series } from './api.ts';

/** An hour, and the steps that are still filling. */
const SLOTS = layout.HISTORY_MS / layout.BUCKET_MS + 12;
/** A bucket this far back changes only with a correction. */
const OPEN_BUCKETS = layout.LATE_MS / layout.BUCKET_MS + 1;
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

const placeOf = (bucket: number): number => (bucket % SLOTS) * layout.OUTCOMES.length;

/** The fleet's counts for the last hour. They are kept here, so that a refresh reads only the newest pages. */
export class Traffic {
  /** By rule: the counts of each bucket, at `placeOf`. */
  private readonly rings = new Map<string, Float64Array>();
  private now = 0;
  private corrections: string | undefined;

  constructor(private readonly pageStore: PageStore) {}

  /** Calls must not overlap. `ruleCount` tells how large a page may be. */
  async refresh(now: number, ruleCount: number): Promise<void> {
    const corrections = (await this.pageStore.read([layout.CORRECTIONS_PAGE]))[0].get('count');
    const last = layout.bucketOf(now);
    const isCurrent = corrections === this.corrections && now >= this.now - layout.LATE_MS;
    const first = Math.max(
      0,
      last - SLOTS + 1,
      isCurrent ? Math.min(last, layout.bucketOf(this.now)) - OPEN_BUCKETS : 0,
    );
    const perTrip = Math.min(
      MAX_PAGES_PER_TRIP,
      Math.ceil(layout.FIELDS_PER_TRIP / (layout.OUTCOMES.length * (ruleCount + 1))),
    );
    for (let from = first; from <= last; from += perTrip) {
      const buckets = Array.from({ length: Math.min(perTrip, last - from + 1) }, (_, index) => from + index);
      const pages = await this.pageStore.read(buckets.map(layout.trafficPage));
      pages.forEach((page, index) => this.fill(buckets[index], page));
    }
    for (const [rule, ring] of this.rings) if (ring.every((count) => count === 0)) this.rings.delete(rule);
    this.now = now;
    this.corrections = corrections;
  }

  /** Up to this moment. */
  totals(rule: string, rangeMs: number): layout.Counts {
    const last = layout.bucketOf(this.now);
    return byOutcome((outcome) => this.sum(rule, outcome, last - rangeMs / layout.BUCKET_MS, last + 1));
  }

  /** In the last complete bucket. */
  perSecond(rule: string): layout.Counts {
    const end = layout.bucketOf(this.now - REPORTING_MS);
    return byOutcome((outcome) => this.sum(rule, outcome, end - 1, end) / (layout.BUCKET_MS / 1000));
  }

  series(rule: string, rangeMs: number): Series {
    const step = Math.ceil(rangeMs / layout.BUCKET_MS / POINTS);
    const length = rangeMs / layout.BUCKET_MS / step;
    const first = (Math.floor(layout.bucketOf(this.now - REPORTING_MS) / step) - length) * step;
    const line = (outcome: number): number[] =>
      Array.from({ length }, (_, index) => this.sum(rule, outcome, first + index * step, first + (index + 1) * step));
    return { start: first * layout.BUCKET_MS, stepMs: step * layout.BUCKET_MS, ...byOutcome(line) };
  }

  private sum(rule: string, outcome: number, from: number, end: number): number {
    const ring = this.rings.get(rule);
    let sum = 0;
    if (ring) for (let bucket = Math.max(0, from); bucket < end; bucket++) sum += ring[placeOf(bucket) + outcome];
    return sum;
  }

  private fill(bucket: number, page: Map<string, string>): void {
    const place = placeOf(bucket);
    for (const ring of this.rings.values()) ring.fill(0, place, place + layout.OUTCOMES.length);
    for (const [field, count] of page) {
      const [outcome, rule] = layout.readTrafficField(field);
      if (!this.rings.has(rule)) this.rings.set(rule, new Float64Array(SLOTS * layout.OUTCOMES.length));
      this.rings.get(rule)![place + outcome] = Number(count);
    }
  }
}
