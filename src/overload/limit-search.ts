import { Samples } from './samples.ts';

/** A cycle has four phases: one to settle, one to measure, one at the high limit, and one for its requests to end. */
const PHASES = 4;
const [LOW_PHASE, HIGH_PHASE] = [1, 2];
const SHORTEST_PHASE_MS = 62.5;

/** The high limit is this many times the usual one. */
const PROBE_FACTOR = 1.6;
const SMALLEST_LIMIT = 2;
const FEWEST_SAMPLES = 3;

/** No latency below this is worth the risk of idle capacity. */
export const HARMLESS_LATENCY_MS = 50;

/** At an elasticity above FULL both limits are beyond the capacity, and below ROOMY both are short of it. */
const FULL = 0.8;
const ROOMY = 0.25;

/** Where the search begins. */
export interface SearchStart {
  readonly limit: number;
  /** The latency that is expected at that limit. */
  readonly latencyMs: number;
  /** What the service gave before there was a limit, in requests a millisecond. */
  readonly throughput: number;
}

/**
 * Follows the capacity of a service that is overloaded. It raises the limit for a moment in each cycle, and moves it by
 * whether latency follows. So it needs no record of normal latency, which a change of the service would make wrong.
 *
 * The cycles go by the time of day. Instances that share a database therefore probe together, and each sees the effect of
 * all. One that probed alone would mistake the share that it takes from the others for spare capacity.
 */
export class LimitSearch {
  latencyMs: number;
  private limit: number;
  private firstThroughput: number;
  private phaseMs: number;
  private cycleEnd: number;
  /** Of the requests that began in the two measured phases, since the last move. */
  private atLow = new Samples();
  private atHigh = new Samples();
  private readonly cycle = new Samples();
  private readonly sinceMove = { served: 0, shed: 0 };
  /** How many moves in a row went down. */
  private falls = 0;
  /** `atLow` before the last move, if that went up. */
  private beforeRise: Samples | undefined;

  constructor({ limit, latencyMs, throughput }: SearchStart, now: number) {
    this.limit = limit;
    this.latencyMs = latencyMs;
    this.firstThroughput = throughput;
    this.phaseMs = phaseFor(latencyMs);
    this.cycleEnd = this.endOfCycleAt(now);
  }

  limitAt(time: number): number {
    const limit = Math.max(SMALLEST_LIMIT, Math.round(this.limit));
    return Math.floor(time / this.phaseMs) % PHASES === HIGH_PHASE ? Math.ceil(limit * PROBE_FACTOR) : limit;
  }

  /** For a request that counted when the search began, and no longer does. */
  discount(): void {
    this.limit--;
  }

  onShed(): void {
    this.sinceMove.shed++;
  }

  onSample(now: number, latencyMs: number, concurrency: number): void {
    if (now >= this.cycleEnd) this.endCycle(now);
    this.sinceMove.served++;
    const startedAt = now - latencyMs;
    // A limit takes a while to come down, and what begins meanwhile says nothing of it.
    if (concurrency > 1.25 * this.limitAt(startedAt) + 1) return;
    this.cycle.add(latencyMs, concurrency);
    // Both phases wait equally long for their requests, or one would seem quicker for lack of its slowest.
    const cycleStart = this.cycleEnd - PHASES * this.phaseMs;
    const phase = Math.floor((startedAt - cycleStart) / this.phaseMs);
    if (now >= cycleStart + (phase + 2) * this.phaseMs) return;
    if (phase === LOW_PHASE) this.atLow.add(latencyMs, concurrency);
    else if (phase === HIGH_PHASE) this.atHigh.add(latencyMs, concurrency);
  }

  private endOfCycleAt(time: number): number {
    return (Math.floor(time / (PHASES * this.phaseMs)) + 1) * PHASES * this.phaseMs;
  }

  private endCycle(now: number): void {
    const { cycle, atLow, atHigh, phaseMs } = this;
    if (cycle.count >= FEWEST_SAMPLES) {
      this.latencyMs = cycle.weightedLatencyMs;
      this.phaseMs = phaseFor(this.latencyMs);
      cycle.clear();
    }
    this.cycleEnd = this.endOfCycleAt(now);
    // In phases that were too short for the latency, only the quickest requests were measured.
    const isSpoilt = this.phaseMs > 2 * phaseMs;
    const elasticity = isSpoilt ? undefined : elasticityBetween(atLow, atHigh);
    if (elasticity !== undefined) this.move(elasticity);
    else if (!isSpoilt && atLow.count + atHigh.count < 1000) return;
    [this.atLow, this.atHigh] = [new Samples(), new Samples()];
    this.sinceMove.served = this.sinceMove.shed = 0;
  }

  private move(elasticity: number): void {
    const { atLow, atHigh, beforeRise, sinceMove } = this;
    // An instance that sheds little gives way the most, so that instances end up serving the same share.
    const servedShare = sinceMove.served / (sinceMove.served + sinceMove.shed);
    // Instances that are out of step can all see room where there is none. It shows once they have all risen.
    const roseInVain = beforeRise !== undefined && elasticityBetween(beforeRise, atLow)! > FULL;
    this.beforeRise = undefined;

    if (elasticity > FULL || roseInVain) {
      const harmless = HARMLESS_LATENCY_MS / atLow.weightedLatencyMs;
      this.falls = harmless > 0.8 ? 1 : this.falls + 1;
      const factor = Math.max(1 - Math.max(1, this.falls - 0.7) * (0.03 + 0.18 * servedShare), 0.65, harmless);
      this.limit = Math.min(this.limit, atHigh.concurrency) * Math.min(factor, PROBE_FACTOR);
    } else {
      // Where it is neither, latency was level up to the capacity and then rose in proportion.
      const capacity =
        atHigh.concurrency * (elasticity < ROOMY ? (beforeRise ? 1.4 : 1) : (1.1 * atLow.latencyMs) / atHigh.latencyMs);
      this.limit = Math.max(this.limit, capacity, 1.05 * this.firstThroughput * atLow.latencyMs);
      this.falls = 0;
      this.beforeRise = atLow;
    }
    this.limit = Math.max(SMALLEST_LIMIT, this.limit);
    this.firstThroughput = 0;
  }
}

/**
 * How latency follows concurrency between two sets of samples, as an exponent. It is 1 behind a full pool, where each
 * further request only waits longer, and 0 where there is room. Undefined if the samples cannot tell.
 */
function elasticityBetween(lower: Samples, higher: Samples): number | undefined {
  const step = Math.log(higher.concurrency / lower.concurrency);
  if (Math.min(lower.count, higher.count) < FEWEST_SAMPLES || step < 0.1) return undefined;
  const elasticity = Math.log(higher.latencyMs / lower.latencyMs) / step;
  const error = Math.hypot(lower.latencyError, higher.latencyError) / step;
  return error < 0.15 || Math.abs(elasticity - 0.5) > 1.5 * error ? elasticity : undefined;
}

/** A power of two, so that instances with about the same latency choose the same. */
function phaseFor(latencyMs: number): number {
  return SHORTEST_PHASE_MS * 2 ** Math.max(0, Math.ceil(Math.log2((1.3 * latencyMs) / SHORTEST_PHASE_MS)));
}
