import { checkNames, type PerLimit, readAmount, valueFor } from '../core/call.ts';
import type { Check } from '../core/check.ts';
import { isRecord } from '../core/options.ts';
import { settleChecks } from '../core/settlement.ts';
import type { Engine } from '../core/store.ts';
import type { Charge, PolicyRule } from './rule.ts';

/**
 * `decision.settle` where a rule with a cost matched. `rules` includes those that skipped the request or are shadows,
 * because a handler cannot tell: what it reports for them must neither fail nor be charged to a count of requests.
 */
export async function settleCharges<Req>(
  engine: Engine,
  rules: readonly PolicyRule<Req>[],
  charges: readonly Charge<Req>[],
  actual: PerLimit<number>,
): Promise<void> {
  if (!isRecord(actual)) {
    const cost = readAmount(actual, 'INVALID_COST');
    const estimated = charges.flatMap((charge) => charge.estimated);
    return settleChecks(engine, estimated, () => cost);
  }
  const labels = rules.flatMap(({ core }) => core.limits.map(({ label }) => label));
  const costly = rules.filter(({ hasCost }) => hasCost);
  const shortNames = costly.flatMap(({ options }) => Object.keys(options.limits ?? {}));
  checkNames(actual, () => [...new Set([...labels, ...shortNames])], 'INVALID_COST');
  for (const cost of Object.values(actual)) readAmount(cost, 'INVALID_COST');

  const costs = new Map<Check, number | undefined>();
  for (const { rule, checks } of charges) {
    for (const check of checks) {
      const { label, name } = check.limit;
      const isShort = rule.hasCost && !Object.hasOwn(actual, label) && !labels.includes(name);
      costs.set(check, valueFor(actual, isShort ? name : label) as number | undefined);
    }
  }
  return settleChecks(engine, [...costs.keys()], (check) => costs.get(check));
}
