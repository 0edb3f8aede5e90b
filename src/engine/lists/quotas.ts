import { WeirgateError } from '../../common/errors.ts';
import { digest, spellingsOf } from '../../common/keys.ts';
import { checkOptions } from '../../common/values.ts';
import type { Duration } from '../../options/duration.ts';
import { type PerLimit, valueFor } from '../../options/take.ts';
import { checksFor } from '../check.ts';
import type { Limit, Rule, ScopePair } from '../rule.ts';
import { type ListAccess, readTerm, timesFrom } from './list-editor.ts';
import { entryId, type EntryPlace } from './lists.ts';
import { EVERY_KEY } from './overrides.ts';

export interface QuotaOptions {
  /** How long it holds. What was stored without `for` applies again afterwards. Default: until it is cleared. */
  for?: Duration;
}

/** A `quota` of null removes what is stored. */
type Change = readonly [scopes: ScopePair, key: string, quota: number | null, isHidden?: boolean];

/** A quota that expires leaves a lasting one in place beneath it. Any other change ends both. */
async function change(engine: ListAccess, changes: readonly Change[], options: QuotaOptions = {}): Promise<void> {
  checkOptions(options, ['for']);
  const forMs = readTerm(options.for);
  await engine.listStore.sync();
  const times = timesFrom(engine.now(), forMs);
  const placeOf = (scope: string, subject: string): EntryPlace => ({ list: 'quota', scope, kind: 'key', subject });
  const put = changes.flatMap(([[timed, lasting], key, quota, isHidden]) => {
    const place = placeOf(forMs < Infinity ? timed : lasting, isHidden ? digest(key) : key);
    return quota === null ? [] : [{ ...place, ...times, quota }];
  });
  const putIds = new Set(put.map(entryId));
  const replaced = changes
    .flatMap(([scopes, key]) =>
      (forMs < Infinity ? [scopes[0]] : scopes).flatMap((scope) => spellingsOf(key).map((as) => placeOf(scope, as))),
    )
    .filter((place) => engine.lists.entries.has(entryId(place)) && !putIds.has(entryId(place)));
  await engine.listStore.edit(put, replaced);
}

/**
 * Stores a count for one key that replaces every other. Limits that are not named keep theirs.
 * With `isHidden` the key is stored as its digest.
 */
export async function setQuota(
  engine: ListAccess,
  rule: Rule,
  key: unknown,
  quota: PerLimit<number>,
  options?: QuotaOptions,
  isHidden = false,
): Promise<void> {
  const checks = checksFor(rule, key, { quota }).filter(({ limit }) => valueFor(quota, limit.name) !== undefined);
  if (checks.length === 0) {
    throw new WeirgateError('INVALID_QUOTA', 'expected a count, or counts by limit name, such as 500', ['quota']);
  }
  const changes = checks.map((check): Change => [check.limit.quotaScopes, check.key, check.count, isHidden]);
  await change(engine, changes, options);
}

export async function clearQuota(engine: ListAccess, rule: Rule, key: unknown, limits = rule.limits): Promise<void> {
  const checks = checksFor(rule, key).filter(({ limit }) => limits.includes(limit));
  const changes = checks.map((check): Change => [check.limit.quotaScopes, check.key, null]);
  await change(engine, changes);
}

/** Stores a count that replaces the limits' own for every key, or with null removes it. */
export async function setQuotaForAll(
  engine: ListAccess,
  limits: readonly Limit[],
  quota: number | null,
  options?: QuotaOptions,
): Promise<void> {
  const changes = limits.map((limit): Change => [limit.quotaForAllScopes, EVERY_KEY, quota]);
  await change(engine, changes, options);
}
