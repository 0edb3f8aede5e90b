// A reservation is a charge that its request may yet refund. Each is also charged to a second counter, and taken off
// that when it is settled. So every process can tell a limit that is spent from one that is only reserved.
import { type Check, type CheckResult, type Checks, createCheck, isRefused } from '../check.ts';

/** What a client is told to wait if the reservations in its way are still not settled. */
const SHORT_WAIT_MS = 1000;

function isReserving({ isReservation, limit, cost }: Check): boolean {
  return isReservation && cost > 0 && limit.unsettled !== undefined;
}

/** The checks, and after them one of the unsettled units for each reservation. The same list if there is none. */
export function withUnsettled(checks: Checks): Checks {
  let all = checks;
  for (let index = 0; index < checks.length; index++) {
    const check = checks[index];
    if (isReserving(check)) all = [...all, createCheck(check.rule, check.limit.unsettled!, check.key, check.cost)];
  }
  return all;
}

function unsettledOf({ check }: CheckResult, results: readonly CheckResult[]): CheckResult | undefined {
  return isReserving(check) ? results.findLast((result) => result.check.limit === check.limit.unsettled) : undefined;
}

/** Whether a refused check would have room if the reservations in its way were refunded. */
export function mayFitOnceSettled(result: CheckResult, results: readonly CheckResult[]): boolean {
  const { check, used, retryAfterMs, doubt } = result;
  const reserved = unsettledOf(result, results)?.used ?? 0;
  // In an outage's estimate, each reservation stands for several.
  return (
    reserved > 0 && retryAfterMs < Infinity && (doubt === 'estimate' || used - reserved + check.cost <= check.capacity)
  );
}

/** From the results of `withUnsettled`, those of the `length` checks that it was given. */
export function withoutUnsettled(results: readonly CheckResult[], length: number): CheckResult[] {
  return results.slice(0, length).map((result) => {
    if (!isRefused(result))
      return isReserving(result.check) ? { ...result, unsettled: unsettledOf(result, results) } : result;
    if (!mayFitOnceSettled(result, results)) return result;
    const retryAfterMs = Math.min(result.retryAfterMs, SHORT_WAIT_MS);
    return { ...result, retryAfterMs, resetMs: Math.min(result.resetMs, retryAfterMs), doubt: 'unsettled' };
  });
}

/** Whether nothing but reservations stands in a refused call's way. */
export function isHeldUp({ reason, results }: { reason?: string; results: readonly CheckResult[] }): boolean {
  return reason === 'limited' && results.every((result) => !isRefused(result) || result.doubt === 'unsettled');
}
