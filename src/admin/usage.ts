import { show, WeirgateError } from '../common/errors.ts';
import { digest, isDigest } from '../common/keys.ts';
import { listNames } from '../common/values.ts';
import { decide } from '../engine/decide.ts';
import type { Engine } from '../engine/engine.ts';
import { limitUnder, ownQuota, quotaForAll, storedPlan } from '../engine/lists/overrides.ts';
import type { Limit } from '../engine/rule.ts';
import { resetUsage } from '../engine/settlement.ts';
import { SOLE_LIMIT } from '../options/limit.ts';
import { planNamed } from '../options/plans.ts';
import { deviceKeys } from '../policy/devices/places.ts';
import type { Reset, Usage } from './api.ts';
import { countsBy, planNames, rateOf, readsPlan } from './summaries.ts';
import {
  kindOf,
  locate,
  type Location,
  type NamedClient,
  limiterNames,
  policyRules,
  rulesToChange,
} from './targets.ts';
import { limitName } from './wording.ts';

interface SearchedLocation extends Location {
  /** Only a digest was given, and the rule stores a key as its digest only if that is long. */
  readonly mayMissCounter?: boolean;
  /** Set for a counter beside the client's own: what it counts, such as `device 3`. */
  readonly apart?: string;
}

/** A location with what is in use there. */
export interface LocatedUsage extends SearchedLocation {
  readonly usage: Usage[];
}

export const isInUse = ({ usage }: LocatedUsage): boolean => usage.some(({ used }) => used > 0);

const inUseFirst = (a: LocatedUsage, b: LocatedUsage): number => Number(isInUse(b)) - Number(isInUse(a));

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

function mayMissCounter({ text }: NamedClient, { known, key }: Location): boolean {
  const { isSecret, parts } = known.rule.key;
  // A key of several parts may begin with the digest of one.
  const isWholeDigest = key === text && isDigest(text) && !text.includes('|');
  return isWholeDigest && !(isSecret && parts.length === 1);
}

export async function peek(engine: Engine, location: SearchedLocation): Promise<LocatedUsage> {
  const { known, counting, key, isHidden, apart } = location;
  const { degraded, results } = await decide(engine, known.rule.keyFor(counting, key).checks, 'inspect');
  if (degraded) {
    throw new WeirgateError('STORE_UNAVAILABLE', `usage cannot be read: ${engine.outageReason ?? 'the store is down'}`);
  }
  const isUsageUnknown = location.mayMissCounter && results.every(({ used }) => used === 0);
  const place = {
    rule: known.rule.name,
    ...(isHidden ? { key: isDigest(key) ? key : digest(key), isHidden } : { key }),
    kind: kindOf(counting, key),
    countsBy: apart ?? countsBy(known.rule, counting),
    ...(apart !== undefined && ({ isApart: true } as const)),
    ...(known.rule.isShadow && ({ isShadow: true } as const)),
    ...(isUsageUnknown && ({ isUsageUnknown: true } as const)),
  };
  const usage = results.map(({ check: { limit, count, capacity }, used, remaining, resetMs }): Usage => {
    const figures = { rate: rateOf(limit, known), count, used, capacity, remaining, resetMs };
    const unlimited = capacity === Infinity && ({ isUnlimited: true } as const);
    return { ...place, limit: limit.name, ...figures, ...unlimited, ...overridesAt(engine, location, limit) };
  });
  return { ...location, usage };
}

/** The client's counters under every rule that could count it, those in use first. */
export async function readUsage(engine: Engine, client: NamedClient): Promise<LocatedUsage[]> {
  await engine.listStore.sync();
  const read = (locations: Location[]): Promise<LocatedUsage[]> => {
    const distinct = new Map(
      locations.map((at) => [JSON.stringify([at.key, at.counting.scope, at.counting.limits.map(({ id }) => id)]), at]),
    );
    return Promise.all(
      [...distinct.values()].map((at) => peek(engine, { ...at, mayMissCounter: mayMissCounter(client, at) })),
    );
  };
  const isLikely = ({ counting }: LocatedUsage): boolean =>
    client.isRuleNamed || client.kind === 'address' || counting.keyKind !== 'address';
  const found = (await read(locate(client))).filter((located) => isLikely(located) || isInUse(located));
  const isOnlyAsKey = client.isRuleNamed && found.length === 0;
  if (client.mayBeKey) {
    const asKey = await read(
      locate({ ...client, kind: 'key', rules: policyRules(client.rules), isRuleNamed: isOnlyAsKey }),
    );
    found.push(...asKey.filter((located) => isOnlyAsKey || isInUse(located)));
  }
  return found.sort(inUseFirst);
}

/** The counters in use that rules keep beside the client's own: for an account's browsers, and for a page's requests. */
async function readApart(engine: Engine, client: NamedClient): Promise<LocatedUsage[]> {
  const ofDevices = (client.kind === 'key' ? client.rules : []).map(async (known) =>
    (await deviceKeys(engine, known.rule, client.text)).map(([device, key]): SearchedLocation => {
      return { known, counting: known.rule.byDevice!, key, isHidden: true, apart: `device ${device}` };
    }),
  );
  const embedded = locate({ ...client, rules: client.rules.filter(({ rule }) => rule.byEmbedded) })
    .filter(({ known, counting }) => counting === known.rule.byKey)
    .map((at) => ({ ...at, counting: at.known.rule.byEmbedded!, apart: `${countsBy(at.known.rule)}, embedded` }));
  const locations = [...(await Promise.all(ofDevices)).flat(), ...embedded];
  return (await Promise.all(locations.map((at) => peek(engine, at)))).filter(isInUse);
}

/** As `readUsage`, with the counters beside the client's own. */
export async function readAllUsage(engine: Engine, client: NamedClient): Promise<LocatedUsage[]> {
  const apart = await readApart(engine, client);
  // An account has devices also under a rule whose own key it cannot be.
  const isRuleNamed = client.isRuleNamed && !apart.some(({ known, counting }) => counting === known.rule.byDevice);
  return [...(await readUsage(engine, { ...client, isRuleNamed })), ...apart].sort(inUseFirst);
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
  const limiters = isRuleNamed ? [] : limiterNames(rules);
  const fix = limiters.length > 0 ? `. For a limiter, name it as the rule: ${listNames(limiters)}.` : '';
  return new WeirgateError('INVALID_KEY', problem + fix);
}

/** The counters that a change is for, and among their rows those of `limit`, or all. */
export async function requireUsage(
  engine: Engine,
  client: NamedClient,
  limit?: string,
  read = readUsage,
): Promise<[LocatedUsage[], Usage[]]> {
  const found = await read(engine, { ...client, rules: rulesToChange(client.rules, client.isRuleNamed) });
  if (found.length === 0) throw nothingCounts(client);
  const rows = found.flatMap(({ usage }) => usage);
  return [found, ofLimit(rows, limit, namesOfLimit)];
}

/** A limit's own name, such as `month`, and the one under which it is shown, such as `api.month`. */
type LimitNames = readonly [name: string, label: string];

export const namesOfLimit = (row: Usage): LimitNames => [row.limit, limitName(row)];

/** Those of `items` that belong to `limit`, or all if none is named. Throws if there is no such limit. */
export function ofLimit<T>(items: T[], limit: string | undefined, namesOf: (item: T) => LimitNames): T[] {
  const named = (at: 0 | 1): T[] => items.filter((item) => limit === undefined || namesOf(item)[at] === limit);
  const chosen = [named(0), named(1)].find(({ length }) => length > 0);
  if (chosen) return chosen;
  const names = items.map(namesOf).map(([name, label]) => (name === SOLE_LIMIT ? label : name));
  throw new WeirgateError('INVALID_QUOTA', `there is no limit ${show(limit)}. The limits are ${listNames(names)}.`);
}

export async function resetClient(engine: Engine, client: NamedClient, limit?: string): Promise<Reset> {
  const [found, chosen] = await requireUsage(engine, client, limit, readAllUsage);
  // The store remembers a reset under the counter's key, and a hidden key has never been stored there.
  const stored = found.filter((located) => !located.isHidden || isInUse(located));
  await Promise.all(
    stored.map(({ counting, key, usage }) =>
      resetUsage(
        engine,
        counting,
        key,
        counting.limits.filter((_, at) => chosen.includes(usage[at])),
      ),
    ),
  );
  const reached = new Set(rulesToChange(client.rules, client.isRuleNamed));
  const skipped = await readUsage(engine, { ...client, rules: client.rules.filter((known) => !reached.has(known)) });
  const isUsageUnknown = [...chosen, ...skipped.flatMap(({ usage }) => usage)].some((row) => row.isUsageUnknown);
  return {
    reset: found.filter(isInUse).flatMap(({ usage }) => usage.filter((row) => chosen.includes(row))),
    skippedLimiters: limiterNames(skipped.filter(isInUse).map(({ known }) => known)),
    ...(isUsageUnknown && { isUsageUnknown }),
  };
}
