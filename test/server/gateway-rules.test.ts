import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { describe, expect, inject, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { call, eventually, raw, statuses } from '../support/server.ts';
import { echo, gateway } from './gateway-setup.ts';

const slots = (max: number) => ({ key: 'global', limit: { algorithm: 'concurrency', max } });

describe('rules that need the answer', () => {
  test('countStatuses counts only failures', async () => {
    const login: RequestListener = ({ url }, response) => response.writeHead(url === '/right' ? 200 : 401).end();
    const { url } = await gateway(login, { limit: '2/1m', countStatuses: [401] });
    expect(await statuses(4, () => call(`${url}/right`))).toEqual([200, 200, 200, 200]);
    expect(await statuses(3, () => call(`${url}/wrong`))).toEqual([401, 401, 429]);
  });

  test('an aborted request is not refunded', async () => {
    const { url, upstream } = await gateway(() => {}, { limit: '1/1m', countStatuses: [401] });
    const { socket } = raw(url, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n');
    const [, response] = await once(upstream.server, 'request');
    socket.destroy();
    await once(response, 'close');
    expect((await call(url)).status).toBe(429);
  });

  test('what never reached the upstream is not charged', async () => {
    const { url, upstream } = await gateway(echo, { limit: '3000/day', cost: 1000 });
    upstream.server.close();
    expect(await statuses(4, () => call(url))).toEqual([502, 502, 502, 502]);
    expect((await call(url)).headers.ratelimit).toContain('r=3000');
  });

  test.each([
    ['its request', 'POST /slow HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\npart', false],
    ['the answer', 'GET /slow HTTP/1.1\r\nHost: a\r\n\r\n', true],
  ])('a client that hangs up in the body of %s keeps its slot until the upstream is done', async (_, bytes, begins) => {
    const { url, upstream } = await gateway(({ url }, response) => url === '/' && response.end(), slots(1));
    const client = raw(url, bytes);
    const [, work] = await once(upstream.server, 'request');
    if (begins) work.write('part');
    if (begins) await eventually(() => expect(client.received()).toContain('part'));
    client.socket.end();
    await client.closed;
    expect(await statuses(3, () => call(url))).toEqual([429, 429, 429]);
    work.end();
    await eventually(async () => expect((await call(url)).status).toBe(200), 2000);
  });

  test('a slot comes back when the upstream only waits for the rest of a body', async () => {
    const { url, upstream } = await gateway(echo, slots(1));
    const client = raw(url, 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\npart');
    await once(upstream.server, 'request');
    client.socket.destroy();
    await eventually(async () => expect((await call(url)).status).toBe(200));
  });

  test('costHeader is read from a header or a trailer', async () => {
    const priced: RequestListener = ({ url }, response) => {
      if (url === '/header') response.setHeader('X-Cost', '30');
      response.write('body');
      if (url === '/trailer') response.addTrailers({ 'X-Cost': '50' });
      response.end();
    };
    const { url } = await gateway(priced, { limit: '100/1m', costHeader: 'X-Cost' });
    await call(`${url}/header`);
    expect((await call(`${url}/trailer`)).response.trailers).toEqual({ 'x-cost': '50' });
    expect((await call(url)).headers.ratelimit).toContain('r=19;');
  });

  test('a slot stays taken after a hang-up until the upstream is done', async () => {
    const { url, upstream } = await gateway(({ url }, response) => url === '/' && response.end(), slots(1));
    const client = raw(url, 'GET /slow HTTP/1.1\r\nHost: a\r\n\r\n');
    const [, work] = await once(upstream.server, 'request');
    client.socket.end();
    await client.closed;
    expect(await statuses(2, () => call(url))).toEqual([429, 429]);
    work.end();
    await eventually(async () => expect((await call(url)).status).toBe(200));
  });

  test('a slot comes back after a failure, and after a pipelining client leaves', async () => {
    const held: ServerResponse[] = [];
    const { url } = await gateway(
      ({ url, socket }, response) => (url === '/' ? socket.destroy() : held.push(response)),
      slots(2),
    );
    expect(await statuses(3, () => call(url))).toEqual([502, 502, 502]);
    const client = raw(url, 'GET /held HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(2));
    await eventually(() => expect(held).toHaveLength(1));
    for (const response of held) response.write('event');
    await eventually(() => expect(client.received()).toContain('event'));
    client.socket.destroy();
    await eventually(async () => expect((await call(url)).headers.ratelimit).toBe('"default";r=1'));
  });
});

describe('WebSockets', () => {
  async function echoing(policy: object) {
    const started = await gateway(echo, policy);
    new WebSocketServer({ server: started.upstream.server, path: '/ws' }).on('connection', (socket) => {
      socket.on('message', (data) => socket.send(data)).send('welcome');
    });
    return { ...started, url: started.url.replace('http', 'ws') };
  }
  const refusal = async (url: string) => (await once(new WebSocket(url), 'unexpected-response'))[1] as IncomingMessage;

  test('pass both ways and count', async () => {
    const { url } = await echoing({ limit: '2/1m' });
    const socket = new WebSocket(`${url}/ws`, ['chat']);
    expect(String((await once(socket, 'message'))[0])).toBe('welcome');
    const payload = Buffer.alloc(3e6, 'xyz');
    socket.send(payload);
    expect(payload.equals((await once(socket, 'message'))[0])).toBe(true);
    expect(socket.protocol).toBe('chat');
    socket.close(4001);
    expect((await once(socket, 'close'))[0]).toBe(4001);
    expect((await refusal(`${url}/elsewhere`)).statusCode).toBe(400);
    expect(await refusal(`${url}/ws`)).toMatchObject({
      statusCode: 429,
      headers: { 'retry-after': expect.any(String) },
    });
  });

  test('hold a slot until they close', async () => {
    const { url } = await echoing(slots(1));
    const socket = new WebSocket(`${url}/ws`);
    await once(socket, 'open');
    expect((await refusal(`${url}/ws`)).statusCode).toBe(429);
    socket.terminate();
    await eventually(async () => expect((await call(url.replace('ws', 'http'))).status).toBe(200));
  });

  test('give their slot back when the server stops', async () => {
    const redis = { url: inject('redisUrl'), prefix: randomUUID(), timeout: '10s' };
    const settings = { redis, ...slots(1) };
    const { url, server } = await echoing(settings);
    await once(new WebSocket(`${url}/ws`), 'open');
    await server.close();
    expect((await call((await gateway(echo, settings)).url)).status).toBe(200);
  });
});

test("a login through the gateway earns a device cookie beside the upstream's own", async () => {
  const login: RequestListener = ({ headers }, response) =>
    response.writeHead(headers['x-password'] === 'right' ? 200 : 401, { 'set-cookie': ['a=1', 'b=2'] }).end();
  const { url } = await gateway(login, {
    key: 'body:user',
    limit: '1/1m',
    countStatuses: [401],
    knownDevices: 'body:user',
  });
  const send = (password: string, cookie = '') =>
    call(url, {
      method: 'POST',
      body: '{"user":"ann"}',
      headers: { 'content-type': 'application/json', 'x-password': password, cookie },
    });
  const cookies = (await send('right')).headers['set-cookie']!.map((cookie) => cookie.split(';')[0]);
  expect(cookies).toEqual(['a=1', 'b=2', expect.stringMatching(/^weirgate-device=/)]);
  const answers = [await send('wrong'), await send('right'), await send('right', cookies.join('; '))];
  expect(answers.map(({ status }) => status)).toEqual([401, 429, 200]);
});
