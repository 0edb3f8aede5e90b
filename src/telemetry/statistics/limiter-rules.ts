// Limiters are published among the rules of their process, so they cost the store no call of their own.
import { warn } from '../../common/warning.ts';
import type { RuleOptions } from '../../options/rule.ts';
import type { RuleDescription } from '../../policy/description.ts';
import type { RuleSet } from './rule-set.ts';

/** Each new limiter has the whole rule set written again, and a program may make one for every customer. */
export const MAX_PUBLISHED_LIMITERS = 250;

interface Published {
  readonly byName: Map<string, () => void>;
  hasWarned: boolean;
}

type LimiterSettings = RuleOptions & { distinct?: boolean };

const published = new WeakMap<RuleSet, Published>();

function describeLimiter(name: string, options: LimiterSettings): RuleDescription {
  const { limit, limits, plans, onStoreError } = options;
  // A rule may ban networks only if it counts by address, and operators' changes do not depend on that.
  const ban = options.ban && { ...options.ban, network: undefined };
  const keys = {
    key: ['function'],
    distinct: options.distinct ? ['function'] : undefined,
    publicKey: true,
    ipv6Prefix: 128,
  };
  const description = { name, limit, limits, plans, ban, onStoreError, ...keys, functions: [], isLimiter: true };
  return JSON.parse(JSON.stringify(description)) as RuleDescription;
}

/** `options` are those that the limiter was made from. Making it again writes nothing. */
export function publishLimiter(ruleSet: RuleSet, name: string, options: LimiterSettings): void {
  const limiters = published.get(ruleSet) ?? { byName: new Map<string, () => void>(), hasWarned: false };
  published.set(ruleSet, limiters);
  const withdraw = limiters.byName.get(name);
  // Only in development can a name be given a new definition.
  if (withdraw && process.env.NODE_ENV !== 'development') return;
  if (withdraw || limiters.byName.size < MAX_PUBLISHED_LIMITERS) {
    withdraw?.();
    limiters.byName.set(name, ruleSet.include([describeLimiter(name, options)]));
  } else if (!limiters.hasWarned) {
    limiters.hasWarned = true;
    const news = `Operators see only the first ${MAX_PUBLISHED_LIMITERS} limiters of a store. To give customers different counts, use one limiter with plans or quotas.`;
    warn('WEIRGATE_MANY_LIMITERS', news);
  }
}
