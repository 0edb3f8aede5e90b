import type { LogEntry } from './entry.ts';
import { entryAt, type Pack, pack, timeAt } from './pack.ts';

const MOST_AT_ONCE = 1024;

/** Entries that were read together, in order. */
class Run {
  /** That of the next entry; Infinity after the last. */
  time: number;
  /** Among runs with the same next time, the lowest rank goes first. */
  private readonly rank: number;
  private readonly entries: Pack;
  private next = 0;

  constructor(entries: LogEntry[], rank: number) {
    this.entries = pack(entries.sort((a, b) => (a.time < b.time ? -1 : a.time > b.time ? 1 : 0)));
    this.time = entries[0].time;
    this.rank = rank;
  }

  isBefore(other: Run): boolean {
    return this.time < other.time || (this.time === other.time && this.rank < other.rank);
  }

  take(): LogEntry {
    this.time = timeAt(this.entries, this.next + 1);
    return entryAt(this.entries, this.next++);
  }
}

/** A binary heap of runs, which gives their entries in order. */
export class RunQueue {
  /** The entries that wait. */
  size = 0;
  private readonly heap: Run[] = [];

  get nextTime(): number {
    return this.heap[0].time;
  }

  /** Leaves `entries` sorted. */
  add(entries: LogEntry[], rank: number): void {
    const { heap } = this;
    const run = new Run(entries, rank);
    let at = heap.length;
    for (; at > 0 && run.isBefore(heap[(at - 1) >> 1]); at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1];
    heap[at] = run;
    this.size += entries.length;
  }

  /** The next entries, a few at once. */
  *takeWhile(isDue: () => boolean): Generator<LogEntry[]> {
    while (isDue()) {
      const entries: LogEntry[] = [];
      while (entries.length < MOST_AT_ONCE && isDue()) entries.push(this.take());
      yield entries;
    }
  }

  private take(): LogEntry {
    const { heap } = this;
    const entry = heap[0].take();
    const run = heap[0].time === Infinity ? heap.pop()! : heap[0];
    if (--this.size === 0) return entry;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && heap[child + 1].isBefore(heap[child])) child++;
      if (!heap[child].isBefore(run)) break;
      heap[at] = heap[child];
      at = child;
    }
    heap[at] = run;
    return entry;
  }
}
