import { setTimeout } from 'node:timers/promises';
import { Registry } from 'prom-client';
import { expect, it } from 'vitest';
import { createShedder, type EnterOptions } from '../../src/index.ts';
import { collectMetrics } from '../../src/metrics.ts';
import { holdAt } from './support.ts';

async function full(options = {}) {
  const shedder = createShedder({ maxWait: '10s', ...options });
  const failures = holdAt(shedder.admissionControl, 1);
  const holders = [await shedder.enter()];
  while (holders.length < 3) holders.push(await shedder.enter('', { priority: 'critical' }));
  return { shedder, failures, free: () => holders.forEach((pass) => pass.release()) };
}

it('serves by priority, and within one the client that has had least', async () => {
  const { shedder, free } = await full();
  const order: string[] = [];
  const enter = async (key: string, priority?: EnterOptions['priority']) => {
    await using pass = await shedder.enter(key, { priority });
    if (pass.allowed) order.push(key);
  };
  const calls = [enter('low', 'low'), ...[1, 2, 3].map(() => enter('greedy')), enter('polite'), enter('high', 'high')];
  free();
  await Promise.all(calls);
  expect(order).toEqual(['high', 'greedy', 'polite', 'greedy', 'greedy', 'low']);
  expect(shedder.status()).toMatchObject({ running: 0, waiting: 0 });
});

it('sheds after maxWait, and says so in the metrics', async () => {
  const { shedder } = await full({ maxWait: 20, name: 'jobs' });
  const registry = collectMetrics(shedder, new Registry());
  const pass = await shedder.enter('a', { priority: 'low' });
  expect([pass.allowed, pass.retryAfterMs >= 1000]).toEqual([false, true]);
  pass.release();
  await registry.metrics();
  const lines = (await registry.metrics()).split('\n');
  expect(lines).toContain('weirgate_overload_shed_total{name="jobs",priority="low",mode="enforce"} 1');
  expect(lines).toContain('weirgate_overload_limit{name="jobs"} 1');
  expect(lines).toContain('weirgate_overload_running{name="jobs"} 3');
});

it('bounds the queue, at the cost of the greediest', async () => {
  const { shedder, free } = await full();
  const use = async (key: string) => {
    await using pass = await shedder.enter(key);
    return pass.allowed;
  };
  const flood = Array.from({ length: 12_000 }, () => use('greedy'));
  const polite = use('polite');
  expect(shedder.status()).toMatchObject({ waiting: 10_000, shed: { normal: 2001 } });
  free();
  expect([await polite, (await Promise.all(flood)).filter(Boolean).length]).toEqual([true, 9999]);
});

it('drops a caller whose signal aborts', async () => {
  const { shedder } = await full();
  const stop = new AbortController();
  const waiting = shedder.enter('a', { signal: stop.signal });
  stop.abort(new Error('gone'));
  await expect(waiting).rejects.toThrow('gone');
  await expect(shedder.enter('a', { signal: stop.signal })).rejects.toThrow('gone');
  expect(shedder.status()).toMatchObject({ waiting: 0, shed: { normal: 0 } });
});

it('tells the estimate of a failure, once', async () => {
  const { shedder, failures, free } = await full();
  free();
  const pass = await shedder.enter();
  pass.release({ failed: true });
  pass.release();
  expect(failures).toEqual([false, false, false, true]);
});

it('takes work that computes in turns with new arrivals, once the event loop is saturated', async () => {
  const shedder = createShedder({ maxWait: 50 });
  const calls: Promise<boolean>[] = [];
  const work = async () => {
    await using pass = await shedder.enter();
    if (pass.allowed) for (const until = performance.now() + 5; performance.now() < until;);
    return pass.allowed;
  };
  for (const start = performance.now(); shedder.status().shed.normal === 0; await setTimeout(1)) {
    const elapsedMs = performance.now() - start;
    expect(elapsedMs).toBeLessThan(20_000);
    // Calls arrive by the clock, at one and a half times what the loop can do.
    while (calls.length < 0.3 * elapsedMs) calls.push(work());
  }
  expect(shedder.status()).toMatchObject({ isEventLoopSaturated: true, limit: Infinity });
  expect(new Set(await Promise.all(calls))).toEqual(new Set([true, false]));
});

it('names what is wrong with its arguments', async () => {
  expect(() => createShedder({ maxWait: 'soon' })).toThrow(/^maxWait: /);
  await expect(createShedder().enter('a', { priority: 'urgent' as never })).rejects.toThrow(/^priority: .*'critical'/);
  await expect(createShedder().enter({} as never)).rejects.toMatchObject({ code: 'INVALID_KEY' });
});
