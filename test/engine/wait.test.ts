import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { createLimiter, type LimitOptions, memoryStore } from '../../src/index.ts';
import { admitted, openRedis, START, times } from '../support/stores.ts';

describe('wait', () => {
  beforeEach(() => void vi.useFakeTimers({ now: START }));
  afterEach(() => void vi.useRealTimers());

  function setUp(limit: LimitOptions) {
    const store = memoryStore();
    const limiter = createLimiter({ name: 'jobs', store, limit });
    const wait = (timeout: number, cost = 1, signal?: AbortSignal) =>
      limiter
        .wait('k', { timeout, cost, signal })
        .then(({ allowed }) => `${allowed ? 'in' : 'out'} at ${Date.now() - START}`);
    return { limiter, wait, asked: vi.spyOn(store.engine.counters, 'take') };
  }

  async function outcomes<T>(waits: Promise<T>[]) {
    const all = Promise.all(waits);
    await vi.runAllTimersAsync();
    return all;
  }

  it('serves in order, so a cheap call does not pass a costly one', async () => {
    const { wait } = setUp('3/s');
    expect(await outcomes([2, 3, 1].map((cost) => wait(5000, cost)))).toEqual(['in at 0', 'in at 1000', 'in at 2000']);
  });

  it('refuses at once those who cannot be served in time', async () => {
    const { wait } = setUp({ rate: '1/s', algorithm: 'token-bucket' });
    const waits = [wait(0), wait(1500), wait(1500), wait(9000, 2), wait(2500)];
    expect(await outcomes(waits)).toEqual(['in at 0', 'in at 1000', 'out at 0', 'out at 0', 'in at 2000']);
  });

  it('asks the store about once for each caller, however long the line', async () => {
    const { wait, asked } = setUp('100/s');
    expect((await outcomes(Array.from({ length: 1000 }, () => wait(60_000)))).at(-1)).toBe('in at 9000');
    expect(asked.mock.calls.length).toBeLessThan(1020);
  });

  it('rejects on abort, charges nothing, and lets the next in', async () => {
    const { wait } = setUp('1/s');
    const controller = new AbortController();
    setTimeout(() => controller.abort(), 500);
    const aborted = (signal: AbortSignal) => wait(5000, 1, signal).catch((error) => error.name);
    const waits = [aborted(AbortSignal.abort()), wait(0), aborted(controller.signal), wait(5000)];
    expect(await outcomes(waits)).toEqual(['AbortError', 'in at 0', 'AbortError', 'in at 1000']);
  });

  it('hands a released slot straight on, and gives up at the timeout', async () => {
    const { limiter, wait } = setUp({ algorithm: 'concurrency', max: 1 });
    const holder = await limiter.wait('k', { timeout: 0 });
    setTimeout(() => void holder.release(), 777);
    expect(await outcomes([wait(5000), wait(2000)])).toEqual(['in at 777', 'out at 2000']);
  });

  it('waits as long as it takes with no timeout, but not for what can never come', async () => {
    const { limiter } = setUp('1/h');
    await limiter.ban('banned');
    const waits = [limiter.wait('k'), limiter.wait('k', {}), limiter.wait('k', { cost: 2 }), limiter.wait('banned')];
    expect((await outcomes(waits)).map(({ reason }) => reason)).toEqual([undefined, undefined, 'too-costly', 'banned']);
    expect(Date.now() - START).toBe(3_600_000);
  });

  it('refuses at once past 10,000 waiters for a key', async () => {
    const { limiter, wait } = setUp({ algorithm: 'concurrency', max: 1 });
    await limiter.take('k');
    const seen = await outcomes(Array.from({ length: 10_001 }, () => wait(50)));
    expect(seen.slice(-2)).toEqual(['out at 50', 'out at 0']);
  });
});

it('a waiter who is turned away hears the truth about each limit', async () => {
  const limiter = createLimiter({ limits: { minute: '1/m', day: '1000/day' } });
  const [, , late] = await Promise.all([0, 0, 0].map((timeout) => limiter.wait('k', { timeout })));
  expect(late).toMatchObject({ reason: 'limited', limits: { minute: { remaining: 0 }, day: { remaining: 999 } } });
});

it('wait on Redis lets all in who fit, even with no time to wait', async () => {
  const limiter = createLimiter({ name: 'jobs', store: openRedis(), limit: '50/m' });
  expect(admitted(await times(60, () => limiter.wait('k', { timeout: 0 })))).toBe(50);
});
