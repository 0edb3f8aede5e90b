import { setImmediate } from 'node:timers/promises';

/** The loop is saturated once it has had less than this share of idle time for this long. */
const IDLE_SHARE = 0.05;
const SATURATED_AFTER_MS = 300;

/** Requests that take less of the loop than this cost about as much to shed as to serve. */
const WORTH_SHEDDING_MS = 0.25;

const SHORTEST_SLICE_MS = 2;
const LONGEST_READING_MS = 10;
/** Node accepts a connection in one turn, and reads its request in the next. */
const QUIET_TURNS = 2;

const afterMicrotasks = (): Promise<void> => new Promise((resolve) => process.nextTick(resolve));

/**
 * Handlers that compute never overlap, so no concurrency limit holds them back: their backlog is in the kernel, where it
 * has no order and no bound. While the event loop is saturated, this has it read all that has arrived before each slice
 * of work, which brings the backlog into the queue.
 */
export class EventLoopPacer {
  isSaturated = false;
  private arrivals = 0;
  private isPacing = false;
  private checked = { at: 0, idleMs: 0 };
  private busy = { since: 0, admitted: 0 };

  /** `idleMs` tells how long the loop has waited for events in all. */
  constructor(private readonly idleMs: () => number) {}

  /** `admitted` counts all requests that have begun. */
  onTick(now: number, admitted: number): void {
    const idleMs = this.idleMs();
    const isBusy = idleMs - this.checked.idleMs < IDLE_SHARE * (now - this.checked.at) && this.checked.at > 0;
    this.checked = { at: now, idleMs };
    const busyMs = now - this.busy.since;
    if (isBusy && busyMs < SATURATED_AFTER_MS) return;
    this.isSaturated = isBusy && busyMs > WORTH_SHEDDING_MS * (admitted - this.busy.admitted);
    this.busy = { since: now, admitted };
  }

  onArrival(): void {
    this.arrivals++;
  }

  /** Calls `beginNext` until it says that there is nothing to begin. */
  async pace(beginNext: () => boolean): Promise<void> {
    if (this.isPacing) return;
    this.isPacing = true;
    for (let hasBegun = true; hasBegun;) {
      const readingMs = await this.letLoopRead();
      // Other work in the process must not starve the requests.
      const until = performance.now() + Math.max(SHORTEST_SLICE_MS, readingMs / 2);
      do {
        hasBegun = beginNext();
        if (hasBegun) await afterMicrotasks();
      } while (hasBegun && performance.now() < until);
    }
    this.isPacing = false;
  }

  private async letLoopRead(): Promise<number> {
    const startedAt = performance.now();
    for (let quiet = 0; quiet < QUIET_TURNS && performance.now() - startedAt < LONGEST_READING_MS;) {
      const { arrivals } = this;
      await setImmediate();
      quiet = this.arrivals === arrivals ? quiet + 1 : 0;
    }
    return performance.now() - startedAt;
  }
}
