import { Samples } from './samples.ts';

const FEWEST_SAMPLES = 8;
const LEAST_FAILED_SHARE = 0.05;
const SHORTEST_WINDOW_MS = 250;
const WINDOW_LATENCIES = 4;
/** A higher ceiling is tried after this many windows with no failure from load. */
const WINDOWS_TO_RISE = 4;
/** A failure that takes less than this share of a success's time has not waited. */
const REFUSAL_SHARE = 0.15;
/** After a ceiling that did not end the timeouts. */
const TRIAL_PAUSE_MS = 60_000;

/**
 * Finds the concurrency above which a service fails instead of slowing down, as a database does that refuses further
 * connections, or a pool with a short timeout. Failures that come at any concurrency, as from a bug, set no ceiling.
 */
export class FailureCeiling {
  value = Infinity;
  /** `value` is above this while a higher one is being tried. */
  private proven = Infinity;
  private readonly successes = new Samples();
  private readonly failures = new Samples();
  private lowestFailing = Infinity;
  private windowStart = 0;
  private calmWindows = 0;
  /** Whether the ceiling was set for timeouts and has yet to end them, and when that may next be tried. */
  private isOnTrial = false;
  private nextTrialAt = 0;

  lift(): void {
    this.value = this.proven = Infinity;
    this.isOnTrial = false;
  }

  onSample(now: number, latencyMs: number, concurrency: number, hasFailed: boolean): void {
    const { successes, failures } = this;
    if (this.value === Infinity && failures.count === 0) {
      if (!hasFailed) return;
      this.windowStart = now;
    }
    if (hasFailed && concurrency > this.proven) {
      this.value = this.proven;
      this.calmWindows = 0;
      return;
    }
    (hasFailed ? failures : successes).add(latencyMs, concurrency);
    if (hasFailed) this.lowestFailing = Math.min(this.lowestFailing, concurrency);
    if (successes.count < FEWEST_SAMPLES) return;
    if (now - this.windowStart < Math.max(SHORTEST_WINDOW_MS, WINDOW_LATENCIES * successes.latencyMs)) return;
    this.endWindow(now);
    successes.clear();
    failures.clear();
    this.lowestFailing = Infinity;
    this.windowStart = now;
  }

  private endWindow(now: number): void {
    const { successes, failures, isOnTrial } = this;
    this.isOnTrial = false;
    if (failures.count >= Math.max(FEWEST_SAMPLES, LEAST_FAILED_SHARE * successes.count)) {
      if (isOnTrial) this.nextTrialAt = now + TRIAL_PAUSE_MS;
      this.value = this.proven = this.belowRefusals() ?? this.belowTimeouts(now) ?? Infinity;
      this.calmWindows = 0;
    } else if (this.value > this.proven || ++this.calmWindows >= WINDOWS_TO_RISE) {
      this.proven = this.value;
      this.value = Math.ceil(1.1 * this.value);
    }
  }

  /** Quick failures, only at concurrencies above the usual. */
  private belowRefusals(): number | undefined {
    const { successes, failures, lowestFailing } = this;
    const isAboveUsual =
      lowestFailing > Math.max(1, 0.9 * successes.concurrency) && failures.concurrency > successes.concurrency + 0.5;
    return isAboveUsual && failures.latencyMs < REFUSAL_SHARE * successes.latencyMs ? lowestFailing - 1 : undefined;
  }

  /** Failures that all take equally long, where the successes may have waited nearly as long. This about halves that wait. */
  private belowTimeouts(now: number): number | undefined {
    const { successes, failures } = this;
    const isEven = failures.weightedLatencyMs < 1.05 * failures.latencyMs;
    const share = failures.latencyMs / successes.latencyMs;
    this.isOnTrial = isEven && share >= REFUSAL_SHARE && share < 1 && now >= this.nextTrialAt;
    const throughput = successes.count / (now - this.windowStart);
    return this.isOnTrial ? Math.ceil(throughput * (successes.latencyMs - 0.6 * failures.latencyMs)) : undefined;
  }
}
