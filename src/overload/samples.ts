/** Sums over requests that have ended. A request's concurrency is how many ran when it began, itself included. */
export class Samples {
  count = 0;
  private latencySum = 0;
  private latencySquares = 0;
  private concurrencySum = 0;

  add(latencyMs: number, concurrency: number): void {
    this.count++;
    this.latencySum += latencyMs;
    this.latencySquares += latencyMs * latencyMs;
    this.concurrencySum += concurrency;
  }

  clear(): void {
    this.count = this.latencySum = this.latencySquares = this.concurrencySum = 0;
  }

  get latencyMs(): number {
    return this.latencySum / this.count;
  }

  /** The latency of the work that fills the slots. Unlike the mean, it is not hidden by many quick requests. */
  get weightedLatencyMs(): number {
    return this.latencySquares / this.latencySum;
  }

  /** The standard error of `latencyMs`, as a share of it. */
  get latencyError(): number {
    return Math.sqrt(Math.max(0, this.weightedLatencyMs / this.latencyMs - 1) / this.count);
  }

  get concurrency(): number {
    return this.concurrencySum / this.count;
  }
}
