import type { Check } from '../engine/check.ts';
import type { WorkOutcome } from '../overload/slots.ts';
import type { PolicyDecision } from './decision.ts';
import type { PolicyRule, RuleKey } from './rule.ts';

/** How an admitted request ended. */
export interface Ending {
  readonly status: number;
  /** The client went away before the response was complete: nothing is refunded. */
  readonly aborted: boolean;
  /** Reads a response header by its name in lower case. */
  header?(name: string): unknown;
}

/** What a check costs in the end, by `countStatuses` and `costHeader`. Undefined if the response does not change it. */
export function finalCost(rule: PolicyRule, key: RuleKey, check: Check, ending: Ending): number | undefined {
  const { countStatuses, costHeader } = rule.definition;
  if (!ending.aborted && countStatuses?.has(ending.status) === false) return 0;
  if (costHeader === undefined || !rule.isEstimate(key, check)) return undefined;
  const stated = String((ending.header?.(costHeader) as string | undefined) ?? '').trim();
  if (!/^\d{1,15}(\.\d+)?$/.test(stated)) return undefined;
  return Math.max(Math.ceil(Number(stated)), ending.aborted ? check.cost : 0);
}

/** What a status says of the service. 0 stands for an end that nobody saw. */
export function outcomeOf(status: number): WorkOutcome {
  return status < 200 ? 'unknown' : status >= 500 || status === 429 ? 'failed' : 'succeeded';
}

/** Applies `countStatuses` and `costHeader` to an admitted request, and releases its concurrency slots. */
export function finishRequest({ verdict, applied, slot }: PolicyDecision, ending: Ending): void {
  slot?.release(outcomeOf(ending.status));
  for (const { rule, key, results } of applied) {
    if (!rule.needsResponse) continue;
    void verdict!.settlement.settle(results, (check) => finalCost(rule, key, check, ending));
    verdict!.settlement.confirm(results);
    if (rule.leaseMs > 0) void verdict!.settlement.release(results);
  }
}

/** Gives back all that an admitted request was charged, because it was never served. */
export function cancelRequest({ verdict, applied, slot }: PolicyDecision): void {
  slot?.release('unknown');
  for (const { results } of applied) void verdict!.settlement.cancel(results);
}
