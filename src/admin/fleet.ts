import { type AddressRange, readRange } from '../common/address.ts';
import { WeirgateError } from '../common/errors.ts';
import type { Engine } from '../engine/engine.ts';
import { type RuleDescription, ruleFromDescription } from '../policy/description.ts';
import type { PolicyRule } from '../policy/rule.ts';
import * as layout from '../telemetry/statistics/pages.ts';
import { enforcingUnreported } from '../telemetry/statistics/unreported.ts';
import type { Instance } from './api.ts';

const SILENT_AFTER_MS = 5000;

export interface KnownRule {
  readonly description: RuleDescription;
  readonly rule: PolicyRule;
  readonly instances: number;
}

export interface Survey {
  readonly now: number;
  readonly instances: Instance[];
  /** During a roll-out a name may have several definitions. */
  readonly rules: KnownRule[];
  /** Where those rules were published. */
  readonly ruleSetIds: string[];
}

/** The instances on a store and the rules that they have published. */
export class Fleet {
  private readonly engine: Engine;
  private readonly ownRules: () => readonly RuleDescription[];
  private readonly ownProxies: () => readonly AddressRange[];
  /** From the last survey: each rule set's descriptions, and each description's rule. Neither ever changes. */
  private ruleSets = new Map<string, string[]>();
  private compiled = new Map<string, Omit<KnownRule, 'instances'> | undefined>();

  constructor(engine: Engine, ownRules: () => readonly RuleDescription[], ownProxies: () => readonly AddressRange[]) {
    this.engine = engine;
    this.ownRules = ownRules;
    this.ownProxies = ownProxies;
  }

  /** Finds the config's own rules, those of running instances, and any others that ran in the last hour. */
  async survey(): Promise<Survey> {
    const now = this.engine.now();
    const [before, current, ...used] = await this.engine.pages.read([
      ...[layout.minuteOf(now) - 1, layout.minuteOf(now)].map(layout.instancesPage),
      ...[layout.hourOf(now) - 1, layout.hourOf(now)].map(layout.ruleSetsPage),
    ]);
    const records = [...new Map([...before, ...current])]
      .map(([id, json]) => ({ id, ...(JSON.parse(json) as layout.InstanceRecord) }))
      .filter(({ seenAt }) => now - seenAt < layout.MINUTE_MS)
      .sort((a, b) => a.host.localeCompare(b.host) || a.pid - b.pid || a.id.localeCompare(b.id));
    const isUp = ({ seenAt, nextReportMs = 0 }: layout.InstanceRecord): boolean =>
      now - seenAt < SILENT_AFTER_MS + nextReportMs;
    const running = records.filter(isUp).map(({ ruleSet }) => ruleSet);
    const recent = used
      .flatMap((page) => [...page])
      .filter(([, usedAt]) => now - Number(usedAt) < layout.HISTORY_MS)
      .sort(([, a], [, b]) => Number(b) - Number(a))
      .map(([id]) => id);
    return {
      now,
      instances: records.map((record) => {
        const { ruleSet: _, nextReportMs: __, ...instance } = record;
        return { ...instance, status: isUp(record) ? 'up' : 'silent' };
      }),
      rules: await this.rulesOf(running, recent),
      ruleSetIds: [...new Set([...running, ...recent])],
    };
  }

  /** The config's own, and those that instances have published with these rule sets. */
  async trustedProxies(ruleSetIds: readonly string[]): Promise<AddressRange[]> {
    return [...this.ownProxies(), ...(await this.rangesOn(ruleSetIds.map(layout.proxiesPage)))];
  }

  /** The `allow` options of the policies that have published these rule sets. */
  allowedRanges(ruleSetIds: readonly string[]): Promise<AddressRange[]> {
    return this.rangesOn(ruleSetIds.map(layout.allowedPage));
  }

  private async rangesOn(pages: string[]): Promise<AddressRange[]> {
    return (await this.engine.pages.read(pages)).flatMap((page) => [...page.keys()].map(readRange));
  }

  private async rulesOf(running: string[], recent: string[]): Promise<KnownRule[]> {
    const ruleSets = new Map<string, string[]>();
    for (const id of new Set([...running, ...recent])) ruleSets.set(id, await this.readRuleSet(id));
    this.ruleSets = ruleSets;

    const own = this.ownRules().map((description) => JSON.stringify(description));
    const users = new Map(own.map((text) => [text, enforcingUnreported.has(this.engine) ? 1 : 0]));
    for (const id of running) for (const text of ruleSets.get(id)!) users.set(text, (users.get(text) ?? 0) + 1);
    const texts = [...new Set([...users.keys(), ...[...ruleSets.values()].flat()])];
    this.compiled = new Map(texts.map((text) => [text, this.compiled.get(text) ?? this.compile(text)]));

    const names = new Set<string>();
    return [...this.compiled].flatMap(([text, known]) => {
      if (!known) return [];
      // A limiter may have the name of a policy's rule in another program, but its scope is its own.
      const name = JSON.stringify([known.rule.name, known.rule.byKey.scope]);
      if (!users.has(text) && names.has(name)) return [];
      names.add(name);
      return [{ ...known, instances: users.get(text) ?? 0 }];
    });
  }

  private async readRuleSet(id: string): Promise<string[]> {
    const known = this.ruleSets.get(id);
    if (known?.length) return known;
    const [page] = await this.engine.pages.read([layout.ruleSetPage(id)]);
    return [...page].sort(([a], [b]) => Number(a) - Number(b)).map(([, text]) => text);
  }

  /** Undefined for a rule of a later version that this one cannot read. */
  private compile(text: string): Omit<KnownRule, 'instances'> | undefined {
    const description = JSON.parse(text) as RuleDescription;
    try {
      return { description, rule: ruleFromDescription(description) };
    } catch (error) {
      if (error instanceof WeirgateError) return undefined;
      throw error;
    }
  }
}
