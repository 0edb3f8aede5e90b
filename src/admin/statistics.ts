import { inField } from '../common/errors.ts';
import { checkOptions, readChoice } from '../common/values.ts';
import { PRIORITIES } from '../common/priorities.ts';
import type { Engine } from '../engine/engine.ts';
import type { Rule } from '../engine/rule.ts';
import { parseDuration } from '../options/duration.ts';
import type { PolicyRule } from '../policy/rule.ts';
import { type ClientRecord, NO_RULE, shedAt } from '../telemetry/statistics/pages.ts';
import { type ClientTraffic, type Range, RANGES, type Statistics, type TrafficApi } from './api.ts';
import type { Fleet, KnownRule } from './fleet.ts';
import { Leaders } from './leaders.ts';
import { entriesHolding } from './listings.ts';
import { summariseRules } from './summaries.ts';
import { kindOf } from './targets.ts';
import { Traffic } from './traffic.ts';

const CLIENTS_SHOWN = 25;

/** Leaves out the clients of rules that are gone. */
function clientsOf(records: ClientRecord[], rules: readonly KnownRule[]): ClientTraffic[] {
  const owners = new Map<string, [PolicyRule, Rule]>();
  for (const { rule } of rules.toReversed()) {
    for (const counting of rule.engineRules) owners.set(counting.name, [rule, counting]);
  }
  return records.flatMap(([name, key, admitted, refused]): ClientTraffic[] => {
    const counts = { requests: admitted + refused, refused };
    if (name === NO_RULE) return [{ key, kind: 'address', ...counts, shadow: false }];
    const [rule, counting] = owners.get(name) ?? [];
    return rule ? [{ key, kind: kindOf(counting!, key), rule: rule.name, ...counts, shadow: rule.isShadow }] : [];
  });
}

/** Puts together what the instances have reported. */
class StatisticsReader {
  private readonly traffic: Traffic;
  private readonly leaders: Leaders;
  /** Shared by the callers that come while it runs. */
  private refreshing: Promise<void> | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly fleet: Fleet,
  ) {
    this.traffic = new Traffic(engine.pages);
    this.leaders = new Leaders(engine.pages);
  }

  async read(range: Range, rule: string | undefined): Promise<Statistics> {
    const { engine, traffic } = this;
    const rangeMs = parseDuration(range);
    await engine.listStore.sync();
    const { now, instances, rules } = await this.fleet.survey();
    await (this.refreshing ??= traffic.refresh(now, rules.length).finally(() => (this.refreshing = undefined)));
    const clients = clientsOf(await this.leaders.within(rangeMs, now), rules);
    const chosen = clients.filter((client) => rule === undefined || client.rule === rule);
    // A shadow rule mostly sees the same requests as the rule that it is to replace.
    const enforced = new Set(chosen.filter(({ shadow }) => !shadow).map(({ key }) => key));
    const distinct = chosen.filter(({ shadow, key }) => !shadow || !enforced.has(key));
    return {
      now,
      range,
      store: engine.kind,
      instances,
      rules: summariseRules(rules).map((summary) => ({ ...summary, ...traffic.totals(summary.name, rangeMs) })),
      totals: traffic.totals(rule ?? NO_RULE, rangeMs),
      perSecond: traffic.perSecond(rule ?? NO_RULE),
      series: traffic.series(rule ?? NO_RULE, rangeMs),
      shed: Object.fromEntries(
        PRIORITIES.map((priority) => {
          const { refused, shadow } = traffic.totals(shedAt(priority), rangeMs);
          return [priority, { shed: refused, shadow }];
        }),
      ) as Statistics['shed'],
      heaviest: this.top(distinct, 'requests'),
      mostRefused: this.top(chosen, 'refused'),
    };
  }

  private top(clients: ClientTraffic[], measure: 'requests' | 'refused'): ClientTraffic[] {
    const ranked = clients.filter((client) => client[measure] > 0).sort((a, b) => b[measure] - a[measure]);
    return ranked.slice(0, CLIENTS_SHOWN).map((client) => {
      const isOn = (list: 'ban' | 'allow'): boolean =>
        entriesHolding(this.engine, list, [{ kind: client.kind, subject: client.key }]).length > 0;
      return { ...client, listed: isOn('allow') ? 'allowed' : isOn('ban') ? 'banned' : undefined };
    });
  }
}

export function trafficOperations(engine: Engine, fleet: Fleet): TrafficApi {
  const reader = new StatisticsReader(engine, fleet);
  return {
    rules: async () => ({ rules: summariseRules((await fleet.survey()).rules) }),
    async statistics(query) {
      checkOptions(query, ['range', 'rule']);
      const range = inField('range', () => readChoice(query.range ?? '5m', RANGES));
      return reader.read(range, query.rule);
    },
  };
}
