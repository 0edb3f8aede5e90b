import type { LogBounds, LogStore, LogUpdate } from '../../engine/log-store.ts';

type Line = LogUpdate['add'][number];

export class MemoryLogs implements LogStore {
  /** The oldest line first. */
  readonly all = new Map<string, Line[]>();
  onWrite: ((updates: readonly LogUpdate[], bounds: LogBounds, now: number) => Promise<void>) | undefined;

  async write(updates: readonly LogUpdate[], bounds: LogBounds, now: number): Promise<void> {
    this.apply(updates, bounds, now);
    await this.onWrite?.(updates, bounds, now);
  }

  apply(updates: readonly LogUpdate[], { maxLines, maxAgeMs }: LogBounds, now: number): void {
    for (const { log, add, remove } of updates) {
      const lines = this.all.get(log) ?? [];
      this.all.set(log, lines);
      // Changes are nearly always to recent lines, so the search starts from the end.
      for (const text of remove) {
        const index = lines.findLastIndex((line) => line[1] === text);
        if (index >= 0) lines.splice(index, 1);
      }
      for (const line of add) insert(lines, line);
      lines.splice(0, lines.length - maxLines);
    }
    for (const lines of this.all.values()) lines.splice(0, countBefore(lines, now - maxAgeMs));
  }

  async read(log: string, since: number, count: number): Promise<string[]> {
    const lines = this.all.get(log) ?? [];
    const first = Math.max(countBefore(lines, since), lines.length - count);
    return lines
      .slice(first)
      .map(([, text]) => text)
      .reverse();
  }
}

/** Lines of one time are in the order of their text, as in Redis. */
function insert(lines: Line[], line: Line): void {
  const [at, text] = line;
  const before = lines.findLastIndex((other) => other[0] < at || (other[0] === at && other[1] <= text));
  if (lines[before]?.[1] !== text) lines.splice(before + 1, 0, line);
}

function countBefore(lines: Line[], time: number): number {
  const first = lines.findIndex(([at]) => at >= time);
  return first < 0 ? lines.length : first;
}
