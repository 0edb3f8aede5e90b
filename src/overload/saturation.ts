import { Samples } from './samples.ts';
import { Trend } from './trend.ts';

/** A backlog that is worked off within this time, beyond the time of the work itself, is a burst and needs no limit. */
export const TOLERATED_BACKLOG_MS = 500;

/** Chance piles up fewer requests than this, and than this many standard deviations of the arrivals. */
const FEWEST_PILED_UP = 36;
const PILE_CERTAINTY = 3.3;

/** A latency of this many times that of the samples so far is a leap. */
const LEAP = 3;
const FEWEST_SAMPLES = 10;
/** In a queue, latency rises with concurrency: by this many standard errors, and with at least this elasticity. */
const TREND_CERTAINTY = 4;
const LEAST_ELASTICITY = 0.35;

/** What is known of a service at the moment when it is found to be saturated. */
export interface Saturation {
  /** When the work began to pile up. */
  readonly since: number;
  /** A concurrency from early in that time, at which the service already gave all that it could. */
  readonly concurrency: number;
  readonly latencyMs: number;
  /** How long a request that begins now would take. */
  readonly backlogMs: number;
  /** Since then: the requests that ended, for each that began and for each millisecond. */
  readonly servedShare: number;
  readonly throughput: number;
}

/**
 * Watches a service that has no limit, for work that piles up in a queue. More requests begin than end, which is also
 * true when a dependency turns slow. But only in a queue does a request take longer for each that began before it.
 */
export class SaturationDetector {
  /** The requests that have piled up since `since`, less the slack. It starts again whenever it comes to nothing. */
  private pile = 0;
  private highestPile = 0;
  private arrivals = 0;
  private since = 0;
  private running = 0;
  /** These three are of the requests that began since then. `early` has the first quarter to half of them. */
  private readonly trend = new Trend();
  private readonly all = new Samples();
  private early = { concurrency: 0, latencyMs: 0 };
  private nextEarly = this.early;

  /** `slack` is the share of the arrivals that may pile up unnoticed. The larger it is, the more exact is `since`. */
  constructor(private readonly slack: number) {}

  /** `running` is how many requests are still under way. */
  onSample(now: number, latencyMs: number, concurrency: number, running: number): Saturation | undefined {
    this.since ||= now - latencyMs;
    const arrivals = Math.max(0, running + 1 - this.running);
    this.running = running;
    this.arrivals += arrivals;
    this.pile += arrivals * (1 - this.slack) - 1;
    if (this.pile > this.highestPile) this.highestPile = this.pile;
    if (this.pile <= this.highestPile / 2) return this.restart(now);
    if (now - latencyMs < this.since) return undefined;

    const { all, trend } = this;
    // A queue grows by degrees. A leap is a change in the work itself, and must not be read as a trend.
    if (latencyMs > LEAP * all.weightedLatencyMs) this.forgetSamples();
    all.add(latencyMs, concurrency);
    trend.add(concurrency, latencyMs, latencyMs);
    // Whenever the count reaches a power of two.
    if ((all.count & (all.count - 1)) === 0) {
      this.early = this.nextEarly;
      this.nextEarly = { concurrency: all.concurrency, latencyMs: all.weightedLatencyMs };
    }
    if (this.pile < FEWEST_PILED_UP || all.count < FEWEST_SAMPLES) return undefined;
    if (this.pile + this.slack * this.arrivals < PILE_CERTAINTY * Math.sqrt(this.arrivals)) return undefined;
    const backlogMs = trend.valueAt(running);
    const isQueue = trend.certainty > TREND_CERTAINTY && trend.elasticity > LEAST_ELASTICITY;
    if (!isQueue || backlogMs < TOLERATED_BACKLOG_MS + this.early.latencyMs) return undefined;
    const servedShare = 1 - this.slack - this.pile / this.arrivals;
    const throughput = (servedShare * this.arrivals) / (now - this.since);
    return { since: this.since, ...this.early, backlogMs, servedShare, throughput };
  }

  private restart(now: number): undefined {
    this.pile = this.highestPile = this.arrivals = 0;
    this.since = now;
    this.forgetSamples();
  }

  private forgetSamples(): void {
    this.all.clear();
    this.trend.clear();
  }
}
