import { isRefused } from '../engine/check.ts';
import type { AppliedRule, PolicyRefusalReason } from './decision.ts';
import type { PolicyRule, RuleKey } from './rule.ts';

/** What became of a request under one rule. `uncharged` means that something other than this rule refused it. */
export type RuleResult =
  'allowed' | 'limited' | 'banned' | 'denied' | 'unavailable' | 'invalid-key' | 'shadow-refused' | 'uncharged';

/**
 * Called once for each rule that applied to a request; it must not throw. A ban or denial that met no rule is reported
 * once, without a rule and with the address as its key. A missing or ambiguous key is reported as the empty text.
 */
export type Observer = (
  rule: PolicyRule | undefined,
  key: string,
  result: RuleResult,
  ruleKey: RuleKey | undefined,
  degraded: boolean,
) => void;

export function resultOf({ rule, results, shadow }: AppliedRule, reason: PolicyRefusalReason | undefined): RuleResult {
  if (reason === undefined) return shadow?.allowed === false ? 'shadow-refused' : 'allowed';
  if (rule.isShadow) return 'uncharged';
  if (reason === 'banned' || reason === 'denied' || reason === 'unavailable') return reason;
  return results.some(isRefused) ? 'limited' : 'uncharged';
}
