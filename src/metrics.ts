import { Counter, Gauge, Histogram, register, type Registry } from 'prom-client';
import { ENGINE_KEY } from './common/engine-key.ts';
import { WeirgateError } from './common/errors.ts';
import type { Engine } from './engine/engine.ts';
import type { Limiter } from './engine/limiter.ts';
import type { AdmissionControl } from './overload/admission-control.ts';
import type { Shedder } from './overload/shedder.ts';
import type { RuleResult } from './policy/decision.ts';
import type { Policy } from './policy/policy.ts';
import { feedMetrics } from './metrics/feeds.ts';
import { overloadMetrics } from './metrics/overload.ts';

/** Counts since the last scrape. A request only adds to a number here; prom-client's labels are too slow for that. */
type ResultCounts = Partial<Record<RuleResult | 'degraded', number>>;

const LATENCY_BUCKETS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1];

/** The metrics in one registry. Labels come from the rules alone, so nothing that a client sends can add a series. */
class Meters {
  private readonly byRule = new Map<string, ResultCounts>();
  private readonly engines = new Set<Engine>();
  private readonly policies = new WeakSet<object>();
  private controls: Set<AdmissionControl> | undefined;
  private readonly decisions: Counter;
  private readonly degraded: Counter;
  private readonly latency: Histogram;

  constructor(private readonly registry: Registry) {
    const registers = [registry];
    this.decisions = new Counter({
      name: 'weirgate_decisions_total',
      help: 'Requests, by each rule that applied and what became of them under it.',
      labelNames: ['rule', 'outcome'],
      registers,
      collect: () => this.flush(),
    });
    this.degraded = new Counter({
      name: 'weirgate_degraded_decisions_total',
      help: 'Decisions made without the shared store.',
      labelNames: ['rule'],
      registers,
      collect: () => this.flush(),
    });
    const bans: Gauge = new Gauge({
      name: 'weirgate_bans',
      aggregator: 'max',
      help: 'Bans in force on the store.',
      labelNames: ['origin'],
      registers,
      collect: () => Object.entries(this.countBans()).forEach(([origin, count]) => bans.set({ origin }, count)),
    });
    const up: Gauge = new Gauge({
      name: 'weirgate_store_up',
      aggregator: 'min',
      help: '1 while the store is sound, 0 while decisions are made without it.',
      registers,
      collect: () => up.set(Number([...this.engines].every(({ outageReason }) => outageReason === undefined))),
    });
    feedMetrics(registry, this.engines);
    this.latency = new Histogram({
      name: 'weirgate_store_latency_seconds',
      help: 'Round trips to Redis. One trip carries a batch of decisions.',
      buckets: LATENCY_BUCKETS,
      registers,
    });
  }

  watchStore(engine: Engine): void {
    if (this.engines.has(engine)) return;
    this.engines.add(engine);
    engine.remote?.latencyObservers.add((ms) => this.latency.observe(ms / 1000));
    engine.limiterObservers.watch(({ name }) => {
      const counts = this.countsOf(name, { allowed: 0, degraded: 0, limited: 0 });
      return ({ reason, degraded }) => {
        if (reason === undefined) counts.allowed!++;
        else if (reason === 'limited' || reason === 'too-costly') counts.limited!++;
        else counts[reason] = (counts[reason] ?? 0) + 1;
        if (degraded) counts.degraded!++;
      };
    });
  }

  watchLoad(control: AdmissionControl): void {
    (this.controls ??= overloadMetrics(this.registry)).add(control);
  }

  watchPolicy(policy: Policy): void {
    if (this.policies.has(policy)) return;
    this.policies.add(policy);
    this.watchStore(policy.engine);
    if (policy.admissionControl) this.watchLoad(policy.admissionControl);
    const ruleless = this.countsOf('', { banned: 0, denied: 0 });
    const byIndex: ResultCounts[] = [];
    const addRules = (): void => {
      for (const { name, isShadow } of policy.rules.slice(byIndex.length)) {
        byIndex.push(this.countsOf(name, { allowed: 0, degraded: 0, [isShadow ? 'shadow-refused' : 'limited']: 0 }));
      }
    };
    addRules();
    policy.ruleObservers.push(addRules);
    policy.observers.push((rule, _key, result, _ruleKey, degraded) => {
      const counts = rule ? byIndex[rule.index] : ruleless;
      counts[result] = (counts[result] ?? 0) + 1;
      if (degraded) counts.degraded = (counts.degraded ?? 0) + 1;
    });
  }

  /** The usual series start at 0, so that `increase()` sees their first event. */
  private countsOf(rule: string, zeros: ResultCounts): ResultCounts {
    const counts = this.byRule.get(rule) ?? zeros;
    this.byRule.set(rule, Object.assign(counts, { ...zeros, ...counts }));
    return counts;
  }

  private flush(): void {
    for (const [rule, counts] of this.byRule) {
      for (const outcome of Object.keys(counts) as (keyof ResultCounts)[]) {
        if (outcome === 'degraded') this.degraded.inc({ rule }, counts[outcome]);
        else this.decisions.inc({ rule, outcome }, counts[outcome]);
        counts[outcome] = 0;
      }
    }
  }

  private countBans(): Record<string, number> {
    const counts = { manual: 0, automatic: 0 };
    for (const engine of this.engines) {
      const now = engine.now();
      for (const { list, until, rule, feed } of engine.lists.entries.values()) {
        if (list === 'ban' && until > now && feed === undefined) counts[rule === undefined ? 'manual' : 'automatic']++;
      }
    }
    return counts;
  }
}

const metersByRegistry = new WeakMap<Registry, Meters>();

/**
 * Reports a middleware's decisions, and its store's health, in a prom-client registry: by default the global one.
 * Call it once for each middleware. The limiters on its store are reported too, as they are given a store or one of
 * them. Given a shedder, it reports that alone. Returns the registry.
 */
export function collectMetrics(
  source: { readonly policy: Policy } | { readonly engine: Engine } | Pick<Limiter<never>, 'bans'> | Shedder,
  registry: Registry = register,
): Registry {
  const {
    policy,
    [ENGINE_KEY]: ofLimiter,
    engine = ofLimiter,
    admissionControl,
  } = (source ?? {}) as {
    policy?: Policy;
    engine?: Engine;
    [ENGINE_KEY]?: Engine;
  } & Partial<Shedder>;
  if (!policy?.observers && !engine?.counters && !admissionControl) {
    throw new WeirgateError(
      'INVALID_OPTION',
      'collectMetrics takes what rateLimit(...) returns, a limiter, a store or a shedder.',
    );
  }
  const meters = metersByRegistry.get(registry) ?? new Meters(registry);
  metersByRegistry.set(registry, meters);
  if (policy) meters.watchPolicy(policy);
  else if (admissionControl) meters.watchLoad(admissionControl);
  else meters.watchStore(engine!);
  return registry;
}
