import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { memoryStore, type Store } from '../../src/index.ts';
import { operationsOn } from '../../src/admin/operations.ts';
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

  test('an instance that stops reporting is silent, then gone; its rules are known for an hour', async () => {
    governed(store, { name: 'api', limit: '10/1m' });
    const api = operationsOn(store.engine, () => []);
    await pass(2000);
    vi.clearAllTimers();
    await pass(10_000);
    expect(await api.statistics({})).toMatchObject({ instances: [{ status: 'silent' }], rules: [{ instances: 0 }] });
    await pass(59 * 60_000);
    expect(await api.statistics({})).toMatchObject({ instances: [], rules: [{ name: 'api' }] });
    await pass(2 * 60_000);
    expect(await api.rules()).toEqual({ rules: [] });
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
