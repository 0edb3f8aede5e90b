import { describe, expect, it } from 'vitest';
import { plainPolicy } from './support/plain.ts';

const rule = (name: string, match: object, more = {}) => ({ name, match, limit: '999/1m', ...more });
const post = (url: string, headers = {}) => ({ method: 'POST', url, headers });

describe('a POST that stands for another method', () => {
  const rules = [rule('delete', { methods: 'DELETE' }), rule('post', { methods: 'POST' })];

  it.each([
    post('/', { 'x-http-method-override': 'DELETE' }),
    post('/', { 'x-http-method': ' delete' }),
    post('/', { 'x-method-override': 'PUT, DELETE' }),
    post('/', { x_http_method_override: 'DELETE' }),
    post('/', { 'x-http-method-override': 'POST', 'x-http-method': 'DELETE' }),
    post('/?_method=delete'),
    post('/?_method=POST&%5Fm%65thod=DEL%45TE'),
    post('/?.method=DELETE'),
  ])('meets the rules of both: %j', (request) => {
    expect(plainPolicy({ rules }).rulesFor(request)).toEqual(['delete', 'post']);
  });

  it('is only ever a POST', () => {
    const { rulesFor } = plainPolicy({ rules });
    expect(rulesFor({ headers: { 'x-http-method-override': 'DELETE' } })).toEqual([]);
    expect(rulesFor(post('/?method=DELETE', { 'content-type': 'application/json' }))).toEqual(['post']);
  });

  it('with a form that cannot be read meets the rules for its very path, and no wider ones', () => {
    const { rulesFor } = plainPolicy({ rules: [...rules, rule('item', { path: '/items/:id', methods: 'DELETE' })] });
    const form = { 'content-type': 'application/x-www-form-urlencoded' };
    expect([rulesFor(post('/items/7', form)), rulesFor(post('/login', form))]).toEqual([['post', 'item'], ['post']]);
  });
});

describe('patterns', () => {
  it.each([
    '/users/<id>',
    '/users/<int:id>',
    '/users/[id]',
    '/docs/[...slug]',
    '/api/(v1|v2)/login',
    '/sessions(.:format)',
    '/sessions.:format',
    '/flights/from-:city',
    '/login$',
    '/users/$userId',
    '/api/.*',
    '/api/.+',
    '/api/...',
    '/users/%s',
    '/files/*.json',
    '/a.*/b',
  ])('%s is refused, with our notation', (path) => {
    expect(() => plainPolicy({ match: { path }, limit: '1/s' })).toThrow(/\/users\/:id\/\*.*\.\*/);
  });

  it.each([
    ['/v1/things:batchGet', '/v1/things:batchGet'],
    ['/odata/$metadata', '/odata/$metadata'],
    ['/Products%281%29', '/Products(1)'],
    ['/a,b', '/a,b'],
  ])('%s is text', (path, url) => {
    expect(plainPolicy({ match: { path }, limit: '1/s' }).rulesFor(url)).toEqual(['api']);
  });

  it('.* takes in any format, or none', () => {
    const { rulesFor } = plainPolicy({ match: { path: '/sessions.*' }, limit: '99/s' });
    const fits = (url: string) => rulesFor(url).length > 0;
    const yes = ['/sessions', '/sessions.json', '/Sessions.XML/', '/sessions%2Ejson', '/sessions.json.gz'];
    expect([...yes, '/sessionsx', '/sessions.json/1', '/sessions/1.json'].filter(fits)).toEqual(yes);
  });

  it('a format earns a parameter no fresh quota', () => {
    const { statuses } = plainPolicy({ match: { path: '/users/:id.*' }, key: 'param:id', limit: '1/1m' });
    expect(statuses('/users/7', '/users/7.json', '/users/8.json')).toEqual([200, 429, 200]);
  });
});

describe('except', () => {
  const exempt = (except: object) => {
    const { rulesFor } = plainPolicy({ except, rules: [{ name: 'all', limit: '999/1m' }] });
    return (request: Parameters<typeof rulesFor>[0]) => rulesFor(request).length === 0;
  };

  it('exempts a path only if every reading of it fits', () => {
    const yes = ['/healthz', '/healthz?x=/a', '/static', '/static/a/b.css', '/static/a/../b', '/up/', '/f.json'];
    const no = ['/healthz/', '/HEALTHZ', '/%68ealthz', '//healthz', '/healthz;x', '/a/../healthz', '/up', '/'];
    const escapes = ['/static/../api', '/static/..%2fapi', '/static/%2e%2e/api', '/static/..;/api', '/static/..\\a'];
    const isExempt = exempt({ path: ['/healthz', '/static/*', '/up/', '/f.*'] });
    expect([...yes, ...no, ...escapes, '/f.x%2f..%2fapi'].filter(isExempt)).toEqual(yes);
  });

  it('needs every method and every host to fit', () => {
    const isExempt = exempt([{ path: '/hook', methods: 'POST' }, { host: '*.internal.test' }]);
    const host = 'a.internal.test';
    expect([post('/hook'), { headers: { host } }].map(isExempt)).toEqual([true, true]);
    const others = [
      '/hook',
      post('/hook?_method=DELETE'),
      post('/hook', { 'content-type': 'multipart/form-data' }),
      { headers: { host: 'api.test', 'x-forwarded-host': host } },
      { url: 'http://api.test/', headers: { host } },
    ];
    expect(others.filter(isExempt)).toEqual([]);
  });

  it('on a rule leaves the others, needs no key, and lifts no ban', async () => {
    const rules = [rule('keyed', {}, { key: 'bearer', except: { path: '/login' } }), rule('all', {})];
    const { rulesFor, status, ban } = plainPolicy({ except: { path: '/healthz' }, rules });
    expect([rulesFor('/login'), rulesFor('/healthz'), status('/')]).toEqual([['all'], [], 401]);
    await ban('192.0.2.1');
    expect(status('/healthz')).toBe(403);
  });

  it('is not widened by a field that has no value', () => {
    expect(() => plainPolicy({ except: { path: undefined, methods: 'GET' }, limit: '1/s' })).toThrow(
      /^except.path: this has no value/,
    );
  });

  it.each([{}, { path: '*' }, { path: ['/a', '/*'] }, []])('%j is a mistake', (except) => {
    expect(() => plainPolicy({ except, limit: '1/s' })).toThrow(/^except: (this would exempt every|the list is empty)/);
  });
});
