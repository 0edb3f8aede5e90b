import { describe, expect, it, vi } from 'vitest';
import { memoryStore } from '../../src/index.ts';
import { type Call, latch } from './support/client.ts';
import { frameworks, lambdas, serve } from './support/frameworks.ts';

const frozen = () => memoryStore({ clock: () => 1_800_000_000_000 });
const from = (forwarded: string): [string, Call] => ['/', { headers: { 'x-forwarded-for': forwarded } }];
const oneSlot = { key: 'global', limit: { algorithm: 'concurrency', max: 1 } } as const;
const until = (check: () => unknown) => vi.waitFor(check, { timeout: 10_000, interval: 5 });

describe.each(Object.entries({ ...frameworks, ...lambdas }))('%s', (_, framework) => {
  it('admits up to the limit, then answers 429 with a problem', async () => {
    const app = await serve(framework, { store: frozen(), name: 'api', limit: '2/1m' });
    const [first, , third] = [await app.send(), await app.send(), await app.send()];
    expect(first).toMatchObject({ status: 200, body: 'ok' });
    expect(first.headers).toMatchObject({ ratelimit: '"api";r=1;t=60', 'ratelimit-policy': '"api";q=2;w=60' });
    expect(first.headers['retry-after']).toBeUndefined();
    expect(third.status).toBe(429);
    expect(third.headers).toMatchObject({
      'retry-after': '60',
      ratelimit: '"api";r=0;t=60',
      'content-type': 'application/problem+json',
    });
    expect(JSON.parse(third.body)).toMatchObject({
      type: 'https://iana.org/assignments/http-problem-types#quota-exceeded',
      status: 429,
      'violated-policies': ['api'],
    });
    expect(app.handled).toHaveLength(2);
  });

  it('counts different missing paths, and no others', async () => {
    const rule = { distinct: 'path', limit: '2/1m', countStatuses: [404] } as const;
    const app = await serve(framework, rule, (url) => ({ status: url.includes('lost') ? 404 : 200 }));
    const paths = ['/a', '/lost1', '/b', '/c', '/lost1?x', '/lost2', '/lost3', '/lost1'];
    expect(await app.statuses(...paths)).toEqual([200, 404, 200, 200, 404, 404, 429, 404]);
  });

  it('counts by a query parameter, and answers 400 if it is missing or repeated', async () => {
    const app = await serve(framework, { key: 'query:user_id', limit: '1/1m' });
    const paths = ['/?user_id=a', '/?user_id=%61', '/?user_id=b', '/', '/?user_id=c&user_id=d'];
    expect(await app.statuses(...paths)).toEqual([200, 429, 200, 400, 400]);
  });

  it('believes only what trusted proxies say of the client', async () => {
    const direct = await serve(framework, { limit: '1/1m', trustedProxies: '10.0.0.0/8' });
    expect(await direct.statuses(from('192.0.2.1'), from('192.0.2.2'))).toEqual([200, 429]);
    const proxied = await serve(framework, { limit: '1/1m', trustedProxies: 'loopback' });
    const calls = [from('192.0.2.1:5001'), from('198.51.100.7, 192.0.2.1:5002'), from('192.0.2.2')];
    expect(await proxied.statuses(...calls)).toEqual([200, 429, 200]);
  });

  it('applies a rule to every spelling of its path', async () => {
    const app = await serve(framework, { match: { path: '/login' }, limit: '1/1m' });
    const spellings = ['/Login', '/login/', '//login', '/a/../login', '/%6cogin', '/login?x', `${app.url}/login`];
    expect(await app.statuses('/login', ...spellings)).toEqual([200, ...spellings.map(() => 429)]);
    expect(await app.statuses('/logins', '/a/login')).toEqual([200, 200]);
    expect((await app.send('/%zz')).status).toBeLessThan(500);
  });

  it('charges HEAD as GET, and no preflight', async () => {
    const app = await serve(framework, {
      rules: [
        { match: { path: '/page', methods: 'GET' }, limit: '1/1m' },
        { match: { path: '/other' }, limit: '1/1m' },
      ],
    });
    expect(await app.statuses(['/page', { method: 'HEAD' }], '/page')).toEqual([200, 429]);
    const headers = { origin: 'https://app.example', 'access-control-request-method': 'GET' };
    await app.statuses(['/other', { method: 'OPTIONS', headers }], ['/other', { method: 'OPTIONS', headers }]);
    expect(await app.statuses('/other', '/other')).toEqual([200, 429]);
  });

  it('counts a POST under the method that it stands for', async () => {
    const app = await serve(framework, { match: { methods: 'DELETE' }, limit: '3/1m' });
    const form = (body: string) => ({
      method: 'POST',
      headers: { 'content-type': 'application/x-www-form-urlencoded' },
      body,
    });
    const overridden = { method: 'POST', headers: { 'x-http-method-override': 'DELETE' } };
    const calls = [form('a=1'), overridden, form('_method=delete'), overridden, form('_method=DELETE'), form('a=1')];
    expect(await app.statuses(...calls.map((call): [string, Call] => ['/', call]))).toEqual([
      200, 200, 200, 200, 429, 200,
    ]);
  });

  it('exempts what is excepted', async () => {
    const app = await serve(framework, { except: { path: '/healthz' }, limit: '1/1m' });
    expect(await app.statuses('/healthz', '/', '/healthz', '/healthz/../a')).toEqual([200, 200, 200, 429]);
  });

  it('lets another origin read a refusal and its headers', async () => {
    const app = await serve(framework, { limit: '1/1m' });
    await app.send();
    const { status, headers } = await app.send('/', { headers: { origin: 'https://app.example' } });
    expect([status, headers['access-control-allow-origin']]).toEqual([429, '*']);
    const exposed = headers['access-control-expose-headers']!.split(/, ?/);
    expect(exposed.sort()).toEqual(['ratelimit', 'ratelimit-policy', 'retry-after', 'x-own']);
  });

  it('applies two limiters on separate counters, and tells of both', async () => {
    const store = frozen();
    const app = await serve(framework, [
      { store, limit: '5/1m' },
      { store, limit: '2/1m' },
    ]);
    expect((await app.send()).headers.ratelimit).toMatch(/^"[^"]+";r=1;t=60, "[^"]+";r=4;t=60$/);
    await app.send();
    const { status, headers } = await app.send();
    expect([status, headers['ratelimit-policy']]).toEqual([429, expect.stringMatching(/^"[^"]+";q=2;w=60$/)]);
  });

  it('refuses denied and banned addresses on every route', async () => {
    const policy = { trustedProxies: 'loopback', deny: '203.0.113.0/24', match: { path: '/api' }, limit: '1/1m' };
    const app = await serve(framework, { ...policy, store: frozen() });
    await app.controls.ban('192.0.2.1', { for: '1h' });
    expect(await app.statuses(from('203.0.113.9'), from('192.0.2.1'), from('192.0.2.2'))).toEqual([403, 403, 200]);
    expect((await app.send(...from('192.0.2.1'))).headers['retry-after']).toBe('3600');
    await app.controls.unban('192.0.2.1');
    expect(await app.statuses(from('192.0.2.1'))).toEqual([200]);
  });

  it('sends nothing for a shadow rule', async () => {
    const onShadowRefused = vi.fn();
    const app = await serve(framework, { mode: 'shadow', limit: '1/1m', onShadowRefused });
    await app.send();
    const { status, headers } = await app.send();
    expect([status, headers['retry-after'], headers.ratelimit]).toEqual([200, undefined, undefined]);
    expect(onShadowRefused).toHaveBeenCalledTimes(1);
  });

  it('replaces the body', async () => {
    const body = ({ reason }: { reason: string }) => (reason === 'limited' ? { error: 'slow down' } : 'Who are you?');
    const app = await serve(framework, { key: 'query:id', limit: '1/1m', body });
    await app.send('/?id=1');
    const [json, text] = [await app.send('/?id=1'), await app.send('/')];
    expect([json.status, json.headers['content-type'], json.body]).toEqual([
      429,
      'application/json',
      '{"error":"slow down"}',
    ]);
    expect([text.status, text.headers['content-type'], text.body]).toEqual([
      400,
      'text/plain; charset=utf-8',
      'Who are you?',
    ]);
  });

  it.each([
    ['throws', () => JSON.parse('{')],
    ['rejects', () => Promise.reject(new Error('no session'))],
    ['rejects with nothing', () => Promise.reject(undefined)],
  ])('answers 500, and runs no handler, if a function %s', async (_, key) => {
    for (const spy of [vi.spyOn(process, 'emitWarning'), vi.spyOn(console, 'error')]) spy.mockImplementation(() => {});
    const app = await serve(framework, { key, limit: '9/1m' });
    expect([await app.statuses('/'), app.handled]).toEqual([[500], []]);
    vi.restoreAllMocks();
  });

  it('runs the handler five times for fifty wrong passwords at once', async () => {
    const held = latch();
    const app = await serve(framework, { limit: '5/15m', countStatuses: [401] }, async () => {
      await held.wait();
      return { status: 401 };
    });
    const calls = Array.from({ length: 50 }, () => app.send());
    await until(() => expect(held.entered).toBe(5));
    held.open();
    expect((await Promise.all(calls)).filter(({ status }) => status === 429)).toHaveLength(45);
    expect([await app.statuses('/'), app.handled.length]).toEqual([[429], 5]);
  });

  it('refunds other statuses', async () => {
    const app = await serve(framework, { limit: '2/15m', countStatuses: [401] });
    expect(await app.statuses('/', '/', '/')).toEqual([200, 200, 200]);
  });

  it('settles the real cost from a header, or from the handler', async () => {
    const policy = { limit: '1000/1h', cost: 100, costHeader: 'X-Cost' };
    const app = await serve(framework, policy, async (url, decision) =>
      url === '/header' ? { headers: { 'x-cost': '7' } } : url === '/settle' ? decision!.settle(30) : undefined,
    );
    await app.statuses('/header', '/settle', '/neither');
    expect((await app.controls.inspect('127.0.0.1')).remaining).toBe(1000 - 7 - 30 - 100);
  });

  it('releases a slot when the handler answers or fails', async () => {
    vi.spyOn(console, 'error').mockImplementation(() => {});
    const app = await serve(framework, oneSlot, (url) => (url === '/fail' ? JSON.parse('{') : undefined));
    expect(await app.statuses('/', '/fail', ['/', { method: 'HEAD' }], '/')).toEqual([200, 500, 200, 200]);
    vi.restoreAllMocks();
  });
});

describe.each(Object.entries(frameworks))('%s, on a connection', (_, framework) => {
  it('answers 400 to a repeated credential', async () => {
    const app = await serve(framework, { key: ['header:x-api-key', 'bearer'], limit: '9/1m' });
    const call = (key: unknown, authorization: unknown): [string, Call] => [
      '/',
      { headers: { 'x-api-key': key, Authorization: authorization } as any },
    ];
    const calls = [call('a', 'Bearer a'), call(['a', 'b'], 'Bearer a'), call('a', ['Bearer a', 'Bearer b'])];
    expect(await app.statuses(...calls)).toEqual([200, 400, 400]);
  });

  it('refunds other statuses, but not a request that was given up', async () => {
    const held = latch();
    const app = await serve(framework, { limit: '5/15m', countStatuses: [401] }, (url) =>
      url === '/slow' ? held.wait() : undefined,
    );
    await Promise.all(Array.from({ length: 20 }, () => app.send()));
    expect(await app.statuses('/')).toEqual([200]);
    const client = app.pipeline('/slow');
    await until(() => expect(held.entered).toBe(1));
    await client.hangUp();
    await app.send();
    held.open();
    await app.send();
    expect((await app.controls.inspect('127.0.0.1')).remaining).toBe(4);
  });

  it.each([1, 3])('keeps the slots of %i pipelined requests past a hang-up, until their handlers end', async (max) => {
    const held = latch();
    const app = await serve(framework, { ...oneSlot, limit: { ...oneSlot.limit, max } }, () => held.wait());
    const client = app.pipeline(...Array<string>(max).fill('/'));
    await until(() => expect(held.entered).toBe(max));
    await client.hangUp();
    expect(await app.statuses('/', '/')).toEqual([429, 429]);
    held.open();
    await until(async () => expect((await app.controls.inspect('global')).remaining).toBe(max));
  });
});

it.each(Object.entries(frameworks))(
  `%s: a login's cookie earns its browser a counter of its own`,
  async (_, framework) => {
    const rule = { key: 'query:user', limit: '1/1m', countStatuses: [401], knownDevices: 'query:user' } as const;
    const app = await serve(framework, rule, (url) =>
      url.includes('wrong') ? { status: 401 } : { headers: { 'set-cookie': 'session=1' } },
    );
    const cookies = (await app.send('/?user=a')).headers['set-cookie']!;
    expect(cookies).toEqual(['session=1', expect.stringMatching(/^weirgate-device=.*HttpOnly/)]);
    const known = { headers: { cookie: cookies[1].split(';')[0] } };
    expect((await app.send('/wrong?user=a')).headers['set-cookie']).toBeUndefined();
    expect(await app.statuses('/?user=a', ['/?user=a', known])).toEqual([429, 200]);
  },
);
