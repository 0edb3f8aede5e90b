/**
 * Counts the time in which this process could have heard from Redis. A stretch in which the event loop was blocked
 * counts as two ticks at most, and `check` runs only after the sockets have been read.
 */
export class Stopwatch {
  elapsedMs = 0;
  private timer: NodeJS.Timeout | undefined;
  private lastTick = 0;

  constructor(
    private readonly tickMs: number,
    /** Returns whether there is still anything to time. */
    private readonly check: () => boolean,
  ) {}

  run(): void {
    if (this.timer) return;
    this.lastTick = performance.now();
    this.timer = setInterval(() => this.tick(), this.tickMs);
  }

  stop(): void {
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private tick(): void {
    const now = performance.now();
    this.elapsedMs += Math.min(now - this.lastTick, 2 * this.tickMs);
    this.lastTick = now;
    setImmediate(() => this.check() || this.stop());
  }
}
