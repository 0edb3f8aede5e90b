import type { Verdict } from '../../core/decision.ts';

function statusJson(limit: number, remaining: number, resetMs: number): string {
  return `"limit":${limit},"remaining":${remaining},"resetMs":${resetMs === Infinity ? null : resetMs}`;
}

/**
 * The decision as the library gives it, with limits under the names that `cost` and `quota` use. `isWaived` admits what
 * a shadow rule refused. Written out because building objects for `JSON.stringify` cost a tenth of the throughput.
 */
export function decisionJson(verdict: Verdict, isWaived: boolean, receipt: string | undefined): string {
  const { reason, resetMs, retryAfterMs } = verdict;
  const isShut = reason === 'banned' || reason === 'unavailable';
  let limits = '';
  for (const check of verdict.checks) {
    const status = isShut
      ? statusJson(check.capacity, 0, resetMs)
      : statusJson(check.capacity, check.remaining, check.resetMs);
    limits += `${limits && ','}${JSON.stringify(check.limit.name)}:{${status}}`;
  }
  const answer =
    verdict.allowed || isWaived
      ? '"allowed":true,"retryAfterMs":0'
      : `"allowed":false,"reason":"${reason}","retryAfterMs":${retryAfterMs === Infinity ? null : retryAfterMs}`;
  const rest = `"limits":{${limits}},"degraded":${verdict.degraded}${receipt ? `,"receipt":"${receipt}"` : ''}`;
  return `{${answer},${statusJson(verdict.limit, verdict.remaining, resetMs)},${rest}}`;
}
