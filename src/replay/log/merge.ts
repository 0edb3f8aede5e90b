import type { LogEntry } from './entry.ts';
import { RunQueue } from './queue.ts';

/** A line may be this much older than one before it in its log, and this many lines from its place. */
export interface Bound {
  readonly ms: number;
  readonly lines: number;
}

/** Apache stamps a request's start and writes at its end, so disorder reaches the usual timeout of a minute. */
export const DEFAULT_BOUND: Bound = { ms: 120_000, lines: 200_000 };

/** So many lines are held whatever their times, which puts a short or quiet log in order however it comes. */
const LEAST_HELD = 16_384;

type Batches = AsyncIterator<LogEntry[], undefined>;

/** More than any log has, so that the ranks of two logs never meet. */
const RANKS_PER_LOG = 2 ** 32;

interface OpenLog {
  readonly batches: Batches;
  /** A time that the log has reached. */
  reached: number;
  rank: number;
}

/**
 * The entries of all logs by time, a few at once. Those of one time keep the order of their log, and the log that
 * starts first goes first. An entry that is further out of place than `bound` may come after later ones.
 */
export async function* merge(logs: readonly Batches[], bound: Bound): AsyncGenerator<LogEntry[]> {
  const queue = new RunQueue();
  const hold = (log: OpenLog, batch: LogEntry[]): void => {
    queue.add(batch, log.rank++);
    // The median, so that one wild date does not make the lines after it late.
    log.reached = batch[batch.length >> 1].time;
  };

  const openings: [Batches, LogEntry[]][] = [];
  for (const batches of logs) {
    const { value } = await batches.next();
    if (value) openings.push([batches, value]);
  }
  openings.sort(([, a], [, b]) => a[0].time - b[0].time);
  const open = openings.splice(0).map(([batches, batch], index) => {
    const log = { batches, reached: 0, rank: index * RANKS_PER_LOG };
    hold(log, batch);
    return log;
  });
  // Logs that have yet to start each keep a batch waiting.
  const mostHeld = bound.lines + queue.size;

  while (open.length > 0) {
    const slowest = open.reduce((kept, log) => (log.reached < kept.reached ? log : kept));
    const settledBefore = slowest.reached - bound.ms;
    const isDue = (): boolean => queue.size > mostHeld || (queue.size > LEAST_HELD && queue.nextTime < settledBefore);
    yield* queue.takeWhile(isDue);
    const { value } = await slowest.batches.next();
    if (value) hold(slowest, value);
    else open.splice(open.indexOf(slowest), 1);
  }
  yield* queue.takeWhile(() => queue.size > 0);
}
