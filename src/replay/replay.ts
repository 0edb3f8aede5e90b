import { formatDuration } from '../core/duration.ts';
import type { PolicyOptions } from '../http/options.ts';
import { LogError } from './errors.ts';
import type { LogEntry } from './log/entry.ts';
import { DEFAULT_BOUND, merge } from './log/merge.ts';
import { type Log, NAMED_LINES, Source } from './log/source.ts';
import type { Report } from './report.ts';
import { Simulation } from './simulation.ts';
import { number } from './wording.ts';

export interface Progress {
  readonly requests: number;
  readonly bytesRead: number;
}

export interface ReplayOptions {
  /** How far out of order a line may be, however many lines have to be held for that. */
  readonly reorderMs?: number;
  readonly onProgress?: (progress: Progress) => void;
}

/** Late lines are replayed in a heap, which makes up refusals. With more than this share the result means nothing. */
const MOST_LATE = 0.01;

function checkOrder({ late, requests, mostLateMs }: Simulation, reorderMs: number): void {
  if (late <= requests * MOST_LATE) return;
  const enough = formatDuration(Math.ceil((mostLateMs + reorderMs) / 60_000) * 60_000);
  throw new LogError(
    `${number(late)} of ${number(requests)} lines are too far out of order to replay. If several logs were joined ` +
      `into one, name them separately instead. Otherwise pass --reorder ${enough}, or sort the log by time.`,
  );
}

/** Runs a policy over the requests in some logs, in the order and at the times that they give. */
export async function replay(
  logs: readonly Log[],
  policy: PolicyOptions<LogEntry>,
  { reorderMs, onProgress }: ReplayOptions = {},
): Promise<Report> {
  const simulation = new Simulation(policy);
  const sources = logs.map((log) => new Source(log, simulation.wanted));
  const total = (figure: 'bytesRead' | 'unreadable'): number => sources.reduce((sum, log) => sum + log[figure], 0);
  const bound = reorderMs === undefined ? DEFAULT_BOUND : { ms: reorderMs, lines: Infinity };
  const feeds = sources.map(({ batches }) => batches);
  try {
    for await (const entries of merge(feeds, bound)) {
      for (const entry of entries) simulation.play(entry);
      onProgress?.({ requests: simulation.requests, bytesRead: total('bytesRead') });
    }
  } finally {
    await Promise.all(feeds.map((feed) => feed.return(undefined)));
  }
  checkOrder(simulation, bound.ms);
  return simulation.report({
    unreadable: total('unreadable'),
    logs: sources.map(({ name, requests, unreadable }) => ({ name, requests, unreadable })),
    firstUnreadable: sources.flatMap(({ firstUnreadable }) => firstUnreadable).slice(0, NAMED_LINES),
  });
}
