import type { PageUpdate } from '../../engine/page-store.ts';
import { leaders, mergeRecords, TopClients } from './heavy-hitters.ts';
import * as layout from './pages.ts';

/** In a long outage the clients of the oldest minutes are dropped beyond this many. */
const MAX_WAITING_MINUTES = 180;

const hourOfMinute = (minute: number): number => layout.hourOf(minute * layout.MINUTE_MS);

/** One instance's heaviest clients of each minute and hour. A minute is kept until the store has its last report. */
export class ClientReports {
  /** Sampled apart, so that what a shadow rule would refuse cannot crowd out real refusals. */
  readonly enforced = new TopClients();
  readonly shadowed = new TopClients();
  private minute = 0;
  private readonly minutes = new Map<number, layout.ClientRecord[]>();
  /** By hour: the sum of the minutes that have left `minutes`. */
  private readonly hours = new Map<number, layout.ClientRecord[]>();

  constructor(private readonly instance: string) {}

  /** The earliest minute whose clients may yet be written. */
  get firstOpenMinute(): number {
    return Math.min(this.minute, ...this.minutes.keys());
  }

  /** Ends a period of sampling, which is put down to `minute`. */
  collect(minute: number, next: number): void {
    const records = [...this.enforced.collect(), ...this.shadowed.collect()];
    if (records.length > 0) this.minutes.set(minute, records);
    if (this.minutes.size > MAX_WAITING_MINUTES) this.minutes.delete(this.firstOpenMinute);
    this.minute = next;
    if (next === minute) return;
    this.enforced.clear();
    this.shadowed.clear();
  }

  /** Gives the pages as they should be, and a function to call once they and the counts of that time are stored. */
  updates(): [updates: PageUpdate[], onStored: () => void] {
    const minutes = [...this.minutes];
    const current = this.minute;
    const update = (page: string, ttlMs: number, records: layout.ClientRecord[]): PageUpdate => ({
      page,
      ttlMs,
      set: { [this.instance]: JSON.stringify(records) },
    });
    const updates = [
      ...minutes.map(([minute, records]) => update(layout.clientsPage(minute), layout.PAGE_TTL_MS, records)),
      ...[...this.withMinutes(minutes)].map(([hour, records]) =>
        update(layout.hourClientsPage(hour), layout.ttlOf(layout.WEEK), records),
      ),
    ];
    return [updates, () => this.close(minutes.filter(([minute]) => minute < current))];
  }

  /** Lets go of the minutes that have ended, when the store is known to have all of them. */
  closeEnded(): void {
    this.close([...this.minutes].filter(([minute]) => minute < this.minute));
  }

  /** For when the store has lost the counts of the closed minutes, with which their clients would disagree. */
  forgetClosed(): void {
    this.hours.clear();
  }

  private close(minutes: [number, layout.ClientRecord[]][]): void {
    for (const [hour, records] of this.withMinutes(minutes)) this.hours.set(hour, records);
    for (const [minute] of minutes) this.minutes.delete(minute);
    for (const hour of this.hours.keys()) if (hour < hourOfMinute(this.firstOpenMinute)) this.hours.delete(hour);
  }

  /** The hours that have any of `minutes`, with those added. */
  private withMinutes(minutes: [number, layout.ClientRecord[]][]): Map<number, layout.ClientRecord[]> {
    const sums = new Map<number, layout.ClientRecord[]>();
    for (const [minute, records] of minutes) {
      const hour = hourOfMinute(minute);
      sums.set(hour, leaders(mergeRecords([...(sums.get(hour) ?? this.hours.get(hour) ?? []), ...records])));
    }
    return sums;
  }
}
