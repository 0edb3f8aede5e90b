import { WeirgateError } from '../common/errors.ts';
import type { Engine } from '../engine/engine.ts';
import { setQuotaForAll } from '../engine/lists/quotas.ts';
import type { Quota, QuotaForAllInput } from './api.ts';
import type { KnownRule } from './fleet.ts';
import { quotasForAll } from './listings.ts';
import { rulesNamed } from './targets.ts';
import { checkOneChoice, NO_RULE_KNOWN, ofLimit } from './usage.ts';

/** Sets or removes a limit's count for every key. Gives the rule's quotas for all as they now are. */
export async function changeQuotaForAll(
  engine: Engine,
  known: readonly KnownRule[],
  { rule, limit, quota, for: duration }: QuotaForAllInput,
): Promise<Quota[]> {
  const rules = rulesNamed(rule, known);
  if (rules.length === 0) throw new WeirgateError('INVALID_OPTION', NO_RULE_KNOWN);
  checkOneChoice(
    'rule',
    rules.map((each) => each.rule.name),
  );
  const limits = rules.flatMap((each) => each.rule.engineRules.flatMap((counting) => counting.limits));
  const chosen = ofLimit(limits, limit, ({ name }) => name);
  if (quota !== null)
    checkOneChoice(
      'limit',
      chosen.map(({ name }) => name),
    );
  await setQuotaForAll(engine, chosen, quota, { for: duration });
  return quotasForAll(engine, rules);
}
