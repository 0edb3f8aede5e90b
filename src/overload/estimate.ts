import { FailureCeiling } from './failure-ceiling.ts';
import { HARMLESS_LATENCY_MS, LimitSearch } from './limit-search.ts';
import { type Saturation, SaturationDetector, TOLERATED_BACKLOG_MS } from './saturation.ts';

/** The limit is lifted once nothing has been shed for this long, and for this many latencies. */
const CALM_MS = 3000;
const CALM_LATENCIES = 5;
/** It is also lifted once this many fewer requests have come than the service is known to manage. */
const FEWEST_MISSING = 30;

/** A falling limit gives up this share of the slots that come free. The rest keep urgent requests moving. */
const GENTLE_FALL = 0.4;
const FALL_AFTER_PROBE = 0.75;
const STEEP_FALL = 0.9;

/**
 * A request stops counting once it has run for this long: it is a long poll, or was never released. While there is a
 * limit, that is after so many latencies.
 */
export const LONG_LIVED_MS = 120_000;
const LONG_LIVED_LATENCIES = 8;
const SHORTEST_LONG_LIVED_MS = 2000;

/** A backlog that keeps this much of its size is not being worked off. */
const STANDING_SHARE = 0.9;

/** In an overload that is slight, more than this share of the requests is served. */
const SLIGHT_OVERLOAD = 0.65;

/** The first finds exactly when a sudden overload began, and the second notices a slight one. */
const detectors = (): SaturationDetector[] => [new SaturationDetector(0.1), new SaturationDetector(0.01)];

/**
 * How many requests may run at once. There is no limit until work piles up, and none again once nothing is being shed.
 * It knows nothing of queues or timers: all times are given to it, as milliseconds since 1970.
 */
export class CapacityEstimate {
  /** Infinity while the service is healthy. */
  limit = Infinity;
  private detectors = detectors();
  private search: LimitSearch | undefined;
  private ceiling = new FailureCeiling();
  /** On its way down to the search's limit. */
  private falling = Infinity;
  private shedAt = -Infinity;
  private limitedAt = 0;
  private sampledAt = 0;
  private pilingSince = 0;
  /** `atLeast` is the throughput that the service had when it was saturated. `shortfall` sums how far arrivals stay below it. */
  private demand = { atLeast: 0, shortfall: 0, at: 0 };
  /** By when a backlog that may be a burst has to have shrunk. Undefined if it is too long for a burst. */
  private burstUntil: number | undefined;

  /** Whether the service fails above the limit, so that nothing may go beyond it. */
  get isLimitHard(): boolean {
    return this.limit === this.ceiling.value;
  }

  get longLivedMs(): number {
    return this.search ? Math.max(SHORTEST_LONG_LIVED_MS, LONG_LIVED_LATENCIES * this.search.latencyMs) : LONG_LIVED_MS;
  }

  /** A request has ended. `concurrency` is how many ran when it began, itself included, and `running` how many run now. */
  onSample(now: number, latencyMs: number, concurrency: number, running: number, hasFailed: boolean): void {
    const { search } = this;
    this.sampledAt = now;
    this.ceiling.onSample(now, latencyMs, concurrency, hasFailed);
    if (search) {
      if (!hasFailed && now - latencyMs > this.limitedAt) search.onSample(now, latencyMs, concurrency);
      else if (now - latencyMs > this.pilingSince) search.latencyMs = Math.max(search.latencyMs, latencyMs / 2);
      this.fall(now, search, running, latencyMs / concurrency);
    } else if (!hasFailed) {
      for (const detector of this.detectors) {
        const saturation = detector.onSample(now, latencyMs, concurrency, running);
        if (saturation && !this.search) this.beginSearch(now, saturation, running);
      }
    }
    if (this.limit === Infinity) this.limitedAt = now;
    this.limit = Math.min(Math.ceil(this.falling), this.ceiling.value);
  }

  /** A request that began at `startedAt` no longer counts, as it is long-lived. */
  onLongLived(now: number, startedAt: number): void {
    const { search } = this;
    if (!search) return;
    if (startedAt < this.pilingSince) {
      search.discount();
      this.falling--;
    } else if (now - this.sampledAt > this.longLivedMs / 2) {
      // Nothing ends any sooner, so this is how long requests take now.
      search.latencyMs = now - startedAt;
    }
  }

  onShed(now: number): void {
    this.shedAt = now;
    this.search?.onShed();
  }

  /** Call it now and then while there is a limit. `arrivals` is how many requests have come since the last call. */
  onTick(now: number, arrivals: number): void {
    const { search } = this;
    const latencyMs = search?.latencyMs ?? 0;
    const isCalm = now - Math.max(this.shedAt, this.limitedAt) > Math.max(CALM_MS, CALM_LATENCIES * latencyMs);
    // Slow requests that need no capacity can fill the slots, so that shedding alone does not show an overload.
    const { demand } = this;
    demand.shortfall = Math.max(0, demand.shortfall + demand.atLeast * (now - demand.at) - arrivals);
    demand.at = now;
    const isDemandLow = demand.shortfall > Math.max(FEWEST_MISSING, demand.atLeast * TOLERATED_BACKLOG_MS);
    if (isCalm || (search && isDemandLow)) {
      this.detectors = detectors();
      this.ceiling.lift();
      this.search = undefined;
      this.limit = this.falling = Infinity;
    }
  }

  private beginSearch(now: number, saturation: Saturation, running: number): void {
    const { since, concurrency, latencyMs, backlogMs, servedShare, throughput } = saturation;
    // A slight overload looks like a dependency that is slowing by degrees, so the search starts from nearer.
    const low = Math.max(
      1.25 * concurrency,
      throughput * Math.max(latencyMs, HARMLESS_LATENCY_MS),
      servedShare > SLIGHT_OVERLOAD ? running / 1.6 : 0,
    );
    this.search = new LimitSearch(
      { limit: low, latencyMs: Math.max(latencyMs, (backlogMs * low) / running), throughput },
      now,
    );
    this.falling = running;
    this.pilingSince = since;
    this.demand = { atLeast: throughput, shortfall: 0, at: now };
    this.burstUntil = backlogMs > 2 * TOLERATED_BACKLOG_MS ? undefined : now + backlogMs;
  }

  private fall(now: number, search: LimitSearch, running: number, msPerSlot: number): void {
    const goal = search.limitAt(now);
    // Until something is shed, this may be a burst that the queue can absorb. But clients that each wait for their
    // answer keep a backlog level without ever passing the limit.
    const mayBeBurst =
      this.burstUntil !== undefined && (now <= this.burstUntil || running < STANDING_SHARE * this.falling - 1);
    if (goal < this.falling && this.shedAt < this.limitedAt && mayBeBurst) return;
    const isSteep = running > 2 * goal && running * msPerSlot > 2 * TOLERATED_BACKLOG_MS;
    this.falling = Math.max(
      goal,
      this.falling - (isSteep ? STEEP_FALL : running > 1.7 * goal ? GENTLE_FALL : FALL_AFTER_PROBE),
    );
  }
}
