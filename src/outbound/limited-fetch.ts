import { WeirgateError } from '../common/errors.ts';
import { digest } from '../common/keys.ts';
import type { Key, Limiter } from '../engine/limiter.ts';
import type { Decision } from '../engine/verdict.ts';
import { readOptions } from '../options/schema.ts';
import { adviceOf } from './advice.ts';
import { RefusalBackoff, retryDelayMs } from './backoff.ts';
import { checkLimiter, type LimitedFetchOptions, limitedFetchSchema } from './options.ts';
import { OutboundRequest } from './request.ts';
import { discardBody, onBodyEnd } from './response-body.ts';

/**
 * A `fetch` that keeps to `limiter`. It spaces calls evenly over all processes on the limiter's store, pauses them all
 * when the other side asks for that, and retries what is safe to retry. When no retry is left, it gives the last
 * response or error as `fetch` would.
 */
export function limitedFetch<Name extends string = string>(
  limiter: Limiter<Name>,
  options?: LimitedFetchOptions<NoInfer<Name>>,
): typeof fetch;
export function limitedFetch(limiter: Limiter, options: LimitedFetchOptions = {}): typeof fetch {
  checkLimiter(limiter);
  const settings = readOptions(limitedFetchSchema, options);
  // Read now, so that the result can itself be installed as the global `fetch`.
  const send = settings.fetch ?? globalThis.fetch;
  const backoff = new RefusalBackoff();

  return async (input, init) => {
    const request = new OutboundRequest(input, init);
    const { head, signal } = request;
    const { origin, protocol } = new URL(head.url);
    // These reach nobody. The OpenAI SDK fetches one to learn what its `fetch` supports.
    if (protocol === 'data:' || protocol === 'blob:') return request.send(send);
    const key = settings.key ? await settings.key(head) : origin;
    const cost = await settings.cost?.(head);
    if (settings.retries > 0) await request.keepBody();

    for (let retry = 0; ; retry++) {
      const decision = await limiter.waitSpaced(key, { cost, signal });
      if (!decision.allowed) throw notSent(origin, decision);
      const release = releaserOf(decision);
      const mayRetry = retry < settings.retries && request.isReplayable;
      const sentAt = performance.now();

      let response: Response;
      try {
        response = await request.send(send);
      } catch (error) {
        release();
        if (!mayRetry || !request.isIdempotent || signal?.aborted) throw error;
        await sleep(retryDelayMs(retry), signal);
        continue;
      }

      const advice = adviceOf(response, Date.now());
      const isRefused = advice.outcome === 'refused';
      const keyId = digest(JSON.stringify(key));
      if (advice.outcome === 'answered') backoff.noteAnswered(keyId, sentAt);
      const pauseMs = advice.pauseMs ?? (isRefused ? backoff.noteRefused(keyId, sentAt) : 0);
      const isPaused = pauseMs > 0 && (await tryPause(limiter, key, pauseMs));

      // After a redirect, the refusal is of the second request. The first has been processed.
      const isSafe = request.isIdempotent ? advice.outcome !== 'answered' : isRefused && !response.redirected;
      if (!mayRetry || !isSafe || response.headers.get('x-should-retry') === 'false') {
        if (decision.results.some(({ check }) => check.lease)) onBodyEnd(response, release);
        return response;
      }
      void discardBody(response);
      release();
      const delayMs = isRefused ? pauseMs : (advice.retryMs ?? retryDelayMs(retry));
      if (!isPaused || delayMs > pauseMs) await sleep(delayMs, signal);
    }
  };
}

/** Made apart from the call, so that it keeps no response alive. */
function releaserOf(decision: Decision): () => void {
  // A store that has been closed renews no lease, so the slot comes back by itself.
  return () => void decision.release().catch(() => {});
}

/** Whether the key is now held back. It is not if it is on the allowlist, or if the store is full or closed. */
async function tryPause(limiter: Limiter, key: Key, ms: number): Promise<boolean> {
  try {
    await limiter.pause(key, ms);
    return !(await limiter.peek(key)).allowed;
  } catch (error) {
    // The request has been sent, so its caller must get the response all the same.
    if (error instanceof WeirgateError) return false;
    throw error;
  }
}

/** Names the origin and not the key, which may be a secret. */
function notSent(origin: string, { reason, limit, retryAfterMs }: Decision): WeirgateError {
  const end = retryAfterMs === Infinity ? 'until the ban is lifted' : `for another ${Math.ceil(retryAfterMs / 1000)} s`;
  const cause =
    reason === 'banned'
      ? `its key is banned ${end}`
      : reason === 'too-costly'
        ? `it costs more than the whole limit of ${limit}, so it can never fit`
        : 'too many calls are waiting already. Start fewer at once';
  return new WeirgateError('NOT_SENT', `the call to ${origin} was not sent: ${cause}.`);
}

/** Rejects with the signal's reason. */
function sleep(ms: number, given: AbortSignal | undefined): Promise<void> {
  // Node warns of a leak when many calls listen to one signal, so each listens to a signal of its own that follows it.
  const signal = given && AbortSignal.any([given]);
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const timer = setTimeout(() => resolve(signal?.removeEventListener('abort', abort)), ms);
    function abort(): void {
      clearTimeout(timer);
      reject(given?.reason);
    }
    signal?.addEventListener('abort', abort, { once: true });
  });
}
