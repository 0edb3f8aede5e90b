import type { AdminApi, History, HistoryQuery } from '../../admin/api.ts';
import { author, historyCaveats, keylessSubject, ruleAndLimit, whatHappened } from '../../admin/history-wording.ts';
import { table } from '../terminal.ts';
import type { Output } from './views.ts';

export interface HistoryFlags extends Pick<HistoryQuery, 'rule' | 'since' | 'only'> {
  key?: boolean;
  limit?: string;
}

/** Such as `2026-01-05 14:03:09`, in the local time zone. */
const timeOf = (at: number): string => new Date(at).toLocaleString('sv-SE');

/** The oldest first, so that the newest is beside the prompt. */
export function historyView(history: History): string {
  const rows = history.events
    .toReversed()
    .map((event) => [
      timeOf(event.at),
      event.key ?? keylessSubject(event),
      ruleAndLimit(event),
      whatHappened(event),
      author(event),
    ]);
  return [
    rows.length > 0 ? table(['TIME', 'SUBJECT', 'RULE', 'EVENT', 'BY'], rows) : 'The history has no such event.',
    ...(history.hasMore ? ['Older events are left out. Raise --limit, or name a subject.'] : []),
    ...historyCaveats(history),
  ].join('\n');
}

export async function showHistory(
  api: AdminApi,
  [subject]: string[],
  { key, rule, since, only, limit }: HistoryFlags,
): Promise<Output> {
  // Any other text is passed on as it is, for the operation to refuse in its own words.
  const most = limit !== undefined && /^\d+$/.test(limit) ? Number(limit) : (limit as undefined);
  const history = await api.history({ subject, kind: key ? 'key' : undefined, rule, since, only, limit: most });
  return [history, () => historyView(history)];
}
