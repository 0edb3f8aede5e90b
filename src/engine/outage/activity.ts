/** A process that has made no decision for this long is idle. */
const IDLE_AFTER_MS = 3000;

/** An idle process makes one call to the store in this time, for these jobs in turn. */
const TURN_MS = 10_500;
const TURNS = ['lists', 'notices', 'lists', 'report'] as const;

export type BackgroundJob = (typeof TURNS)[number];

/** The longest that an idle process goes without doing a job. */
export const IDLE_ROUND_MS = TURNS.length * TURN_MS;

/** Keeps an idle process quiet, as some hosts of Redis bill by the command. */
export class Activity {
  isIdle = false;
  private hasWoken = false;
  private activeAt = performance.now();
  private turnTakenAt = 0;
  private turn = 0;

  wake(): void {
    this.hasWoken = true;
    this.isIdle = false;
  }

  /** Call it a few times a second. */
  upkeep(): void {
    const realNow = performance.now();
    if (this.hasWoken) this.activeAt = realNow;
    if (!this.isIdle) this.turnTakenAt = realNow;
    this.hasWoken = false;
    this.isIdle = realNow - this.activeAt >= IDLE_AFTER_MS;
    // A process with no rules, or no statistics, has nobody to take some of the turns.
    if (realNow - this.turnTakenAt > TURN_MS + 1500) this.turn = (this.turn + 1) % TURNS.length;
  }

  /** Whether the job may call the store now. */
  permits(job: BackgroundJob): boolean {
    if (!this.isIdle) return true;
    if (TURNS[this.turn] !== job || performance.now() - this.turnTakenAt < TURN_MS) return false;
    this.turn = (this.turn + 1) % TURNS.length;
    this.turnTakenAt = performance.now();
    return true;
  }
}
