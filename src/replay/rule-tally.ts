import type { Check } from '../core/check.ts';
import { formatDuration } from '../core/duration.ts';
import { entryId } from '../core/lists.ts';
import type { Engine } from '../core/store.ts';
import { finalCost } from '../http/ending.ts';
import type { RuleResult } from '../http/observers.ts';
import { appliesTo, type PolicyRule } from '../http/rule.ts';
import { Clients } from './clients.ts';
import { endingOf, type LogEntry } from './log/entry.ts';
import { type Need, needsOf } from './needs.ts';
import type { LimitReport, ReplayedRule, Timeline, UnreplayableRule } from './report.ts';

const HARDEST_HIT = 10;

/** The smallest peak that at least `perMille` thousandths of the clients stay within. */
function quantile(distribution: LimitReport['distribution'], perMille: number): number {
  const total = distribution.reduce((sum, { clients }) => sum + clients, 0);
  let within = 0;
  return distribution.find(({ clients }) => (within += clients) * 1000 >= total * perMille)?.peak ?? 0;
}

/** What a check would cost once the logged response is known, also where the policy refused it and so never asked. */
function settledCost(rule: PolicyRule<LogEntry>, check: Check, entry: LogEntry): number {
  if (!rule.needsResponse) return check.cost;
  return finalCost(rule, check, appliesTo(rule.options.cost, check), endingOf(entry)) ?? check.cost;
}

/** What one rule has done so far. */
export class RuleTally {
  readonly needs: readonly Need[];
  bans = 0;
  private readonly rule: PolicyRule<LogEntry>;
  private readonly engine: Engine;
  private readonly clients: Clients;
  private readonly lacked = new Set<Need>();
  private linesLacking = 0;
  private requests = 0;
  private limited = 0;
  private banned = 0;
  private invalidKey = 0;

  constructor(rule: PolicyRule<LogEntry>, engine: Engine) {
    this.rule = rule;
    this.engine = engine;
    this.needs = needsOf(rule);
    this.clients = new Clients(rule.core.limits);
  }

  /** Whether the line lacks something that the rule needs. Call it once for every line. */
  lacks(entry: LogEntry): boolean {
    let isLacking = false;
    for (const need of this.needs) {
      if (need.isMet(entry)) continue;
      this.lacked.add(need);
      isLacking = true;
    }
    if (isLacking) this.linesLacking++;
    return isLacking;
  }

  /** Counts what became of a request, and returns whether that was a refusal under this rule. */
  hear(key: string, result: RuleResult, checks: readonly Check[], entry: LogEntry, now: number): boolean {
    this.requests++;
    if (result === 'invalid-key') {
      this.invalidKey++;
      return true;
    }
    const { rule, clients } = this;
    const client = checks[0].limit.rule === rule.core ? key : `${key} (by address)`;
    const slot = clients.request(client, checks, (check) => settledCost(rule, check, entry), now);
    if (result === 'allowed' || result === 'uncharged') return false;
    if (result === 'banned') {
      // Every rule that matches hears of a ban, whichever of them made it.
      if (!clients.isBanned(slot, now)) return false;
      this.banned++;
    } else {
      this.limited++;
      this.noteBan(slot, checks[0], now);
    }
    clients.refuse(slot, client);
    return true;
  }

  report(lines: number, timeline: Timeline): ReplayedRule | UnreplayableRule {
    const { rule, clients, requests, limited, banned, invalidKey, linesLacking, bans } = this;
    if (lines > 0 && linesLacking === lines) {
      const lacked = new Set(Array.from(this.lacked, ({ what }) => what));
      return { name: rule.name, replayable: false, reason: `The log does not record ${[...lacked].join(' or ')}.` };
    }
    return {
      name: rule.name,
      replayable: true,
      shadow: rule.isShadow,
      key: rule.key.name,
      requests,
      refused: limited + banned + invalidKey,
      limited,
      banned,
      invalidKey,
      linesLacking,
      bans,
      clients: clients.count(),
      clientsRefused: clients.countRefused(),
      estimated: clients.isSampled,
      limits: rule.core.limits.map((_, index) => this.reportLimit(index)),
      hardestHit: clients.hardestHit(HARDEST_HIT),
      timeline,
    };
  }

  /** The client was not banned before this request, or it would not have been limited. */
  private noteBan(slot: number, { limit: { rule }, key }: Check, now: number): void {
    if (!rule.ban) return;
    const kind = rule.identity === 'address' ? 'address' : 'key';
    const ban = this.engine.lists.entries.get(entryId({ list: 'ban', scope: rule.banScope, kind, subject: key }));
    if (ban?.since !== now || ban.rule !== rule.name) return;
    this.bans++;
    this.clients.ban(slot, ban.until);
  }

  private reportLimit(index: number): LimitReport {
    const { rule, clients } = this;
    const [{ limit, count, capacity }] = rule.checksFor(rule.core, 'any').slice(index);
    const distribution = clients.distribution(index);
    const [median, p90, p99, p999] = [500, 900, 990, 999].map((perMille) => quantile(distribution, perMille));
    return {
      name: limit.name,
      algorithm: limit.algorithmName,
      window: limit.billing?.unit ?? formatDuration(limit.windowMs),
      count,
      ...(limit.algorithmName === 'token-bucket' && { burst: capacity }),
      peak: { median, p90, p99, p999, max: clients.highest[index] },
      distribution,
    };
  }
}
