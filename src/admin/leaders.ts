import type { PageStore } from '../engine/page-store.ts';
import { leaders } from '../telemetry/statistics/heavy-hitters.ts';
import * as layout from '../telemetry/statistics/pages.ts';

function merge(records: layout.ClientRecord[]): layout.ClientRecord[] {
  const sums = new Map<string, layout.ClientRecord>();
  for (const [rule, key, admitted, refused] of records) {
    const id = `${rule.length}:${rule}${key}`;
    const [, , admittedBefore, refusedBefore] = sums.get(id) ?? [rule, key, 0, 0];
    sums.set(id, [rule, key, admittedBefore + admitted, refusedBefore + refused]);
  }
  return [...sums.values()];
}

/** The fleet's heaviest clients in each minute of the last hour. A minute that has ended is read once. */
export class Leaders {
  private readonly minutes = new Map<number, { records: layout.ClientRecord[]; isComplete: boolean }>();

  constructor(private readonly pageStore: PageStore) {}

  async within(rangeMs: number, now: number): Promise<layout.ClientRecord[]> {
    for (const minute of this.minutes.keys())
      if (minute < layout.minuteOf(now - layout.HISTORY_MS)) this.minutes.delete(minute);
    const records: layout.ClientRecord[] = [];
    for (let minute = layout.minuteOf(now - rangeMs + layout.MINUTE_MS / 2); minute <= layout.minuteOf(now); minute++) {
      let known = this.minutes.get(minute);
      if (!known?.isComplete) {
        const [page] = await this.pageStore.read([layout.clientsPage(minute)]);
        const reported = [...page.values()].flatMap((json) => JSON.parse(json) as layout.ClientRecord[]);
        known = { records: leaders(merge(reported)), isComplete: minute < layout.minuteOf(now - layout.LATE_MS) };
        this.minutes.set(minute, known);
      }
      records.push(...known.records);
    }
    return merge(records);
  }
}
