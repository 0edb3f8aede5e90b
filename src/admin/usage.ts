import { show, WeirgateError } from '../common/errors.ts';
import { listNames } from '../common/values.ts';
import { decide } from '../engine/decide.ts';
import type { Engine } from '../engine/engine.ts';
import { clearQuota, setQuota } from '../engine/lists/quotas.ts';
import { resetUsage } from '../engine/settlement.ts';
import type { Usage } from './api.ts';
import { rateOf } from './summaries.ts';
import { kindOf, locate, type Location, type NamedClient } from './targets.ts';

/** A location with what is in use there. */
export interface LocatedUsage extends Location {
  readonly usage: Usage[];
}

export const isInUse = ({ usage }: LocatedUsage): boolean => usage.some(({ used }) => used > 0);

async function peek(engine: Engine, location: Location): Promise<LocatedUsage> {
  const { known, counting, key } = location;
  const { degraded, results } = await decide(engine, known.rule.keyFor(counting, key).checks, 'inspect');
  if (degraded) {
    throw new WeirgateError('STORE_UNAVAILABLE', `usage cannot be read: ${engine.outageReason ?? 'the store is down'}`);
  }
  const usage = results.map(({ check: { limit, capacity }, used, remaining, resetMs }): Usage => {
    const quota = engine.lists.quotaOf(limit, key);
    const place = {
      rule: known.rule.name,
      limit: limit.name,
      key,
      kind: kindOf(counting, key),
      rate: rateOf(limit, known),
    };
    const isCountKnown = quota !== undefined || !known.description.functions.includes('quota');
    return { ...place, used, capacity, remaining, isCountKnown, resetMs, ...(quota !== undefined && { quota }) };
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

async function requireUsage(engine: Engine, client: NamedClient): Promise<LocatedUsage[]> {
  const found = await readUsage(engine, client);
  if (found.length > 0) return found;
  const { rules, kind, text, isRuleNamed } = client;
  const problem =
    rules.length === 0
      ? 'no rule is known: the config file has none, and no instance has run on this store in the last hour'
      : kind === 'address' && text.includes('/')
        ? 'usage is counted for each address, not for a range'
        : `${isRuleNamed ? 'that rule does not count' : 'no rule counts'} by ${kind === 'key' ? 'such a key' : 'address'}`;
  throw new WeirgateError('INVALID_KEY', problem);
}

export async function resetClient(engine: Engine, client: NamedClient): Promise<Usage[]> {
  const found = await requireUsage(engine, client);
  await Promise.all(found.map(({ counting, key }) => resetUsage(engine, counting, key)));
  return found.filter(isInUse).flatMap(({ usage }) => usage);
}

/** A count means something different under each limit, so one is never set for several at a guess. */
export async function changeQuota(
  engine: Engine,
  client: NamedClient,
  quota: number | null,
  limit?: string,
): Promise<Usage[]> {
  const found = await requireUsage(engine, client);
  const all = found.flatMap(({ usage }) => usage);
  const chosen = all.filter((usage) => limit === undefined || usage.limit === limit);
  const mistake = (problem: string, names: string[]): WeirgateError =>
    new WeirgateError('INVALID_QUOTA', `${problem} ${listNames(names)}.`);
  if (chosen.length === 0) {
    throw mistake(
      `there is no limit ${show(limit)}. The limits are`,
      all.map((usage) => usage.limit),
    );
  }
  for (const field of quota === null ? [] : (['rule', 'limit'] as const)) {
    const names = chosen.map((usage) => usage[field]);
    if (new Set(names).size > 1) throw mistake(`name the ${field} that this quota is for. It could be`, names);
  }

  const changed: Usage[] = [];
  for (const located of found) {
    const { counting, key, usage } = located;
    const limits = counting.limits.filter(
      (_, at) => chosen.includes(usage[at]) && (quota ?? usage[at].quota) !== undefined,
    );
    if (limits.length === 0) continue;
    if (quota === null) await clearQuota(engine, counting, key, limits);
    else await setQuota(engine, counting, key, { [limits[0].name]: quota });
    changed.push(...(await peek(engine, located)).usage.filter((_, at) => limits.includes(counting.limits[at])));
  }
  return changed;
}
