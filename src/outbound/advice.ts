import { retryAfterMs, spentQuotaMs } from './quota-headers.ts';

/** What a response says about calling again. */
export interface Advice {
  /** A `refused` request was not processed. One that `failed` may have been, and may succeed next time. */
  readonly outcome: 'answered' | 'refused' | 'failed';
  /** How long every caller should wait, if the response says. */
  readonly pauseMs: number | undefined;
  /** How long this call should wait, if the response says. */
  readonly retryMs: number | undefined;
}

/** Not Implemented and HTTP Version Not Supported: no retry can change these. */
const LASTING_FAILURES = [501, 505];

export function adviceOf({ status, headers }: Response, now: number): Advice {
  const namedMs = status >= 400 ? retryAfterMs(headers, now) : undefined;
  const spentMs = spentQuotaMs(headers, now, status === 429);
  const retryMs = namedMs ?? spentMs;
  // GitHub refuses with 403, which only its headers tell from a lack of permission.
  if (status === 429 || (status === 403 && retryMs !== undefined))
    return { outcome: 'refused', pauseMs: retryMs, retryMs };
  const hasFailed = status === 408 || (status >= 500 && !LASTING_FAILURES.includes(status));
  return { outcome: hasFailed ? 'failed' : 'answered', pauseMs: status === 503 ? retryMs : spentMs, retryMs };
}
