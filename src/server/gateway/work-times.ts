const SHORTEST_WAIT_MS = 3000;
/** The longest time is forgotten over this long, so that one slow request does not count for ever. */
const FADING_MS = 600_000;

/** How long the upstream takes over requests that hold a slot. */
export class WorkTimes {
  private longestMs = 0;
  private notedAt = 0;

  /** How long to let the upstream work on after a hang-up in mid-body, when it may never end by itself. */
  waitMs(leaseMs: number): number {
    return Math.max(SHORTEST_WAIT_MS, Math.min(leaseMs, 2 * this.faded()));
  }

  note(ms: number): void {
    this.longestMs = Math.max(this.faded(), ms);
    this.notedAt = performance.now();
  }

  private faded(): number {
    return this.longestMs * Math.exp((this.notedAt - performance.now()) / FADING_MS);
  }
}
