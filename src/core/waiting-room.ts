import { setMaxListeners } from 'node:events';
import type { Check } from './check.ts';
import type { Verdict } from './decision.ts';
import { Line, type Waiter } from './line.ts';
import type { Engine } from './store.ts';

const MAX_WAITERS_PER_KEY = 10_000;
const MAX_WAITERS = 100_000;

/** Timers overflow past this. */
export const MAX_WAIT_MS = 2 ** 31 - 1;

/** The lines of one limiter. */
export class WaitingRoom {
  private readonly engine: Engine;
  private readonly lines = new Map<string, Line>();
  private size = 0;

  constructor(engine: Engine) {
    this.engine = engine;
  }

  /** Rejects with the signal's reason if it aborts first; nothing is charged then. */
  async wait(renew: () => Check[], timeoutMs: number, signal: AbortSignal | undefined): Promise<Verdict> {
    const checks = renew();
    signal?.throwIfAborted();
    // One signal, such as that of a shutdown, often serves every waiter.
    if (signal) setMaxListeners(0, signal);
    const id = JSON.stringify(checks.map(({ key }) => key));
    const line = this.lines.get(id) ?? new Line(this.engine);
    if (this.size >= MAX_WAITERS || line.waiters.size >= MAX_WAITERS_PER_KEY) return line.refusalOf(checks);
    // It can never be served, so it need not queue to hear that.
    if (checks.some((check) => check.cost > check.capacity)) {
      const verdict = await this.engine.decide(renew(), 'peek');
      if (verdict.reason === 'too-costly') return verdict;
    }
    const verdict = await this.queue(id, checks, renew, timeoutMs, signal);
    if (verdict.allowed && checks.some((check) => check.lease)) this.wakeOnRelease(verdict, id);
    return verdict;
  }

  private queue(id: string, checks: Check[], renew: () => Check[], ms: number, signal?: AbortSignal): Promise<Verdict> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const line = this.lines.get(id) ?? new Line(this.engine);
      const abort = (): void => waiter.leave({ error: signal!.reason });
      const timer = setTimeout(() => line.expire(waiter), ms);
      const waiter: Waiter = {
        checks,
        renew,
        deadline: performance.now() + ms,
        leave: (outcome) => {
          if (!line.waiters.has(waiter)) return;
          clearTimeout(timer);
          signal?.removeEventListener('abort', abort);
          line.remove(waiter);
          this.size--;
          if (line.waiters.size === 0) this.lines.delete(id);
          if ('error' in outcome) reject(outcome.error);
          else resolve(outcome);
        },
      };
      signal?.addEventListener('abort', abort);
      this.size++;
      line.join(waiter);
      if (this.lines.has(id) || line.waiters.size === 0) return;
      this.lines.set(id, line);
      void line.serve();
    });
  }

  /** Spares the next waiter the rest of its polling interval. */
  private wakeOnRelease(verdict: Verdict, id: string): void {
    const release = verdict.release.bind(verdict);
    verdict.release = async () => {
      await release();
      this.lines.get(id)?.wake();
    };
  }
}
