import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, type RequestListener, type ServerResponse } from 'node:http';
import { connect as connectHttp2, createServer as createHttp2Server } from 'node:http2';
import type { AddressInfo, Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { type PolicyOptions, rateLimit } from '../../src/adapters/node.ts';
import { clientOf, listen } from './support/client.ts';

const until = (check: () => unknown) => vi.waitFor(check, { timeout: 10_000, interval: 5 });

function guarded(options: PolicyOptions<any>, handler: RequestListener = (_, response) => response.end()) {
  const limit = rateLimit(options);
  const server = createServer({ maxHeaderSize: 1 << 20 }, (request, response) =>
    limit(request, response, () => handler(request, response)),
  );
  return { limit, server };
}

it('says whether to go on when it has no next', async () => {
  const limit = rateLimit({ limit: '1/1m' });
  const app = await listen(createServer((request, response) => limit(request, response) === true && response.end()));
  expect(await app.statuses('/', '/')).toEqual([200, 429]);
});

it('counts requests with huge or broken headers and targets', async () => {
  const rules = [
    { limit: '4/1m' },
    { match: { path: '/a/:b/c' }, key: 'cookie:id', onMissingKey: 'skip', limit: '9/1m' },
  ] as const;
  const app = await listen(guarded({ trustedProxies: 'loopback', rules }).server);
  const statuses = await app.statuses(
    ['/', { headers: { 'x-forwarded-for': ','.repeat(200_000) } }],
    ['/', { headers: { 'x-forwarded-for': `[${':'.repeat(200_000)}` } }],
    ['/a/b/c', { headers: { cookie: `id=${'%'.repeat(100_000)}${';'.repeat(100_000)}` } }],
    `/${'a;/..%2f\\/'.repeat(5000)}`,
    `/${'a/../'.repeat(3000)}`,
    '/',
  );
  expect(statuses).toEqual([200, 200, 200, 400, 200, 429]);
});

it('reads a cost that is passed to writeHead, with quota headers off', async () => {
  const { limit, server } = guarded({ limit: '10/1m', costHeader: 'x-cost', headers: 'none' }, (_, response) =>
    response.writeHead(200, { 'X-Cost': 4 }).end(),
  );
  await (await listen(server)).send();
  expect((await limit.inspect('127.0.0.1')).remaining).toBe(6);
});

it('takes the client from a proxy on a Unix socket', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'weirgate-'));
  const socketPath = join(folder, 'socket');
  const { server } = guarded({ limit: '1/1m', trustedProxies: ['unix'] });
  await once(server.listen(socketPath), 'listening');
  onTestFinished(() => void server.close(() => rmSync(folder, { recursive: true })));
  const calls = [1, 1, 2].map(
    (host) => ['/', { headers: { 'x-forwarded-for': `192.0.2.${host}` } }] as [string, object],
  );
  expect(await clientOf({ socketPath }).statuses(...calls)).toEqual([200, 429, 200]);
});

it('works over HTTP/2', async () => {
  const limit = rateLimit({
    match: { host: '127.0.0.1' },
    limits: { rate: '2/1m', slots: { algorithm: 'concurrency', max: 1 } },
  });
  const server = createHttp2Server((request: any, response: any) => limit(request, response, () => response.end()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const session = connectHttp2(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  onTestFinished(() => session.close(() => server.close()));
  const status = async () => {
    await until(async () => expect((await limit.inspect('127.0.0.1')).limits['default.slots'].remaining).toBe(1));
    return (await once(session.request().resume(), 'response'))[0][':status'];
  };
  expect([await status(), await status(), await status()]).toEqual([200, 200, 429]);
});

it('counts WebSocket upgrades, and holds a slot while one is open', async () => {
  const { limit, server } = guarded({ limits: { rate: '2/1m', open: { algorithm: 'concurrency', max: 1 } } });
  const sockets = new WebSocketServer({ noServer: true });
  server.on('upgrade', (request, socket, head) =>
    limit.upgrade(request, socket, () => sockets.handleUpgrade(request, socket, head, () => {})),
  );
  const app = await listen(server);
  const dial = async () => {
    const socket = new WebSocket(app.url);
    await once(socket, 'open');
    return socket;
  };
  for (let round = 0; round < 2; round++) {
    const socket = await dial();
    await expect(dial()).rejects.toThrow('429');
    socket.close();
    await until(async () => expect((await limit.inspect('127.0.0.1')).limits['default.open'].remaining).toBe(1));
  }
  await expect(dial()).rejects.toThrow('429');
});

it.each<[string, (socket: Socket) => void]>([
  ['a reset', (socket) => socket.resetAndDestroy()],
  ['bytes that are no HTTP', (socket) => socket.write('\0\0\r\n\r\n')],
])('keeps the slot of a callback handler past %s', async (_, hangUp) => {
  const responses: ServerResponse[] = [];
  const { limit, server } = guarded(
    { key: 'global', limit: { algorithm: 'concurrency', max: 1 } },
    (_, response) => void responses.push(response),
  );
  const app = await listen(server);
  const { socket } = app.pipeline('/');
  await until(() => expect(responses).toHaveLength(1));
  hangUp(socket);
  await once(responses[0], 'close');
  expect(await app.statuses('/')).toEqual([429]);
  responses[0].end();
  expect((await limit.inspect('global')).remaining).toBe(1);
});

it('keeps the slot of a callback handler that works for many leases after a hang-up', async () => {
  const responses: ServerResponse[] = [];
  const slot = { key: 'global', limit: { algorithm: 'concurrency', max: 1, lease: 100 } } as const;
  const { limit, server } = guarded(slot, (_, response) => void responses.push(response));
  const { socket } = (await listen(server)).pipeline('/');
  await until(() => expect(responses).toHaveLength(1));
  socket.destroy();
  await sleep(600);
  expect((await limit.inspect('global')).remaining).toBe(0);
  responses[0].end();
  expect((await limit.inspect('global')).remaining).toBe(1);
});

describe('a slot whose handler never ends the response', () => {
  it.each<[string, string, RequestListener]>([
    [
      'an event stream',
      '1h',
      (_, response) =>
        response
          .on('close', () => {})
          .writeHead(200, { 'content-type': 'text/event-stream' })
          .write(':\n'),
    ],
    ['a piped stream', '1h', (_, response) => new PassThrough().pipe(response)],
    ['a connection that the server cuts', '1h', (request) => request.socket.destroy()],
    ['a promise that settles', '1h', (_, response) => once(response, 'close')],
    ['silence, once nothing holds the response', '1s', () => {}],
  ])('comes back for %s', async (_, lease, handler) => {
    let isEntered = false;
    const entered: RequestListener = (request, response) => ((isEntered = true), handler(request, response));
    const { limit, server } = guarded({ key: 'global', limit: { algorithm: 'concurrency', max: 1, lease } }, entered);
    const { socket } = (await listen(server)).pipeline('/');
    await until(() => expect(isEntered).toBe(true));
    socket.destroy();
    await until(async () => expect((await limit.inspect('global')).remaining).toBe(1));
  });
});
