import { posix } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Match } from '../../src/http/options.ts';
import { plainPolicy } from './support/plain.ts';

const limit = '1000000/1s';
const matches = (match: Match) => {
  const { rulesFor } = plainPolicy({ match, limit });
  return (request: Parameters<typeof rulesFor>[0]) => rulesFor(request).length === 1;
};

describe('paths', () => {
  it.each([
    ['/login', ['/LOGIN', '/login//', '///login', '/./login', '/a/%2e%2E/login', '/../login', '/login#x', '/login/.']],
    ['/login', ['/login;jsessionid=1', '/a/..;/login', '/\\login', '/a\\..\\login', '//host/login', '/a%2f..%2flogin']],
    ['/login', ['HTTP://user@host:80/login?a', '/a//../login', '/a/b/..//../login']],
    ['/api/login', ['/api%2Flogin', '/api;v=1/login', '/api/login;a/b', '/api/x//../../login']],
    ['/', ['/', '//', '/?a', 'http://host', 'http://host?a', '/a/..']],
    ['/café', ['/caf%C3%A9', '/CAF%c3%89', '/caf\xc3\xa9']],
    ['/verify/:id', ['/verify/1', '/verify/a%2Fb', '/verify/..', '/verify/%zz', '/verify/1/']],
    ['/reports/*', ['/reports', '/reports/', '/reports/a/b', '/reports/../public']],
    ['/a/*/c', ['/a/b/c', '/a//c']],
    ['/v1/things:batch', ['/v1/things:batch', '/v1/things%3Abatch']],
    ['*', ['/', '*', '/a/b']],
  ])('%s takes in %j', (path, targets) => {
    expect(targets.filter(matches({ path }))).toEqual(targets);
  });

  it.each([
    ['/login', ['/', '/logins', '/login/a', '/a/login', '/a?/login', '/%256cogin', 'http://login/']],
    ['/verify/:id', ['/verify', '/verify/', '/verify/1/2']],
    ['/reports/*', ['/reportsx', '/a/reports']],
    ['/constructor', ['/__proto__', '/toString']],
  ])('%s leaves out %j', (path, targets) => {
    expect(targets.filter(matches({ path }))).toEqual([]);
  });

  it('charges a rule once, however many ways the request fits it', () => {
    const { statuses } = plainPolicy({ match: { path: ['/verify/:id', '/verify/*'] }, limit: '3/1m' });
    expect(statuses('/verify/1', '//verify/./2', '/verify/3', '/verify/4')).toEqual([200, 200, 200, 429]);
  });

  it('finds the few that apply among a thousand rules, in their order', () => {
    const rules = Array.from({ length: 1000 }, (_, at) => ({ name: `r${at}`, match: { path: `/r${at}/:id` }, limit }));
    const { rulesFor } = plainPolicy({ rules: [...rules, { name: 'all', limit }] });
    expect(rulesFor('/r777/1')).toEqual(['r777', 'all']);
  });

  it('takes in any respelling, on the same counter', () => {
    const { keyOf } = plainPolicy({ match: { path: '/api/users/:id' }, key: 'param:id', limit });
    const encoded = (character: string) => `%${character.charCodeAt(0).toString(16)}`;
    const word = (text: string) =>
      fc
        .tuple(...Array.from(text, (one) => fc.constantFrom(one, one.toUpperCase(), encoded(one))))
        .map((all) => all.join(''));
    const slash = fc.constantFrom('/', '/', '//', '/./', '/%2e/', '\\');
    const parts = [
      fc.constantFrom('', 'http://example.com'),
      fc.constantFrom('/', '//', '/x/../', '/../'),
      word('api'),
      slash,
      word('users'),
      fc.constantFrom('/', '//', '\\'),
      word('42'),
      fc.constantFrom('', '/', '//', '?a=/b', ';a=b', '#a'),
    ];
    fc.assert(
      fc.property(fc.tuple(...parts), (all) => keyOf(all.join('')) === '42'),
      { seed: 1, numRuns: 2000 },
    );
  });

  it('applies whenever a URL parser or a normalising proxy arrives at the path', () => {
    const applies = matches({ path: '/a/b' });
    const piece = fc.constantFrom('/', '/', '/a', '/b', '/a/b', '/..', '/.', '/%2e%2e', '\\', '%2f', 'a', 'b');
    let arrivals = 0;
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 6 }), (pieces) => {
        const target = `/${pieces.join('')}`;
        const parsed = URL.canParse(target, 'http://host') ? new URL(target, 'http://host').pathname : '';
        const arrives = [parsed, posix.normalize(decodeURIComponent(target))].some((path) => /^\/a\/b\/?$/.test(path));
        if (arrives) arrivals++;
        return !arrives || applies(target);
      }),
      { seed: 2, numRuns: 10_000 },
    );
    expect(arrivals).toBeGreaterThan(200);
  });

  it('counts any target at all under a rule for everything', () => {
    const rules = [
      { name: 'all', limit },
      { name: 'some', match: { path: '/:a/b/*', host: '*.example.com' }, limit },
    ];
    const { rulesFor } = plainPolicy({ rules });
    const text = fc.string({ unit: fc.constantFrom(...'/\\.%2eEf;?#:@[]ab\0\xff\ud800'.split('')), maxLength: 30 });
    fc.assert(
      fc.property(text, text, (url, host) => rulesFor({ url, headers: { host } })[0] === 'all'),
      { seed: 3, numRuns: 2000 },
    );
  });
});

describe('methods', () => {
  const preflight = {
    method: 'OPTIONS',
    headers: { origin: 'https://a.example', 'access-control-request-method': 'PUT' },
  };

  it('reads them in any case', () => {
    const applies = matches({ methods: ['get', 'Post'] });
    expect(['GET', 'HEAD', 'POST', 'PUT'].map((method) => applies({ method }))).toEqual([true, true, true, false]);
  });

  it('charges a preflight only if the rule names OPTIONS, and any other OPTIONS always', () => {
    expect(matches({})(preflight)).toBe(false);
    expect(matches({ methods: 'OPTIONS' })(preflight)).toBe(true);
    expect(matches({})({ method: 'OPTIONS' })).toBe(true);
  });
});

describe('hosts', () => {
  it('ignores case, port and a final dot', () => {
    const applies = matches({ host: ['API.example.com', '*.apps.example', '[::1]', 'bücher.example'] });
    const inside = [
      'api.example.com',
      'Api.Example.com.:8443',
      'a.b.apps.example',
      '[::1]:80',
      'xn--bcher-kva.example',
    ];
    const outside = ['example.com', 'x.api.example.com', 'apps.example', 'myapps.example', ''];
    expect([...inside, ...outside].filter((host) => applies({ headers: { host } }))).toEqual(inside);
  });

  it('heeds every host that the application might route by', () => {
    const applies = matches({ host: 'api.example.com' });
    expect(applies({ url: 'http://api.example.com/', headers: { host: 'other' } })).toBe(true);
    expect(applies({ url: 'http://other/', headers: { host: 'api.example.com' } })).toBe(true);
    expect(applies({ headers: { host: 'other', 'x-forwarded-host': 'api.example.com, b' } })).toBe(true);
    expect(applies({ headers: { host: 'api.example.com', 'x-forwarded-host': 'other' } })).toBe(true);
  });
});
