import type { PageStore } from '../engine/page-store.ts';
import { leaders, mergeRecords } from '../telemetry/statistics/heavy-hitters.ts';
import * as layout from '../telemetry/statistics/pages.ts';

/** The fleet's heaviest clients in each period of a tier: a minute or an hour. A period that has ended is read once. */
export class HeaviestClients {
  private periods = new Map<number, layout.ClientRecord[]>();
  private version: string | undefined;

  constructor(
    private readonly pageStore: PageStore,
    private readonly tier: layout.Tier,
  ) {}

  /** Reads everything again if `version` has changed. */
  async since(since: number, now: number, version: string): Promise<layout.ClientRecord[]> {
    if (version !== this.version) [this.periods, this.version] = [new Map(), version];
    const { periods, tier } = this;
    const periodOf = (time: number): number => Math.floor(time / tier.periodMs);
    for (const period of periods.keys()) if (period < periodOf(now - tier.spanMs)) periods.delete(period);
    const records: layout.ClientRecord[] = [];
    for (let period = periodOf(since); period <= periodOf(now); period++) {
      const found = periods.get(period) ?? (await this.read(period));
      if (period < periodOf(now - layout.LATE_MS)) periods.set(period, found);
      records.push(...found);
    }
    return mergeRecords(records);
  }

  private async read(period: number): Promise<layout.ClientRecord[]> {
    const pageOf = this.tier === layout.HOUR ? layout.clientsPage : layout.hourClientsPage;
    const [page] = await this.pageStore.read([pageOf(period)]);
    return leaders(mergeRecords([...page.values()].flatMap((json) => JSON.parse(json) as layout.ClientRecord[])));
  }
}
