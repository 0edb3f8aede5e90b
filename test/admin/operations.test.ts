import { describe, expect, test } from 'vitest';
import { usageView } from '../../src/cli/admin/views.ts';
import { digest } from '../../src/common/keys.ts';
import { operationsOn } from '../../src/admin/operations.ts';
import { manualClock, START, stores, times } from '../support/stores.ts';
import { governed } from './support.ts';

const SECRET = 'sk-live-0123456789';
const bearer = { authorization: `Bearer ${SECRET}` };
const byAddress = { name: 'page', match: { path: '/page' }, limit: '2/1m' };
const byUser = { name: 'user', match: { path: '/user' }, key: 'query:id', limit: '2/1m' } as const;
const byToken = { name: 'token', match: { path: '/token' }, key: 'bearer', limit: '2/1m' } as const;

describe.each(stores)('on %s', (_, open) => {
  function setUp(...rules: object[]) {
    const clock = manualClock();
    const store = open(clock);
    return { clock, store, ...governed(store, { rules }) };
  }

  test('inspect shows usage and when it frees up, also under a ban, and charges nothing', async () => {
    const { send, api, clock } = setUp(byAddress, byUser);
    await send('/user?id=alice');
    clock.now += 20_000;
    await api.ban({ subject: 'alice', for: '1h', reason: 'scraping' });
    await api.inspect({ subject: 'alice' });
    expect(await api.inspect({ subject: 'alice' })).toMatchObject({
      bans: [{ key: 'alice', reason: 'scraping', origin: 'manual', until: START + 3_620_000 }],
      usage: [{ rule: 'user', rate: '2/1m', used: 1, remaining: 1, resetMs: 40_000 }],
    });
  });

  test('a count that a function computes is not passed off as known', async () => {
    const limits = { minute: '1/1m', month: { rate: '1/month', algorithm: 'calendar' } };
    const dated = { name: 'dated', key: 'query:id', limits, anchor: () => '2025-03-15', match: { path: '/dated' } };
    const { send, api } = setUp({ ...byUser, quota: () => 100 }, dated);
    await times(3, () => send('/user?id=alice'));
    const usageUnder = async (rule: string) => (await api.inspect({ subject: 'alice', rule })).usage;
    expect(await usageUnder('user')).toMatchObject([{ rate: '2/1m (by request)', used: 3, isCountKnown: false }]);
    expect(usageView(await usageUnder('user'))).toMatch(/ 3 +- +1m +query:id$/);
    await api.quota({ subject: 'alice', rule: 'user', quota: 5 });
    expect(await usageUnder('user')).toMatchObject([{ remaining: 2, isCountKnown: true }]);
    expect(await usageUnder('dated')).toMatchObject([
      { rate: '1/1m', isCountKnown: true },
      { rate: '1/month (by request)', isCountKnown: true },
    ]);
  });

  test('reset frees one client, under one rule or all', async () => {
    const { send, api } = setUp(byAddress, { name: 'other', match: { path: '/other' }, limit: '1/1m' });
    await times(2, () => Promise.all([send('/page'), send('/other'), send('/page', '192.0.2.2')]));
    expect(await api.reset({ subject: '192.0.2.1', rule: 'page' })).toMatchObject({ reset: [{ used: 2 }] });
    expect([await send('/page'), await send('/other'), await send('/page', '192.0.2.2')]).toEqual([200, 429, 429]);
    await api.reset({ subject: '::ffff:192.0.2.1' });
    expect(await send('/other')).toBe(200);
    await expect(api.reset({ subject: '192.0.2.0/24' })).rejects.toThrow('not for a range');
    await expect(api.reset({ subject: 'x', rule: 'nope' })).rejects.toThrow(`The rules are 'page', 'other'`);
  });

  test.each(['192.0.2.1:443', '[2001:db8::1]:443'])(
    '%s is banned as a key only if it is called one',
    async (subject) => {
      const { send, api } = setUp(byAddress, byUser);
      await expect(api.ban({ subject })).rejects.toThrow('Leave out the port');
      expect((await api.bans({})).total).toBe(0);
      await api.ban({ subject, kind: 'key' });
      expect([await send(`/user?id=${subject}`), await send('/page')]).toEqual([403, 200]);
    },
  );

  test('an IPv6 address stands for its prefix', async () => {
    const { send, api } = setUp(byAddress);
    await send('/page', '2001:db8:0:1::1');
    expect((await api.inspect({ subject: '2001:db8:0:2::2' })).usage).toMatchObject([
      { key: '2001:db8::/56', used: 1 },
    ]);
    await api.ban({ subject: '2001:db8:0:2::2' });
    expect(await send('/page', '2001:db8:0:3::3')).toBe(403);
    expect(await api.unban({ subject: '2001:db8:0:4::4' })).toMatchObject({ lifted: true, remaining: [] });
  });

  test.each([SECRET, digest(SECRET)])('a credential is governed as %s, and never stored', async (subject) => {
    const { send, api, store } = setUp(byUser, byToken);
    const call = () => send('/token', undefined, bearer);
    await times(2, call);
    expect((await api.inspect({ subject })).usage[0]).toMatchObject({ rule: 'token', key: digest(SECRET), used: 2 });
    await api.reset({ subject });
    await api.quota({ subject, rule: 'token', quota: 1 });
    expect([await call(), await call()]).toEqual([200, 429]);
    await api.ban({ subject });
    expect(await call()).toBe(403);
    expect(JSON.stringify([...store.engine.lists.entries])).not.toContain(SECRET);
    expect((await api.bans({ search: subject })).total).toBe(1);
    expect(await api.unban({ subject })).toMatchObject({ lifted: true });
    expect(await call()).toBe(429);
  });

  test('a key is listed in clear only if it is known to be no credential', async () => {
    const { send, api, store } = setUp(byUser, byToken);
    await send('/user?id=alice');
    expect((await api.ban({ subject: 'alice' })).key).toBe('alice');
    expect((await api.ban({ subject: 'bob', rule: 'user' })).key).toBe('bob');
    expect((await api.ban({ subject: 'carol' })).key).toBe(digest('carol'));
    expect(await times(3, (index) => send(`/user?id=${['alice', 'bob', 'carol'][index]}`))).toEqual([403, 403, 403]);
    expect((await operationsOn(open().engine, () => []).ban({ subject: SECRET })).key).toBe(digest(SECRET));
    expect(store.engine.lists.entries.size).toBe(3);
  });

  test('a key that reads like an address is kept apart from that address', async () => {
    const { send, api } = setUp(byAddress, byUser);
    const key = { subject: '192.0.2.1', kind: 'key' } as const;
    await api.ban(key);
    expect([await send('/page'), await send('/user?id=192.0.2.1')]).toEqual([200, 403]);
    await api.ban({ subject: '192.0.2.1' });
    await api.unban(key);
    expect([await send('/page'), await send('/user?id=192.0.2.1', '192.0.2.2')]).toEqual([403, 200]);
  });

  test('unban lifts an automatic ban, and names a range that still holds the client', async () => {
    const { send, api } = setUp({ ...byAddress, ban: { after: 1, within: '1m', for: '10m' } });
    for (let count = 0; count < 3; count++) await send('/page');
    await expect.poll(() => api.bans({ search: 'automatic' })).toMatchObject({ entries: [{ rule: 'page' }] });
    await api.ban({ subject: '192.0.2.0/24' });
    expect(await api.unban({ subject: '192.0.2.1' })).toMatchObject({
      lifted: true,
      remaining: [{ key: '192.0.2.0/24' }],
    });
  });

  test('the allowlist exempts a client until its entry ends', async () => {
    const { send, api, clock } = setUp(byAddress);
    await api.allow({ subject: '192.0.2.0/28', for: '10s' });
    expect(await times(3, () => send('/page'))).toEqual([200, 200, 200]);
    clock.now += 10_000;
    expect((await api.allowlist({})).total).toBe(0);
    expect(await times(3, () => send('/page'))).toEqual([200, 200, 429]);
  });

  test('a quota needs its limit named, and is listed and cleared alone', async () => {
    const { api } = setUp({ name: 'api', key: 'query:id', limits: { second: '2/s', day: '9/day' } });
    const subject = 'alice';
    await expect(api.quota({ subject, quota: 5 })).rejects.toThrow(`It could be 'second', 'day'`);
    await expect(api.quota({ subject, quota: -1, limit: 'day' })).rejects.toMatchObject({ code: 'INVALID_QUOTA' });
    await api.quota({ subject, quota: 0, limit: 'second' });
    expect(await api.quota({ subject, quota: 500, limit: 'day' })).toMatchObject({ usage: [{ capacity: 500 }] });
    await api.quota({ subject, quota: null, limit: 'second' });
    expect((await api.quotas({})).entries).toMatchObject([{ key: subject, rule: 'api', limit: 'day', quota: 500 }]);
  });

  test('global counters, keys of several parts and the fall-back to addresses are found', async () => {
    const { send, api } = setUp(
      { name: 'all', key: 'global', limit: '9/1m' },
      { name: 'pair', key: ['ip', 'query:id'], limit: '9/1m', onMissingKey: 'ip' },
    );
    await Promise.all([send('/?id=a'), send('/'), send('/')]);
    const used = async (subject: string) => (await api.inspect({ subject })).usage[0].used;
    expect([await used('global'), await used('192.0.2.1|a'), await used('192.0.2.1')]).toEqual([3, 1, 2]);
  });

  test('an import is all or nothing, and the list can be searched and paged', async () => {
    const { send, api, clock } = setUp(byUser);
    const text = Array.from({ length: 250 }, (_, index) => `10.0.${index}.0/24 # feed ${index}`).join('\r\n');
    await expect(api.import({ text: `${text}\n10.0.0.300` })).rejects.toThrow('line 251');
    await expect(api.import({ text, for: 'soon' })).rejects.toMatchObject({ code: 'INVALID_DURATION' });
    expect((await api.bans({})).total).toBe(0);

    expect(await api.import({ text, force: true })).toMatchObject({ imported: 250, keys: 0 });
    clock.now++;
    expect(await api.import({ text: 'mallory', reason: 'Fraud' })).toMatchObject({ firstKeys: ['mallory'] });
    expect([await send('/', '10.0.7.7'), await send('/user?id=mallory')]).toEqual([403, 403]);
    expect(await api.bans({ limit: 1 })).toMatchObject({ total: 251, entries: [{ key: 'mallory' }] });
    expect((await api.bans({ offset: 200 })).entries).toHaveLength(51);
    expect((await api.bans({ search: '10.0.7.7' })).entries).toMatchObject([{ key: '10.0.7.0/24', reason: 'feed 7' }]);
    expect((await api.bans({ search: 'FRAUD' })).total).toBe(1);
  });
});
