import { WeirgateError } from '../../common/errors.ts';
import { checkOptions } from '../../common/values.ts';
import type { Duration } from '../../options/duration.ts';
import { type PerLimit, valueFor } from '../../options/take.ts';
import { checksFor } from '../check.ts';
import type { Engine } from '../engine.ts';
import type { Limit, Rule, ScopePair } from '../rule.ts';
import { readTerm, timesFrom } from './list-editor.ts';
import { entryId, type EntryPlace } from './lists.ts';
import { EVERY_KEY } from './overrides.ts';

export interface QuotaOptions {
  /** How long it holds. What was stored without `for` applies again afterwards. Default: until it is cleared. */
  for?: Duration;
}

/** A `quota` of null removes what is stored. */
type Change = readonly [scopes: ScopePair, subject: string, quota: number | null];

/** A quota that expires leaves a lasting one in place beneath it. Any other change ends both. */
async function change(engine: Engine, changes: readonly Change[], options: QuotaOptions = {}): Promise<void> {
  checkOptions(options, ['for']);
  const forMs = readTerm(options.for);
  await engine.listStore.sync();
  const times = timesFrom(engine.now(), forMs);
  const placeOf = (scope: string, subject: string): EntryPlace => ({ list: 'quota', scope, kind: 'key', subject });
  const put = changes.flatMap(([[timed, lasting], subject, quota]) =>
    quota === null ? [] : [{ ...placeOf(forMs < Infinity ? timed : lasting, subject), ...times, quota }],
  );
  const remove = changes.flatMap(([[timed, lasting], subject, quota]) => {
    const endsTimed = forMs === Infinity && engine.lists.entries.has(entryId(placeOf(timed, subject)));
    return [...(endsTimed ? [timed] : []), ...(quota === null ? [lasting] : [])].map((at) => placeOf(at, subject));
  });
  await engine.listStore.edit(put, remove);
}

/** Stores a count for one key that replaces every other. Limits that are not named keep theirs. */
export async function setQuota(
  engine: Engine,
  rule: Rule,
  key: unknown,
  quota: PerLimit<number>,
  options?: QuotaOptions,
): Promise<void> {
  const checks = checksFor(rule, key, { quota }).filter(({ limit }) => valueFor(quota, limit.name) !== undefined);
  if (checks.length === 0) {
    throw new WeirgateError('INVALID_QUOTA', 'expected a count, or counts by limit name, such as 500', ['quota']);
  }
  const changes = checks.map((check): Change => [check.limit.quotaScopes, check.key, check.count]);
  await change(engine, changes, options);
}

export async function clearQuota(engine: Engine, rule: Rule, key: unknown, limits = rule.limits): Promise<void> {
  const checks = checksFor(rule, key).filter(({ limit }) => limits.includes(limit));
  const changes = checks.map((check): Change => [check.limit.quotaScopes, check.key, null]);
  await change(engine, changes);
}

/** Stores a count that replaces the limits' own for every key, or with null removes it. */
export async function setQuotaForAll(
  engine: Engine,
  limits: readonly Limit[],
  quota: number | null,
  options?: QuotaOptions,
): Promise<void> {
  const changes = limits.map((limit): Change => [limit.quotaForAllScopes, EVERY_KEY, quota]);
  await change(engine, changes, options);
}
