import { networkRefusalOf } from '../engine/bans/network.ts';
import { banPlaceOf } from '../engine/bans/strike.ts';
import type { Check } from '../engine/check.ts';
import type { Engine } from '../engine/engine.ts';
import { type Entry, entryId } from '../engine/lists/lists.ts';
import { formatDuration } from '../options/duration.ts';
import type { RuleResult } from '../policy/decision.ts';
import { finalCost } from '../policy/ending.ts';
import type { PolicyRule, RuleKey } from '../policy/rule.ts';
import { Clients } from './clients.ts';
import { endingOf, type LogEntry } from './log/entry.ts';
import { type Need, needsOf } from './needs.ts';
import type { BanReport, LimitReport, ReplayedRule, Timeline, UnreplayableRule } from './report.ts';

const HARDEST_HIT = 10;
const FIRST_BANS = 1000;

/** The smallest peak that at least `perMille` thousandths of the clients stay within. */
function quantile(distribution: LimitReport['distribution'], perMille: number): number {
  const total = distribution.reduce((sum, { clients }) => sum + clients, 0);
  let within = 0;
  return distribution.find(({ clients }) => (within += clients) * 1000 >= total * perMille)?.peak ?? 0;
}

/** What a check would cost once the logged response is known, also where the policy refused it and so never asked. */
function settledCost(rule: PolicyRule, key: RuleKey, check: Check, entry: LogEntry): number {
  if (!rule.needsResponse) return check.cost;
  return finalCost(rule, key, check, endingOf(entry)) ?? check.cost;
}

/** What one rule has done so far. */
export class RuleReplay {
  readonly needs: readonly Need[];
  bans = 0;
  private readonly firstBans: BanReport[] = [];
  private readonly clients: Clients;
  private readonly lacked = new Set<Need>();
  private linesLacking = 0;
  private requests = 0;
  private limited = 0;
  private banned = 0;
  private invalidKey = 0;

  constructor(
    private readonly rule: PolicyRule,
    private readonly engine: Engine,
  ) {
    this.needs = needsOf(rule.definition);
    this.clients = new Clients(rule.byKey.limits);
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
  count(result: RuleResult, key: RuleKey | undefined, entry: LogEntry, now: number): boolean {
    this.requests++;
    if (!key) {
      this.invalidKey++;
      return true;
    }
    const { rule, clients } = this;
    const { checks } = key;
    const client = checks[0].rule === rule.byKey ? checks[0].key : `${checks[0].key} (by address)`;
    const slot = clients.request(client, checks, (check) => settledCost(rule, key, check, entry), now);
    if (result === 'allowed' || result === 'uncharged') return false;
    if (result === 'banned') {
      // Every rule that matches hears of a ban, whichever of them made it.
      if (!clients.isBanned(slot, now) && !this.isNetworkBanned(checks[0], now)) return false;
      this.banned++;
    } else {
      this.limited++;
      this.noteBans(slot, checks[0], now);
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
      limits: rule.byKey.limits.map((_, index) => this.reportLimit(index)),
      hardestHit: clients.hardestHit(HARDEST_HIT),
      firstBans: this.firstBans,
      timeline,
    };
  }

  /** The client was not banned before this request, or it would not have been limited. */
  private noteBans(slot: number, check: Check, now: number): void {
    const isNew = (ban: Entry | undefined): ban is Entry => ban?.since === now && ban.rule === check.rule.name;
    const own = this.banOf(check);
    if (!isNew(own)) return;
    this.clients.ban(slot, own.until);
    for (const { subject, until, reason } of [own, this.banOf(networkRefusalOf(check))].filter(isNew)) {
      if (this.bans++ < FIRST_BANS)
        this.firstBans.push({ key: subject, at: new Date(now).toISOString(), forMs: until - now, reason: reason! });
    }
  }

  private isNetworkBanned(check: Check, now: number): boolean {
    const ban = this.banOf(networkRefusalOf(check));
    return ban !== undefined && ban.rule === check.rule.name && ban.until > now;
  }

  private banOf(check: Check | undefined): Entry | undefined {
    return check?.rule.ban && this.engine.lists.entries.get(entryId(banPlaceOf(check)));
  }

  private reportLimit(index: number): LimitReport {
    const { rule, clients } = this;
    const [{ limit, count, capacity }] = rule.keyFor(rule.byKey, 'any').checks.slice(index);
    const distribution = clients.distribution(index);
    const [median, p90, p99, p999] = [500, 900, 990, 999].map((perMille) => quantile(distribution, perMille));
    return {
      name: limit.name,
      algorithm: limit.algorithm,
      window: limit.calendar?.unit ?? formatDuration(limit.windowMs),
      count,
      ...(limit.algorithm === 'token-bucket' && { burst: capacity }),
      peak: { median, p90, p99, p999, max: clients.highest[index] },
      distribution,
    };
  }
}
