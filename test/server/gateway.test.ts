import { once } from 'node:events';
import { get, type IncomingMessage, request, type RequestListener, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { freePort } from '../support/ports.ts';
import { call, eventually, raw, serve, statuses } from '../support/server.ts';
import { echo, gateway } from './gateway-setup.ts';

const seen = async (...args: Parameters<typeof call>) => JSON.parse((await call(...args)).body);

describe('requests', () => {
  test('a refusal never reaches the upstream', async () => {
    let reached = 0;
    const { url } = await gateway((_, response) => response.end(`${++reached}`), { key: 'query:id', limit: '2/1m' });
    expect(await statuses(3, () => call(`${url}/?id=a`))).toEqual([200, 200, 429]);
    expect((await call(`${url}/?id=a`)).headers['retry-after']).toMatch(/^(5\d|60)$/);
    expect((await call(`${url}/?id=b`)).headers.ratelimit).toBe('"default";r=1;t=60');
    expect((await call(url)).status).toBe(400);
    expect(reached).toBe(3);
  });

  test.each(['/a/../b', '//x//y/', '/%2e%2E/%zz?a=%20+&a', '/a\\b;c', '/?'])('forwards %s as it came', async (path) => {
    const { url } = await gateway(echo);
    expect((await seen(url, { path })).url).toBe(path);
  });

  test.each(['POST', 'PUT', 'DELETE', 'GET', 'PROPFIND'])('forwards the body of a %s', async (method) => {
    const { url } = await gateway(echo);
    for (const headers of [{ 'content-length': '6' }, { 'transfer-encoding': 'chunked' }]) {
      expect(await seen(url, { method, headers, body: 'héllo' })).toMatchObject({ method, body: 'héllo' });
    }
  });

  test('neither a target nor a Host leads anywhere but the upstream', async () => {
    const { url, server } = await gateway(echo, { match: { path: '/metrics' }, limit: '2/1m' });
    const { host } = new URL(server.urls.admin!);
    expect(await seen(url, { path: `http://${host}/metrics?x` })).toMatchObject({
      url: '/metrics?x',
      headers: { host },
    });
    expect(await seen(url, { path: '/metrics', headers: { host } })).toMatchObject({ url: '/metrics' });
    expect((await call(url, { path: `http://${host}/metrics` })).status).toBe(429);
    expect((await seen(url, { path: `//${host}/healthz` })).url).toBe(`//${host}/healthz`);
    expect(await raw(url, `CONNECT ${host} HTTP/1.1\r\nHost: ${host}\r\n\r\n`).closed).toBe('');
    expect((await call(url, { method: 'OPTIONS', path: '*' })).body).toBe('');
  });

  test('drops hop-by-hop and forged forwarding headers', async () => {
    const { url } = await gateway(echo);
    const forged = [
      'x-forwarded-for',
      'x_forwarded_for',
      'x-forwarded-host',
      'x-forwarded-proto',
      'x-real-ip',
      'forwarded',
    ];
    const headers = {
      ...Object.fromEntries([...forged, 'x-hop', 'te', 'proxy-authorization', 'x_key'].map((name) => [name, 'forged'])),
      host: 'api.test',
      connection: 'close, X-Hop',
      'x-key': 'k',
      x_other: 'kept',
    };
    expect((await seen(url, { headers })).headers).toEqual({
      host: 'api.test',
      connection: 'keep-alive',
      'x-key': 'k',
      x_other: 'kept',
      via: '1.1 weirgate',
      'x-forwarded-for': '127.0.0.1',
      'x-forwarded-host': 'api.test',
      'x-forwarded-proto': 'http',
    });
  });

  test('keeps what a trusted proxy says, and counts its client', async () => {
    const { url, upstream } = await gateway(
      echo,
      { trustedProxies: 'loopback', limit: '1/1m' },
      { preserveHost: false },
    );
    const from = (client: string) => ({
      headers: { 'x-forwarded-for': client, 'x-forwarded-proto': 'https', host: 'a.test' },
    });
    expect((await seen(url, from('192.0.2.1'))).headers).toMatchObject({
      host: `127.0.0.1:${upstream.port}`,
      'x-forwarded-for': '192.0.2.1, 127.0.0.1',
      'x-forwarded-proto': 'https',
    });
    expect(await statuses(2, (index) => call(url, from(`192.0.2.${index + 1}`)))).toEqual([429, 200]);
  });

  test('invites a body only once the request is admitted', async () => {
    const { url } = await gateway(echo, { limit: '1/1m' });
    const head = 'POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 2\r\nConnection: close\r\n\r\n';
    const admitted = raw(url, head);
    await eventually(() => expect(admitted.received()).toMatch(/^HTTP\/1.1 100/));
    admitted.socket.write('hi');
    expect(await admitted.closed).toContain('"body":"hi"');
    expect(await raw(url, head).closed).toMatch(/^HTTP\/1.1 429/);
  });

  test(`a slow upload is not taken for a slow upstream`, async () => {
    const { url } = await gateway(echo, undefined, { timeout: '1s' });
    const upload = request(url, { method: 'POST' });
    const answered = once(upload, 'response');
    upload.write('early ');
    await setTimeout(2200);
    upload.end('late');
    expect(await text((await answered)[0])).toContain('early late');
  });

  test('serves an offer of h2c as a plain request', async () => {
    const { url } = await gateway(echo);
    const headers = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': 'AA' };
    const answer = await seen(url, { method: 'POST', headers, body: 'hi' });
    expect([answer.body, answer.headers.upgrade, answer.headers['http2-settings']]).toEqual([
      'hi',
      undefined,
      undefined,
    ]);
  });

  test('refuses oversized headers, unclear framing and a stalled body', async () => {
    const { url } = await gateway(echo, undefined, { clientTimeout: 100 });
    const status = async (rest: string) =>
      (await raw(url, `POST / HTTP/1.1\r\nHost: a\r\n${rest}`).closed).slice(9, 12);
    expect(await status(`X: ${'a'.repeat(33_000)}\r\n\r\n`)).toBe('431');
    expect(await status('Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n')).toBe('400');
    expect(await status('Connection: close\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n')).toBe('501');
    expect(await status('Content-Length: 10\r\n\r\nabc')).toBe('408');
  });
});

describe('answers', () => {
  test('pass unchanged but for hop-by-hop headers', async () => {
    const body = gzipSync('hello');
    const name = Buffer.from('attachment; filename="日本é.txt"').toString('latin1');
    const head = `HTTP/1.1 302 Over There\r\nContent-Length: ${body.length}\r\nContent-Disposition: ${name}\r\n`;
    const rest =
      'Set-Cookie: a=1\r\nSet-Cookie: b=2\r\nContent-Encoding: gzip\r\nConnection: X-Hop\r\nX-Hop: 1\r\n\r\n';
    const { url } = await gateway(({ socket }) => socket.end(head + rest + body.toString('latin1'), 'latin1'));
    const answer = await raw(url, 'GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n').closed;
    expect(answer).toMatch(/^HTTP\/1.1 302 Over There\r\n.*Set-Cookie: a=1\r\nSet-Cookie: b=2\r\n/s);
    expect(answer).toContain(name);
    expect(answer).not.toContain('X-Hop');
    expect(answer.endsWith(`\r\n\r\n${body.toString('latin1')}`)).toBe(true);
  });

  test.each([
    ['HEAD', 200],
    ['GET', 304],
  ])('%s with %i keeps its length and has no body', async (method, status) => {
    const { url } = await gateway((_, response) => response.writeHead(status, { 'content-length': 7 }).end());
    expect(await call(url, { method })).toMatchObject({ status, body: '', headers: { 'content-length': '7' } });
  });

  test(`add to the upstream's quota headers and never loosen them`, async () => {
    const theirs = { RateLimit: '"own";r=1;t=5', 'X-RateLimit-Limit': '2', 'X-RateLimit-Remaining': '1' };
    const policy = { limit: '100/1m', headers: ['ietf', 'x-ratelimit'] };
    const { url } = await gateway((_, response) => response.writeHead(200, theirs).end(), policy);
    expect((await call(url)).headers).toMatchObject({
      ratelimit: '"own";r=1;t=5, "default";r=99;t=60',
      'x-ratelimit-limit': '2',
      'x-ratelimit-remaining': '1',
    });
  });

  test('an event stream arrives as it is written, and ends when its client leaves', async () => {
    let stream!: ServerResponse;
    const { url } = await gateway((_, response) => (stream = response).writeHead(200).flushHeaders());
    const [response] = (await once(get(url), 'response')) as [IncomingMessage];
    stream.write('data: 1\n\n');
    expect(String(await once(response, 'data'))).toBe('data: 1\n\n');
    response.destroy();
    await once(stream, 'close');
  });

  test('a client that does not read holds the upstream back, and is dropped', async () => {
    let [sent, isClosed] = [0, false];
    const flood: RequestListener = (_, response) => {
      const pump = () => {
        do sent += 65_536;
        while (response.write(Buffer.alloc(65_536)));
      };
      response.on('drain', pump).on('close', () => (isClosed = true));
      pump();
    };
    const { url } = await gateway(flood, undefined, { clientTimeout: 400 });
    raw(url, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n').socket.pause();
    await eventually(() => expect(isClosed).toBe(true));
    expect(sent).toBeLessThan(64e6);
  });

  test('an answer that comes before the upload ends is passed on', async () => {
    const { url } = await gateway((_, response) => response.writeHead(413).end('too large'));
    const upload = request(url, { method: 'POST', headers: { 'content-length': 1e6 } });
    upload.write('start');
    const [response] = await once(upload, 'response');
    expect([response.statusCode, await text(response)]).toEqual([413, 'too large']);
    upload.destroy();
  });

  test('connections to the upstream are reused, but never shared with a request under way', async () => {
    const sockets = new Set();
    const { url } = await gateway(({ url, socket }, response) => sockets.add(socket) && url === '/' && response.end());
    raw(url, 'GET /never HTTP/1.1\r\nHost: a\r\n\r\n');
    await eventually(() => expect(sockets.size).toBe(1));
    expect(new Set(await statuses(20, () => call(url)))).toEqual(new Set([200]));
    expect(sockets.size).toBeLessThan(8);
  });

  test('502 for a dead upstream, 504 for a slow one, and a cut for a broken body', async () => {
    const dead = await serve({
      gateway: { listen: 0, upstream: `http://127.0.0.1:${await freePort()}` },
      limit: '9/1m',
    });
    const failed = await call(dead.urls.gateway!, { method: 'POST', body: 'x' });
    expect([failed.status, failed.headers['content-type']]).toEqual([502, 'application/problem+json']);
    expect(failed.body).not.toContain('127.0.0.1');

    const slow = await gateway(() => {}, undefined, { timeout: 100 });
    expect((await call(slow.url)).status).toBe(504);
    expect((await call(`${slow.server.urls.admin}/metrics`)).body).toContain('failures_total{status="504"} 1');

    const broken = await gateway((_, response) => response.write('half', () => response.destroy()));
    await expect(call(broken.url)).rejects.toThrow(/aborted|hang up/);
  });
});
