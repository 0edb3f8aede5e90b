import { Agent, type RequestOptions } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../support/ports.ts';
import { call, serve, statuses } from '../support/server.ts';

const rules = [{ name: 'login', match: { path: '/login', methods: 'POST', host: 'a.test' }, limit: '1/1m' }];

const NGINX = { 'x-original-method': 'POST', 'x-original-uri': '/Login?x', host: 'a.test', 'x-real-ip': '192.0.2.1' };
const OTHERS = {
  'x-forwarded-method': 'POST',
  'x-forwarded-uri': '/Login?x',
  'x-forwarded-host': 'a.test',
  'x-forwarded-for': '192.0.2.1',
};

const INGRESS = { 'x-original-method': 'POST', 'x-original-url': 'https://a.test/Login?x', 'x-real-ip': '192.0.2.1' };
const ENVOY = { host: 'a.test', 'x-forwarded-for': '192.0.2.1' };

/** Every header in which some proxy describes a request. */
const DESCRIBING = Object.keys({ ...NGINX, ...OTHERS, ...INGRESS }).filter((name) => name !== 'host');

const FORWARDED = { own: OTHERS, refusal: 429, peer: 'x-forwarded-for', unavailable: 503 };
const AUTH_REQUEST = { refusal: 403, peer: 'x-real-ip', unavailable: 403 };

describe.each([
  { path: '/nginx?ignored', ...AUTH_REQUEST, own: NGINX },
  { path: '/caddy?ignored', ...FORWARDED },
  { path: '/traefik?ignored', ...FORWARDED },
  { path: '/envoy/Login?x', ...FORWARDED, own: ENVOY, unavailable: 429 },
  { path: '/ingress-nginx?ignored', ...AUTH_REQUEST, own: INGRESS },
])('$path', ({ path, own, refusal, peer, unavailable }) => {
  const method = own === ENVOY ? 'POST' : 'GET';

  async function checker(settings = {}) {
    const { urls } = await serve({ check: { listen: 0 }, rules, ...settings });
    return (headers: Record<string, string>, options: RequestOptions = {}) =>
      call(urls.check!, { path, method, headers, ...options });
  }

  test(`decides the client's request, by the client's address`, async () => {
    const ask = await checker();
    expect(await ask(own)).toMatchObject({ status: 200, headers: { ratelimit: '"login";r=0;t=60' } });
    expect(await ask(own)).toMatchObject({ status: refusal, headers: { 'retry-after': expect.any(String) } });
    expect((await ask({ ...own, [peer]: '192.0.2.2' })).status).toBe(200);
    for (const [from, to] of [
      ['Login', 'other'],
      ['a.test', 'b.test'],
      ['POST', 'PUT'],
    ]) {
      const other = JSON.parse(JSON.stringify({ path, method, headers: own }).replace(from, to));
      expect((await ask(other.headers, other)).status).toBe(200);
    }
  });

  test(`reads no header of another proxy's`, async () => {
    const ask = await checker();
    const forged = (index: number) =>
      Object.fromEntries(DESCRIBING.filter((name) => !(name in own)).map((name) => [name, `192.0.2.${index + 9}`]));
    expect(await statuses(2, (index) => ask({ ...forged(index), ...own }))).toEqual([200, refusal]);
    expect(await ask(forged(0))).toMatchObject({ status: 400, body: expect.stringContaining('lacks the header') });
    expect((await ask({ ...own, [peer]: 'unknown' })).status).toBe(400);
  });

  test('looks past a trusted load balancer only', async () => {
    const ask = await checker({ trustedProxies: ['10.0.0.1'] });
    const via = (hop: string) => (index: number) =>
      ask({ ...own, 'x-real-ip': hop, 'x-forwarded-for': `192.0.2.${index}${peer === 'x-real-ip' ? '' : `, ${hop}`}` });
    expect(await statuses(2, via('10.0.0.1'))).toEqual([200, 200]);
    expect(await statuses(2, via('10.0.0.2'))).toEqual([200, refusal]);
  });

  test('needs the token if there is one', async () => {
    const ask = await checker({ check: { listen: 0, token: 'secret' } });
    expect((await ask(own)).status).toBe(401);
    expect((await ask({ ...own, 'x-weirgate-token': 'secret', authorization: 'Bearer client' })).status).toBe(200);
  });

  test('gives a 503 in a form that the proxy takes for a refusal', async () => {
    const redis = `redis://127.0.0.1:${await freePort()}`;
    const ask = await checker({ redis, rules: [{ ...rules[0], onStoreError: 'deny' }] });
    const { status, headers } = await ask(own);
    expect([status, Number(headers['x-weirgate-status'] ?? status)]).toEqual([unavailable, 503]);
    expect(headers['retry-after']).toMatch(/^\d+$/);
  });

  test('decides the check after one that states a length and has no body', async () => {
    const ask = await checker();
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    onTestFinished(() => agent.destroy());
    const send = () => ask({ ...own, 'content-length': '20' }, { agent });
    expect(await statuses(3, send)).toEqual([200, refusal, refusal]);
  });
});

describe('Envoy', () => {
  async function checker(rule: object) {
    const { urls } = await serve({ check: { listen: 0 }, rules: [{ name: 'a', limit: '1/1m', ...rule }] });
    return (path: string, headers = {}, method = 'POST') =>
      call(urls.check!, { path, method, headers: { ...ENVOY, 'content-length': 0, ...headers } });
  }

  test(`reaches no path of weirgate's own, and must give the client's`, async () => {
    const ask = await checker({});
    expect((await ask('/envoy/')).status).toBe(200);
    for (const path of ['/envoy/healthz', '/envoy/../healthz', '/envoy/../v1/take', '/envoy//nginx'])
      expect((await ask(path, {}, 'GET')).status).toBe(429);
    for (const path of ['/envoy', '/envoy?x'])
      expect(await ask(path)).toMatchObject({ status: 400, body: expect.stringContaining(`lacks the client's path`) });
    expect((await ask('/envoys')).status).toBe(404);
  });

  test('counts a form, which it states to be empty, under every method of its path', async () => {
    const ask = await checker({ match: { path: '/item', methods: 'DELETE' } });
    const post = (type: string) => () => ask('/envoy/item', { 'content-type': type });
    expect(await statuses(2, post('application/x-www-form-urlencoded'))).toEqual([200, 429]);
    expect(await statuses(2, post('application/json'))).toEqual([200, 200]);
  });

  test('refuses a key that it has joined from two, but not one that has commas of its own', async () => {
    const ask = await checker({ key: ['header:x-api-key', 'header:user-agent'] });
    const browser = { 'user-agent': 'Mozilla/5.0 (KHTML, like Gecko)' };
    expect((await ask('/envoy/', { ...browser, 'X-Api-Key': 'a' })).status).toBe(200);
    expect((await ask('/envoy/', { ...browser, 'X-Api-Key': 'a,b' })).status).toBe(400);
  });
});

test.each([
  'http://a.test?/login',
  'http://a.test#/login',
  'http://a.test:1@b.test/login',
  'http://a.test?x',
  '/login',
])('ingress-nginx is given a refusal, not a failure, for the URL %s', async (url) => {
  const { urls } = await serve({ check: { listen: 0 }, rules });
  const { status, headers } = await call(`${urls.check}/ingress-nginx`, {
    headers: { ...INGRESS, 'x-original-url': url },
  });
  expect([status, headers['x-weirgate-status']]).toEqual([403, '400']);
});

test('nginx is told the true status and body in headers', async () => {
  const { urls } = await serve({ check: { listen: 0 }, rules, body: { error: 'trop de requêtes 🙂' } });
  await call(`${urls.check}/nginx`, { headers: NGINX });
  const { headers, body } = await call(`${urls.check}/nginx`, { headers: NGINX });
  expect([headers['x-weirgate-status'], body]).toEqual(['429', '']);
  expect(JSON.parse(headers['x-weirgate-body'] as string)).toEqual({ error: 'trop de requêtes 🙂' });
});

test('forward-auth can be switched off', async () => {
  const { urls } = await serve({ check: { listen: 0, forwardAuth: false }, rules });
  expect((await call(`${urls.check}/nginx`, { headers: NGINX })).status).toBe(404);
});

test.each([
  ['Trop de requêtes\n', 'Trop de requêtes\n'],
  [{ padding: 'x'.repeat(9000) }, expect.stringContaining('The rate limit is used up')],
])('a body for nginx is JSON that fits in a header: %#', async (body, detail) => {
  const { urls } = await serve({ check: { listen: 0 }, limit: '1/1m', body });
  const headers = { 'x-original-method': 'GET', 'x-original-uri': '/', 'x-real-ip': '192.0.2.1' };
  await call(`${urls.check}/nginx`, { headers });
  const refusal = await call(`${urls.check}/nginx`, { headers });
  expect(JSON.parse(refusal.headers['x-weirgate-body'] as string)).toMatchObject({ status: 429, detail });
});

test('a proxy without the token is told which header it lacks', async () => {
  const { urls } = await serve({ check: { listen: 0, token: 'secret' }, limit: '1/1m' });
  expect(await call(`${urls.check}/nginx`)).toMatchObject({
    status: 401,
    body: expect.stringContaining('X-Weirgate-Token'),
  });
});
