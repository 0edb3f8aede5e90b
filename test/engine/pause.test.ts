import { describe, expect, it, vi } from 'vitest';
import { createLimiter, memoryStore } from '../../src/index.ts';
import { ownRedis, shared, watched } from '../support/faults.ts';
import { collect, manualClock, openRedis, stores, times, uniquePrefix } from '../support/stores.ts';
import { until } from '../support/until.ts';

describe.each(stores)('a pause in %s', (_, open) => {
  function setUp(options: object = { limit: '2/m' }) {
    const clock = manualClock();
    return { clock, limiter: createLimiter({ name: 'api', store: open(clock), ...options }) };
  }

  it('refuses one key until it ends, and charges nothing', async () => {
    const { clock, limiter } = setUp();
    await limiter.pause('k', '10s');
    clock.now += 9999;
    const refusal = { allowed: false, reason: 'limited', retryAfterMs: 1, remaining: 0, degraded: false };
    expect([await limiter.take('k'), await limiter.peek('k')]).toMatchObject([refusal, refusal]);
    expect((await limiter.take('other')).allowed).toBe(true);
    clock.now += 1;
    expect(await limiter.wait('k')).toMatchObject({ allowed: true, remaining: 1 });
  });

  it('only ever gets longer, and outlasts a reset', async () => {
    const { limiter } = setUp();
    for (const duration of ['5s', '20s', '10s', 0]) await limiter.pause('k', duration);
    await limiter.reset('k');
    expect((await limiter.take('k')).retryAfterMs).toBe(20_000);
  });

  it('tells the longest wait of the pause, the limit and a ban', async () => {
    const { limiter } = setUp();
    await limiter.take('k', { cost: 2 });
    await limiter.pause('k', '10s');
    expect((await limiter.take('k')).retryAfterMs).toBe(60_000);
    expect((await limiter.take('k', { cost: 3 })).reason).toBe('too-costly');
    await limiter.pause('k', '5m');
    await limiter.ban('k', { for: '2m' });
    expect(await limiter.take('k')).toMatchObject({ reason: 'banned', retryAfterMs: 300_000 });
  });

  it('is no ban and leads to none', async () => {
    const { limiter } = setUp({ limit: '1/m', ban: { after: 2, within: '1m', for: '1h' } });
    await limiter.take('k');
    await limiter.pause('k', '10s');
    expect(await times(5, () => limiter.take('k'))).toMatchObject(Array(5).fill({ reason: 'limited' }));
    expect([await collect(limiter.bans()), await limiter.unban('k')]).toEqual([[], false]);
  });

  it('holds any call that has the key for one of its limits, but no allowed key', async () => {
    const { limiter } = setUp({ limits: { user: '5/m', org: '9/m' } });
    await limiter.pause('acme', '1s');
    expect(await limiter.take({ user: 'ann', org: 'acme' })).toMatchObject({
      retryAfterMs: 1000,
      limits: { user: { remaining: 5 }, org: { remaining: 0 } },
    });
    await limiter.allow('acme');
    expect((await limiter.take({ user: 'ann', org: 'acme' })).allowed).toBe(true);
  });

  it('turns a waiter away at once if it outlasts the timeout, even at a concurrency limit', async () => {
    const { limiter } = setUp({ limit: { algorithm: 'concurrency', max: 1 } });
    await limiter.pause('k', '2h');
    expect(await limiter.wait('k', { timeout: '1h' })).toMatchObject({ allowed: false, retryAfterMs: 7_200_000 });
  });

  it('names what is wrong with its arguments', async () => {
    const { limiter } = setUp();
    await expect(limiter.pause('', 5)).rejects.toMatchObject({ code: 'INVALID_KEY' });
    for (const duration of [-1, NaN, Infinity, 'soon'])
      await expect(limiter.pause('k', duration)).rejects.toMatchObject({ code: 'INVALID_DURATION' });
  });
});

it('holds for takeSync, and leaves other limiters on their short cut', async () => {
  const store = memoryStore();
  const [paused, other] = ['a', 'b'].map((name) => createLimiter({ name, store, limit: '9/m' }));
  for (const limiter of [paused, other]) limiter.takeSync('k');
  void paused.pause('k', '1m');
  const pipeline = vi.spyOn(store.engine.counters, 'take');
  expect([other.takeSync('k').allowed, pipeline.mock.calls.length]).toEqual([true, 0]);
  expect(paused.takeSync('k').allowed).toBe(false);
});

it('a store holds a bounded number of pauses, and drops those that have ended', async () => {
  const clock = manualClock();
  const limiter = createLimiter({ name: 'api', store: memoryStore({ clock }), limit: '9/m' });
  for (let index = 0; index < 100_000; index++) await limiter.pause(`k${index}`, '1s');
  await expect(limiter.pause('more', '1s')).rejects.toMatchObject({ code: 'LIST_FULL' });
  await limiter.pause('k0', '2s');
  clock.now += 1000;
  await limiter.pause('more', '1s');
  expect(limiter.takeSync('more').allowed).toBe(false);
});

it('the longest pause holds everywhere when processes pause at once', async () => {
  const settings = { prefix: uniquePrefix(), clock: manualClock() };
  const join = () => createLimiter({ name: 'api', store: openRedis(settings), limit: '9/m' });
  const fleet = [join(), join(), join()];
  await Promise.all(fleet.map((limiter) => limiter.peek('k')));
  await Promise.all(fleet.map((limiter, index) => limiter.pause('k', [20_000, 30_000, 10_000][index])));
  const decisions = await Promise.all([...fleet, join()].map((limiter) => limiter.take('k')));
  expect(decisions.map(({ retryAfterMs }) => retryAfterMs)).toEqual(Array(4).fill(30_000));
});

it('a pause holds here while Redis is down, and reaches the others afterwards', async () => {
  const redis = await ownRedis();
  const settings = { url: redis.url, clock: manualClock() };
  const [first, second] = [watched(settings).limiter, watched(settings).limiter];
  await Promise.all([shared(first), shared(second)]);
  await first.pause('before', '1m');
  await redis.kill();
  await Promise.all([first.pause('k', '1m'), second.pause('k', '10s')]);
  expect(await first.take('k')).toMatchObject({ reason: 'limited', retryAfterMs: 60_000, degraded: true });
  await redis.start();
  for (const limiter of [second, watched(settings).limiter])
    for (const key of ['k', 'before']) await until(async () => (await limiter.peek(key)).retryAfterMs === 60_000);
});
