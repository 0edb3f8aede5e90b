import { type CheckResult, isRefused } from '../engine/check.ts';
import type { RefusalReason, Verdict } from '../engine/verdict.ts';
import type { Slot } from '../overload/slots.ts';
import type { PolicyRule, RuleKey } from './rule.ts';

/** Why a rule cannot tell whom to charge. */
export type KeyFault =
  | 'missing-key'
  | 'ambiguous-key'
  | 'invalid-token'
  | 'unverifiable-token'
  | 'unreadable-body'
  | 'body-too-large'
  | 'overloaded';

export type PolicyRefusalReason = RefusalReason | KeyFault | 'denied' | 'ambiguous-path';

/** A rule that had a key, and what its limits said. */
export interface AppliedRule {
  readonly rule: PolicyRule;
  readonly key: RuleKey;
  readonly results: readonly CheckResult[];
  /** What a shadow rule would have answered, if it was asked. */
  readonly shadow: Verdict | undefined;
}

/** What a policy says of one request. */
export interface PolicyDecision {
  /** Undefined if the request is admitted. */
  readonly reason: PolicyRefusalReason | undefined;
  /** That of the enforcing rules together. Undefined if the request was refused before they were asked. */
  readonly verdict: Verdict | undefined;
  readonly applied: readonly AppliedRule[];
  /** Under overload protection: the admitted request's place among those that run. */
  slot?: Slot;
  /** For a `KeyFault`: the rule that has it. */
  readonly keyless?: PolicyRule;
}

/** What became of a request under one rule. `uncharged` means that something other than this rule refused it. */
export type RuleResult =
  'allowed' | 'limited' | 'banned' | 'denied' | 'unavailable' | 'invalid-key' | 'shadow-refused' | 'uncharged' | 'shed';

/**
 * Called once for each rule that applied to a request; it must not throw. A ban or denial that met no rule, and a request
 * that is shed, are reported once, without a rule and with the address as its key. A missing or ambiguous key is
 * reported as the empty text.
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
  if (rule.isShadow || reason === 'overloaded') return 'uncharged';
  if (reason === 'banned' || reason === 'denied' || reason === 'unavailable') return reason;
  return results.some(isRefused) ? 'limited' : 'uncharged';
}
