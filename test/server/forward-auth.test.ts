import { describe, expect, test } from 'vitest';
import { call, serve, statuses } from '../support/server.ts';

const rules = [{ name: 'login', match: { path: '/login', methods: 'POST', host: 'a.test' }, limit: '1/1m' }];

const NGINX = { 'x-original-method': 'POST', 'x-original-uri': '/Login?x', host: 'a.test', 'x-real-ip': '192.0.2.1' };
const OTHERS = {
  'x-forwarded-method': 'POST',
  'x-forwarded-uri': '/Login?x',
  'x-forwarded-host': 'a.test',
  'x-forwarded-for': '192.0.2.1',
};

describe.each([
  { proxy: 'nginx', own: NGINX, foreign: OTHERS, refusal: 403, peer: 'x-real-ip', target: 'x-original-uri' },
  { proxy: 'caddy', own: OTHERS, foreign: NGINX, refusal: 429, peer: 'x-forwarded-for', target: 'x-forwarded-uri' },
  { proxy: 'traefik', own: OTHERS, foreign: NGINX, refusal: 429, peer: 'x-forwarded-for', target: 'x-forwarded-uri' },
])('$proxy', ({ proxy, own, foreign, refusal, peer, target }) => {
  async function checker(settings = {}) {
    const { urls } = await serve({ check: { listen: 0 }, rules, ...settings });
    return (headers: Record<string, string>) => call(`${urls.check}/${proxy}?ignored`, { headers });
  }

  test(`decides the client's request, by the client's address`, async () => {
    const ask = await checker();
    expect(await ask(own)).toMatchObject({ status: 200, headers: { ratelimit: '"login";r=0;t=60' } });
    expect(await ask(own)).toMatchObject({ status: refusal, headers: { 'retry-after': expect.any(String) } });
    expect((await ask({ ...own, [peer]: '192.0.2.2' })).status).toBe(200);
    expect((await ask({ ...own, [target]: '/other' })).status).toBe(200);
  });

  test(`reads no header of another proxy's`, async () => {
    const ask = await checker();
    const forged = (index: number) =>
      Object.fromEntries(Object.keys(foreign).map((name) => [name, `192.0.2.${index + 9}`]));
    expect(await statuses(2, (index) => ask({ ...forged(index), ...own }))).toEqual([200, refusal]);
    expect(await ask(foreign)).toMatchObject({ status: 400, body: expect.stringContaining('lacks the header') });
    expect((await ask({ ...own, [peer]: 'unknown' })).status).toBe(400);
  });

  test('looks past a trusted load balancer only', async () => {
    const ask = await checker({ trustedProxies: ['10.0.0.1'] });
    const via = (hop: string) => (index: number) =>
      ask({ ...own, 'x-real-ip': hop, 'x-forwarded-for': `192.0.2.${index}${proxy === 'nginx' ? '' : `, ${hop}`}` });
    expect(await statuses(2, via('10.0.0.1'))).toEqual([200, 200]);
    expect(await statuses(2, via('10.0.0.2'))).toEqual([200, refusal]);
  });

  test('needs the token if there is one', async () => {
    const ask = await checker({ check: { listen: 0, token: 'secret' } });
    expect((await ask(own)).status).toBe(401);
    expect((await ask({ ...own, 'x-weirgate-token': 'secret', authorization: 'Bearer client' })).status).toBe(200);
  });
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
