import { show } from '../common/errors.ts';
import { warn } from '../common/warning.ts';
import type { Check } from '../engine/check.ts';
import { tokensUsed } from '../llm/model-call.ts';
import type { UsageReader } from '../llm/usage.ts';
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
  /** What has read the body of a model's answer. */
  readonly answer?: UsageReader;
}

const RESPONSES_TO_WARN = 5;

function noteLackOfCostHeader(rule: PolicyRule): void {
  if (rule.lackedCostHeader === undefined || ++rule.lackedCostHeader < RESPONSES_TO_WARN) return;
  rule.lackedCostHeader = undefined;
  const message = `No response has had a number in ${rule.definition.costHeader}, the costHeader of the rule ${show(rule.name)}, so its first charges stand. For the usage in a model's answer, use cost: llm.`;
  warn('WEIRGATE_NO_COST_HEADER', message);
}

/** What a check costs in the end, by `countStatuses` and `costHeader`. Undefined if the response does not change it. */
export function finalCost(rule: PolicyRule, key: RuleKey, check: Check, ending: Ending): number | undefined {
  const { countStatuses, costHeader, distinct } = rule.definition;
  // Browsers drop requests whenever a page is left, and a scanner learns nothing from a path that gave no answer.
  if (ending.aborted && rule.countsPaths) return 0;
  if (!ending.aborted && countStatuses?.has(ending.status) === false) return 0;
  if (distinct) return 1;
  if (key.call && rule.definition.tokenLimits.includes(check.limit.name))
    return tokensUsed(key.call, check.cost, ending.status, ending.aborted, ending.answer);
  if (costHeader === undefined || !rule.isEstimate(key, check)) return undefined;
  const stated = String((ending.header?.(costHeader) as string | undefined) ?? '').trim();
  const isStated = /^\d{1,15}(\.\d+)?$/.test(stated);
  if (isStated) rule.lackedCostHeader = undefined;
  else if (ending.status < 300 && !ending.aborted) noteLackOfCostHeader(rule);
  if (!isStated) return undefined;
  return Math.max(Math.ceil(Number(stated)), ending.aborted ? check.cost : 0);
}

/** What a status says of the service. 0 stands for an end that nobody saw. */
export function outcomeOf(status: number): WorkOutcome {
  return status < 200 ? 'unknown' : status >= 500 || status === 429 ? 'failed' : 'succeeded';
}

/** Different values are settled as soon as the status is known, so that streams and downloads hold up nothing. */
export function beginAnswer({ verdict, applied, slot }: PolicyDecision, status: number): void {
  slot?.release(outcomeOf(status));
  for (const { rule, key, results } of applied) {
    if (!rule.definition.distinct || !rule.needsResponse) continue;
    void verdict!.settlement.settle(results, (check) => finalCost(rule, key, check, { status, aborted: false }));
  }
}

/**
 * From a response's `Set-Cookie` values, gives those to send. An account that has been logged in to is no guess any
 * longer, so a typo that was put right does not count against its address.
 */
export function concludeLogins(
  { verdict, applied }: PolicyDecision,
  status: number,
  cookies: readonly string[],
): readonly string[] {
  let sent = cookies;
  for (const {
    rule,
    key: { login },
    results,
  } of applied) {
    if (!login?.hasSucceeded(status, cookies)) continue;
    sent = login.withCookie(sent);
    const { distinct, knownDevices } = rule.definition;
    if (distinct?.length === 1 && distinct[0].name === knownDevices!.name) verdict!.settlement.forgetValues(results);
  }
  return sent;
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

/** Makes final the charges that were reserved only while the request was in the overload queue. */
export function confirmAdmission({ verdict, applied }: PolicyDecision): void {
  for (const { key, results } of applied) {
    const queued = results.filter(({ unsettled }, index) => unsettled && !key.checks[index].isReservation);
    if (queued.length > 0) verdict!.settlement.confirm(queued);
  }
}

/** Gives back all that an admitted request was charged, because it was never served. */
export function cancelRequest({ verdict, applied, slot }: PolicyDecision): void {
  slot?.release('unknown');
  for (const { results } of applied) void verdict!.settlement.cancel(results);
}
