import type { Check } from '../core/check.ts';
import type { PolicyRule } from './rule.ts';

/** How an admitted request ended. */
export interface Ending {
  readonly status: number;
  /** The client went away before the response was complete: nothing is refunded. */
  readonly aborted: boolean;
  /** Reads a response header by its name in lower case. */
  header?(name: string): unknown;
}

/** What a check costs in the end, by `countStatuses` and `costHeader`. Undefined if the response does not change it. */
export function finalCost<Req>(
  { countStatuses, costHeader }: PolicyRule<Req>,
  check: Check,
  isEstimate: boolean,
  ending: Ending,
): number | undefined {
  if (!ending.aborted && countStatuses?.has(ending.status) === false) return 0;
  if (costHeader === undefined || !isEstimate) return undefined;
  const stated = String((ending.header?.(costHeader) as string | undefined) ?? '').trim();
  if (!/^\d{1,15}(\.\d+)?$/.test(stated)) return undefined;
  return Math.max(Math.ceil(Number(stated)), ending.aborted ? check.cost : 0);
}
