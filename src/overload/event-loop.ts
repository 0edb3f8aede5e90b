import { setImmediate } from 'node:timers/promises';

/** The loop is saturated once it has had less than this share of idle time for this long. */
const IDLE_SHARE = 0.05;
const SATURATED_AFTER_MS = 300;

/** Requests that take less of the loop than this cost about as much to shed as to serve. */
const WORTH_SHEDDING_MS = 0.25;

/** The loop reads for at most this long between two slices of work, not counting turns that were busy with other things. */
const LONGEST_READING_MS = 10;
const BUSY_TURN_MS = 1;
/** Work that has nothing to do with the requests must not starve them. */
const LONGEST_PAUSE_MS = 100;
/** Node accepts a connection in one turn, and reads its request in the next. */
const QUIET_TURNS = 2;

/** Requests begin up to this many times as fast as the loop has lately got through them, and at most a slice's worth at once. */
const SPEED_UP = 2;
const SLICE_MS = 45;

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
  /** How much of the loop's time a request takes, before and after its awaits. */
  private costMs = 1;
  /** The part of the busy time that went on turns with nothing to do. */
  private quietMs = 0;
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
    if (this.isSaturated)
      this.costMs = Math.min(
        LONGEST_PAUSE_MS,
        Math.max(WORTH_SHEDDING_MS, (busyMs - this.quietMs) / (admitted - this.busy.admitted + 1)),
      );
    this.busy = { since: now, admitted };
    this.quietMs = 0;
  }

  onArrival(): void {
    this.arrivals++;
  }

  /** Calls `beginNext` until it says that there is nothing to begin. */
  async pace(beginNext: () => boolean): Promise<void> {
    if (this.isPacing) return;
    this.isPacing = true;
    let [creditMs, creditedAt] = [this.costMs, performance.now()];
    for (let hasBegun = true; hasBegun;) {
      const hasCaughtUp = await this.letLoopRead();
      const now = performance.now();
      const earnedMs = (now - creditedAt) * (hasCaughtUp ? SPEED_UP : 1.1);
      creditMs = Math.min(creditMs + earnedMs, Math.max(this.costMs, hasCaughtUp ? SLICE_MS : earnedMs));
      creditedAt = now;
      for (; hasBegun && creditMs >= this.costMs; creditMs -= this.costMs) {
        hasBegun = beginNext();
        await afterMicrotasks();
      }
    }
    this.isPacing = false;
  }

  /** Returns whether the loop has got through the work that had begun. */
  private async letLoopRead(): Promise<boolean> {
    const startedAt = performance.now();
    for (let [quiet, readingMs] = [0, 0]; quiet < QUIET_TURNS && readingMs < LONGEST_READING_MS;) {
      const [{ arrivals }, turnAt] = [this, performance.now()];
      if (turnAt - startedAt > LONGEST_PAUSE_MS) return false;
      await setImmediate();
      const turnMs = performance.now() - turnAt;
      if (turnMs < BUSY_TURN_MS) readingMs += turnMs;
      quiet = this.arrivals === arrivals && turnMs < BUSY_TURN_MS ? quiet + 1 : 0;
      if (quiet > 0) this.quietMs += turnMs;
    }
    return true;
  }
}
