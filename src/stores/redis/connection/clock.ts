import type { Clock } from '../../../options/store.ts';

/** Redis's time as this process knows it, or the injected clock. The application's wall clock plays no part. */
export class StoreClock {
  readonly injected: Clock | undefined;
  /** The injected clock itself, which throws if it gives no usable time. */
  readonly given: Clock | undefined;
  private lastReading = 0;
  private offsetMs = Date.now() - performance.now();

  constructor(injected: Clock | undefined) {
    this.given = injected;
    // Work in the background has no caller to throw to, so it goes on with the last good reading.
    this.injected =
      injected &&
      (() => {
        try {
          return (this.lastReading = injected());
        } catch {
          return this.lastReading;
        }
      });
  }

  /** The time at a reading of `performance.now()`. */
  timeAt(realNow: number): number {
    return this.injected ? this.injected() : Math.floor(realNow + this.offsetMs);
  }

  /** Redis read `time` at some moment between the other two, so the estimate moves only as far as that demands. */
  observe(time: number, sentAt: number, receivedAt: number): void {
    this.offsetMs = Math.min(Math.max(this.offsetMs, time - receivedAt), time + 1 - sentAt);
  }
}
