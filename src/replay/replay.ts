import { formatDuration } from '../options/duration.ts';
import type { PolicyOptions } from '../http/options.ts';
import { LogError } from './errors.ts';
import type { LogEntry } from './log/entry.ts';
import { DEFAULT_BOUND } from './log/merge.ts';
import { entryAt } from './log/pack.ts';
import type { LogReader, Summary } from './log/reading.ts';
import type { Report } from './report.ts';
import { Simulation } from './simulation.ts';
import { number } from './wording.ts';

export interface ReplayOptions {
  /** How far out of order a line may be, however many lines have to be held for that. */
  readonly reorderMs?: number;
}

/** Late lines are replayed at one instant, which causes false refusals. Above this share the result means nothing. */
const MOST_LATE = 0.01;

function checkOrder({ late, requests }: Simulation, { disorderMs }: Summary): void {
  if (late <= requests * MOST_LATE) return;
  const enough = formatDuration(Math.ceil(disorderMs / 60_000) * 60_000);
  throw new LogError(
    `${number(late)} of ${number(requests)} lines are too far out of order to replay. If several logs were joined ` +
      `into one, name them separately instead. Otherwise pass --reorder ${enough}, or sort the log by time.`,
  );
}

/** Runs a policy over the requests in some logs, in the order and at the times that they give. */
export async function replay(
  reading: LogReader,
  policy: PolicyOptions<LogEntry>,
  { reorderMs }: ReplayOptions = {},
): Promise<Report> {
  const simulation = new Simulation(policy);
  const bound = reorderMs === undefined ? DEFAULT_BOUND : { ms: reorderMs, lines: Infinity };
  let summary: Summary | undefined;
  for await (const delivery of reading({ wanted: simulation.wanted, bound })) {
    if ('summary' in delivery) {
      ({ summary } = delivery);
    } else {
      const { entries } = delivery;
      for (let index = 0; index < entries.length; index++) simulation.play(entryAt(entries, index));
    }
  }
  checkOrder(simulation, summary!);
  return simulation.report(summary!);
}
