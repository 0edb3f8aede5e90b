import { Samples } from './samples.ts';

const FEWEST_SAMPLES = 8;
const LEAST_FAILED_SHARE = 0.05;
const SHORTEST_WINDOW_MS = 250;
const WINDOW_LATENCIES = 4;
/** A higher ceiling is tried after this many windows with no failure from load. */
const WINDOWS_TO_RISE = 4;

/**
 * Finds the concurrency above which a service fails at once instead of slowing down, as a database does that refuses
 * further connections. Failures that come at any concurrency, as from a bug, set no ceiling.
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
    this.judge();
    successes.clear();
    failures.clear();
    this.lowestFailing = Infinity;
    this.windowStart = now;
  }

  private judge(): void {
    const { successes, failures, lowestFailing } = this;
    if (failures.count >= Math.max(FEWEST_SAMPLES, LEAST_FAILED_SHARE * successes.count)) {
      // The failing requests count in each other's concurrency, and in that of the successes.
      const isFromLoad =
        lowestFailing > 0.9 * successes.concurrency &&
        lowestFailing > 1 &&
        failures.latencyMs < successes.latencyMs / 2 &&
        failures.concurrency > successes.concurrency + 0.5;
      this.value = this.proven = isFromLoad ? lowestFailing - 1 : Infinity;
      this.calmWindows = 0;
    } else if (this.value > this.proven || ++this.calmWindows >= WINDOWS_TO_RISE) {
      this.proven = this.value;
      this.value = Math.ceil(1.1 * this.value);
    }
  }
}
