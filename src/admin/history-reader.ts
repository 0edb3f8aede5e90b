import type { LogStore } from '../engine/log-store.ts';
import { type HistoryEvent, type HistoryLine, MAX_LINES } from '../telemetry/history/logs.ts';
import { minuteOf } from '../telemetry/statistics/pages.ts';

/** Redis serves nobody else while it reads a log, so only a few long ones are asked for at once. */
const LINES_PER_TRIP = 8000;

/** Several processes can earn a client the same ban within this time, before they hear of each other. */
const SAME_BAN_MS = 2000;

export interface Search {
  readonly logs: readonly string[];
  readonly since: number;
  readonly limit: number;
  /** Only lines with this text are parsed, as a search of every log would otherwise block for long. */
  readonly mentions?: string;
  /** Undefined if every line is wanted. */
  readonly finds: ((line: HistoryLine) => boolean) | undefined;
}

export function newestFirst(a: HistoryLine, b: HistoryLine): number {
  return b.at - a.at || (a.id < b.id ? 1 : -1);
}

/** Makes one event of those that each instance wrote about the same thing. `lines` are the newest first. */
function combine(lines: HistoryLine[]): HistoryLine[] {
  const combined = new Map<string, HistoryLine>();
  for (const line of lines) {
    const { type, at, key, rule, limit, reason, offences, by } = line;
    const isAutomatic = by?.via === 'rule' && key !== undefined;
    const id =
      line.count !== undefined
        ? JSON.stringify([type, minuteOf(at), key, rule, limit, reason])
        : isAutomatic
          ? JSON.stringify([key, rule, offences])
          : line.id;
    const later = combined.get(id);
    if (later && isAutomatic && later.at - at > SAME_BAN_MS) combined.set(later.id, later);
    combined.set(id, later?.count === undefined ? line : { ...line, count: line.count! + later.count });
  }
  return [...combined.values()].sort(newestFirst);
}

/** The newest events of the logs, and one more than `limit` if there are more. */
export async function searchLogs(store: LogStore, search: Search): Promise<HistoryLine[]> {
  const { logs, since, limit, mentions = '', finds } = search;
  const found = new Map<string, HistoryLine[]>();
  // Events are spread evenly, so a little more than a share of each log is nearly always enough.
  let count = finds ? MAX_LINES : Math.min(MAX_LINES, Math.ceil((2 * limit) / logs.length) + 8);
  for (let unread = logs; ; count = Math.min(MAX_LINES, 4 * count)) {
    /** For each log that has more: the time of the oldest line that was read. */
    const reached = new Map<string, number>();
    const perTrip = Math.ceil(LINES_PER_TRIP / count);
    for (let at = 0; at < unread.length; at += perTrip) {
      await Promise.all(
        unread.slice(at, at + perTrip).map(async (log) => {
          const texts = await store.read(log, since, count);
          const lines = texts.filter((text) => text.includes(mentions)).map((text) => JSON.parse(text) as HistoryLine);
          found.set(log, finds ? lines.filter(finds) : lines);
          if (lines.length === count && count < MAX_LINES) reached.set(log, lines.at(-1)!.at);
        }),
      );
    }
    const events = combine([...found.values()].flat().sort(newestFirst)).slice(0, limit + 1);
    const oldest = events.at(limit)?.at ?? -Infinity;
    unread = [...reached].filter(([, at]) => at > oldest).map(([log]) => log);
    if (unread.length === 0) return events;
  }
}

export function withoutId(line: HistoryLine): HistoryEvent {
  const { id: _, ...event } = line;
  return event;
}
