import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createLimiter, type LimiterOptions, memoryStore } from '../../src/index.ts';
import { ownRedis, watched } from '../support/faults.ts';
import { admitted, banInBulk, manualClock, START, stores, times } from '../support/stores.ts';
import { until } from '../support/until.ts';

const DAY = 86_400_000;
const SOLE = { limit: '2/1h', plans: { pro: 5, team: 8, internal: 'unlimited' } } as const;

describe.each(stores)('plans in %s', (_, open) => {
  function setUp(options: LimiterOptions = SOLE) {
    const clock = manualClock();
    const store = open(clock);
    return { clock, store, limiter: createLimiter({ name: 'api', store, ...options }) };
  }

  it('keeps usage between plans', async () => {
    const { limiter } = setUp();
    expect(admitted(await times(3, () => limiter.take('a')))).toBe(2);
    await limiter.setPlan('a', 'pro');
    expect(await limiter.take('a')).toMatchObject({ allowed: true, limit: 5, remaining: 2, plan: 'pro' });
    expect([await limiter.clearPlan('a'), await limiter.clearPlan('a')]).toEqual([true, false]);
    expect(await limiter.take('a')).toMatchObject({ allowed: false, limit: 2, plan: undefined });
    expect(await limiter.take('a', { plan: 'team' })).toMatchObject({ remaining: 4, plan: 'team' });
  });

  it(`takes the own quota, then the stored plan, then the call's quota, then its plan`, async () => {
    const { limiter } = setUp();
    const count = async (options = {}) => (await limiter.peek('a', { plan: 'team', ...options })).limit;
    expect([await count(), await count({ quota: 3 })]).toEqual([8, 3]);
    await limiter.setPlan('a', 'default');
    expect(await count()).toBe(2);
    await limiter.setPlan('a', 'pro');
    expect(await count({ quota: 3 })).toBe(5);
    await limiter.setPlan('a', 'internal');
    await limiter.setQuota('a', 4);
    expect(await count({ quota: 3 })).toBe(4);
  });

  it('counts nothing under an unlimited plan, which lifts no ban', async () => {
    const { limiter } = setUp();
    await limiter.setPlan('a', 'internal');
    expect(admitted(await times(20, () => limiter.take('a', { cost: 100 })))).toBe(20);
    expect(await limiter.wait('a', { cost: 100, timeout: '1s' })).toMatchObject({ limit: Infinity, plan: 'internal' });
    await limiter.ban('a', { for: '1h' });
    expect(await limiter.take('a')).toMatchObject({ reason: 'banned', retryAfterMs: 3_600_000 });
  });

  it('changes only the limits that a plan names', async () => {
    const limits = { minute: '2/1m', day: '3/1d', hour: '9/1h' };
    const { limiter } = setUp({ limits, plans: { pro: { minute: 'unlimited', day: 4 } } });
    expect(admitted(await times(6, () => limiter.take('a', { plan: 'pro' })))).toBe(4);
    expect((await limiter.peek('a', { plan: 'pro' })).limits).toMatchObject({
      minute: { limit: Infinity },
      hour: { limit: 9, remaining: 5, plan: 'pro' },
    });
  });

  it('sets a burst, also beside other keys with the same count', async () => {
    const limit = { rate: '60/1m', algorithm: 'token-bucket', burst: 2 } as const;
    const { limiter, clock } = setUp({ limit, plans: { spiky: { burst: 6 }, fast: { count: 120, burst: 4 } } });
    await Promise.all([limiter.setPlan('k1', 'spiky'), limiter.setPlan('k2', 'fast')]);
    const round = async () => {
      const all = await times(30, (index) => limiter.take(`k${index % 3}`));
      return [0, 1, 2].map((key) => admitted(all.filter((_decision, index) => index % 3 === key)));
    };
    expect(await round()).toEqual([2, 6, 4]);
    clock.now += 1000;
    expect(await round()).toEqual([1, 1, 2]);
  });

  it('returns to the lasting plan and quota when timed ones end', async () => {
    const { limiter, clock } = setUp();
    await limiter.setPlan('a', 'pro');
    await limiter.setPlan('a', 'team', { for: '1d' });
    await limiter.setQuota('b', 10);
    await limiter.setQuota('b', 20, { for: '1d' });
    await limiter.setQuota('c', 20, { for: '1d' });
    await limiter.setQuota('c', 30);
    const counts = () => Promise.all(['a', 'b', 'c'].map(async (key) => (await limiter.peek(key)).limit));
    clock.now += DAY - 1;
    expect(await counts()).toEqual([8, 20, 30]);
    clock.now++;
    expect(await counts()).toEqual([5, 10, 30]);
  });

  it('keeps the billing date through a change of plan', async () => {
    const { limiter, clock } = setUp({ ...SOLE, limit: { rate: '2/month', algorithm: 'calendar' } });
    await limiter.setPlan('a', 'pro', { anchor: new Date('2025-11-08') });
    await limiter.take('a');
    await limiter.setPlan('a', 'team');
    expect(await limiter.take('a')).toMatchObject({ remaining: 6, resetMs: 3 * DAY });
    clock.now = START + 3 * DAY;
    expect((await limiter.peek('a')).remaining).toBe(8);
  });

  it('stores nothing of a wrong change', async () => {
    const { limiter, store } = setUp();
    await expect(limiter.setPlan('a', 'gold')).rejects.toThrow(`no plan 'gold'. The plans are 'pro', 'team'`);
    await expect(limiter.setPlan('a', 'pro', { for: 'soon' })).rejects.toThrow('for:');
    await expect(limiter.setPlan('a', 'pro', { anchor: '2026-01-31' })).rejects.toThrow('calendar');
    await expect(limiter.take('a', { plan: 7 as never })).rejects.toMatchObject({ code: 'INVALID_PLAN' });
    expect(store.engine.lists.entries.size).toBe(0);
  });
});

it('warns once of unknown plans in calls, and applies the default', () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const limiter = createLimiter(SOLE);
  const names = ['default', 'gold', 'constructor', 'gold'];
  expect(names.map((plan) => limiter.takeSync('a', { plan }).limit)).toEqual([2, 2, 2, 2]);
  expect(warn.mock.calls).toEqual([[expect.stringContaining(`no plan 'gold'`), expect.anything()]]);
});

it('gives the same answers by the short cut in memory as by the pipeline', async () => {
  const [quick, full] = [0, 1].map(() =>
    createLimiter({ name: 'api', store: memoryStore({ clock: () => START }), ...SOLE }),
  );
  for (const plan of ['pro', 'default', 'internal', 'team']) {
    await Promise.all([quick.setPlan('a', plan), full.setPlan('a', plan)]);
    for (const key of 'abababab') {
      const [one, other] = [quick.takeSync(key), full.takeSync(key, {})];
      expect([one.plan, JSON.stringify(one)]).toEqual([other.plan, JSON.stringify(other)]);
    }
  }
});

it.each([
  [{ limit: '1/1m', plans: { pro: '600/1m' } }, `plans.pro: expected a count for the limit's own window`],
  [{ limit: '1/1m', plans: { pro: { burst: 5 } } }, 'plans.pro.burst: only a limit with'],
  [{ limit: '1/1m', plans: { default: 5 } }, 'plans.default:'],
  [{ limit: '1/1m', plans: {} }, 'plans: expected 1 to'],
  [{ limits: { a: '1/1m', b: '1/1h' }, plans: { pro: 5 } }, 'plans.pro: expected counts by limit name'],
  [{ limits: { a: '1/1m' }, plans: { pro: { b: 5 } } }, `plans.pro: 'b' is not the name of a limit`],
  [{ limits: { a: '1/1m' }, plans: { pro: { a: -1 } } }, 'plans.pro.a: expected a whole number'],
])('refuses %j', (options, message) => {
  expect(() => createLimiter(options as LimiterOptions)).toThrow(message);
});

it('a plan holds from the first decision, takes its edited count, and outlasts Redis', async () => {
  const redis = await ownRedis();
  const writer = watched({ url: redis.url }, SOLE);
  await banInBulk(writer.store, 30_000);
  await Promise.all([writer.limiter.setPlan('a', 'pro'), writer.limiter.setQuota('b', 9, { for: '1h' })]);
  await writer.store.close();

  const edited = { ...SOLE, plans: { pro: 6 } };
  const { limiter, store } = watched({ url: redis.url }, edited);
  expect(await Promise.all([limiter.peek('a'), limiter.peek('b')])).toMatchObject([{ limit: 6 }, { limit: 9 }]);
  await store.engine.listStore.sync();
  await redis.kill();
  expect(await limiter.take('a')).toMatchObject({ limit: 6, plan: 'pro', degraded: true });
  await redis.start();
  await until(async () => Number(await redis.call('hlen', 'weirgate:1:{lists}:entries')) >= 30_004);
  expect(await watched({ url: redis.url }, edited).limiter.peek('a')).toMatchObject({ limit: 6, degraded: false });
}, 60_000);
