import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { createLimiter, memoryStore, type Store } from '../../src/index.ts';
import { operationsOn } from '../../src/admin/operations.ts';
import { topView } from '../../src/cli/admin/top.ts';
import { rulesView } from '../../src/cli/admin/views.ts';
import { startRedis } from '../support/redis.ts';
import { eventually, ROOT } from '../support/server.ts';
import { openRedis, START, times, uniquePrefix } from '../support/stores.ts';
import { governed } from './support.ts';

const sum = (counts: number[]) => counts.reduce((total, count) => total + count, 0);

describe('on a clock of its own', () => {
  let store: Store;
  const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);
  beforeEach(() => {
    vi.useFakeTimers({ now: START });
    store = memoryStore();
  });
  afterEach(() => void vi.useRealTimers());

  test('each rule counts its own outcomes, and a request counts once', async () => {
    const { send, api } = governed(store, {
      deny: '203.0.113.0/24',
      rules: [
        { name: 'all', limit: '100/1m' },
        { name: 'user', match: { path: '/user' }, key: 'query:id', limit: '3/1m' },
        { name: 'trial', mode: 'shadow', limit: '1/1m' },
      ],
    });
    await api.ban({ subject: 'mallory' });
    await times(5, () => send('/user?id=alice'));
    await times(2, () => send('/user?id=mallory'));
    await send('/user');
    await send('/', '203.0.113.9');
    await pass(2000);

    const { totals, rules, mostRefused } = await api.statistics({});
    expect(totals).toEqual({ allowed: 3, refused: 3, banned: 3, shadow: 2 });
    expect(rules).toMatchObject([
      { name: 'all', allowed: 3, refused: 0, banned: 2, shadow: 0, instances: 1 },
      { name: 'user', allowed: 3, refused: 3, banned: 2, shadow: 0 },
      { name: 'trial', allowed: 3, refused: 0, banned: 0, shadow: 2 },
    ]);
    expect(mostRefused).toContainEqual({ key: '203.0.113.9', kind: 'address', requests: 1, refused: 1, shadow: false });
    expect((await api.statistics({ rule: 'user' })).heaviest).toMatchObject([
      { key: 'alice', kind: 'key', requests: 5, refused: 2 },
      { key: 'mallory', requests: 2, refused: 2, listed: 'banned' },
      { key: '192.0.2.1', kind: 'address', requests: 1, refused: 1 },
    ]);
  });

  test('steady traffic makes a flat line, and leaves each range in its time', async () => {
    const { send, api } = governed(store, { name: 'api', limit: '1000/1m' });
    for (let tick = 0; tick < 4 * 130; tick++) {
      await send('/');
      await pass(250);
      if (tick % 7 === 0) await api.statistics({});
    }
    const live = await api.statistics({});
    expect(live.series.allowed.slice(-20)).toEqual(Array(20).fill(20));
    expect(live.perSecond.allowed).toBe(4);

    await pass(10 * 60_000);
    expect(await api.statistics({})).toMatchObject({ totals: { allowed: 0 }, heaviest: [] });
    const hour = await api.statistics({ range: '1h' });
    expect([hour.totals.allowed, sum(hour.series.allowed), hour.heaviest[0].requests]).toEqual([520, 520, 520]);
    await pass(52 * 60_000);
    expect(await api.statistics({ range: '1h' })).toMatchObject({ totals: { allowed: 0 }, heaviest: [] });
  });

  test('counts wait out an outage and reach a reader that has moved on', async () => {
    const { send, api } = governed(store, { name: 'api', limit: '1000/1m' });
    const write = vi.spyOn(store.engine.pages, 'write').mockRejectedValue(new Error('down'));
    await times(7, () => send('/'));
    await pass(120_000);
    expect((await api.statistics({})).totals.allowed).toBe(0);
    write.mockRestore();
    await pass(2000);
    const { totals, series } = await api.statistics({});
    expect([totals.allowed, sum(series.allowed.slice(-20))]).toEqual([7, 0]);
  });

  test.each([true, false])('counts whose reply is lost count once (they arrived: %s)', async (arrives) => {
    const { send, api } = governed(store, { name: 'api', limit: '1000/1m' });
    const { pages } = store.engine;
    const write = pages.write.bind(pages);
    const spy = vi.spyOn(pages, 'write').mockImplementation(async (updates) => {
      if (!updates.some(({ add }) => add)) return write(updates);
      spy.mockRestore();
      if (arrives) await write(updates);
      throw new Error('no reply');
    });
    await times(7, () => send('/'));
    await pass(5000);
    expect((await api.statistics({})).totals.allowed).toBe(7);
  });

  test('an instance that stops reporting is silent for a quarter of an hour; its rules are known for an hour', async () => {
    const { send } = governed(store, { name: 'api', limit: '10/1m' });
    const api = operationsOn(store.engine, () => []);
    await pass(2000);
    await times(5, () => send('/'));
    await pass(1000);
    expect((await api.statistics({})).instances).toMatchObject([{ requestsPerSecond: 5 }]);
    vi.clearAllTimers();
    const lost = { status: 'silent', requestsPerSecond: 0 };
    await pass(10_000);
    expect(await api.statistics({})).toMatchObject({ instances: [lost], rules: [{ instances: 0 }] });
    await pass(14 * 60_000);
    expect((await api.statistics({})).instances).toMatchObject([lost]);
    await pass(45 * 60_000);
    expect(await api.statistics({})).toMatchObject({ instances: [], rules: [{ name: 'api' }] });
    await pass(2 * 60_000);
    expect(await api.rules()).toEqual({ rules: [] });
  });

  test('an outage that crosses minutes keeps its clients', async () => {
    const { send, api } = governed(store, { name: 'api', key: 'query:id', limit: '1/1h' });
    await pass(2000);
    const write = vi.spyOn(store.engine.pages, 'write').mockRejectedValue(new Error('down'));
    await times(501, () => send('/?id=alice'));
    await pass(150_000);
    expect(await api.statistics({})).toMatchObject({ totals: { refused: 0 }, storeProblem: 'down' });
    write.mockRestore();
    await pass(2000);
    for (const range of ['5m', '24h'] as const) {
      const { totals, mostRefused } = await api.statistics({ range });
      expect([totals.refused, mostRefused]).toMatchObject([500, [{ key: 'alice', refused: 500 }]]);
    }
  });

  test('those whom a global rule refuses, or who lack a key, are named by address', async () => {
    const { send, api } = governed(store, {
      rules: [
        { name: 'all', match: { path: '/all' }, key: 'global', limit: '1/1m' },
        { name: 'user', match: { path: '/user' }, key: 'bearer', limit: '9/1m' },
      ],
    });
    await times(6, () => send('/all', '198.51.100.1'));
    await times(3, () => send('/user', '2001:db8::1'));
    await pass(2000);
    expect((await api.statistics({})).mostRefused).toMatchObject([
      { key: '198.51.100.1', kind: 'address', rule: 'all', requests: 6, refused: 5 },
      { key: '2001:db8::/56', kind: 'address', rule: 'user', refused: 3 },
    ]);
  });

  test('a banned key that keeps calling is named, and its address is not', async () => {
    const { send, api } = governed(store, {
      rules: [
        { name: 'address', limit: '100/1m' },
        { name: 'token', key: 'bearer', limit: '100/1m' },
      ],
    });
    const { key } = await api.ban({ subject: 'secret' });
    await times(9, () => send('/', '192.0.2.1', { authorization: 'Bearer secret' }));
    await pass(2000);
    expect((await api.statistics({})).mostRefused).toMatchObject([
      { key, rule: 'token', refused: 9, listed: 'banned' },
    ]);
  });

  test('what shadow rules would refuse is apart from real refusals', async () => {
    const { send, api } = governed(store, {
      rules: [
        { name: 'real', key: 'query:id', limit: '5/1m' },
        { name: 'trial', key: 'query:id', mode: 'shadow', limit: '1/1m' },
      ],
    });
    await times(200, (index) => send(`/?id=user${index % 40}`));
    await send('/?id=user7');
    await pass(2000);
    const statistics = await api.statistics({});
    expect(statistics.mostRefused).toMatchObject([{ key: 'user7', rule: 'real', refused: 1, shadow: false }]);
    expect(statistics.wouldRefuse[0]).toMatchObject({ rule: 'trial', refused: 4, shadow: true });
    expect(topView(statistics, Infinity)).toMatch(/^trial .* shadow$.*^SHADOW RULES .*WOULD REFUSE/ms);
  });

  test('totals and clients leave a range together', async () => {
    const { send, api } = governed(store, { name: 'api', limit: '1/1h' });
    const seen = new Set<number>();
    for (let step = 0; step < 70; step++) {
      if (step < 12) await times(3, () => send('/'));
      await pass(7000);
      const { totals, mostRefused } = await api.statistics({});
      expect(mostRefused[0]?.refused ?? 0).toBe(totals.refused);
      seen.add(totals.refused);
    }
    expect([...seen]).toEqual(expect.arrayContaining([35, 0]));
  });

  test('traffic is charted for a day and for a week', async () => {
    const { send, api } = governed(store, { name: 'api', limit: '2/1m' });
    for (const hours of [100, 30, 0]) {
      await times(5, () => send('/'));
      await pass(2000);
      vi.setSystemTime(Date.now() + hours * 3_600_000);
      await pass(2000);
    }
    for (const [range, bursts] of [
      ['24h', 1],
      ['7d', 3],
    ] as const) {
      const statistics = await api.statistics({ range });
      const { totals, series, heaviest } = statistics;
      expect(series.refused.filter(Boolean)).toEqual(Array(bursts).fill(3));
      expect([totals.allowed, heaviest[0].requests]).toEqual([2 * bursts, 5 * bursts]);
      expect(topView(statistics, Infinity)).toMatch(/^refused .*█$/m);
    }
  });

  test(`a limiter's decisions count under its name, on every path`, async () => {
    const limiter = createLimiter({ store, name: 'jobs', limit: '3/1m' });
    const { api } = governed(store, { name: 'api', limit: '1/1m' });
    await limiter.ban('mallory');
    limiter.takeSync('alice');
    await limiter.take('alice');
    await limiter.wait('alice');
    await limiter.take('alice', { cost: 2 });
    await limiter.peek('alice');
    await limiter.take('mallory');
    await pass(2000);
    expect(await api.statistics({ rule: 'jobs' })).toMatchObject({
      totals: { allowed: 3, refused: 1, banned: 1 },
      heaviest: [
        { key: 'alice', rule: 'jobs', requests: 4, refused: 1 },
        { key: 'mallory', refused: 1 },
      ],
    });
  });

  test('rules that are replaced leave the list', async () => {
    const { withdraw } = governed(store, { name: 'old', limit: '10/1m' });
    await pass(2000);
    withdraw();
    const { api } = governed(store, { name: 'new', limit: '10/1m' });
    await pass(2000);
    expect((await api.rules()).rules).toMatchObject([{ name: 'new', instances: 1 }]);
  });

  test('closing the store stops the timer', async () => {
    governed(store, { name: 'api', limit: '10/1m' });
    await store.close();
    expect(vi.getTimerCount()).toBe(0);
  });
});

test('the timer does not keep a process alive', async () => {
  const program = `
    import { rateLimit } from './dist/adapters/node.js';
    import { gatherStatistics } from './dist/telemetry/statistics/gather.js';
    gatherStatistics(rateLimit({ limit: '1/s' }).policy);
    setTimeout(() => console.log('done'), 50);`;
  const run = promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], { cwd: ROOT });
  expect((await run).stdout).toBe('done\n');
});

test('instances on one Redis add up, and one that closes sends its last counts and leaves', async () => {
  const prefix = uniquePrefix();
  const stores = [openRedis({ prefix }), openRedis({ prefix })];
  const apps = stores.map((store) => governed(store, { name: 'api', limit: '1000/1h' }));
  const api = operationsOn(openRedis({ prefix }).engine, () => []);
  await times(1400, (index) => apps[index % 2].send('/'));
  await stores[0].close();
  await eventually(async () =>
    expect(await api.statistics({})).toMatchObject({
      totals: { allowed: 1000, refused: 400 },
      instances: [{ pid: process.pid, status: 'up' }],
      heaviest: [{ key: '192.0.2.1', requests: 1400, refused: 400 }],
    }),
  );
});

test('after Redis restarts empty, the rules and the counts of the outage come back, and every page expires', async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const store = openRedis({ url: redis.url });
  const { send } = governed(store, { name: 'api', limit: '1000/1h' });
  const api = operationsOn(store.engine, () => []);
  await store.ready();
  await redis.kill();
  await times(9, () => send('/'));
  await expect(api.statistics({})).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
  const write = vi.spyOn(store.engine.pages, 'write');
  await eventually(() => expect(write).toHaveBeenCalled());
  await redis.start();
  await eventually(async () =>
    expect(await api.statistics({})).toMatchObject({
      rules: [{ name: 'api', allowed: 9 }],
      instances: [{ lastTrouble: { cause: expect.stringContaining('Redis') } }],
    }),
  );
  const pages: string[] = await redis.call('keys', '*page:*');
  expect(pages.length).toBeGreaterThan(3);
  for (const page of pages) expect(await redis.call('pttl', page)).toBeGreaterThan(0);
});

test('totals and clients agree after Redis has lost its data', async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const store = openRedis({ url: redis.url });
  const { send, api } = governed(store, { name: 'api', key: 'query:id', limit: '1000/1h' });
  const clientsAndTotal = async () => {
    const { heaviest, totals } = await api.statistics({});
    return [sum(heaviest.map(({ requests }) => requests)), totals.allowed, heaviest.map(({ key }) => key)] as const;
  };
  await times(20, () => send('/?id=alice'));
  await eventually(async () => expect(await clientsAndTotal()).toEqual([20, 20, ['alice']]));
  await redis.call('flushall');
  expect(await clientsAndTotal()).toEqual([0, 0, []]);
  await times(3, () => send('/?id=bob'));
  await eventually(async () => {
    // The counts of a minute that has not ended are written back.
    expect([
      [23, 23, ['alice', 'bob']],
      [3, 3, ['bob']],
    ]).toContainEqual(await clientsAndTotal());
  });
});

test('a Redis that is full is said to be so, even by a process that decides nothing', async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const api = operationsOn(openRedis({ url: redis.url }).engine, () => []);
  expect((await api.statistics({})).storeProblem).toBeUndefined();
  await redis.call('config', 'set', 'maxmemory', '1');
  for (let again = 0; again < 2; again++) expect(topView(await api.statistics({}), 24)).toMatch(/^DEGRADED: .*OOM/m);
  await redis.call('config', 'set', 'maxmemory', '0');
  await eventually(async () => expect((await api.statistics({})).storeProblem).toBeUndefined());
});

test('every definition of a name is listed and flagged, however it was spelled', async () => {
  const prefix = uniquePrefix();
  for (const limit of ['100/1m', '5/1m', '100/60s', '100/1m']) governed(openRedis({ prefix }), { name: 'api', limit });
  const api = operationsOn(openRedis({ prefix }).engine, () => []);
  await eventually(async () => {
    const text = rulesView((await api.rules()).rules);
    expect(text).toMatch(/^api .* 100\/1m .* 3 +definitions differ\napi .* 5\/1m .* 1 +definitions differ$/m);
  });
});
