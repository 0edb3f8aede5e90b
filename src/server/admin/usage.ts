import { show, WeirgateError } from '../../core/errors.ts';
import { resetUsage, setQuota } from '../../core/quotas.ts';
import type { Engine } from '../../core/store.ts';
import { listNames } from '../../http/fields.ts';
import type { Usage } from './api.ts';
import { rateOf } from './summaries.ts';
import { type Client, kindOf, locate, type Location } from './targets.ts';

/** A location with what is in use there. */
export interface Reading extends Location {
  readonly usage: Usage[];
}

export const isInUse = ({ usage }: Reading): boolean => usage.some(({ used }) => used > 0);

async function peek(engine: Engine, location: Location): Promise<Reading> {
  const { known, core, key } = location;
  const checks = known.rule.checksFor(core, key);
  if ((await engine.decide(checks, 'peek')).degraded) {
    throw new WeirgateError('STORE_UNAVAILABLE', `usage cannot be read: ${engine.trouble ?? 'the store is down'}`);
  }
  const usage = checks.map(({ limit, used, capacity, remaining, resetMs }): Usage => {
    const quota = limit.overrides.forKey(key)?.quota;
    const place = {
      rule: known.rule.name,
      limit: limit.name,
      key,
      kind: kindOf(core, key),
      rate: rateOf(limit, known),
    };
    const isCountKnown = quota !== undefined || !known.description.functions.includes('quota');
    return { ...place, used, capacity, remaining, isCountKnown, resetMs, ...(quota !== undefined && { quota }) };
  });
  return { ...location, usage };
}

/** The client's counters under every rule that could count it, those in use first. */
export async function readUsage(engine: Engine, client: Client): Promise<Reading[]> {
  await engine.sync();
  const read = (locations: Location[]): Promise<Reading[]> => {
    const distinct = new Map(locations.map((at) => [JSON.stringify([at.key, at.core.limits.map(({ id }) => id)]), at]));
    return Promise.all([...distinct.values()].map((location) => peek(engine, location)));
  };
  const isLikely = ({ core }: Reading): boolean =>
    client.isRuleNamed || client.kind === 'address' || core.identity !== 'address';
  const readings = (await read(locate(client))).filter((reading) => isLikely(reading) || isInUse(reading));
  const isOnlyAsKey = client.isRuleNamed && readings.length === 0;
  if (client.mayBeKey) {
    const asKey = await read(locate({ ...client, kind: 'key', isRuleNamed: isOnlyAsKey }));
    readings.push(...asKey.filter((reading) => isOnlyAsKey || isInUse(reading)));
  }
  return readings.sort((a, b) => Number(isInUse(b)) - Number(isInUse(a)));
}

async function requireUsage(engine: Engine, client: Client): Promise<Reading[]> {
  const readings = await readUsage(engine, client);
  if (readings.length > 0) return readings;
  const { rules, kind, text, isRuleNamed } = client;
  const problem =
    rules.length === 0
      ? 'no rule is known: the config file has none, and no instance has run on this store in the last hour'
      : kind === 'address' && text.includes('/')
        ? 'usage is counted for each address, not for a range'
        : `${isRuleNamed ? 'that rule does not count' : 'no rule counts'} by ${kind === 'key' ? 'such a key' : 'address'}`;
  throw new WeirgateError('INVALID_KEY', problem);
}

export async function resetClient(engine: Engine, client: Client): Promise<Usage[]> {
  const readings = await requireUsage(engine, client);
  await Promise.all(readings.map(({ core, key }) => resetUsage(engine, core, key)));
  return readings.filter(isInUse).flatMap(({ usage }) => usage);
}

/** A count means something different under each limit, so one is never set for several at a guess. */
export async function changeQuota(
  engine: Engine,
  client: Client,
  quota: number | null,
  limit?: string,
): Promise<Usage[]> {
  const readings = await requireUsage(engine, client);
  const all = readings.flatMap(({ usage }) => usage);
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
  for (const reading of readings) {
    const { core, key, usage } = reading;
    const limits = core.limits.filter(
      (_, at) => chosen.includes(usage[at]) && (quota ?? usage[at].quota) !== undefined,
    );
    if (limits.length === 0) continue;
    if (quota === null) {
      await engine.edit(
        [],
        limits.map(({ quotaScope }) => ({ list: 'quota', scope: quotaScope, kind: 'key', subject: key })),
      );
    } else {
      await setQuota(engine, core, key, { [limits[0].name]: quota });
    }
    changed.push(...(await peek(engine, reading)).usage.filter((_, at) => limits.includes(core.limits[at])));
  }
  return changed;
}
