// Stored plans under the rules of policies, for the middleware's methods and the admin operations alike.
import { parseRange } from '../common/address.ts';
import { show, WeirgateError } from '../common/errors.ts';
import { isDigest } from '../common/keys.ts';
import type { ListAccess } from '../engine/lists/list-editor.ts';
import { storedPlan } from '../engine/lists/overrides.ts';
import { clearPlan, type PlanTarget, setPlan, type StoredPlanOptions } from '../engine/lists/stored-plans.ts';
import type { Rule } from '../engine/rule.ts';
import type { PolicyRule } from './rule.ts';

/** Whom a plan is for. */
export interface PlanHolder {
  /** Its key under the rule that was named, or else under each rule that could count it. */
  readonly locations: readonly { readonly counting: Rule; readonly key: string; readonly isHidden?: boolean }[];
  readonly isRuleNamed: boolean;
  /** Every rule that is known. */
  readonly rules: readonly PolicyRule[];
}

/** Text that is a credential under one rule with plans is stored in clear for no other. */
function targetsOf({ locations, isRuleNamed, rules }: PlanHolder): PlanTarget[] {
  const hides = !isRuleNamed && rules.some(({ key, byKey }) => key.isSecret && byKey.plans.length > 0);
  return locations.map(({ counting, key, isHidden }) => {
    const isSafe =
      isDigest(key) ||
      counting.keyKind === 'global' ||
      (counting.keyKind === 'address' && parseRange(key) !== undefined) ||
      rules.some((rule) => rule.byKey === counting && rule.key.isSecret);
    return { rule: counting, key, isHidden: isHidden || (hides && !isSafe) };
  });
}

export function assignPlan(
  engine: ListAccess,
  holder: PlanHolder,
  plan: string,
  options?: StoredPlanOptions,
): Promise<void> {
  return setPlan(engine, targetsOf(holder), holder.isRuleNamed ? 'rule' : 'source', plan, options);
}

/** Resolves to whether a plan was in force. Naming one rule never takes away a plan that another applies. */
export async function unassignPlan(engine: ListAccess, holder: PlanHolder): Promise<boolean> {
  const targets = targetsOf(holder);
  if (holder.isRuleNamed) {
    if (await clearPlan(engine, targets, 'rule')) return true;
    const others = holder.rules
      .flatMap((rule) => rule.engineRules)
      .filter(({ name }) => !targets.some(({ rule }) => rule.name === name));
    for (const { rule, key } of targets) {
      const planUnder = (counting: Rule): unknown => storedPlan(engine.lists, counting, key, engine.now());
      const other = planUnder(rule) ? others.find((each) => planUnder(each) === planUnder(rule)) : undefined;
      if (!other) continue;
      const fix = `Clear it without naming a rule, or give the key the plan 'default' under this one.`;
      throw new WeirgateError('INVALID_PLAN', `this key's plan also holds under ${show(other.name)}. ${fix}`);
    }
  }
  return clearPlan(engine, targets, 'source');
}
