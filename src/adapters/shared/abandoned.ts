import type { Admission } from '../../http/answers/admission.ts';

/** How often a response that has no connection is looked at, to see whether the handler has ended it. */
const POLL_MS = 50;

/** A slot that has been held this long after a hang-up, or for a whole lease, is worth a garbage collection. */
const COLLECT_AFTER_MS = 5000;

/** The least time between two garbage collections that are asked for here, and the share of all time that they may take. */
const COLLECT_EVERY_MS = 1000;
const COLLECTING_SHARE = 0.01;

let nextCollectionAt = 0;

/** A process with little to do may not collect its garbage for hours. */
async function collectGarbage(): Promise<void> {
  if (performance.now() < nextCollectionAt) return;
  nextCollectionAt = Infinity;
  const { Session } = await import('node:inspector/promises');
  const session = new Session();
  const startedAt = performance.now();
  session.connect();
  await session.post('HeapProfiler.collectGarbage');
  session.disconnect();
  nextCollectionAt = performance.now() + Math.max(COLLECT_EVERY_MS, (performance.now() - startedAt) / COLLECTING_SHARE);
}

/** What is watched of a request whose client has gone. */
export interface Abandoned {
  /** Whether the handler has given a promise that is still pending. */
  readonly isAtWork: boolean;
  /** Finishes the admission if the handler has ended the response. */
  finishIfEnded(): void;
}

/**
 * Waits for a handler that gives no sign of its work. While it can still answer, it holds the response, and with that
 * `exchange`. So once `exchange` has been collected as garbage the handler has stopped, and the admission is finished.
 * After `longestMs` it is finished too, unless a promise of the handler's is still pending.
 */
export function watchAbandoned(
  exchange: WeakRef<Abandoned>,
  admission: Admission,
  status: number,
  longestMs: number,
): void {
  const since = performance.now();
  const collectAfterMs = Math.min(admission.hangUpWaitMs, COLLECT_AFTER_MS);
  const poll = setInterval(() => {
    const waitedMs = performance.now() - since;
    const held = exchange.deref();
    held?.finishIfEnded();
    if (held?.isAtWork && !admission.isFinished) return;
    if (!held || waitedMs >= longestMs) admission.finish({ status, aborted: true });
    if (admission.isFinished) return clearInterval(poll);
    // Where there is no inspector, the slot waits for a collection that comes by itself.
    if (waitedMs >= collectAfterMs && admission.holdsLease) collectGarbage().catch(() => {});
  }, POLL_MS).unref();
}
