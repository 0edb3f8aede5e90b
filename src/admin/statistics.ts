import { randomUUID } from 'node:crypto';
import * as layout from '../telemetry/statistics/pages.ts';
import { kindOfText } from '../common/address.ts';
import { inField } from '../common/errors.ts';
import { PRIORITIES } from '../common/priorities.ts';
import { checkOptions, readChoice } from '../common/values.ts';
import type { Engine } from '../engine/engine.ts';
import { limiterOfScope } from '../engine/rule.ts';
import { parseDuration } from '../options/duration.ts';
import { type ClientTraffic, type Range, RANGES, type Statistics, type TrafficApi } from './api.ts';
import { summariseDefinitions } from './definitions.ts';
import { entriesAbout } from './entries.ts';
import type { Fleet } from './fleet.ts';
import { HeaviestClients } from './heaviest-clients.ts';
import { withLostInstances } from './instances.ts';
import { Traffic } from './traffic.ts';

const CLIENTS_SHOWN = 25;

type Totals = (rule: string) => layout.Counts;

/** A client's figures come from samples under heavy traffic, and are held to the exact ones of its rule. */
function clientsOf(records: layout.ClientRecord[], totalsOf: Totals, shadows: Set<string>): ClientTraffic[] {
  return records.map(([group, key, admitted, refusals]) => {
    const { rule, isByAddress } = layout.readClientGroup(group);
    const [totals, all] = [totalsOf(rule), totalsOf(layout.NO_RULE)];
    const shadow = shadows.has(rule);
    // A rule's ban also refuses requests that the rule does not match.
    const refused = Math.min(refusals, totals.shadow + totals.refused + all.banned);
    const requests = Math.min(admitted, totals.allowed) + refused;
    const kind = isByAddress ? kindOfText(key) : 'key';
    return { key, kind, ...(rule !== layout.NO_RULE && { rule }), requests, refused, shadow };
  });
}

/** Puts together what the instances have reported. */
class StatisticsReader {
  private readonly tiers: Map<layout.Tier, { traffic: Traffic; heaviest: HeaviestClients }>;

  constructor(
    private readonly engine: Engine,
    private readonly fleet: Fleet,
  ) {
    const { pages } = engine;
    this.tiers = new Map(
      layout.TIERS.map((tier) => [
        tier,
        { traffic: new Traffic(pages, tier), heaviest: new HeaviestClients(pages, tier) },
      ]),
    );
  }

  async read(range: Range, rule: string | undefined): Promise<Statistics> {
    const { engine } = this;
    const rangeMs = parseDuration(range);
    const tier = layout.TIERS.find(({ spanMs }) => spanMs >= rangeMs)!;
    const { traffic, heaviest } = this.tiers.get(tier)!;
    const live = this.tiers.get(layout.HOUR)!.traffic;
    await engine.listStore.sync();
    const { now, instances, rules } = await this.fleet.survey();
    const { version, storeProblem } = await this.checkStore();
    for (const each of new Set([traffic, live])) await each.refresh(now, version, rules.length);

    // Clients are known by the minute or the hour, so the totals start where theirs do.
    const since = Math.floor((now - rangeMs) / tier.periodMs) * tier.periodMs;
    const sums = new Map<string, layout.Counts>();
    const totalsOf: Totals = (name) => sums.get(name) ?? sums.set(name, traffic.totals(name, since)).get(name)!;
    const definitions = summariseDefinitions(rules);
    const enforcing = new Set(definitions.filter(({ mode }) => mode !== 'shadow').map(({ name }) => name));
    const shadows = new Set(definitions.map(({ name }) => name).filter((name) => !enforcing.has(name)));
    const clients = clientsOf(await heaviest.since(since, now, version), totalsOf, shadows);
    const chosen = clients.filter((client) => rule === undefined || client.rule === rule);
    const [enforced, shadowed] = [false, true].map((shadow) => chosen.filter((client) => client.shadow === shadow));
    // A shadow rule mostly sees the same requests as the rule that it is to replace.
    const enforcedKeys = new Set(enforced.map(({ key }) => key));
    return {
      now,
      range,
      rule,
      since,
      store: engine.kind,
      storeProblem,
      isTelemetryOff: engine.telemetry ? undefined : true,
      instances: await withLostInstances(engine.pages, instances, now),
      rules: definitions.map((summary) => ({ ...summary, ...totalsOf(summary.name) })),
      totals: totalsOf(rule ?? layout.NO_RULE),
      perSecond: live.perSecond(rule ?? layout.NO_RULE),
      series: traffic.series(rule ?? layout.NO_RULE, rangeMs),
      shed: Object.fromEntries(
        PRIORITIES.map((priority) => {
          const { refused, shadow } = totalsOf(layout.shedAt(priority));
          return [priority, { shed: refused, shadow }];
        }),
      ) as Statistics['shed'],
      heaviest: this.top([...enforced, ...shadowed.filter(({ key }) => !enforcedKeys.has(key))], 'requests'),
      mostRefused: this.top(enforced, 'refused'),
      wouldRefuse: this.top(shadowed, 'refused'),
    };
  }

  /**
   * Keeps a random value in the store. Where it is missing the store has lost its pages, so the version changes. Where it
   * cannot be written the store is full or read-only, which reading alone would never show.
   */
  private async checkStore(): Promise<{ version: string; storeProblem: string | undefined }> {
    const { pages } = this.engine;
    const [corrections] = await pages.read([layout.CORRECTIONS_PAGE]);
    const mark = corrections.get('mark') ?? randomUUID();
    const failure = await pages
      .write([{ page: layout.CORRECTIONS_PAGE, ttlMs: layout.PAGE_TTL_MS, set: { mark } }])
      .then(
        () => undefined,
        (error: Error) => error.message,
      );
    return { version: `${mark}:${corrections.get('count')}`, storeProblem: this.engine.outageReason ?? failure };
  }

  private top(clients: ClientTraffic[], measure: 'requests' | 'refused'): ClientTraffic[] {
    const ranked = clients.filter((client) => client[measure] > 0).sort((a, b) => b[measure] - a[measure]);
    return ranked.slice(0, CLIENTS_SHOWN).map((client) => {
      const isOn = (list: 'ban' | 'allow'): boolean =>
        entriesAbout(this.engine.lists, list, [{ kind: client.kind, subject: client.key }], this.engine.now()).some(
          ({ scope }) => [undefined, client.rule].includes(limiterOfScope(scope)),
        );
      return { ...client, listed: isOn('allow') ? 'allowed' : isOn('ban') ? 'banned' : undefined };
    });
  }
}

export function trafficOperations(engine: Engine, fleet: Fleet): TrafficApi {
  const reader = new StatisticsReader(engine, fleet);
  return {
    rules: async () => ({ rules: summariseDefinitions((await fleet.survey()).rules) }),
    async statistics(query) {
      checkOptions(query, ['range', 'rule']);
      const range = inField('range', () => readChoice(query.range ?? '5m', RANGES));
      return reader.read(range, query.rule);
    },
  };
}
