import { onTestFinished } from 'vitest';
import type { LimiterOptions } from '../../src/index.ts';
import { runProcess } from '../support/processes.ts';

/** One call, as the process that made it saw it. Times are epoch milliseconds. */
export interface Call {
  start: number;
  end: number;
  /** How much of that time the process did not get to run. */
  stalledMs: number;
  allowed: boolean;
  reason?: string;
  retryAfterMs: number;
  degraded: boolean;
  error?: string;
}

/** A process with these limiters on its own store. Gives a function that calls one of their methods there. */
export async function startProcess(store: object, limiters: Record<string, LimiterOptions>) {
  const { child, next } = runProcess(`
    import { createInterface } from 'node:readline';
    const store = redisStore({ ...${JSON.stringify(store)}, log: false });
    const limiters = Object.entries(${JSON.stringify(limiters)});
    const named = Object.fromEntries(limiters.map(([name, options]) => [name, createLimiter({ ...options, name, store })]));
    const now = () => performance.timeOrigin + performance.now();
    let [stalledMs, lastTick] = [0, now()];
    const tick = () => ([stalledMs, lastTick] = [stalledMs + Math.max(0, now() - lastTick - 7), now()])[0];
    setInterval(tick, 5);
    await store.ready();
    say('ready');
    for await (const line of createInterface(process.stdin)) {
      const [id, limiter, method, key] = JSON.parse(line);
      const [stalledBefore, start] = [tick(), now()];
      const answer = (fields) => say([id, { ...fields, start, end: now(), stalledMs: tick() - stalledBefore }]);
      named[limiter][method](key).then((value) => answer(value?.toJSON?.()), ({ code }) => answer({ error: code }));
    }`);
  await next();
  const waiting = new Map<number, (call: Call) => void>();
  let isOver = false;
  onTestFinished(() => void (isOver = true));
  void (async () => {
    for (;;) {
      const [id, call] = await next();
      waiting.get(id)!(call);
      waiting.delete(id);
    }
  })().catch((error) => {
    if (!isOver && !child.killed) throw error;
  });
  let ids = 0;
  return (limiter: string, method: string, key: string) =>
    new Promise<Call>((resolve) => {
      waiting.set(++ids, resolve);
      child.stdin.write(`${JSON.stringify([ids, limiter, method, key])}\n`);
    });
}

export type Process = Awaited<ReturnType<typeof startProcess>>;
