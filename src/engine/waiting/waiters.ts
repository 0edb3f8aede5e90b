import type { Check, Checks } from '../check.ts';
import { CounterMap } from '../counter-map.ts';
import { decide } from '../decide.ts';
import type { Engine } from '../engine.ts';
import type { Verdict } from '../verdict.ts';
import { type Waiter, type WaitingCall, WaitQueue } from './wait-queue.ts';

const MAX_WAITERS_PER_KEY = 10_000;
const MAX_WAITERS = 100_000;

/** Timers overflow past this. */
export const MAX_WAIT_MS = 2 ** 31 - 1;

/** One signal, such as that of a shutdown, often serves every waiter. It gets one listener for all of them. */
const waitersBySignal = new WeakMap<AbortSignal, Set<Waiter>>();

function waitersOf(signal: AbortSignal): Set<Waiter> {
  let waiters = waitersBySignal.get(signal);
  if (!waiters) {
    waitersBySignal.set(signal, (waiters = new Set()));
    signal.addEventListener('abort', () => waiters!.forEach(({ leave }) => leave({ error: signal.reason })), {
      once: true,
    });
  }
  return waiters;
}

function queueIdOf(checks: Checks): string {
  return JSON.stringify(checks.map(({ limit, key }) => [limit.id, key]));
}

/** The callers that wait at one limiter or policy, in a queue for each key. */
export class Waiters {
  private readonly queues = new Map<string, WaitQueue>();
  private readonly sleepers = new CounterMap<Set<WaitQueue>>();
  private size = 0;

  constructor(private readonly engine: Engine) {}

  /** Rejects with the signal's reason if it aborts first; nothing is charged then. `timeoutMs` may be Infinity. */
  async wait(call: WaitingCall, timeoutMs: number, signal?: AbortSignal): Promise<Verdict> {
    const { checks } = call;
    signal?.throwIfAborted();
    // It can never be served, so it need not queue to hear that.
    if (checks.some((check) => check.cost > check.capacity)) {
      const verdict = await decide(this.engine, checks, 'peek');
      if (verdict.reason === 'too-costly') return verdict;
      signal?.throwIfAborted();
    }
    const id = queueIdOf(checks);
    const queue = this.queues.get(id) ?? new WaitQueue(this.engine, this.sleepers);
    if (this.size >= MAX_WAITERS || queue.waiters.size >= MAX_WAITERS_PER_KEY) return queue.refusalOf(checks);

    return new Promise((resolve, reject) => {
      const timer = timeoutMs === Infinity ? undefined : setTimeout(() => queue.expire(waiter), timeoutMs);
      const waiter: Waiter = {
        ...call,
        deadline: performance.now() + timeoutMs,
        leave: (answer) => {
          if (!queue.waiters.has(waiter)) return;
          clearTimeout(timer);
          if (signal) waitersOf(signal).delete(waiter);
          queue.remove(waiter);
          if (queue.waiters.size === 0) this.queues.delete(id);
          if (--this.size === 0) this.engine.settlementObservers.delete(this.wake);
          if ('error' in answer) reject(answer.error);
          else resolve(answer);
        },
      };
      if (signal) waitersOf(signal).add(waiter);
      if (this.size++ === 0) this.engine.settlementObservers.add(this.wake);
      queue.join(waiter);
      if (this.queues.has(id) || queue.waiters.size === 0) return;
      this.queues.set(id, queue);
      void queue.serve();
    });
  }

  /** Spares the queue that has slept longest the rest of its polling interval. */
  private readonly wake = (check: Check): void => {
    const queues = this.sleepers.get(check);
    const [first] = queues ?? [];
    if (first && queues!.delete(first)) first.wake();
  };
}
