import { checksFor, type PerLimit, valueFor } from './call.ts';
import type { Check } from './check.ts';
import { WeirgateError } from './errors.ts';
import type { EntryPlace } from './lists.ts';
import type { Rule } from './rule.ts';
import type { Engine } from './store.ts';

function placeOf({ limit, key }: Check): EntryPlace {
  return { list: 'quota', scope: limit.quotaScope, kind: 'key', subject: key };
}

/** Stores a count for one key that replaces the limit's own and any per-call quota. Limits not named keep theirs. */
export async function setQuota(engine: Engine, rule: Rule, key: unknown, quota: PerLimit<number>): Promise<void> {
  const checks = checksFor(rule, key, { quota }).filter(({ limit }) => valueFor(quota, limit.name) !== undefined);
  if (checks.length === 0) {
    throw new WeirgateError('INVALID_QUOTA', 'expected a count, or counts by limit name, such as 500', ['quota']);
  }
  const times = { since: engine.now(), until: Infinity, keepUntil: Infinity };
  await engine.edit(
    checks.map((check) => ({ ...placeOf(check), ...times, quota: check.count })),
    [],
  );
}

export async function clearQuota(engine: Engine, rule: Rule, key: unknown): Promise<void> {
  await engine.edit([], checksFor(rule, key).map(placeOf));
}

/** Forgets a key's usage. Its bans and overrides stay. */
export async function resetUsage(engine: Engine, rule: Rule, key: unknown): Promise<void> {
  await engine.amend(checksFor(rule, key).map((check) => ({ verb: 'reset', check, amount: 0 })));
}
