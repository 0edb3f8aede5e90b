import type { Check } from '../core/check.ts';
import type { Verdict } from '../core/decision.ts';
import type { Charge, PolicyRule } from './rule.ts';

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
  checks: readonly Check[],
  degraded: boolean,
) => void;

/** `verdict` is that of the enforcing rules; `own` is a shadow rule's, if it was asked. */
export function resultOf<Req>({ rule, checks }: Charge<Req>, verdict: Verdict, own: Verdict | undefined): RuleResult {
  if (verdict.allowed) return own?.allowed === false ? 'shadow-refused' : 'allowed';
  if (rule.isShadow) return 'uncharged';
  if (verdict.reason === 'banned' || verdict.reason === 'unavailable') return verdict.reason;
  return checks.some((check) => check.retryAfterMs > 0) ? 'limited' : 'uncharged';
}
