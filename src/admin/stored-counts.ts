// Stored quotas and plans as operators see them. They outlast the rule or limit that they were made for.
import { parseRange } from '../common/address.ts';
import type { Entry, Lists } from '../engine/lists/lists.ts';
import { limiterOfScope, type Rule } from '../engine/rule.ts';
import { SOLE_LIMIT } from '../options/limit.ts';
import { planNamed } from '../options/plans.ts';
import type { PolicyRule } from '../policy/rule.ts';
import type { Kind, Quota, StoredPlan } from './api.ts';
import { idOf } from './entries.ts';
import type { KnownRule } from './fleet.ts';
import { countsBy } from './summaries.ts';
import { kindOf } from './targets.ts';
import { billingDate, limitName, NO_SUCH_LIMIT, planRules } from './wording.ts';

/** A known rule that reads the entries of a scope. */
interface Reader {
  readonly rule: PolicyRule;
  readonly counting: Rule;
}

/** The quotas or the plans of a store, read with the rules that are known. */
export interface StoredCounts<Row> {
  readonly list: 'quota' | 'plan';
  /** The scopes to list. */
  readonly scopes: readonly string[];
  /** Those of them that no known rule reads. */
  readonly unread: readonly string[];
  readonly rowOf: (entry: Entry) => Row;
  /** Whether the words that are shown beside the key hold `search`, which is in lower case. */
  readonly hasText: (entry: Entry, search: string) => boolean;
}

function holds(words: (string | undefined)[], search: string): boolean {
  return words.some((text) => text?.toLowerCase().includes(search));
}

function readersOf(
  rules: readonly KnownRule[],
  scopesOf: (counting: Rule) => readonly string[],
): Map<string, Reader[]> {
  const readers = new Map<string, Reader[]>();
  for (const { rule } of rules) {
    for (const counting of rule.engineRules) {
      for (const scope of scopesOf(counting)) readers.set(scope, [...(readers.get(scope) ?? []), { rule, counting }]);
    }
  }
  return readers;
}

function commonFields(
  entry: Entry,
  reader: Reader | undefined,
): Pick<Quota, 'key' | 'kind' | 'since' | 'until' | 'id'> {
  const { subject: key, since, until } = entry;
  const kind: Kind = reader ? kindOf(reader.counting, key) : parseRange(key) ? 'address' : 'key';
  return { key, kind, since, ...(until < Infinity && { until }), id: idOf(entry) };
}

/** The counters of requests without a key are stored under the rule's name with this after it. */
const BY_ADDRESS = / \(ip\)$/;

/** Reads `RULE[/LIMIT][#all][#timed]`. */
function readQuotaScope(scope: string): { name: string; limit: string; isForAll: boolean } {
  const [path, ...marks] = scope.split('#');
  const [name, limit = SOLE_LIMIT] = path.split('/').map(decodeURIComponent);
  return { name, limit, isForAll: marks.includes('all') };
}

export function storedQuotas(lists: Lists, rules: readonly KnownRule[]): StoredCounts<Quota> {
  const readers = readersOf(rules, ({ limits }) =>
    limits.flatMap((limit) => [...limit.quotaScopes, ...limit.quotaForAllScopes]),
  );
  const places = new Map(lists.scopesOf('quota').map((scope) => [scope, quotaPlace(scope, readers.get(scope)?.[0])]));
  const all = [...places.keys()];
  return {
    list: 'quota',
    // Requests without a key get the same quota for all, which is listed once.
    scopes: all.filter((scope) => !places.has(originalOf(scope) ?? '')),
    unread: all.filter((scope) => !readers.has(scope)),
    rowOf: (entry) => ({
      ...commonFields(entry, readers.get(entry.scope)?.[0]),
      ...places.get(entry.scope)!,
      quota: entry.quota!,
    }),
    hasText(entry, search) {
      const place = places.get(entry.scope)!;
      const words = [limitName(place), place.countsBy ?? NO_SUCH_LIMIT, place.isForAll && 'all clients'];
      return holds(words, search) || String(entry.quota) === search.replaceAll(',', '');
    },
  };
}

function quotaPlace(
  scope: string,
  reader: Reader | undefined,
): Pick<Quota, 'rule' | 'limit' | 'isForAll' | 'countsBy'> {
  const { name, limit, isForAll } = readQuotaScope(scope);
  return {
    ...(isForAll && { isForAll }),
    rule: reader?.rule.name ?? name.replace(BY_ADDRESS, ''),
    limit,
    ...(reader && { countsBy: countsBy(reader.rule, reader.counting) }),
  };
}

/** For the scope of a quota for all requests without a key: the scope of the same quota for all keys. */
function originalOf(scope: string): string | undefined {
  const { name, isForAll } = readQuotaScope(scope);
  if (!isForAll || !BY_ADDRESS.test(name)) return undefined;
  return encodeURIComponent(name.replace(BY_ADDRESS, '')) + scope.slice(encodeURIComponent(name).length);
}

/** An entry, with the copy that a quota for all has for requests without a key. */
export function withCopies(lists: Lists, entry: Entry): Entry[] {
  const scopes = entry.list === 'quota' ? lists.scopesOf('quota') : [];
  const copies = scopes.filter((scope) => originalOf(scope) === entry.scope);
  return [entry, ...copies.flatMap((scope) => lists.scoped('quota', scope)!.named(entry.subject) ?? [])];
}

/** The rule or limiter that a plan was stored for alone. */
function ownerOfPlanScope(scope: string): string | undefined {
  const [path] = scope.split('#');
  const name = /^rule:(.*)/.exec(path)?.[1];
  return name === undefined ? limiterOfScope(path) : decodeURIComponent(name).replace(BY_ADDRESS, '');
}

export function storedPlans(lists: Lists, rules: readonly KnownRule[]): StoredCounts<StoredPlan> {
  const readers = readersOf(rules, ({ planScopes }) => planScopes);
  const scopes = lists.scopesOf('plan');
  function rulesOf({ scope, plan }: Entry): string[] {
    const naming = (readers.get(scope) ?? []).filter(({ counting }) => planNamed(counting.plans, plan));
    return [...new Set(naming.map(({ rule }) => rule.name))];
  }
  return {
    list: 'plan',
    scopes,
    unread: scopes.filter((scope) => !readers.has(scope)),
    rowOf(entry) {
      const { scope, plan, anchor } = entry;
      const rule = ownerOfPlanScope(scope);
      return {
        ...commonFields(entry, readers.get(scope)?.[0]),
        plan: plan!,
        ...(rule !== undefined && { rule }),
        rules: rulesOf(entry),
        ...(anchor !== undefined && { anchor }),
      };
    },
    hasText: (entry, search) => holds([entry.plan, planRules({ rules: rulesOf(entry) }), billingDate(entry)], search),
  };
}
