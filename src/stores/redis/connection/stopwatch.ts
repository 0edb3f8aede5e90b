/**
 * Counts the time in which this process could have heard from Redis. A stretch in which the event loop was blocked
 * counts as two ticks at most, and the checks run only after the sockets have been read. It stands while none is due.
 */
export class Stopwatch {
  elapsedMs = 0;
  private readonly checks = new Set<() => boolean>();
  private timer: NodeJS.Timeout | undefined;
  private lastTick = 0;

  constructor(private readonly tickMs: number) {}

  /** Calls `check` at every tick until it returns false. */
  watch(check: () => boolean): void {
    this.checks.add(check);
    if (this.timer) return;
    this.lastTick = performance.now();
    this.timer = setInterval(() => this.tick(), this.tickMs);
  }

  /** Gives the trip's value, or undefined if it fails or the stopwatch reaches `untilMs` first. */
  race<T>(trip: Promise<T>, untilMs: number): Promise<T | undefined> {
    return new Promise((resolve) => {
      const end = (value?: T): void => {
        this.checks.delete(check);
        resolve(value);
      };
      const check = (): boolean => this.elapsedMs < untilMs || (end(), false);
      this.watch(check);
      trip.then(end, () => end());
    });
  }

  private tick(): void {
    const now = performance.now();
    this.elapsedMs += Math.round(Math.min(now - this.lastTick, 2 * this.tickMs));
    this.lastTick = now;
    setImmediate(() => {
      for (const check of this.checks) if (!check()) this.checks.delete(check);
      if (this.checks.size > 0) return;
      clearInterval(this.timer);
      this.timer = undefined;
    });
  }
}
