import type { CheckResult } from '../engine/check.ts';
import type { RefusalReason, Verdict } from '../engine/verdict.ts';
import type { PolicyRule, RuleKey } from './rule.ts';

/** Why a rule cannot tell whom to charge. */
export type KeyFault = 'missing-key' | 'ambiguous-key';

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
  /** For a `KeyFault`: the rule that has it. */
  readonly keyless?: PolicyRule;
}
