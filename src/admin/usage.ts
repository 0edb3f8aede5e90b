import { show, WeirgateError } from '../common/errors.ts';
import { listNames } from '../common/values.ts';
import { decide } from '../engine/decide.ts';
import type { Engine } from '../engine/engine.ts';
import { limitUnder, ownQuota, quotaForAll, storedPlan } from '../engine/lists/overrides.ts';
import { clearQuota, type QuotaOptions, setQuota } from '../engine/lists/quotas.ts';
import type { Limit } from '../engine/rule.ts';
import { resetUsage } from '../engine/settlement.ts';
import { planNamed } from '../options/plans.ts';
import type { Usage } from './api.ts';
import { planNames, rateOf, readsPlan } from './summaries.ts';
import { kindOf, locate, type Location, type NamedClient } from './targets.ts';

/** A location with what is in use there. */
export interface LocatedUsage extends Location {
  readonly usage: Usage[];
}

export const isInUse = ({ usage }: LocatedUsage): boolean => usage.some(({ used }) => used > 0);

type Overrides = Pick<
  Usage,
  'isCountKnown' | 'quota' | 'quotaUntil' | 'quotaForAll' | 'plan' | 'planUntil' | 'anchor' | 'plans'
>;

/** What is stored for the client under one limit. */
function overridesAt(engine: Engine, { known, counting, key }: Location, limit: Limit): Overrides {
  const [{ lists }, now] = [engine, engine.now()];
  const [own, stored] = [ownQuota(lists, limit, key, now), storedPlan(lists, counting, key, now)];
  const isStored = own !== undefined || limitUnder(planNamed(counting.plans, stored?.plan), limit)?.count !== undefined;
  const forAll = isStored ? undefined : quotaForAll(lists, limit, now);
  const isByRequest = known.description.functions.includes('quota') || (!stored && readsPlan(known));
  return {
    isCountKnown: isStored || !isByRequest,
    ...(own && { quota: own.quota }),
    ...(own && own.until < Infinity && { quotaUntil: own.until }),
    ...(forAll && { quotaForAll: forAll.quota }),
    ...(stored && { plan: stored.plan }),
    ...(stored && stored.until < Infinity && { planUntil: stored.until }),
    ...(stored?.anchor !== undefined && { anchor: stored.anchor }),
    ...planNames(known),
  };
}

async function peek(engine: Engine, location: Location): Promise<LocatedUsage> {
  const { known, counting, key } = location;
  const { degraded, results } = await decide(engine, known.rule.keyFor(counting, key).checks, 'inspect');
  if (degraded) {
    throw new WeirgateError('STORE_UNAVAILABLE', `usage cannot be read: ${engine.outageReason ?? 'the store is down'}`);
  }
  const usage = results.map(({ check: { limit, capacity }, used, remaining, resetMs }): Usage => {
    const place = { rule: known.rule.name, limit: limit.name, key, kind: kindOf(counting, key) };
    const figures = { rate: rateOf(limit, known), used, capacity, remaining, resetMs };
    const unlimited = capacity === Infinity && ({ isUnlimited: true } as const);
    return { ...place, ...figures, ...unlimited, ...overridesAt(engine, location, limit) };
  });
  return { ...location, usage };
}

/** The client's counters under every rule that could count it, those in use first. */
export async function readUsage(engine: Engine, client: NamedClient): Promise<LocatedUsage[]> {
  await engine.listStore.sync();
  const read = (locations: Location[]): Promise<LocatedUsage[]> => {
    const distinct = new Map(
      locations.map((at) => [JSON.stringify([at.key, at.counting.limits.map(({ id }) => id)]), at]),
    );
    return Promise.all([...distinct.values()].map((location) => peek(engine, location)));
  };
  const isLikely = ({ counting }: LocatedUsage): boolean =>
    client.isRuleNamed || client.kind === 'address' || counting.keyKind !== 'address';
  const found = (await read(locate(client))).filter((located) => isLikely(located) || isInUse(located));
  const isOnlyAsKey = client.isRuleNamed && found.length === 0;
  if (client.mayBeKey) {
    const asKey = await read(locate({ ...client, kind: 'key', isRuleNamed: isOnlyAsKey }));
    found.push(...asKey.filter((located) => isOnlyAsKey || isInUse(located)));
  }
  return found.sort((a, b) => Number(isInUse(b)) - Number(isInUse(a)));
}

export const NO_RULE_KNOWN =
  'no rule is known: the config file has none, and no instance has run on this store in the last hour';

export function nothingCounts({ rules, kind, text, isRuleNamed }: NamedClient): WeirgateError {
  const problem =
    rules.length === 0
      ? NO_RULE_KNOWN
      : kind === 'address' && text.includes('/')
        ? 'usage is counted for each address, not for a range'
        : `${isRuleNamed ? 'that rule does not count' : 'no rule counts'} by ${kind === 'key' ? 'such a key' : 'address'}`;
  return new WeirgateError('INVALID_KEY', problem);
}

/** The client's counters, and among their rows those of `limit`, or all. */
async function requireUsage(engine: Engine, client: NamedClient, limit?: string): Promise<[LocatedUsage[], Usage[]]> {
  const found = await readUsage(engine, client);
  if (found.length === 0) throw nothingCounts(client);
  return [
    found,
    ofLimit(
      found.flatMap(({ usage }) => usage),
      limit,
      (usage) => usage.limit,
    ),
  ];
}

/** Those of `items` that belong to `limit`, or all if none is named. Throws if there is no such limit. */
export function ofLimit<T>(items: T[], limit: string | undefined, nameOf: (item: T) => string): T[] {
  const chosen = items.filter((item) => limit === undefined || nameOf(item) === limit);
  if (chosen.length > 0) return chosen;
  const problem = `there is no limit ${show(limit)}. The limits are ${listNames(items.map(nameOf))}.`;
  throw new WeirgateError('INVALID_QUOTA', problem);
}

export async function resetClient(engine: Engine, client: NamedClient, limit?: string): Promise<Usage[]> {
  const [found, chosen] = await requireUsage(engine, client, limit);
  await Promise.all(
    found.map(({ counting, key, usage }) =>
      resetUsage(
        engine,
        counting,
        key,
        counting.limits.filter((_, at) => chosen.includes(usage[at])),
      ),
    ),
  );
  return found.filter(isInUse).flatMap(({ usage }) => usage.filter((row) => chosen.includes(row)));
}

/** A count means something different under each limit, so one is never set for several at a guess. */
export function checkOneChoice(field: 'rule' | 'limit', names: string[]): void {
  if (new Set(names).size <= 1) return;
  throw new WeirgateError(
    'INVALID_QUOTA',
    `name the ${field} that this quota is for. It could be ${listNames(names)}.`,
  );
}

export async function changeQuota(
  engine: Engine,
  client: NamedClient,
  quota: number | null,
  limit?: string,
  options?: QuotaOptions,
): Promise<Usage[]> {
  const [found, chosen] = await requireUsage(engine, client, limit);
  for (const field of quota === null ? [] : (['rule', 'limit'] as const))
    checkOneChoice(
      field,
      chosen.map((usage) => usage[field]),
    );

  const changed: Usage[] = [];
  for (const located of found) {
    const { counting, key, usage } = located;
    const limits = counting.limits.filter(
      (_, at) => chosen.includes(usage[at]) && (quota ?? usage[at].quota) !== undefined,
    );
    if (limits.length === 0) continue;
    if (quota === null) await clearQuota(engine, counting, key, limits);
    else await setQuota(engine, counting, key, { [limits[0].name]: quota }, options);
    changed.push(...(await peek(engine, located)).usage.filter((_, at) => limits.includes(counting.limits[at])));
  }
  return changed;
}
