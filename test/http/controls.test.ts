import { describe, expect, it } from 'vitest';
import { collect } from '../support/stores.ts';
import { plainPolicy } from './support/plain.ts';

const ban = { after: 2, within: '1m', for: '10m' };
const bearer = (token: string, url = '/') => ({ url, headers: { authorization: `Bearer ${token}` } });

describe('automatic bans', () => {
  it('shut an address out of every route until they end, whatever is reset', async () => {
    const { statuses, ask, reset, clock } = plainPolicy({ match: { path: '/login' }, limit: '1/1m', ban });
    expect(statuses('/login', '/login', '/login', '/login', '/other')).toEqual([200, 429, 429, 403, 403]);
    await reset('192.0.2.1');
    expect(ask('/other').headers()['retry-after']).toBe('600');
    clock.now += 600_000;
    expect(statuses('/login')).toEqual([200]);
  });

  it('shut a key out wherever it identifies the client, and nowhere else', () => {
    const rules = [
      { name: 'a', match: { path: '/a' }, key: 'query:user', limit: '1/1m', ban },
      { name: 'b', match: { path: '/b' }, key: 'query:user', limit: '9/1m' },
      { name: 'c', match: { path: '/c' }, key: 'query:org', limit: '9/1m' },
    ] as const;
    const { statuses } = plainPolicy({ rules });
    statuses('/a?user=7', '/a?user=7', '/a?user=7');
    expect(statuses('/b?user=7', '/b?user=8', '/c?org=7', '/')).toEqual([403, 200, 200, 200]);
  });

  it('cannot be brought on an address by sending it as a key', () => {
    const { statuses } = plainPolicy({ key: 'query:id', onMissingKey: 'ip', limit: '1/1m', ban });
    const posing = '/?id=198.51.100.1';
    expect(statuses(posing, posing, posing, posing, { peer: '198.51.100.1' })).toEqual([200, 429, 429, 403, 200]);
  });

  it('never come from a global key', () => {
    expect(plainPolicy({ key: 'global', limit: '1/1m', ban }).statuses({}, {}, {}, {})).toEqual([200, 429, 429, 429]);
  });

  it('are lifted by any address of the prefix, or by the credential', async () => {
    for (const [key, subject] of [
      ['ip', '2001:db8::99'],
      ['bearer', 'secret'],
    ] as const) {
      const { statuses, unban } = plainPolicy({ key, limit: '1/1m', ban });
      const request = { ...bearer('secret'), peer: '2001:db8::1' };
      expect(statuses(request, request, request, request)[3]).toBe(403);
      expect([await unban(subject), statuses(request)]).toEqual([true, [429]]);
    }
  });
});

describe('the blacklist', () => {
  it('takes ranges, and widens one IPv6 address to its prefix', async () => {
    const policy = plainPolicy({ key: 'bearer', limit: '9/1m' });
    await policy.ban('198.51.100.0/24', { reason: 'scraper' });
    await policy.ban('2001:DB8::1');
    expect(policy.statuses({ peer: '198.51.100.9' }, { peer: '2001:db8:0:ff::2' }, {})).toEqual([403, 403, 401]);
    expect(await collect(policy.bans())).toMatchObject([
      { key: '198.51.100.0/24', reason: 'scraper' },
      { key: '2001:db8::/56' },
    ]);
    await expect(policy.ban('198.51.100.0/33')).rejects.toMatchObject({ code: 'INVALID_ADDRESS' });
  });

  it('keeps text in clear only if it cannot be a credential', async () => {
    const rules = [
      { name: 'token', match: { path: '/token' }, key: 'bearer', limit: '9/1m' },
      { name: 'user', match: { path: '/user' }, key: 'query:id', limit: '9/1m' },
    ] as const;
    const policy = plainPolicy({ rules });
    await policy.ban('secret');
    await policy.ban('ann', { rule: 'user' });
    expect(policy.statuses(bearer('secret', '/token'), '/user?id=secret', '/user?id=ann')).toEqual([403, 403, 403]);
    const [hidden, clear] = (await collect(policy.bans())).map(({ key }) => key);
    expect([hidden, clear]).toEqual([expect.stringMatching(/^sha256:/), 'ann']);
    expect([await policy.unban(hidden), await policy.unban('ann'), await policy.unban('ann')]).toEqual([
      true,
      true,
      false,
    ]);
    expect(await collect(policy.bans())).toEqual([]);
  });

  it('keeps a credential out of the lists even if it is mistaken for a list key', async () => {
    const policy = plainPolicy({ key: ['bearer', 'ip'], limit: '9/1m' });
    await policy.ban('secret');
    expect(JSON.stringify(await collect(policy.bans()))).not.toContain('secret');
  });
});

describe('the allowlist', () => {
  it('exempts an address from limits, keys and the deny list until it expires', async () => {
    const policy = plainPolicy({ key: 'bearer', limit: '1/1m', deny: '198.51.100.0/24' });
    await policy.allow('192.0.2.1', { for: '1h' });
    await policy.allow('198.51.100.1');
    expect(policy.statuses(bearer('a'), bearer('a'), {}, { peer: '198.51.100.1' })).toEqual([200, 200, 200, 200]);
    expect(policy.ask(bearer('a')).headers()).toEqual({});
    policy.clock.now += 3_600_000;
    expect([await policy.disallow('198.51.100.1'), ...policy.statuses({}, { peer: '198.51.100.1' })]).toEqual([
      true,
      401,
      403,
    ]);
  });

  it('exempts a key from its own rules only', async () => {
    const rules = [
      { name: 'user', key: 'query:id', limit: '1/1m' },
      { name: 'address', limit: '2/1m' },
    ] as const;
    const policy = plainPolicy({ rules });
    await policy.allow('partner');
    expect(policy.statuses('/?id=partner', '/?id=partner', '/?id=partner')).toEqual([200, 200, 429]);
    expect(await collect(policy.allowlist())).toMatchObject([{ key: 'partner', kind: 'key' }]);
  });
});

describe('one key', () => {
  it('has its quota set and cleared with its usage kept, and is reset', async () => {
    const policy = plainPolicy({ key: 'bearer', limit: '1/1m' });
    const call = bearer('secret');
    policy.ask(call);
    await policy.setQuota('secret', 3);
    expect(await policy.inspect('api', 'secret')).toMatchObject({ allowed: true, limit: 3, remaining: 2 });
    expect(policy.ask(call).headers()['ratelimit-policy']).toBe('"api";q=3;w=60');
    await policy.clearQuota('api', 'secret');
    expect(policy.status(call)).toBe(429);
    await policy.reset('secret');
    expect(policy.status(call)).toBe(200);
  });

  it('needs a rule that exists, and a key of its kind', async () => {
    const policy = plainPolicy({ rules: ['a', 'b'].map((name) => ({ name, limit: '1/1m' })) });
    await expect(policy.reset('192.0.2.1')).rejects.toThrow(`name the rule before the key. The rules are 'a', 'b'.`);
    await expect(policy.reset('c', '192.0.2.1')).rejects.toThrow(`there is no rule 'c'`);
    await expect(policy.reset('a', 'ann')).rejects.toMatchObject({ code: 'INVALID_KEY' });
  });
});
