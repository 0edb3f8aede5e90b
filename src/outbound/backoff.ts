const FIRST_PAUSE_MS = 1000;
const FIRST_RETRY_MS = 500;
const LONGEST_MS = 60_000;
const MAX_KEYS = 10_000;

/** The delay before a failed call's retry, counted from 0. It is random, so that calls that failed together part. */
export function retryDelayMs(retry: number): number {
  return Math.min(FIRST_RETRY_MS * 2 ** retry, LONGEST_MS) * (1 - Math.random() / 2);
}

/**
 * The pauses for refusals that name no time. A key's pause doubles until a call gets through. Calls that were already
 * under way when it was set say nothing new. Times are on the clock of `performance.now()`.
 */
export class RefusalBackoff {
  private readonly pauses = new Map<string, { ms: number; setAt: number }>();

  /** Gives the pause that the refusal calls for. */
  noteRefused(key: string, sentAt: number): number {
    const last = this.pauses.get(key);
    if (last && sentAt <= last.setAt) return last.ms;
    const isInARow = last !== undefined && sentAt < last.setAt + last.ms + LONGEST_MS;
    const ms = isInARow ? Math.min(2 * last.ms, LONGEST_MS) : FIRST_PAUSE_MS;
    if (!last && this.pauses.size >= MAX_KEYS) this.pauses.clear();
    this.pauses.set(key, { ms, setAt: performance.now() });
    return ms;
  }

  noteAnswered(key: string, sentAt: number): void {
    if (sentAt > (this.pauses.get(key)?.setAt ?? Infinity)) this.pauses.delete(key);
  }
}
