import { WeirgateError } from '../../common/errors.ts';
import { type PerLimit, valueFor } from '../../options/take.ts';
import { checksFor } from '../check.ts';
import type { Engine } from '../engine.ts';
import type { Limit, Rule } from '../rule.ts';
import type { EntryPlace } from './lists.ts';

function placeOf(limit: Limit, key: string): EntryPlace {
  return { list: 'quota', scope: limit.quotaScope, kind: 'key', subject: key };
}

/** Stores a count for one key that replaces the limit's own and any per-call quota. Limits not named keep theirs. */
export async function setQuota(engine: Engine, rule: Rule, key: unknown, quota: PerLimit<number>): Promise<void> {
  const checks = checksFor(rule, key, { quota }).filter(({ limit }) => valueFor(quota, limit.name) !== undefined);
  if (checks.length === 0) {
    throw new WeirgateError('INVALID_QUOTA', 'expected a count, or counts by limit name, such as 500', ['quota']);
  }
  const times = { since: engine.now(), until: Infinity, keepUntil: Infinity };
  const entries = checks.map((check) => ({ ...placeOf(check.limit, check.key), ...times, quota: check.count }));
  await engine.listStore.edit(entries, []);
}

export async function clearQuota(engine: Engine, rule: Rule, key: unknown, limits = rule.limits): Promise<void> {
  const checks = checksFor(rule, key).filter(({ limit }) => limits.includes(limit));
  await engine.listStore.edit(
    [],
    checks.map((check) => placeOf(check.limit, check.key)),
  );
}
