import type { Timeline } from './report.ts';

const MAX_STEPS = 180;

/** Each step is this many times the last: 1, 5, 10 and 30 seconds, the same in minutes, 1, 3, 6 and 12 hours, a day. */
const WIDENINGS = [5, 2, 3, 2, 5, 2, 3, 2, 3, 2, 2, 2];

/** Requests and refusals over time, in a bounded number of steps that widen as the log goes on. */
export class Timelines {
  private startMs = NaN;
  private stepMs = 1000;
  private widenings = 0;
  private step = 0;
  /** For each series its requests, then its refusals. */
  private readonly counts: Float64Array[];

  constructor(series: number) {
    this.counts = Array.from({ length: 2 * series }, () => new Float64Array(MAX_STEPS));
  }

  /** `time` never goes back. */
  advance(time: number): void {
    if (Number.isNaN(this.startMs)) this.startMs = time - (time % this.stepMs);
    while (time >= this.startMs + MAX_STEPS * this.stepMs) this.widen();
    this.step = Math.floor((time - this.startMs) / this.stepMs);
  }

  count(series: number, isRefused: boolean): void {
    this.counts[2 * series][this.step]++;
    if (isRefused) this.counts[2 * series + 1][this.step]++;
  }

  report(series: number): Timeline {
    const length = Number.isNaN(this.startMs) ? 0 : this.step + 1;
    const [requests, refused] = [0, 1].map((row) => Array.from(this.counts[2 * series + row].subarray(0, length)));
    return { startMs: this.startMs || 0, stepMs: this.stepMs, requests, refused };
  }

  private widen(): void {
    const stepMs = this.stepMs * (WIDENINGS[this.widenings++] ?? 2);
    const startMs = this.startMs - (this.startMs % stepMs);
    for (const counts of this.counts) {
      const narrow = counts.slice();
      counts.fill(0);
      narrow.forEach((count, step) => {
        counts[Math.floor((this.startMs + step * this.stepMs - startMs) / stepMs)] += count;
      });
    }
    this.startMs = startMs;
    this.stepMs = stepMs;
  }
}
