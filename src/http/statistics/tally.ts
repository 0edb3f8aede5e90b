import type { Check } from '../../core/check.ts';
import type { RuleResult } from '../observers.ts';
import type { HttpRefusalReason } from '../options.ts';
import type { PolicyRule } from '../rule.ts';
import type { HeavyHitters } from './heavy-hitters.ts';
import { type Counts, NO_RULE } from './pages.ts';
import type { Reporter } from './reporter.ts';

function sample(clients: HeavyHitters, key: string, [check]: readonly Check[]): void {
  if (check && check.limit.rule.identity !== 'global') clients.sample(check.limit.rule.name, key);
}

/** All that statistics add to one policy's decisions: a few increments, and now and then a sample. */
export class Tally {
  /** By `rule.index`. */
  readonly byRule: Counts[] = [];
  private readonly requests: Counts;
  private readonly admitted: HeavyHitters;
  private readonly refused: HeavyHitters;

  constructor(reporter: Reporter) {
    this.requests = reporter.countsOf(NO_RULE);
    this.admitted = reporter.clients.admitted;
    this.refused = reporter.clients.refused;
  }

  countRequest(reason: HttpRefusalReason | undefined): void {
    if (reason === undefined) this.requests.allowed++;
    else if (reason === 'banned' || reason === 'denied') this.requests.banned++;
    else this.requests.refused++;
  }

  countRule(rule: PolicyRule | undefined, key: string, result: RuleResult, checks: readonly Check[]): void {
    if (rule === undefined || result !== 'allowed') return this.countRefusal(rule, key, result, checks);
    this.byRule[rule.index].allowed++;
    if (this.admitted.isDue()) sample(this.admitted, key, checks);
  }

  private countRefusal(rule: PolicyRule | undefined, key: string, result: RuleResult, checks: readonly Check[]): void {
    if (rule === undefined) {
      if (this.refused.isDue()) this.refused.sample(NO_RULE, key);
      return;
    }
    const counts = this.byRule[rule.index];
    if (result === 'shadow-refused') {
      counts.allowed++;
      counts.shadow++;
      this.requests.shadow++;
    } else if (rule.isShadow || result === 'uncharged') {
      return;
    } else if (result === 'banned' || result === 'denied') {
      counts.banned++;
    } else {
      counts.refused++;
    }
    if (this.refused.isDue()) sample(this.refused, key, checks);
  }
}
