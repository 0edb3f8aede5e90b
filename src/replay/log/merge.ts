import type { LogEntry } from './entry.ts';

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

interface Feed {
  readonly batches: Batches;
  /** A time that the log has reached. */
  reached: number;
  origin: number;
}

function inOrder(a: LogEntry, b: LogEntry): number {
  return a.time < b.time ? -1 : a.time > b.time ? 1 : a.origin - b.origin;
}

/** A median, so that one wild date does not make the lines after it late. */
function timeReached(batch: readonly LogEntry[]): number {
  const sample = [batch[0], batch[batch.length >> 1], batch.at(-1)!];
  return sample.sort(inOrder)[1].time;
}

/**
 * The entries of all logs by time. Those of one time keep the order of their log, and the log that starts first goes
 * first. An entry that is further out of place than `bound` may come after later ones.
 */
export async function* merge(logs: readonly Batches[], bound: Bound): AsyncGenerator<LogEntry[]> {
  let held: LogEntry[] = [];
  const hold = (feed: Feed, batch: readonly LogEntry[]): void => {
    feed.reached = timeReached(batch);
    for (const entry of batch) {
      entry.origin = feed.origin;
      held.push(entry);
    }
  };

  const openings: [Batches, LogEntry[]][] = [];
  for (const batches of logs) {
    const { value } = await batches.next();
    if (value) openings.push([batches, value]);
  }
  openings.sort(([, a], [, b]) => a[0].time - b[0].time);
  const feeds = openings.splice(0).map(([batches, batch], origin) => {
    const feed = { batches, origin, reached: 0 };
    hold(feed, batch);
    return feed;
  });
  // Logs that have yet to start each keep a batch waiting.
  const mostHeld = bound.lines + held.length;

  let nextRound = 2 * LEAST_HELD;
  while (feeds.length > 0) {
    const last = feeds.reduce((kept, feed) => (feed.reached < kept.reached ? feed : kept));
    if (held.length >= nextRound) {
      held.sort(inOrder);
      const settledBefore = last.reached - bound.ms;
      let count = Math.max(0, held.length - mostHeld);
      while (count < held.length - LEAST_HELD && held[count].time < settledBefore) count++;
      const ready = held.slice(0, count);
      held = held.slice(count);
      nextRound = held.length + Math.max(LEAST_HELD, held.length >> 2);
      yield ready;
    }
    const { value } = await last.batches.next();
    if (value) hold(last, value);
    else feeds.splice(feeds.indexOf(last), 1);
  }
  yield held.sort(inOrder);
}
