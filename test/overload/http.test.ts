import { once } from 'node:events';
import { createServer, get, type IncomingMessage, type ServerResponse } from 'node:http';
import Fastify from 'fastify';
import { describe, expect, it, vi } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import * as forFastify from '../../src/adapters/fastify.ts';
import * as forNode from '../../src/adapters/node.ts';
import { topView } from '../../src/cli/admin/top.ts';
import type { AdmissionControl } from '../../src/overload/admission-control.ts';
import { latch } from '../http/support/client.ts';
import { frameworks, serve } from '../http/support/frameworks.ts';
import { plainPolicy } from '../http/support/plain.ts';
import { gateway } from '../server/gateway-setup.ts';
import { call, configOf, eventually, open, raw } from '../support/server.ts';
import { holdAt } from './support.ts';

const controlOf = (mounted: unknown): AdmissionControl => (mounted as any).policy.admissionControl;

describe.each(Object.entries(frameworks))('%s', (_, framework) => {
  async function start(policy: object) {
    const held = latch();
    const app = await serve(framework, policy, (url) =>
      url === '/slow' ? held.wait() : { status: url === '/fail' ? 503 : 200 },
    );
    const control = controlOf(app.controls);
    return { app, held, control, failures: holdAt(control, 1) };
  }

  it('sheds with 503, charges nothing for it and bans nobody', async () => {
    const ban = { after: 1, within: '1m', for: '1m' };
    const policy = { overload: { maxWait: 10 }, except: { path: '/healthz' }, limit: '3/1m', ban };
    const { app, held, failures } = await start(policy);
    const slow = app.send('/slow');
    await eventually(() => expect(held.entered).toBe(1));
    expect(await app.statuses('/', '/', '/', '/healthz')).toEqual([503, 503, 503, 200]);
    const { headers, body } = await app.send();
    expect([headers['retry-after'], headers.ratelimit]).toEqual([expect.stringMatching(/^[123]$/), undefined]);
    expect(JSON.parse(body).type).toMatch(/temporary-reduced-capacity$/);
    held.open();
    await slow;
    expect(await app.statuses('/fail', '/', '/')).toEqual([503, 200, 429]);
    expect(failures).toEqual([false, true, false]);
  });

  it('refuses nobody for charges that are still in the queue', async () => {
    const ban = { after: 1, within: '1m', for: '1m' };
    const { app, held } = await start({ overload: { maxWait: 100 }, limit: '3/1m', ban });
    const slow = app.send('/slow');
    await eventually(() => expect(held.entered).toBe(1));
    const answers = await Promise.all(Array.from({ length: 10 }, () => app.send()));
    expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([503]));
    held.open();
    await slow;
    expect(await app.statuses('/', '/', '/')).toEqual([200, 200, 429]);
  });

  it('keeps the place of a handler whose client has gone, and drops a waiting one', async () => {
    const { app, held, control } = await start({ overload: { maxWait: '1m' } });
    const running = app.pipeline('/slow');
    await eventually(() => expect(held.entered).toBe(1));
    await running.hangUp();
    const waiting = app.pipeline('/gone');
    await eventually(() => expect(control.status()).toMatchObject({ running: 1, waiting: 1 }));
    await waiting.hangUp();
    await eventually(() => expect(control.status()).toMatchObject({ running: 1, waiting: 0 }));
    const next = app.send();
    held.open();
    expect([(await next).status, app.handled]).toEqual([200, ['/slow', '/']]);
  });
});

describe('a policy', () => {
  function start(policy: object) {
    const plain = plainPolicy({ rules: [], ...policy });
    const control = plain.policy.admissionControl!;
    holdAt(control, 0);
    const claims = vi.spyOn(control, 'wait').mockReturnValue(undefined);
    const claimOf = async (request: Parameters<typeof plain.ask>[0]) => {
      claims.mockClear();
      await Promise.resolve(plain.ask(request));
      return claims.mock.lastCall?.[0];
    };
    return { ...plain, claimOf, claims };
  }

  it('raises a request only if every reading fits, and lowers it if any does', async () => {
    const priority = { critical: { path: '/checkout/*' }, low: [{ path: '/search' }, { methods: 'DELETE' }] };
    const { claimOf } = start({ overload: { priority } });
    const found = [];
    for (const url of [
      '/checkout/1',
      '/checkout/../a',
      '/checkout/../search',
      '/SEARCH/',
      { method: 'POST', url: '/?_method=DELETE' },
    ])
      found.push((await claimOf(url))!.priority);
    expect(found).toEqual(['critical', 'normal', 'low', 'low', 'low']);
  });

  it('is fair between keys, and between addresses where there is none', async () => {
    const { claimOf } = start({ overload: { key: 'header:x-tenant' } });
    const keyOf = async (tenant?: string) => (await claimOf({ headers: tenant ? { 'x-tenant': tenant } : {} }))!.key;
    expect(
      new Set([await keyOf('a'), await keyOf('b'), await keyOf('192.0.2.1'), await keyOf(), await keyOf()]).size,
    ).toBe(4);
  });

  it('takes functions, and outlives one that fails', async () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const priority = async ({ url }: { url: string }) => (url === '/a' ? 'high' : 'urgent');
    const { claimOf } = start({ overload: { key: () => JSON.parse('{'), priority } });
    expect([await claimOf('/a'), await claimOf('/b')]).toMatchObject([
      { key: '192.0.2.1', priority: 'high' },
      { priority: 'normal' },
    ]);
    expect(warn).toHaveBeenCalledOnce();
    warn.mockRestore();
  });

  it('queues nothing that a limit refuses, an allowed address sends or a browser asks beforehand', async () => {
    const rules = [{ name: 'a', match: { path: '/a' }, limit: '1/1m', cost: 2 }];
    const { claimOf } = start({ overload: true, allow: '192.0.2.9', rules });
    const preflight = {
      method: 'OPTIONS',
      headers: { origin: 'https://a.test', 'access-control-request-method': 'GET' },
    };
    for (const request of ['/a', { peer: '192.0.2.9' }, preflight]) expect(await claimOf(request)).toBeUndefined();
    expect(await claimOf('/b')).toBeDefined();
  });

  it.each([{ overload: { mode: 'shadow', maxWait: 5 } }, { overload: { maxWait: 5 }, mode: 'shadow' }] as const)(
    '%j only reports',
    async (options) => {
      const onShadowRefused = vi.fn();
      const limit = forNode.rateLimit({ ...options, onShadowRefused });
      holdAt(controlOf(limit), 0);
      const { url } = await open(
        createServer((request, response) => limit(request, response, () => setTimeout(() => response.end(), 100))),
      );
      expect((await call(url)).status).toBe(200);
      expect(onShadowRefused.mock.calls).toMatchObject([[{ reason: 'overloaded', status: 503 }]]);
    },
  );

  it('spares a Fastify route that switches it off', async () => {
    const app = await Fastify().register(forFastify.rateLimit, { overload: { maxWait: 0 } });
    app.get('/', async () => 'ok').get('/health', { config: { rateLimit: false } }, async () => 'ok');
    holdAt(controlOf(app.rateLimit), 0);
    expect([(await app.inject('/')).statusCode, (await app.inject('/health')).statusCode]).toEqual([503, 200]);
  });
});

describe.each(['middleware', 'gateway'])('in the %s', (place) => {
  it('event streams and WebSockets do not count as running', async () => {
    const stream = (_: unknown, response: ServerResponse) =>
      response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    const limit = forNode.rateLimit({ overload: true });
    const behind = place === 'gateway' ? await gateway(stream, { overload: true }) : undefined;
    const own =
      behind?.upstream ??
      (await open(createServer((request, response) => limit(request, response, () => stream(request, response)))));
    const sockets = new WebSocketServer({ noServer: true });
    own.server.on('upgrade', (request, socket, head) => {
      const accept = () => sockets.handleUpgrade(request, socket, head, () => {});
      if (behind) accept();
      else limit.upgrade(request, socket, accept);
    });
    const [url, control] = [(behind ?? own).url, controlOf(behind?.server ?? limit)];
    holdAt(control, 1);
    const peers = [1, 2, 3].map(() => new WebSocket(url.replace('http', 'ws')));
    await Promise.all(peers.map((peer) => once(peer, 'open')));
    for (let count = 0; count < 3; count++)
      expect(
        (
          await once(
            get(url).on('error', () => {}),
            'response',
          )
        )[0].statusCode,
      ).toBe(200);
    await eventually(() => expect(control.status().running).toBe(0));
    for (const peer of peers) peer.terminate();
  });

  it('nor does an upload that waits for its client', async () => {
    const read = vi.fn((request: IncomingMessage) => request.resume());
    const limit = forNode.rateLimit({ overload: true });
    const behind = place === 'gateway' ? await gateway(read, { overload: true }) : undefined;
    const { url } =
      behind ?? (await open(createServer((request, response) => limit(request, response, () => read(request)))));
    raw(url, 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nx');
    await eventually(() => expect(read).toHaveBeenCalled());
    await eventually(() => expect(controlOf(behind?.server ?? limit).status().running).toBe(0));
  });
});

describe('the server', () => {
  it('sheds at the gateway, keeps its estimate through a reload, and shows both', async () => {
    const held: ServerResponse[] = [];
    const policy = { overload: { maxWait: 10, priority: { low: { path: '/search' } } } };
    const { url, server, upstream } = await gateway((_, response) => held.push(response), policy);
    holdAt(controlOf(server), 1);
    const gone = raw(url, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n');
    await eventually(() => expect(held).toHaveLength(1));
    gone.socket.destroy();
    server.reload(configOf({ gateway: { upstream: upstream.url }, ...policy, limit: '9/1m' }));
    expect((await call(`${url}/search`)).status).toBe(503);

    const headers = { authorization: `Bearer ${server.adminToken}` };
    await eventually(async () => {
      const statistics = JSON.parse((await call(`${server.urls.admin}/api/statistics`, { headers })).body);
      expect(topView(statistics, 50)).toMatch(/OVERLOAD.*\n.* 1 at once +1 +0\n\nPRIORITY.*\nlow +1 +0\n/);
    });
    expect((await call(`${server.urls.admin}/metrics`)).body).toContain('priority="low",mode="enforce"} 1');
    held[0].end();
    await eventually(() => expect(controlOf(server).status().running).toBe(0));
  });

  it.each([{}, { forwardAuth: false }])('refuses overload where only checks come: %j', (check) => {
    expect(() => configOf({ check, overload: true })).toThrow(/overload: .*gateway/);
  });
});
