import { describe, expect, it } from 'vitest';
import { plainPolicy } from './support/plain.ts';

const limit = '1000000/1s';
const DIGEST = /^sha256:[\w-]{22}$/;

describe('query', () => {
  it.each([
    ['/?user_id=42', '42'],
    ['/?a=1&user%5Fid=%342#x', '42'],
    ['http://host/?user_id=+42%20&other_user_id=1', '42'],
    ['/?user_id=caf%C3%A9+b', 'café b'],
    ['/?user_id=%zz', '%zz'],
    ['/?user_id=__proto__', '__proto__'],
    ['/?user_id=a=b', 'a=b'],
    ['/?user_id=', 'missing-key'],
    ['/?user_id', 'missing-key'],
    ['/user_id=1', 'missing-key'],
    ['/?a=user_id=1', 'missing-key'],
    ['/?user_id=a&user_id=b', 'ambiguous-key'],
    ['/?user_id=&user_id=b', 'ambiguous-key'],
    ['/?user_id&user_id=b', 'ambiguous-key'],
    ['/?user_id=a&user_id[]=b', 'ambiguous-key'],
    ['/?%5Buser_id%5D=b&user_id=a', 'ambiguous-key'],
    ['/?user_id=a&USER_ID=b', 'ambiguous-key'],
    ['/?User_id=b&x=1&user_id=a', 'ambiguous-key'],
    ['/?page=2&user_id=a.b&user_ids=%20', 'a.b'],
    ['/?user_id=a&user.id=b', 'ambiguous-key'],
  ])('%s gives %s', (url, key) => {
    expect(plainPolicy({ key: 'query:user_id', limit }).keyOf(url)).toBe(key);
  });

  it('refuses an ambiguous key even where a missing one is skipped', () => {
    const { statuses } = plainPolicy({ key: 'query:id', onMissingKey: 'skip', limit });
    expect(statuses('/', '/?id[]=1')).toEqual([200, 400]);
  });

  it('stores a long value, or one that poses as a digest, as a digest of its own', () => {
    const { keyOf } = plainPolicy({ key: 'query:id', limit });
    const long = keyOf(`/?id=${'x'.repeat(100_000)}`)!;
    expect(long).toMatch(DIGEST);
    expect(keyOf(`/?id=${long}`)).not.toBe(long);
  });
});

describe('credentials', () => {
  const jwt = 'eyJhbGciOiJIUzI1NiJ9.e30.c2lnbmF0dXJlLTE';

  it.each([
    [
      'bearer',
      'authorization',
      ['Bearer secret', 'bearer secret', 'BEARER \t secret ', 'Bearer secret more'],
      'Bearer Secret',
    ],
    [
      'bearer',
      'authorization',
      [`Bearer ${jwt}`, `Bearer ${jwt}=`, `Bearer ${jwt.replace(/E$/, 'F')}`],
      `Bearer ${jwt}x`,
    ],
    ['header:Authorization', 'authorization', ['Basic YTpiYw==', 'basic  YTpiYw', 'Basic YTpiYx=='], 'Basic YTpiZA=='],
    ['header:Authorization', 'authorization', ['Token secret', 'TOKEN   secret'], 'Token other'],
    ['header:X-Api-Key', 'x-api-key', ['secret', ' secret '], 'secreT'],
    [
      'cookie:sid',
      'cookie',
      ['sid=secret', 'a=1;sid="secret"', 'sid = %73ecret; b', 'sid=secret; sid=secret'],
      'sid=s',
    ],
  ])('%s has one digest for the spellings of %s: %j', (key: any, header, spellings, other) => {
    const { keyOf } = plainPolicy({ key, limit });
    const keys = new Set(spellings.map((value) => keyOf({ headers: { [header]: value } })));
    expect([...keys]).toEqual([expect.stringMatching(DIGEST)]);
    expect(keys.has(keyOf({ headers: { [header]: other } }))).toBe(false);
  });

  it('finds no key in another scheme, and no single key in two cookies', () => {
    expect(plainPolicy({ key: 'bearer', limit }).keyOf({ headers: { authorization: 'Basic YQ==' } })).toBe(
      'missing-key',
    );
    expect(plainPolicy({ key: 'cookie:sid', limit }).keyOf({ headers: { cookie: 'sid=a; sid=b' } })).toBe(
      'ambiguous-key',
    );
  });

  it('follows publicKey either way', () => {
    expect(plainPolicy({ key: 'header:org', publicKey: true, limit }).keyOf({ headers: { org: 'acme' } })).toBe('acme');
    expect(plainPolicy({ key: 'query:api_key', publicKey: false, limit }).keyOf('/?api_key=secret')).toMatch(DIGEST);
  });
});

describe('parameters', () => {
  it.each([
    ['/users/Ann/files', 'Ann'],
    ['/users/%41nn;v=2/files', 'Ann'],
    ['/users/ann/../bob/files', 'ambiguous-key'],
  ])('%s gives %s', (url, key) => {
    expect(plainPolicy({ match: { path: '/users/:id/*' }, key: 'param:id', limit }).keyOf(url)).toBe(key);
  });
});

describe('functions and lists', () => {
  it.each([
    ['u1', 'u1'],
    [0, '0'],
    [7n, '7'],
    [undefined, 'missing-key'],
    [null, 'missing-key'],
    ['', 'missing-key'],
    [['a', 'b'], 'ambiguous-key'],
    [{ a: 'b' }, 'ambiguous-key'],
  ])('reads a returned %o as %s', (value: any, key) => {
    expect(plainPolicy({ key: () => value, limit }).keyOf('/')).toBe(key);
  });

  it('keeps the parts of a list apart, and needs them all', () => {
    const { keyOf } = plainPolicy({ key: ['query:a', 'query:b'], limit });
    expect(keyOf('/?a=x|y&b=z')).not.toBe(keyOf('/?a=x&b=y|z'));
    expect(keyOf('/?a=x')).toBe('missing-key');
  });

  it('finds the same counter from what a client sent and from what is shown', () => {
    const { keyOf, policy } = plainPolicy({ key: ['bearer', 'ip', 'query:q'], limit });
    const key = keyOf({ url: '/?q=a|b', peer: '2001:db8::1', headers: { authorization: 'Bearer secret' } })!;
    expect(key).not.toContain('secret');
    expect(policy.rules[0].locate('secret|2001:DB8::2|a%7Cb').key).toBe(key);
    expect(policy.rules[0].locate(key).key).toBe(key);
  });

  it(`counts by address under onMissingKey: 'ip', where no key can spend that quota`, () => {
    const { statuses, ask } = plainPolicy({ key: 'query:id', onMissingKey: 'ip', limit: '1/1m' });
    expect(statuses('/?id=192.0.2.1', '/', '/', { peer: '192.0.2.2' })).toEqual([200, 200, 429, 200]);
    expect(ask().headers().ratelimit).toBe('"api";r=0;t=60');
  });
});
