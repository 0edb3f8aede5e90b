import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { hostname, userInfo } from 'node:os';
import { afterEach, describe, expect, inject, onTestFinished, test, vi } from 'vitest';
import type { History } from '../../src/admin/api.ts';
import { whatHappened } from '../../src/admin/history-wording.ts';
import { operationsOn } from '../../src/admin/operations.ts';
import { remoteApi } from '../../src/admin/remote.ts';
import { digest } from '../../src/common/keys.ts';
import { actingAs } from '../../src/engine/events/actor.ts';
import type { Entry } from '../../src/engine/lists/lists.ts';
import { createLimiter, memoryStore } from '../../src/index.ts';
import { parseConfig } from '../../src/server/config/load.ts';
import { openStore } from '../../src/server/open-store.ts';
import { MemoryCounters } from '../../src/stores/memory/counters.ts';
import { load, snapshotOf } from '../../src/stores/memory/file/records.ts';
import { MemoryLists } from '../../src/stores/memory/lists.ts';
import { MemoryLogs } from '../../src/stores/memory/logs.ts';
import { MemoryPages } from '../../src/stores/memory/pages.ts';
import { governed, TOKEN } from '../admin/support.ts';
import { startRedis } from '../support/redis.ts';
import { eventually, post, Program, ROOT, scratchFolder, serve, weirgate } from '../support/server.ts';
import { manualClock, openRedis, START, stores, times, uniquePrefix } from '../support/stores.ts';

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const operator = { via: 'command', user: 'on-call' } as const;
const addressOf = (index: number) => `10.${index >> 16}.${(index >> 8) & 255}.${index & 255}`;
const inOrder = ({ events }: History) => events.toReversed();
const banOf = (subject: string, source: object): Entry => {
  return {
    list: 'ban',
    scope: 'http',
    kind: 'address',
    subject,
    since: START,
    until: Infinity,
    keepUntil: Infinity,
    ...source,
  };
};

afterEach(() => void vi.useRealTimers());

test('a request that is shed is found under its key', async () => {
  const { api, policy } = governed(memoryStore(), { name: 'api', key: 'query:id', limit: '9/1m', overload: true });
  vi.spyOn(policy.admissionControl!, 'tryEnter').mockReturnValue(undefined);
  vi.spyOn(policy.admissionControl!, 'wait').mockResolvedValue(undefined);
  await policy.evaluate({ method: 'GET', url: '/?id=alice', peer: '192.0.2.1', headers: {} });
  expect((await api.history({ subject: 'alice' })).events).toMatchObject([{ key: 'alice', reason: 'overloaded' }]);
});

test('a change is in the state file with its history when it is acknowledged', async () => {
  const [folder, copy] = [scratchFolder(), scratchFolder()];
  const server = await serve({ admin: { listen: 0, token: TOKEN }, stateFile: join(folder, 'a.state'), limit: '1/s' });
  await remoteApi(server.urls.admin!, TOKEN).ban({ subject: '192.0.2.1' });
  copyFileSync(join(folder, 'a.state'), join(copy, 'a.state'));
  const store = memoryStore({ stateFile: join(copy, 'a.state') });
  onTestFinished(() => store.close());
  expect((await operationsOn(store.engine, () => []).history({})).events).toMatchObject([{ type: 'ban' }]);
});

test('a process that keeps less history deletes none of what another keeps', async () => {
  const [clock, prefix] = [manualClock(), uniquePrefix()];
  const [long, brief] = ['30d', '7d'].map((history) =>
    operationsOn(openRedis({ clock, prefix, telemetry: { history } }).engine, () => []),
  );
  await long.ban({ subject: '192.0.2.1', for: '1h' });
  await long.history({});
  clock.now += 10 * DAY;
  await brief.ban({ subject: '192.0.2.1', for: '1h' });
  expect([(await brief.history({})).events.length, (await long.history({})).events.length]).toEqual([1, 2]);
});

describe.each(stores)('on %s', (_, open) => {
  test('a refusal names the import that banned its client, and is found by its limit', async () => {
    const store = open(manualClock());
    const { send, api } = governed(store, { name: 'api', limits: { minute: '1/1m', day: '9/1d' } });
    await store.engine.listStore.edit([banOf('192.0.2.9', { batch: 'b1', reason: 'botnet' })], []);
    for (const peer of ['192.0.2.9', '192.0.2.1', '192.0.2.1']) await send('/', peer);
    const told = async (query: object) => (await api.history({ only: 'refusals', ...query })).events.map(whatHappened);
    expect(await told({ subject: '192.0.2.9' })).toEqual(['Refused 1 request: banned (import b1: botnet)']);
    expect(await told({ rule: 'api.minute' })).toEqual(['Refused 1 request: over the limit']);
    expect(await told({ rule: 'api.day' })).toEqual([]);
    await expect(told({ rule: 'apo' })).rejects.toThrow(`there is no rule 'apo'`);
  });

  test('refusals are counted by client, rule, limit and minute, beside the ban that they earn', async () => {
    const clock = manualClock();
    const ban = { after: 6, within: '1h', for: '1h' };
    const limits = { minute: '100/1m', day: '1/1d' };
    const { send, api } = governed(open(clock), { name: 'api', key: 'query:id', limits, ban });
    await times(4, () => send('/?id=alice'));
    await times(2, () => send('/?id=bob'));
    await api.history({});
    await send('/?id=alice');
    await api.history({});
    clock.now += MINUTE;
    await api.history({});
    await send('/?id=alice');
    clock.now += 1000;
    await send('/?id=alice');
    clock.now += 1000;
    await times(5, () => send('/?id=alice'));

    const refused = { type: 'refused', key: 'alice', rule: 'api' };
    expect(inOrder(await api.history({ subject: 'alice' }))).toMatchObject([
      { ...refused, at: START, reason: 'limited', limit: 'day', count: 4 },
      { ...refused, at: START + MINUTE, reason: 'limited', count: 2 },
      {
        type: 'ban',
        rule: 'api',
        by: { via: 'rule' },
        reason: '6 refusals within 1h',
        until: START + 61 * MINUTE + 1000,
      },
      { ...refused, reason: 'banned', count: 5 },
    ]);
    clock.now += 10 * MINUTE;
    expect((await api.history({ since: '5m' })).events).toEqual([]);
    expect((await api.history({ only: 'refusals' })).events).toHaveLength(4);
    clock.now += 7 * DAY;
    expect((await api.history({ since: '30d' })).events).toEqual([]);
  });

  test('every change has its author and what it replaced', async () => {
    const store = open(manualClock());
    const { send, api } = governed(store, { name: 'api', key: 'query:id', limit: '5/1m', plans: { pro: 50, max: 99 } });
    const subject = 'alice';
    await actingAs(operator, async () => {
      await api.ban({ subject, for: '1h', reason: 'scraping' });
      await api.ban({ subject, reason: 'again' });
      await api.unban({ subject });
      await api.unban({ subject });
      await api.allow({ subject });
      await api.disallow({ subject });
      await api.quota({ subject, quota: 10 });
      await api.quota({ subject, quota: 20, for: '1h' });
      await api.quota({ subject, quota: 30 });
      await api.quota({ subject, quota: null });
      await api.plan({ subject, plan: 'pro' });
      await api.plan({ subject, plan: 'max' });
      await send('/?id=alice');
      await api.reset({ subject });
      await api.reset({ subject: 'idle' });
      await api.quotaForAll({ rule: 'api', quota: 3 });
    });
    const events = inOrder(await api.history({}));
    expect(events).toMatchObject([
      { type: 'ban', key: subject, until: START + 60 * MINUTE, reason: 'scraping' },
      { type: 'ban', reason: 'again', replaced: { until: START + 60 * MINUTE, reason: 'scraping' } },
      { type: 'unban', replaced: { reason: 'again' } },
      { type: 'allow' },
      { type: 'disallow' },
      { type: 'quota', rule: 'api', quota: 10 },
      { type: 'quota', quota: 20, replaced: { quota: 10 } },
      { type: 'quota', quota: 30, replaced: { quota: 20 } },
      { type: 'quota', quota: null, replaced: { quota: 30 } },
      { type: 'plan', plan: 'pro' },
      { type: 'plan', plan: 'max', replaced: { plan: 'pro' } },
      { type: 'reset', key: subject, rule: 'api' },
      { type: 'quota', rule: 'api', isForAll: true, quota: 3 },
    ]);
    for (const { by } of events) expect(by).toEqual(operator);
  });

  test(`a limiter's refusals and changes are kept under its name`, async () => {
    const store = open(manualClock());
    const { api } = governed(store, { name: 'api', limit: '5/1m' });
    const ban = { after: 2, within: '1m', for: '1m' };
    const limiter = createLimiter({ store, name: 'mail/out', limit: '1/1m', ban });
    for (let call = 0; call < 3; call++) await limiter.take('alice');
    await limiter.unban('alice');
    await limiter.pause('alice', '1s');
    const { events } = await api.history({ subject: 'alice', rule: 'mail/out' });
    expect(events.map(({ type, by, count }) => `${type} ${by?.via ?? count}`).sort()).toEqual([
      'ban rule',
      'refused 2',
      'unban code',
    ]);
  });

  test('a credential is found by itself or its digest, and is kept only as the digest', async () => {
    const { send, api } = governed(open(), { name: 'api', key: 'bearer', limit: '1/1h' });
    await times(2, () => send('/', '192.0.2.1', { authorization: 'Bearer sk-live-1' }));
    await api.quota({ subject: 'sk-live-1', quota: 9 });
    await api.ban({ subject: 'sk-live-1' });
    for (const subject of ['sk-live-1', digest('sk-live-1')])
      expect((await api.history({ subject })).events.map(({ key }) => key)).toEqual(Array(3).fill(digest('sk-live-1')));
    expect(JSON.stringify(await api.history({}))).not.toContain('sk-live');
  });

  test('an address finds its prefix, and the ranges around it', async () => {
    const { send, api } = governed(open(), { name: 'api', limit: '1/1h' });
    for (const subject of ['203.0.113.0/24', '203.0.114.0/24', '2001:db8::/32']) await api.ban({ subject });
    for (const peer of ['203.0.113.7', '203.0.113.8', '2001:db8::7']) await send('/', peer);
    const keysFor = async (subject: string) => (await api.history({ subject })).events.map(({ key }) => key!).sort();
    expect(await keysFor('203.0.113.7')).toEqual(['203.0.113.0/24', '203.0.113.7']);
    expect(await keysFor('2001:db8::99')).toEqual(['2001:db8::/32', '2001:db8::/56']);
  });

  test('an address finds the refusals and the automatic ban of its network', async () => {
    const ban = { after: 1, within: '1m', for: '1h', network: { after: 2, within: '1h' } };
    const { send, api } = governed(open(), {
      rules: [
        { name: 'scan', match: { path: '/scan' }, limit: '1/1h', ban },
        { name: 'net', match: { path: '/net' }, key: 'network', limit: '1/1h' },
      ],
    });
    for (const path of ['/net', '/scan']) for (const host of [1, 1, 2, 2]) await send(path, `203.0.113.${host}`);
    await send('/scan', '203.0.113.9');
    const { events } = await api.history({ subject: '203.0.113.9' });
    expect(events.map(({ type, key, rule }) => `${type} ${key} ${rule}`).sort()).toEqual([
      'ban 203.0.113.0/24 scan',
      'refused 203.0.113.0/24 net',
      'refused 203.0.113.9 scan',
    ]);
  });

  test('an import or a refresh is one event, however many slices it has', async () => {
    const store = open(manualClock());
    const { api } = governed(store, { name: 'api', limit: '1/1h' });
    const { listStore } = store.engine;
    const imported = Array.from({ length: 801 }, (_, index) => banOf(addressOf(index), { batch: 'b1' }));
    const fed = Array.from({ length: 3 }, (_, index) => banOf(`192.0.2.${index}`, { feed: 'drop' }));
    for (let at = 0; at < 801; at += 50)
      await actingAs(operator, () => listStore.edit(imported.slice(at, at + 50), []));
    await api.unban({ subject: addressOf(800) });
    for (let at = 0; at < 800; at += 400) await listStore.edit([], imported.slice(at, at + 400));
    await listStore.edit(fed, []);
    await listStore.edit([], [fed[0]]);
    const { events } = await api.history({});
    expect(events).toHaveLength(4);
    for (const expected of [
      { type: 'import', batch: 'b1', list: 'ban', added: 801, removed: 0, by: operator },
      { type: 'unban', key: addressOf(800) },
      { type: 'import', batch: 'b1', added: 0, removed: 800 },
      { type: 'feed', feed: 'drop', added: 3, removed: 1, by: { via: 'feed' } },
    ])
      expect(events).toContainEqual(expect.objectContaining(expected));
  });

  test('the limit keeps the newest, and says that there are more', async () => {
    const clock = manualClock();
    const { api } = governed(open(clock), { name: 'api', key: 'query:id', limit: '1/1h' });
    for (let quota = 0; quota < 60; quota++, clock.now++)
      await api.quota({ subject: quota < 9 ? `u${quota}` : 'a', quota });
    const { events, hasMore } = await api.history({ limit: 40 });
    expect([events.map(({ quota }) => quota), hasMore]).toEqual([Array.from({ length: 40 }, (_, at) => 59 - at), true]);
  });

  test('a log keeps to its length and its age', async () => {
    const { logs } = open().engine;
    const bounds = { maxLines: 3, maxAgeMs: 60_000 };
    const add = [1, 2, 3, 4].map((at) => [at, `line ${at}`] as const);
    for (let again = 0; again < 2; again++) await logs.write([{ log: 'test', add, remove: [] }], bounds, 5);
    expect(await logs.read('test', 0, 9)).toEqual(['line 4', 'line 3', 'line 2']);
    await logs.write([{ log: 'test', add: [[9, 'new']], remove: ['line 4'] }], bounds, 60_003);
    expect(await logs.read('test', 0, 9)).toEqual(['new', 'line 3']);
  });
});

test('a flood from a million addresses is counted in full and in little room, and hides nothing else', async () => {
  vi.useFakeTimers({ now: START });
  const rules = [{ name: 'api', key: 'query:id', limit: '1/1h' }] as const;
  const { send, api } = governed(memoryStore(), { deny: '10.0.0.0/8', rules });
  await actingAs(operator, () => api.ban({ subject: 'mallory' }));
  for (let index = 0; index < 1e6; index++) {
    void send('/', addressOf(index));
    if (index % 10_000 === 0) await vi.advanceTimersByTimeAsync(1000);
    if (index === 500_000) await times(4, () => send('/?id=alice'));
  }
  const { events, hasMore } = await api.history({ only: 'refusals', limit: 10_000 });
  expect([events.reduce((sum, { count }) => sum + count!, 0), hasMore]).toEqual([1_000_003, false]);
  expect(events.length).toBeLessThan(1600);
  expect((await api.history({ limit: 10 })).events.at(-1)).toMatchObject({ type: 'ban', key: 'mallory' });
  const alice = await api.history({ subject: 'alice' });
  expect([alice.events, alice.unnamed! > 990_000]).toMatchObject([[{ count: 3 }], true]);
}, 120_000);

test('automatic bans past their budget are counted, and not named', async () => {
  const ban = { after: 1, within: '1m', for: '1h' };
  const { send, api } = governed(memoryStore({ clock: manualClock() }), { name: 'api', limit: '1/1h', ban });
  await times(12_000, (index) => send('/', addressOf(index >> 1)));
  const { events } = await api.history({ only: 'bans', limit: 10_000 });
  expect([events.length, events.filter(({ key }) => !key)]).toMatchObject([5001, [{ type: 'ban', count: 1000 }]]);
});

test('instances add up, an outage is kept with what was refused in it, and every log expires', async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const settings = { url: redis.url, prefix: 'fleet', clock: manualClock() };
  const both = [openRedis(settings), openRedis(settings)];
  const apps = both.map((store) => governed(store, { name: 'api', limit: '1/1h' }));
  await Promise.all(both.map((store) => store.ready()));
  await redis.kill();
  await times(10, (index) => apps[index % 2].send('/'));
  await redis.start();
  await eventually(async () => {
    const events = inOrder(await apps[0].api.history({}));
    const ofType = (type: string) => events.filter((event) => event.type === type);
    expect(ofType('refused')).toMatchObject([{ key: '192.0.2.1', count: 8 }]);
    expect(ofType('outage')).toMatchObject(Array(2).fill({ cause: expect.stringContaining('Redis') }));
    expect(ofType('recovery')).toMatchObject(Array(2).fill({ durationMs: expect.any(Number) }));
  });
  const logs: string[] = await redis.call('keys', '*:log:*');
  expect(logs).toHaveLength(2);
  for (const log of logs) expect(await redis.call('pttl', log)).toBeGreaterThan(6 * DAY);
});

test('a short script ends when it closes its store, and leaves its history', async () => {
  const prefix = uniquePrefix();
  const program = `
    import { createLimiter } from './dist/index.js';
    import { redisStore } from './dist/redis.js';
    const store = redisStore(${JSON.stringify({ url: inject('redisUrl'), prefix, timeout: '10s' })});
    const limiter = createLimiter({ store, name: 'jobs', limit: '1/1h' });
    await limiter.setQuota('bob', 5);
    await createLimiter({ limit: '1/1h' }).ban('in memory');
    void Promise.all([limiter.take('alice'), limiter.take('alice')]);
    await store.close();`;
  const script = new Program(process.execPath, ['--input-type=module', '-e', program], { cwd: ROOT });
  expect(await script.result()).toEqual({ code: 0, stdout: '', stderr: '' });
  const api = operationsOn(openRedis({ prefix }).engine, () => []);
  expect(inOrder(await api.history({}))).toMatchObject([
    { type: 'quota', key: 'bob', rule: 'jobs', by: { via: 'code' } },
    { type: 'refused', key: 'alice', rule: 'jobs', count: 1 },
  ]);
  expect(await api.statistics({})).toMatchObject({ totals: { allowed: 1, refused: 1 }, instances: [] });
});

test('a state file keeps the history and the long charts', async () => {
  const stateFile = join(scratchFolder(), 'state');
  for (let run = 1; run <= 3; run++) {
    const store = memoryStore({ stateFile });
    const { send, api } = governed(store, { name: 'api', key: 'query:id', limit: '1/1d' });
    const { events } = await api.history({ subject: 'alice' });
    expect(events.filter(({ type }) => type === 'quota')).toHaveLength(run - 1);
    expect(events.reduce((sum, { count = 0 }) => sum + count, 0)).toBe(2 * (run - 1));
    expect((await api.statistics({ range: '7d' })).totals.refused).toBe(2 * (run - 1));
    await api.quota({ subject: 'alice', quota: 0 });
    for (let call = 0; call < 2; call++) await send('/?id=alice').then(() => api.history({}));
    await store.close();
  }
});

test('a snapshot of the state holds the logs', async () => {
  const createParts = () => ({
    counters: new MemoryCounters(1, Date.now),
    listStore: new MemoryLists(Date.now),
    pages: new MemoryPages(Date.now),
    logs: new MemoryLogs(),
  });
  const [saved, loaded] = [createParts(), createParts()];
  await saved.logs.write([{ log: 'test', add: [[1, 'line']], remove: [] }], { maxLines: 9, maxAgeMs: 9 }, 1);
  for (const record of snapshotOf(saved, 1)) load(loaded, JSON.parse(JSON.stringify(record)), 1);
  expect(await loaded.logs.read('test', 0, 9)).toEqual(['line']);
});

test('the command shows the history, and names who used it, on Redis and through a listener', async () => {
  const redis = { url: inject('redisUrl'), prefix: uniquePrefix(), timeout: '10s' };
  const settings = {
    redis,
    admin: { listen: 0, token: TOKEN },
    rules: [{ name: 'api', key: 'query:id', limit: '2/1h' }],
  };
  const url = (await serve(settings)).urls.admin!;
  const cwd = scratchFolder({ 'weirgate.yaml': JSON.stringify(settings) });
  const run = (args: string[], user?: string) =>
    weirgate(args, { cwd, env: { WEIRGATE_TOKEN: TOKEN, WEIRGATE_USER: user, SUDO_USER: undefined } }).result();
  await run(['ban', 'alice', '--for', '2h', '--reason', 'two\nlines']);
  await run(['unban', 'alice', '--url', url], 'équipe');
  await post(`${url}/api/quota`, { subject: 'alice', quota: 7 }, { authorization: `Bearer ${TOKEN}` });

  const { events } = JSON.parse((await run(['history', 'alice', '--since', '1h', '--json'])).stdout) as History;
  expect(events.map(({ type, by }) => [type, by])).toEqual([
    ['quota', { via: 'api', address: '127.0.0.1' }],
    ['unban', { via: 'command', user: 'équipe', address: '127.0.0.1' }],
    ['ban', { via: 'command', user: `${userInfo().username}@${hostname()}` }],
  ]);
  expect((await run(['history'])).stdout).toMatch(
    /alice .* Banned for 2h: two\\x0alines +command .*\n.*Unbanned \(was: /,
  );
  expect(await run(['history', '--since', 'soon'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('since'),
  });
  await expect(remoteApi(url, TOKEN).history({ only: 'x' as never })).rejects.toMatchObject({ status: 400 });
});

describe('the telemetry option', () => {
  test('false leaves no observer, no timer and nothing in Redis, but events still come', async () => {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    const store = openRedis({ url: redis.url, telemetry: false });
    const heard = vi.fn();
    expect(store.engine.events.isHeard).toBe(false);
    store.on('ban', heard);
    const { send, api, policy } = governed(store, { name: 'api', limit: '1/1h' });
    const limiter = createLimiter({ store, name: 'jobs', limit: '1/1h' });
    await times(3, () => Promise.all([send('/'), limiter.take('alice')]));
    await limiter.ban('alice');
    expect(await api.history({})).toMatchObject({ events: [], isTelemetryOff: true });
    expect([policy.observers, policy.requestObservers, store.engine.lastReports.size]).toEqual([[], [], 0]);
    await store.close();
    expect([await redis.call('keys', '*:page:*'), await redis.call('keys', '*:log:*')]).toEqual([[], []]);
    expect(heard).toHaveBeenCalledOnce();
  });

  test('is read from the file for either store, and by the commands', async () => {
    const settingsOf = async (text: string) => (await openStore(parseConfig(text))).engine.telemetry;
    expect(await settingsOf('admin: {}')).toEqual({ historyMs: 7 * DAY });
    expect(await settingsOf('telemetry: false')).toBe(false);
    expect(await settingsOf('memory: { maxKeys: 9 }\ntelemetry: { history: 30d }')).toEqual({ historyMs: 30 * DAY });
    expect(parseConfig('redis: redis://127.0.0.1\ntelemetry: false', { parts: ['redis'] }).redis?.telemetry).toBe(
      false,
    );
    expect(() => parseConfig('telemetry: { history: 1s }')).toThrow(/history.*from 1m to 366d/);
    expect(() => memoryStore({ telemetry: 'off' as never })).toThrow(/telemetry: expected true or false/);
  });
});
