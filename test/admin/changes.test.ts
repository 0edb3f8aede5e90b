import { describe, expect, test } from 'vitest';
import { isMistypedAddress } from '../../src/list-files/mistyped.ts';
import { operationsOn } from '../../src/admin/operations.ts';
import { digest } from '../../src/common/keys.ts';
import { createLimiter } from '../../src/index.ts';
import { startRedis } from '../support/redis.ts';
import { eventually } from '../support/server.ts';
import { collect, manualClock, openRedis, START, stores, uniquePrefix } from '../support/stores.ts';
import { governed } from './support.ts';

const SECRET = 'sk-live-0123456789';
const HOUR = 3_600_000;
const byAddress = { name: 'page', match: { path: '/page' }, limit: '2/1m' };
const byUser = { name: 'user', match: { path: '/user' }, key: 'query:id', limit: '2/1m', plans: { pro: 9 } } as const;
const byToken = { name: 'token', match: { path: '/token' }, key: 'bearer', limit: '2/1m' } as const;

test.each([
  '203.0.113.25,',
  '203.0.113',
  '203.0.113.',
  '203.0.113.256',
  '203.0.113.025',
  '203.0..113.5',
  '203,0,113,5',
  '2O3.0.113.5',
  '203.0.113.5a',
  '203.0.113.*',
  '203.0.113.x',
  '203[.]0[.]113[.]5',
  '203. 0. 113. 5',
  '２０３.０.１１３.５',
  '"203.0.113.5"',
  '203.0.113.5:',
  '203.0.113.5/',
  '203.0.113.5\\24',
  '203.0.113.5 203.0.113.6',
  '203.0.113.5,203.0.113.6',
  '203.0.113.5-203.0.113.9',
  'http://203.0.113.24',
  'https://[2001:db8::1]:8443/login?next=/',
  '203.0.\u200b113.5',
  '\u202a203.0.113.5\u202c',
  '2001:db8::g',
  '2001:db8:::1',
  '2001:db8:1:2',
  '2001:db8::1,',
])('%j is a mistyped address', (text) => expect(isMistypedAddress(text)).toBe(true));

test.each([
  '203.0.113.5',
  '2001:db8::/32',
  'alice',
  '42',
  '3.14',
  'user:42',
  'user::42',
  '203.0.113.5|alice',
  '203.0.113.5:alice',
  'ip:203.0.113.5',
  'a.b.c.d',
  'ann@example.com',
  'https://example.com',
  '2026-01-31',
  'aa:bb:cc:dd:ee:ff',
  '0b9f8c1e-52a4-4c1d-9f3e-7a1b2c3d4e5f',
  digest('alice'),
])('%j is not', (text) => expect(isMistypedAddress(text)).toBe(false));

test('a short ban that races a lasting one on Redis does not replace it', async () => {
  const prefix = uniquePrefix();
  const [one, other] = [0, 1].map(() => governed(openRedis({ prefix }), { rules: [byAddress] }).api);
  const subjects = Array.from({ length: 20 }, (_, index) => `192.0.2.${index}`);
  await Promise.all(subjects.flatMap((subject) => [one.ban({ subject }), other.ban({ subject, for: '1m' })]));
  expect((await other.bans({})).entries.map(({ until }) => until)).toEqual(subjects.map(() => undefined));
});

describe.each(stores)('on %s', (_, open) => {
  function setUp(...rules: object[]) {
    const clock = manualClock();
    const store = open(clock);
    return { clock, store, ...governed(store, { rules }) };
  }

  test.each(['ban', 'allow'] as const)('to %s again keeps the longer term and its reason', async (operation) => {
    const { api } = setUp(byAddress);
    const add = (terms: object) => api[operation]({ subject: '192.0.2.1', ...terms });
    await add({ for: '1h', reason: 'fraud' });
    expect(await add({ for: '1m', reason: 'other' })).toMatchObject({
      isKept: true,
      until: START + HOUR,
      reason: 'fraud',
    });
    expect(await add({ for: '2h' })).toMatchObject({ isKept: false, until: START + 2 * HOUR, reason: 'fraud' });
    await add({});
    expect(await add({ reason: 'other' })).toMatchObject({ isKept: true, reason: 'fraud' });
    const replaced = await add({ for: '1h', replace: true });
    expect([replaced.until, replaced.reason]).toEqual([START + HOUR, undefined]);
  });

  test('an entry says that it reaches a trusted proxy, or more than the rule that was named', async () => {
    const { api, policy } = governed(open(manualClock()), { rules: [byAddress], trustedProxies: ['192.0.2.0/28'] });
    const own = operationsOn(
      policy.engine,
      () => [],
      () => policy.trustedProxies,
    );
    expect((await own.ban({ subject: '192.0.2.1' })).warnings).toEqual([expect.stringContaining('a trusted proxy')]);
    expect((await own.ban({ subject: '192.0.2.99' })).warnings).toEqual([]);
    expect((await api.allow({ subject: '198.51.100.1', rule: 'page' })).warnings).toEqual([
      `It holds under every rule of every policy, and not only under 'page'.`,
    ]);
  });

  test('a limiter keeps the longer term too', async () => {
    const limiter = createLimiter({ name: 'jobs', limit: '1/1m', store: open(manualClock()) });
    await limiter.ban('k', { reason: 'fraud' });
    await limiter.ban('k', { for: '1m' });
    expect(await collect(limiter.bans())).toEqual([
      { key: 'k', kind: 'key', origin: 'manual', reason: 'fraud', since: START },
    ]);
    await limiter.ban('k', { for: '1h', replace: true });
    expect(await collect(limiter.bans())).toMatchObject([{ until: START + HOUR }]);
  });

  test('a key in clear and its digest are one client', async () => {
    const { api, send } = setUp(byUser, byToken);
    await api.quota({ subject: 'ann', rule: 'user', quota: 9, for: '1d' });
    await send('/user?id=ann');
    await api.quota({ subject: 'ann', rule: 'user', quota: 1, for: '1h' });
    expect([await send('/user?id=ann'), (await api.quotas({})).total]).toEqual([429, 1]);

    await api.ban({ subject: 'bob', reason: 'fraud' });
    const again = { subject: 'bob', rule: 'user', for: '1h' };
    expect(await api.ban(again)).toMatchObject({ isKept: true, key: digest('bob'), reason: 'fraud' });
    await api.ban({ ...again, replace: true });
    expect((await api.bans({})).entries).toMatchObject([{ key: 'bob', until: START + HOUR }]);
  });

  test('one of several bans is lifted, by its id or by its rule and origin', async () => {
    const ban = { after: 1, within: '1m', for: '10m' };
    const byOrg = { name: 'org', match: { path: '/org' }, key: 'query:org', limit: '2/1m', ban };
    const { api, send } = setUp({ ...byUser, ban }, byOrg);
    for (const url of ['/user?id=x', '/org?org=x']) for (let count = 0; count < 3; count++) await send(url);
    const { id } = await api.ban({ subject: 'x' });
    const origins = async () => (await api.bans({})).entries.map(({ rule }) => rule ?? 'manual').toSorted();
    expect((await api.unban({ subject: 'x', rule: 'user', origin: 'automatic' })).remaining).toHaveLength(2);
    expect(await origins()).toEqual(['manual', 'org']);
    expect((await api.bans({ search: 'Rule org' })).total).toBe(1);
    expect(await api.remove({ id })).toMatchObject({ lifted: true, remaining: [{ rule: 'org' }] });
    await expect(api.remove({ id })).rejects.toMatchObject({ code: 'ENTRY_CHANGED' });
    expect(await origins()).toEqual(['org']);
  });

  test('an id does not stand for a later entry of the same client', async () => {
    const { api, clock } = setUp(byAddress);
    const { id } = await api.ban({ subject: '192.0.2.1', for: '1m' });
    clock.now++;
    await api.ban({ subject: '192.0.2.1', reason: 'fraud' });
    await expect(api.remove({ id })).rejects.toMatchObject({ code: 'ENTRY_CHANGED' });
    await expect(api.remove({ id: 'x' })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
    expect((await api.bans({})).total).toBe(1);
  });

  test('every change can be undone once, by any server', async () => {
    const { api, store, clock } = setUp({ ...byUser, onMissingKey: 'ip' });
    const subject = 'ann';
    await api.ban({ subject, reason: 'fraud' });
    await api.allow({ subject, for: '1d' });
    await api.quota({ subject, quota: 5 });
    await api.quota({ subject, quota: 6, for: '1d' });
    await api.plan({ subject, plan: 'pro' });
    await api.quotaForAll({ quota: 3 });
    const state = () =>
      [...store.engine.lists.entries.values()].map((entry) => JSON.stringify({ ...entry, since: 0 })).toSorted();
    const before = state();
    const changes = [
      () => api.ban({ subject: 'bob' }),
      () => api.ban({ subject, for: '1m', replace: true }),
      () => api.unban({ subject }),
      () => api.allow({ subject }),
      () => api.disallow({ subject }),
      () => api.quota({ subject, quota: 7 }),
      () => api.quota({ subject, quota: null }),
      () => api.quotaForAll({ quota: null }),
      async () => api.remove({ id: (await api.quotas({ search: 'all clients' })).entries[0].id }),
      () => api.plan({ subject, plan: 'default', rule: 'user' }),
      () => api.plan({ subject, plan: null }),
    ];
    for (const change of changes) {
      clock.now += 10;
      const undo = (await change()).undo!;
      expect(state()).not.toEqual(before);
      await operationsOn(store.engine, () => []).undo({ undo });
      expect(state()).toEqual(before);
      await expect(api.undo({ undo })).rejects.toThrow('undone already');
    }
  });

  test('an undo does not overwrite a later change', async () => {
    const { api } = setUp(byAddress);
    const { undo } = await api.ban({ subject: '192.0.2.1', for: '1m' });
    await api.ban({ subject: '192.0.2.1', reason: 'fraud' });
    await expect(api.undo({ undo: undo! })).rejects.toThrow('changed again');
    expect((await api.bans({})).entries).toMatchObject([{ reason: 'fraud' }]);
  });

  test('a mistyped address is refused, unless it is called a key', async () => {
    const { api } = setUp(byAddress, byUser);
    const subject = '203.0.113.25,';
    for (const pending of [
      () => api.ban({ subject }),
      () => api.allow({ subject }),
      () => api.quota({ subject, quota: 1 }),
    ])
      await expect(pending()).rejects.toMatchObject({ code: 'INVALID_ADDRESS' });
    await api.ban({ subject, kind: 'key' });
    expect(await api.unban({ subject })).toMatchObject({ lifted: true });
  });

  test('a very wide range needs force', async () => {
    const { api } = setUp(byAddress);
    for (const subject of ['198.51.100.7/2', '198.0.0.0/8', '::/0', '2001:db8::/3']) {
      await expect(api.ban({ subject })).rejects.toMatchObject({ code: 'WIDE_RANGE' });
      await expect(api.allow({ subject })).rejects.toMatchObject({ code: 'WIDE_RANGE' });
    }
    await Promise.all([api.allow({ subject: '10.0.0.0/8' }), api.ban({ subject: '198.51.0.0/16' })]);
    expect(await api.ban({ subject: '198.51.100.7/2', force: true })).toMatchObject({ key: '192.0.0.0/2' });
  });

  test('a ban without effect says why', async () => {
    const trial = {
      name: 'trial',
      match: { path: '/trial' },
      key: 'query:org',
      limit: '2/1m',
      mode: 'shadow',
    } as const;
    const { api, send } = governed(open(), { allow: ['198.51.100.0/24'], rules: [byUser, trial] });
    const warnings = async (subject: string) => (await api.ban({ subject })).warnings.join();
    await api.allow({ subject: '192.0.2.0/28' });
    await Promise.all([send('/trial?org=acme', '203.0.113.1'), send('/user?id=ann', '203.0.113.1')]);
    expect(await warnings('192.0.2.1')).toContain('the allowlist entry for 192.0.2.0/28');
    await eventually(async () => expect(await warnings('198.51.100.9')).toContain(`in a policy's allow option`));
    expect(await warnings('acme')).toContain(`only a shadow rule counts this key ('trial')`);
    expect([await warnings('ann'), await warnings('idle'), await warnings('192.0.2.0/24')]).toEqual(['', '', '']);
    expect((await setUp(byAddress).api.ban({ subject: 'ann' })).warnings.join()).toContain(
      'no rule of a policy counts',
    );
  });

  test('quotas and plans whose limit or rule was renamed are listed and cleared', async () => {
    const { api: before, store } = setUp({
      ...byUser,
      limit: undefined,
      plans: { pro: { day: 9 } },
      limits: { day: '5/day' },
    });
    await before.quota({ subject: 'ann', quota: 7 });
    await before.quotaForAll({ quota: 3 });
    await before.plan({ subject: 'ann', plan: 'pro', rule: 'user' });
    await eventually(async () => expect((await before.rules()).rules[0].instances).toBe(1));
    const { entries } = store.engine.lists;
    const { api, store: renamed } = setUp({ ...byUser, name: 'member' });
    await renamed.engine.listStore.edit([...entries.values()], []);

    const quotas = (await api.quotas({ search: 'user.day' })).entries;
    expect(quotas.map(({ countsBy }) => countsBy)).toEqual([undefined, undefined]);
    expect((await api.plans({})).entries).toMatchObject([{ key: 'ann', rule: 'user', rules: [] }]);
    await expect(api.quota({ subject: 'ann', quota: null, limit: 'typo' })).rejects.toThrow('no limit');
    expect(await api.quota({ subject: 'ann', quota: null, rule: 'user', limit: 'day' })).toMatchObject({
      changed: true,
    });
    await api.quotaForAll({ rule: 'user', quota: null });
    expect(await api.plan({ subject: 'ann', plan: null })).toMatchObject({ changed: true });
    expect(renamed.engine.lists.entries.size).toBe(0);
  });
});

test('a credential reaches neither Redis nor an answer, whichever rule is named', async ({ onTestFinished }) => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const store = openRedis({ url: redis.url });
  const { api, send } = governed(store, { rules: [byUser, byToken] });
  createLimiter({ name: 'jobs', limit: '2/1m', plans: { pro: 9 }, store });
  await eventually(async () => expect((await api.rules()).rules).toHaveLength(3));
  const answers: object[] = [];
  for (const rule of ['user', 'jobs']) {
    const target = { subject: SECRET, rule };
    answers.push(await api.inspect(target), await api.quota({ ...target, quota: 1 }), await api.reset(target));
    answers.push(await api.plan({ ...target, plan: 'pro' }));
  }
  answers.push(await api.ban({ subject: SECRET, rule: 'jobs' }), await api.quotas({}), await api.plans({}));
  await send('/token', undefined, { authorization: `Bearer ${SECRET}` });
  answers.push(await api.ban({ subject: SECRET, rule: 'user' }), await api.bans({}));
  expect(JSON.stringify(answers)).not.toContain(SECRET);

  await redis.call('config', 'set', 'rdbcompression', 'no');
  const keys: string[] = await redis.call('keys', '*');
  const stored = [keys, await Promise.all(keys.map((key) => redis.call('dump', key)))].join();
  expect(stored).toContain(digest(SECRET));
  expect(stored).not.toContain(SECRET);
  await store.close();
});
