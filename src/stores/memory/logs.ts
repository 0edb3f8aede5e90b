import type { LogBounds, LogStore, LogUpdate } from '../../engine/log-store.ts';

type Line = LogUpdate['add'][number];

export class MemoryLogs implements LogStore {
  /** The oldest line first. */
  private readonly logs = new Map<string, Line[]>();

  async write(updates: readonly LogUpdate[], { maxLines, maxAgeMs }: LogBounds, now: number): Promise<void> {
    for (const { log, add, remove } of updates) {
      const lines = this.logs.get(log) ?? [];
      const gone = new Set([...remove, ...add.map(([, text]) => text)]);
      const kept = lines.filter(([, text]) => !gone.has(text)).concat(add);
      this.logs.set(log, kept.sort(([a], [b]) => a - b).slice(-maxLines));
    }
    for (const lines of this.logs.values()) lines.splice(0, countBefore(lines, now - maxAgeMs));
  }

  async read(log: string, since: number, count: number): Promise<string[]> {
    const lines = this.logs.get(log) ?? [];
    const first = Math.max(countBefore(lines, since), lines.length - count);
    return lines
      .slice(first)
      .map(([, text]) => text)
      .reverse();
  }
}

function countBefore(lines: Line[], time: number): number {
  const first = lines.findIndex(([at]) => at >= time);
  return first < 0 ? lines.length : first;
}
