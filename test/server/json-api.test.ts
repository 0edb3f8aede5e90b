import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, inject, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { remoteApi } from '../../src/admin/remote.ts';
import { UsedSerials } from '../../src/server/check/serials.ts';
import { ownRedis } from '../support/faults.ts';
import { startProxy } from '../support/proxy.ts';
import { admitted, times } from '../support/stores.ts';
import { startRedis } from '../support/redis.ts';
import { call, configOf, eventually, post, ROOT, serve, startUpstream } from '../support/server.ts';

const check = { listen: 0, forwardAuth: false };
const sharedRedis = () => ({ url: inject('redisUrl'), prefix: randomUUID(), timeout: '10s' });

async function api(settings: object) {
  const server = await serve({ check, ...settings });
  const send = (verb: string, body: unknown, headers = {}) => post(`${server.urls.check}/v1/${verb}`, body, headers);
  const decide =
    (verb: string) =>
    async (fields = {}) =>
      (await send(verb, { rule: 'a', key: 'k', ...fields })).json;
  return { server, send, take: decide('take'), peek: decide('peek') };
}

describe('take', () => {
  test('counts different values, and takes one back by its receipt', async () => {
    const { send, take } = await api({ rules: [{ name: 'a', limit: '1/1m', distinct: 'body:user', fold: true }] });
    await send('settle', { receipt: (await take({ distinct: 'bob' })).receipt, cost: 0 });
    const answers = [await take({ distinct: 'Ann' }), await take({ distinct: 'ann' }), await take({ distinct: 'bob' })];
    expect([answers.map(({ allowed }) => allowed), (await take()).status]).toEqual([[true, true, false], 400]);
  });

  test('answers 200 with the decision, allowed or not', async () => {
    const { send, take, peek } = await api({ rules: [{ name: 'a', limit: '10/1m' }] });
    const status = { limit: 10, remaining: 2, resetMs: 60_000 };
    expect(await take({ cost: 8, quota: null })).toEqual({
      ...status,
      allowed: true,
      retryAfterMs: 0,
      limits: { default: status },
      degraded: false,
      receipt: expect.any(String),
    });
    const refusal = await send('take', { rule: 'a', key: 'k', cost: 5 });
    expect(refusal).toMatchObject({ status: 200, json: { allowed: false, reason: 'limited', remaining: 2 } });
    expect(refusal.json.receipt).toBeUndefined();
    expect(await take({ cost: 11 })).toMatchObject({ reason: 'too-costly', retryAfterMs: null });
    expect(await peek({ quota: 20 })).toMatchObject({ allowed: true, remaining: 12 });
    expect((await peek()).remaining).toBe(2);
  });

  test('shares counters with requests', async () => {
    const rules = [
      { name: 'a', key: 'bearer', limit: '9/1m' },
      { name: 'both', key: ['query:id', 'ip'], limit: '9/1m' },
      { name: 'all', key: 'global', limit: '9/1m' },
    ];
    const { server, peek } = await api({ rules, gateway: { listen: 0, upstream: (await startUpstream()).url } });
    let shown = '';
    server.policy!.observers.push((rule, key) => rule?.name === 'a' && (shown = key));
    await call(`${server.urls.gateway}/?id=a|b`, { headers: { authorization: 'Bearer k' } });
    expect((await peek()).remaining).toBe(8);
    expect((await peek({ rule: 'both', key: ['a|b', '127.0.0.1'] })).remaining).toBe(8);
    expect((await peek({ rule: 'all', key: undefined })).remaining).toBe(8);
    expect([shown.slice(0, 7), (await peek({ key: shown })).remaining]).toEqual(['sha256:', 9]);
  });

  test('applies lists, bans and shadow mode', async () => {
    const rules = [
      { name: 'a', limit: '1/1m', ban: { after: 1, within: '1m', for: '1h' } },
      { name: 'trial', limit: '1/1m', mode: 'shadow' },
    ];
    const { take } = await api({ rules, allow: '192.0.2.1', deny: '192.0.2.2' });
    const reasons = async (...calls: object[]) => {
      const found = [];
      for (const fields of calls) found.push((await take(fields)).reason ?? 'allowed');
      return found.join(' ');
    };
    expect(await reasons({}, {}, {})).toBe('allowed limited banned');
    expect(await reasons({ key: '192.0.2.1' }, { key: '192.0.2.1' })).toBe('allowed allowed');
    expect(await reasons({ key: '192.0.2.2' }, { key: 'new', ip: '192.0.2.2' })).toBe('banned banned');
    expect(await reasons({ key: '2001:db8::1' }, { key: '2001:db8::2' })).toBe('allowed limited');
    expect(await reasons({ rule: 'trial', key: 'x' }, { rule: 'trial', key: 'x' })).toBe('allowed allowed');
  });

  test('counts an address as one client, whatever its port, brackets or zone', async () => {
    const { take } = await api({ rules: [{ name: 'a', limit: '9/1m' }], deny: '192.0.2.2' });
    const left = [];
    for (const key of ['192.0.2.1', '192.0.2.1:5001', ' 192.0.2.1', '[::ffff:192.0.2.1]:80', '192.0.2.1:alice']) {
      left.push((await take({ key })).remaining);
    }
    for (const key of ['fe80::1', '[fe80::1]', '[fe80::1%eth0]:80']) left.push((await take({ key })).remaining);
    expect(left).toEqual([8, 7, 6, 5, 8, 8, 7, 6]);
    expect((await take({ key: '192.0.2.2:5001' })).reason).toBe('banned');
  });

  test.each(['alice', '192.0.2.1:alice', '10.0.0.0/8', 'x'.repeat(200)])(
    'operators govern text that a rule by address was given: %.20s',
    async (key) => {
      const rules = [
        { name: 'a', limit: '2/1m' },
        { name: 'other', key: 'bearer', limit: '2/1m' },
      ];
      const { server, take } = await api({ rules, admin: { listen: 0, token: 'secret' } });
      const admin = remoteApi(server.urls.admin!, 'secret');
      for (const target of [{ subject: key }, { subject: key, rule: 'a' }]) {
        await take({ key });
        expect((await admin.inspect(target)).usage[0]).toMatchObject({ rule: 'a', kind: 'key', used: 1 });
        expect((await admin.reset(target)).reset).toMatchObject([{ rule: 'a', used: 1 }]);
      }
      await admin.quota({ subject: key, rule: 'a', quota: 5 });
      expect((await take({ key })).remaining).toBe(4);
      await admin.ban({ subject: key, kind: 'key' });
      expect((await take({ key })).reason).toBe('banned');
      await admin.unban({ subject: key });
      expect((await take({ key })).allowed).toBe(true);
    },
  );

  test('names the cause of bad input, and charges nothing', async () => {
    const { server, send, peek } = await api({ rules: [{ name: 'a', limit: '5/1m' }] });
    for (const [fields, code] of [
      [{ rule: '__proto__' }, 'UNKNOWN_RULE'],
      [{ key: undefined }, 'INVALID_KEY'],
      [{ key: { default: 'k' } }, 'INVALID_KEY'],
      [{ cost: -1 }, 'INVALID_COST'],
      [{ cost: '1' }, 'INVALID_COST'],
      [{ cost: { other: 1 } }, 'INVALID_COST'],
      [{ ip: 'home' }, 'INVALID_ADDRESS'],
      [{ costs: 1 }, 'UNKNOWN_OPTION'],
    ] as const) {
      expect(await send('take', { rule: 'a', key: 'k', ...fields })).toMatchObject({ status: 400, json: { code } });
    }
    const url = `${server.urls.check}/v1/take`;
    for (const body of ['', '{', 'null', '[]']) expect((await call(url, { method: 'POST', body })).status).toBe(400);
    for (const headers of [{}, { 'transfer-encoding': 'chunked' }]) {
      expect((await call(url, { method: 'POST', body: ' '.repeat(70_000), headers })).status).toBe(413);
    }
    expect((await call(url)).status).toBe(405);
    expect((await send('take', { rule: 'a', key: 'k' }, { origin: 'https://a.test' })).status).toBe(403);
    expect((await peek()).remaining).toBe(5);
  });

  test('needs the token if there is one', async () => {
    const { send } = await api({ check: { ...check, token: 'secret' }, rules: [{ name: 'a', limit: '5/1m' }] });
    const ask = async (authorization: string) =>
      (await send('take', { rule: 'a', key: 'k' }, { authorization })).status;
    expect([await ask(''), await ask('Bearer secre'), await ask('bearer secret')]).toEqual([401, 401, 200]);
  });
});

describe.each(['memory', 'redis'])('receipts on %s', (store) => {
  /** On Redis, the receipt goes to another server than the one that issued it. */
  async function pair(rule: object) {
    const settings = { rules: [{ name: 'a', ...rule }], redis: store === 'redis' ? sharedRedis() : undefined };
    const first = await api(settings);
    return { first, second: store === 'redis' ? await api(settings) : first, settings };
  }

  test.each([
    ...['sliding-window', 'sliding-log', 'fixed-window', 'token-bucket'].map((algorithm) => [
      algorithm,
      '100/300d',
      undefined,
    ]),
    ['calendar', '100/year', '2020-02-11'],
  ])('settle a charge on %s', async (algorithm, rate, anchor) => {
    const { first, second } = await pair({ limit: { algorithm, rate } });
    for (const [cost, remaining] of [
      [10, 90],
      [45, 45],
    ]) {
      const { receipt } = await first.take({ cost: 40, anchor });
      expect(await second.send('settle', { receipt, cost })).toEqual({ status: 200, json: { settled: true } });
      expect((await first.peek({ anchor })).remaining).toBe(remaining);
    }
  });

  test('are good for one use, however many arrive at once', async () => {
    const { first, second } = await pair({ limit: '100/1h' });
    await first.take({ cost: 50 });
    const { receipt } = await first.take({ cost: 10 });
    expect((await second.send('settle', { receipt, cost: -1 })).status).toBe(400);
    const answers = await Promise.all(
      [first, second, first, second].map(({ send }) => send('settle', { receipt, cost: 0 })),
    );
    expect(answers.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 409, 409, 409]);
    expect((await first.peek()).remaining).toBe(50);
  });

  test('cannot be altered or brought from elsewhere', async () => {
    const { first, second } = await pair({ limit: '100/1h' });
    const [issuer, text, signature] = (await first.take({ cost: 10 })).receipt.split('.');
    const altered = Buffer.from(Buffer.from(text, 'base64url').toString().replace('"k"', '"x"')).toString('base64url');
    const foreign = (await (await pair({ limit: '100/1h' })).first.take()).receipt;
    for (const receipt of [`${issuer}.${altered}.${signature}`, `${issuer}.${text}.`, foreign, 5, undefined]) {
      expect(await second.send('settle', { receipt, cost: 0 })).toMatchObject({ json: { code: 'INVALID_RECEIPT' } });
    }
    expect((await first.peek()).remaining).toBe(90);
  });

  test('release a slot and settle a budget, after a reload too', async () => {
    const { first, second, settings } = await pair({
      limits: { budget: '100/1h', slots: { algorithm: 'concurrency', max: 1 } },
    });
    const { receipt } = await first.take({ cost: 60 });
    expect((await second.peek()).allowed).toBe(false);
    second.server.reload(configOf({ check, ...settings }));
    expect((await second.send('release', { receipt })).json).toEqual({ released: true });
    expect((await second.send('settle', { receipt, cost: { budget: 5 } })).status).toBe(200);
    expect((await first.send('release', { receipt })).status).toBe(409);
    expect((await first.peek()).limits).toMatchObject({ budget: { remaining: 95 }, slots: { remaining: 1 } });
  });

  test('a lease that nobody releases ends by itself', async () => {
    const { first } = await pair({ limit: { algorithm: 'concurrency', max: 1, lease: 200 } });
    expect((await first.take()).allowed).toBe(true);
    await eventually(async () => expect((await first.peek()).allowed).toBe(true));
  });

  test('expire after an hour', async () => {
    const { first } = await pair({ limit: '100/1d' });
    const { receipt } = await first.take();
    const { engine } = first.server.store;
    vi.spyOn(engine, 'now').mockReturnValue(engine.now() + 3_601_000);
    expect((await first.send('settle', { receipt, cost: 0 })).status).toBe(410);
  });
});

test('two servers on one Redis admit exactly the limit', async () => {
  const gateway = { listen: 0, upstream: (await startUpstream()).url };
  const settings = { gateway, redis: sharedRedis(), rules: [{ name: 'a', key: 'query:id', limit: '100/1h' }] };
  const servers = [await api(settings), await api(settings)];
  const admitted = await Promise.all(
    Array.from({ length: 300 }, async (_, index) => {
      const { take, server } = servers[index % 2];
      return index % 3 === 0 ? (await take()).allowed : (await call(`${server.urls.gateway}/?id=k`)).status === 200;
    }),
  );
  expect(admitted.filter(Boolean)).toHaveLength(100);
});

test('while Redis is down the server says so and goes on limiting', async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const settings = {
    redis: { url: redis.url, timeout: '5s' },
    admin: { listen: 0 },
    rules: [{ name: 'a', limit: '5/1h' }],
  };
  const { server, take, peek, send } = await api(settings);
  const page = async (path: string) => (await call(server.urls.admin + path)).body;
  const before = await take({ key: 'before' });
  expect(await page('/metrics')).toMatch(/^weirgate_store_latency_seconds_count [1-9]/m);

  await redis.kill();
  const during = await take({ cost: 5 });
  expect([during.degraded, (await take()).allowed]).toEqual([true, false]);
  expect(JSON.parse(await page('/healthz'))).toEqual({ status: 'degraded', store: 'redis' });
  expect(await page('/metrics')).toMatch(/degraded_decisions_total\{rule="a"\} 2\n.*^weirgate_store_up 0/ms);
  expect((await send('settle', { receipt: before.receipt, cost: 0 })).status).toBe(503);
  expect((await send('settle', { receipt: during.receipt, cost: 2 })).status).toBe(200);

  await redis.start();
  await eventually(async () => expect(await peek()).toMatchObject({ degraded: false, remaining: 3 }));
  expect(JSON.parse(await page('/healthz')).status).toBe('ok');
  const { receipt } = await take();
  expect((await (await api(settings)).send('settle', { receipt, cost: 0 })).status).toBe(200);
});

test('reservations and slots carry over into an outage and out of it', async () => {
  const proxy = await startProxy((await ownRedis()).port);
  const limits = { tokens: '10000/1h', running: { algorithm: 'concurrency', max: 5 } };
  const { take, peek, send } = await api({ redis: { url: proxy.url, timeout: '5s' }, rules: [{ name: 'a', limits }] });
  await times(3, () => take({ cost: 0 }));
  proxy.cut();
  await eventually(async () => expect((await peek()).degraded).toBe(true));
  const { receipt } = await take({ cost: 8000 });
  expect(admitted(await times(4, () => take({ cost: 0 })))).toBe(1);
  proxy.isCut = false;
  await eventually(async () => expect((await peek()).degraded).toBe(false));
  await send('settle', { receipt, cost: 100 });
  expect((await peek()).limits).toMatchObject({ tokens: { remaining: 9900 }, running: { remaining: 0 } });
});

test('a serial number is used once, and is forgotten only after it has expired', () => {
  const serials = new UsedSerials();
  const use = (serial: number, now: number) => serials.use(serial, now + 100, now);
  expect([use(7, 0), use(8, 0), use(7, 1), use(8199, 50), use(7, 60)]).toEqual([true, true, false, true, false]);
  expect([use(2 ** 40, 500), use(7, 500)]).toEqual([true, true]);
});

test('the OpenAPI file describes what the server answers', async () => {
  const { paths, components } = parse(readFileSync(join(ROOT, 'docs/openapi.yaml'), 'utf8'));
  const { send, take } = await api({ rules: [{ name: 'a', limit: '1/1m', plans: { pro: 1 } }] });
  const [admitted, refused] = [await take({ plan: 'pro' }), await take()];
  expect(Object.keys({ ...admitted, ...refused }).sort()).toEqual(
    Object.keys(components.schemas.Decision.properties).sort(),
  );
  const calls = Object.entries<any>(paths).filter(([, item]) => item.post);
  expect(calls).toHaveLength(4);
  for (const [path, { post: operation }] of calls) {
    const { $ref } = operation.requestBody.content['application/json'].schema;
    const fields = Object.keys(components.schemas[$ref.split('/').at(-1)].properties);
    const { json } = await send(path.slice('/v1/'.length), { stranger: 1 });
    expect(json.detail).toContain(`The options are ${fields.join(', ')}.`);
  }
});
