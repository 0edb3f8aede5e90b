import { createServer } from 'node:http';
import { Controller, Get, UseGuards } from '@nestjs/common';
import express from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { describe, expect, it, vi } from 'vitest';
import * as forExpress from '../../src/adapters/express.ts';
import * as forFastify from '../../src/adapters/fastify.ts';
import * as forFetch from '../../src/adapters/fetch.ts';
import * as forHono from '../../src/adapters/hono.ts';
import { RateLimit, RateLimitGuard, RateLimitModule, SkipRateLimit } from '../../src/adapters/nest.ts';
import { listen } from './support/client.ts';
import { decorate, nestApp } from './support/frameworks.ts';

const ok = async () => 'ok';

describe.each(['/v1/login', '/login'])('under a mount point, a rule for %s applies', (path) => {
  const policy = { match: { path }, key: 'global', limit: '1/1m' } as const;

  it('in Express', async () => {
    const inner = express()
      .use(forExpress.rateLimit(policy))
      .use((_, response) => response.end());
    const app = await listen(createServer(express().use('/v1', inner)));
    expect(await app.statuses('/v1/login', '/V1/Login/', '/v1/other')).toEqual([200, 429, 200]);
  });

  it('in Fastify', async () => {
    const app = Fastify().register(
      async (inner) => (await inner.register(forFastify.rateLimit, policy), void inner.get('/*', ok)),
      { prefix: '/v1' },
    );
    await app.ready();
    expect(await (await listen(app.server)).statuses('/v1/login', '/v1/Login/', '/v1/other')).toEqual([200, 429, 200]);
  });

  it('in Hono', async () => {
    const inner = new Hono().use(forHono.rateLimit(policy)).get('*', (context) => context.text('ok'));
    const app = new Hono().route('/v1', inner);
    const status = async (url: string) => (await app.request(url)).status;
    expect([await status('/v1/login'), await status('/v1/Login/'), await status('/v1/other')]).toEqual([200, 429, 200]);
  });
});

describe('Fastify routes', () => {
  it.each([true, false])('add rules or opt out (plugin awaited: %s)', async (isAwaited) => {
    const fastify = Fastify();
    const loading = fastify.register(forFastify.rateLimit, { limit: '4/1m' });
    if (isAwaited) await loading;
    const config = { rateLimit: { limit: '1/1m' } };
    fastify.get('/a', { config }, ok).get('/b', { config }, ok).get('/c', ok);
    await fastify.get('/free', { config: { rateLimit: false } }, ok).ready();
    const app = await listen(fastify.server);
    expect(await app.statuses('/a', ['/a', { method: 'HEAD' }], '/b', '/free')).toEqual([200, 429, 200, 200]);
    expect(await app.statuses('/c', '/missing', '/c', '/free')).toEqual([200, 404, 429, 200]);
    expect(fastify.rateLimit.policy.rules.map(({ name }) => name)).toEqual(['default', 'GET /a', 'GET /b']);
    await fastify.rateLimit.ban('127.0.0.1');
    expect(await app.statuses('/free')).toEqual([403]);
  });

  it('fail at once on a wrong rule', async () => {
    const fastify = Fastify();
    await fastify.register(forFastify.rateLimit);
    const config: any = { rateLimit: { max: 3, timeWindow: '1 minute' } };
    expect(() => fastify.post('/login', { config }, ok)).toThrow(/^POST \/login\.max: .*limit: '3\/1 minute'/);
  });

  it('can count by the body at a later hook', async () => {
    const fastify = Fastify();
    await fastify.register(forFastify.rateLimit, {
      hook: 'preHandler',
      key: ({ body }: any) => body.user,
      limit: '1/1m',
    });
    fastify.post('/', ok);
    const status = async (user: string) =>
      (await fastify.inject({ method: 'POST', url: '/', body: { user } })).statusCode;
    expect([await status('a'), await status('a'), await status('b')]).toEqual([200, 429, 200]);
  });
});

describe('Nest decorators', () => {
  function controller(path: string, own: ClassDecorator[], handlers: Record<string, MethodDecorator[]>) {
    class Things {}
    for (const [name, decorators] of Object.entries(handlers)) {
      Object.assign(Things.prototype, { [name]: () => 'ok' });
      decorate(Things, name, Get(name), ...decorators);
    }
    for (const decorator of [Controller(path), ...own]) decorator(Things);
    return Things;
  }

  async function start(module: any, ...controllers: any[]) {
    return listen((await (await nestApp({ imports: [module], controllers })).init()).getHttpServer());
  }

  it('add up from the module inwards, and a second guard charges nothing', async () => {
    const handlers = { a: [RateLimit({ limit: '1/1m' })], b: [UseGuards(RateLimitGuard)], c: [SkipRateLimit()] };
    const module = RateLimitModule.forRootAsync({ useFactory: async () => ({ limit: '9/1m' }) });
    const app = await start(module, controller('x', [RateLimit({ limit: '3/1m' })], handlers));
    expect(await app.statuses('/x/a', '/x/a', '/x/b', '/x/b', '/x/b', '/x/c')).toEqual([200, 429, 200, 200, 429, 200]);
  });

  it('leave the guard to the routes if asked', async () => {
    const module = RateLimitModule.forRoot({ limit: '1/1m', globalGuard: false });
    const app = await start(module, controller('x', [], { a: [UseGuards(RateLimitGuard)], b: [] }));
    expect(await app.statuses('/x/a', '/x/a', '/x/b')).toEqual([200, 429, 200]);
  });

  it('apply where no guard stands', async () => {
    const app = await start(
      RateLimitModule.forRoot({ globalGuard: false }),
      controller('x', [], { a: [RateLimit({ limit: '1/1m' })] }),
    );
    expect(await app.statuses('/x/a', '/x/a')).toEqual([200, 429]);
  });

  it('stop the start if one is on something that takes no requests', async () => {
    class Chat {
      onMessage() {}
    }
    decorate(Chat, 'onMessage', RateLimit({ limit: '1/s' }));
    const app = await nestApp({ imports: [RateLimitModule.forRoot()], providers: [Chat] });
    await expect(app.init()).rejects.toThrow(/^Chat\.onMessage: @RateLimit works only on.*createLimiter/);
  });

  it('stop the start if one is wrong', async () => {
    const wrong = controller('x', [], { a: [RateLimit({ limit: 'lots' })] });
    await expect(start(RateLimitModule.forRoot(), wrong)).rejects.toThrow(/^Things\.a\.limit: /);
  });
});

describe('fetch handlers', () => {
  const request = (headers = {}) => new Request('http://localhost/', { headers });

  it('must be told where the address is, if a rule needs it', async () => {
    expect(() => forFetch.rateLimit({ limit: '1/1m' })).toThrow(/^address: a Request does not tell/);
    const handler = forFetch.rateLimit({ limit: '1/1m', trustedProxies: 'platform' })(() => new Response());
    const status = async (chain: string) => (await handler(request({ 'x-forwarded-for': chain }))).status;
    expect([await status('192.0.2.1'), await status('192.0.2.2, 192.0.2.1')]).toEqual([200, 429]);
  });

  it('get their other arguments, and may give an immutable response', async () => {
    const limit = forFetch.rateLimit({ key: 'global', limit: '2/1m' });
    const response = await limit((_, to: string) => Response.redirect(to))(request(), 'http://localhost/next');
    expect(Object.fromEntries(response.headers)).toMatchObject({
      location: 'http://localhost/next',
      ratelimit: '"default";r=1;t=60',
    });
  });

  it.each(['read', 'cancelled'])('hold a slot until a streamed body is %s', async (fate) => {
    const limit = forFetch.rateLimit({ key: 'global', limit: { algorithm: 'concurrency', max: 1 } });
    const { readable, writable } = new TransformStream();
    const handler = limit(() => new Response(readable));
    const response = await handler(request());
    expect((await handler(request())).status).toBe(429);
    await (fate === 'read' ? Promise.all([writable.close(), response.text()]) : response.body!.cancel());
    await vi.waitFor(async () => expect((await limit.inspect('global')).remaining).toBe(1));
  });
});
