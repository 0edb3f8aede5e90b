import { periodAround } from '../algorithms/calendar.ts';
import { WeirgateError } from '../common/errors.ts';
import { warn } from '../common/warning.ts';
import { type Check, createCheck } from './check.ts';
import type { Rule } from './rule.ts';

/** Equal for rules that count alike, however they were written. */
function fingerprint({ limits, plans, ban, onStoreError, keyKind }: Rule): string {
  const sorted = limits.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const counted = sorted.map(({ name, algorithm, count, windowMs, burst, calendar, maxHoldMs }) => {
    const periods = calendar && [calendar.timeZone, periodAround(calendar, 0)];
    return [name, algorithm, count, windowMs, burst, periods, maxHoldMs];
  });
  const planned = plans.map((plan) => JSON.stringify([plan.name, sorted.map(({ name }) => plan.limits[name])])).sort();
  return JSON.stringify([counted, planned, ban, onStoreError, keyKind]);
}

/** The names in use on one store object. Rules of one name share counters, so they must not differ. */
export class RuleNames {
  /** A check of each limit that has been claimed, by the limit's id. */
  readonly limits = new Map<string, Check>();
  private readonly fingerprints = new Map<string, string>();

  /** Claims every rule's name or, if one already stands for something else, throws and claims none. */
  claim(rules: readonly Rule[]): void {
    const claims = rules.map((rule) => [rule.name, fingerprint(rule)]);
    for (const [name, claimed] of claims) {
      if ((this.fingerprints.get(name) ?? claimed) === claimed) continue;
      // Development servers run an edited module again, while the store that it uses lives on.
      if (process.env.NODE_ENV === 'development') {
        const news = `'${name}' has been given a new definition. Outside development, two definitions of one name are an error.`;
        warn('WEIRGATE_REDEFINED', news);
        continue;
      }
      const problem = `'${name}' already has a different definition on this store. Give each definition its own name.`;
      throw new WeirgateError('NAME_CONFLICT', problem, ['name']);
    }
    for (const [name, claimed] of claims) this.fingerprints.set(name, claimed);
    for (const rule of rules) for (const limit of rule.limits) this.limits.set(limit.id, createCheck(rule, limit, ''));
  }

  /** Lets every name be defined anew, as when rules are reloaded. Usage is kept. */
  releaseAll(): void {
    this.fingerprints.clear();
    this.limits.clear();
  }
}
