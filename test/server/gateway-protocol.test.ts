import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { buffer, text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { call, eventually, raw, serve, startUpstream, statuses } from '../support/server.ts';
import { echo, gateway } from './gateway-setup.ts';

const GET = 'GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n';
const OK = 'HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok';

/** An upstream that writes these pieces, a moment apart. */
const writing = (...pieces: string[]) =>
  gateway(async ({ socket }) => {
    for (const piece of pieces) await setTimeout(5, socket.write(piece));
    socket.end();
  });

describe('answers', () => {
  test('a 204 loses the length that it may not have', async () => {
    const answer = await call((await writing('HTTP/1.1 204 No Content\r\nContent-Length: 5\r\n\r\n')).url);
    expect([answer.status, answer.headers['content-length']]).toEqual([204, undefined]);
  });

  test.each([
    [[`HTTP/1.1 100 Continue\r\n\r\n${OK}`]],
    [['HTTP/1', '.1 10', '0 Continue\r\n', '\r\nHTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 ', OK.slice(9)]],
  ])('a 100 that nobody asked for is skipped: %j', async (pieces) => {
    const { url } = await writing(...pieces);
    expect(await raw(url, GET).closed).toMatch(/^HTTP\/1.1 200 OK\r\n.*ok$/s);
  });

  test('a 103 is passed on, except to HTTP/1.0', async () => {
    const hints = 'HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n';
    const { url } = await writing(`${hints}HTTP/1.1 100 Continue\r\n\r\n${OK}`);
    expect((await raw(url, GET).closed).startsWith(`${hints}HTTP/1.1 200 OK`)).toBe(true);
    expect(await raw(url, 'GET / HTTP/1.0\r\n\r\n').closed).toMatch(/^HTTP\/1.1 200/);
  });

  test('an answer is passed on although the upstream closes in mid-upload', async () => {
    const { url } = await gateway((_, response) => response.writeHead(413, { connection: 'close' }).end());
    const upload = () => call(url, { method: 'POST', body: Buffer.alloc(3e6), headers: { connection: 'keep-alive' } });
    expect(new Set(await statuses(20, upload))).toEqual(new Set([413]));
  });

  test('a transfer coding that would be lost is a 502', async () => {
    const { url } = await writing('HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n');
    expect((await call(url)).status).toBe(502);
  });

  test('a redirect to the upstream itself leads to the public origin', async () => {
    const { url, upstream } = await gateway(
      ({ headers }, response) => response.writeHead(302, { location: headers['x-to'] as string }).end(),
      { limit: '99/1m', trustedProxies: 'loopback' },
      { preserveHost: false },
    );
    const to = async (location: string, more = {}) =>
      (await call(url, { headers: { host: 'api.test', 'x-to': location, ...more } })).headers.location;
    expect(await to(`${upstream.url}/a?b`)).toBe('http://api.test/a?b');
    expect(await to(`//127.0.0.1:${upstream.port}`, { 'x-forwarded-proto': 'https' })).toBe('https://api.test');
    for (const other of [`${upstream.url}0/a`, 'https://id.test/', '/a']) expect(await to(other)).toBe(other);
  });

  test(`the gateway's own have the CORS headers that the upstream last gave that origin`, async () => {
    const cors = { 'access-control-allow-credentials': 'true', 'access-control-expose-headers': 'x-own' };
    const { url } = await gateway(
      ({ url, headers: { origin }, socket }, response) => {
        if (url === '/fail') return socket.destroy();
        return response
          .writeHead(200, origin === 'https://a.test' ? { 'access-control-allow-origin': origin, ...cors } : {})
          .end();
      },
      { limit: '3/1m' },
    );
    const from = (origin: string, path = '') => call(url + path, { headers: { origin } });
    await from('https://a.test');
    await from('https://b.test');
    for (const { headers } of [await from('https://a.test', '/fail'), await from('https://a.test')]) {
      expect(headers).toMatchObject({
        'access-control-allow-origin': 'https://a.test',
        'access-control-allow-credentials': 'true',
        'access-control-expose-headers': expect.stringMatching(/^x-own, .*ratelimit/),
        vary: 'Origin',
      });
    }
    const other = await from('https://b.test');
    expect([other.status, other.headers['access-control-allow-origin']]).toEqual([429, undefined]);
  });
});

describe('requests', () => {
  test('trailers are passed on, but for those that could stand for a header', async () => {
    const { url } = await gateway(async (request, response) => {
      response.end(JSON.stringify([await text(request), request.headers.trailer, request.trailers]));
    });
    const head = 'POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nTransfer-Encoding: chunked\r\nTrailer: Digest\r\n';
    const tail = '2\r\nhi\r\n0\r\nDigest: abc\r\nX-Forwarded-For: 192.0.2.1\r\nX-Key: b\r\n\r\n';
    expect(await raw(url, `${head}X-Key: a\r\n\r\n${tail}`).closed).toContain('["hi","Digest",{"digest":"abc"}]');
  });

  test.each(['Host: a\r\nHost: b\r\n', 'Host: [::1\r\n', 'Host: a b\r\n', 'Host: a/b\r\n', 'Host: u@a\r\n', ''])(
    '%j is a 400',
    async (host) => {
      const { url } = await gateway(echo);
      expect(await raw(url, `GET / HTTP/1.1\r\n${host}Connection: close\r\n\r\n`).closed).toMatch(/^HTTP\/1.1 400/);
    },
  );

  test('Via grows, Max-Forwards shrinks, and a loop ends', async () => {
    const { url } = await gateway(echo);
    const options = (headers: Record<string, string>) => call(url, { method: 'OPTIONS', headers });
    expect(JSON.parse((await options({ via: '1.1 cdn', 'max-forwards': '3' })).body).headers).toMatchObject({
      via: '1.1 cdn, 1.1 weirgate',
      'max-forwards': '2',
    });
    expect(await options({ 'max-forwards': '0' })).toMatchObject({ status: 200, body: '' });
    expect((await options({ via: Array(10).fill('1.1 weirgate').join(', ') })).status).toBe(508);
  });

  test('a form that names a method is counted under it, and arrives whole', async () => {
    const { url } = await gateway(echo, { match: { methods: 'DELETE' }, limit: '99/1m' });
    const send = async (type: string, body: string, more = {}) => {
      const answer = await call(url, { method: 'POST', headers: { 'content-type': type, ...more }, body });
      expect(JSON.parse(answer.body).body).toBe(body);
      return answer.headers.ratelimit !== undefined;
    };
    const [form, multipart] = ['application/x-www-form-urlencoded', 'multipart/form-data; boundary=b'];
    const part = (name: string, value: string) =>
      `--b\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${value}\r\n`;
    const large = 'x'.repeat(600_000);
    expect(await send(form, 'a=1&_method=delete')).toBe(true);
    expect(await send(form, '_method=delete', { 'transfer-encoding': 'chunked', expect: '100-continue' })).toBe(true);
    expect(await send(form, `a=${large}&_method=delete`)).toBe(true);
    expect(await send(multipart, part('_method', 'DELETE') + part('file', large))).toBe(true);
    expect(await send(form, 'a=1', { 'content-encoding': 'gzip' })).toBe(true);
    expect(await send('application/json', '{"\\u005fmethod":"DELETE"}')).toBe(true);
    expect(await send('application/json', '{"a":{"_method":"DELETE"}}')).toBe(false);
    expect((await call(url, { method: 'POST', body: '\ufeff_method=DELETE' })).headers.ratelimit).toBeDefined();
    expect(await send(form, 'payment_method=delete')).toBe(false);
    expect(await send(form, '', { 'transfer-encoding': 'chunked' })).toBe(false);
    expect(await send(multipart, part('payment_method', 'delete') + part('file', large))).toBe(false);
  });

  test('JSON that names a method is counted under it, however it is sent', async () => {
    const { url } = await gateway(async (request, response) => response.end(`${(await buffer(request)).length}`), {
      match: { methods: 'DELETE', path: ['/', '/files/*'] },
      limit: '99/1m',
    });
    const isCounted = async (body: string | Buffer, more = {}, path = '/') => {
      const answer = await call(url + path, {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...more },
        body,
      });
      expect(Number(answer.body)).toBe(body.length);
      return answer.headers.ratelimit !== undefined;
    };
    const json = (field: string, padding = 0) => `{"a":"${'x'.repeat(padding)}","${field}":"DELETE"}`;
    const gzip = { 'content-encoding': 'gzip' };
    for (const field of ['_method', '_m\\u0065thod', 'payment_method']) {
      const counted = [
        await isCounted(json(field, 2_000_000)),
        await isCounted(json(field), { 'transfer-encoding': 'chunked' }),
        await isCounted(gzipSync(json(field)), gzip),
      ];
      expect(counted, field).toEqual(Array(3).fill(field !== 'payment_method'));
    }
    expect(await isCounted(json('_method', 9_000_000))).toBe(true);
    expect(await isCounted(gzipSync(json('_method', 2_000_000)), gzip)).toBe(true);
    expect(await isCounted(json('a', 9_000_000), {}, '/files/upload')).toBe(false);
  });

  test.each([
    ['its method', { match: { methods: 'DELETE', path: '/' } }, 8_000_000, 40],
    ['its key', { key: 'body:user' }, 1_000_000, 290],
  ])(
    'a body that there is no memory to search for %s gets 503, and is not counted',
    async (_, rule, bytes, uploads) => {
      const ban = { after: 1, within: '1m', for: '1m' };
      const { url } = await gateway(echo, { ...rule, limit: '1/1h', ban });
      const [chunk, headers] = [Buffer.alloc(bytes, ' '), { 'content-type': 'application/json' }];
      const unfinished = Array.from({ length: uploads }, () => httpRequest(url, { method: 'POST', headers }));
      for (const upload of unfinished) upload.on('error', () => {}).write(chunk);
      const [answer] = await Promise.race(unfinished.map((upload) => once(upload, 'response')));
      expect([answer.statusCode, answer.headers['retry-after']]).toEqual([503, expect.any(String)]);
      const small = { method: 'DELETE', headers: { ...headers, 'content-length': '12' }, body: '{"user":"a"}' };
      expect((await call(url, small)).status).toBe(200);
      for (const upload of unfinished) upload.destroy();
    },
  );

  test('pipelined ones reach the upstream one after another', async () => {
    const events: string[] = [];
    const { url } = await gateway(async ({ url }, response) => {
      await setTimeout(20, events.push(`begin ${url}`));
      response.end(`${events.push(`end ${url}`)}`);
    });
    await raw(url, `DELETE /a HTTP/1.1\r\nHost: a\r\n\r\n${GET}`).closed;
    expect(events).toEqual(['begin /a', 'end /a', 'begin /', 'end /']);
  });
});

describe.each(['gateway', 'check', 'admin'] as const)('the %s listener', (name) => {
  const start = async (more = {}) => {
    const listeners = { gateway: { listen: 0, upstream: (await startUpstream()).url }, check: { listen: 0 } };
    return (await serve({ ...listeners, admin: { listen: 0 }, limit: '1/1m', ...more })).urls[name]!;
  };

  test.each(['Host: a\r\n', '', 'Host: a\r\nExpect: more\r\n'])(
    'drops a client that pipelines %j and never reads',
    async (head) => {
      const { socket } = raw(await start(), '');
      socket.pause();
      const burst = `GET /healthz HTTP/1.1\r\n${head}\r\n`.repeat(1000);
      for (let sent = 0; !socket.destroyed; sent++) {
        expect(sent).toBeLessThan(500);
        await new Promise((resolve) => socket.write(burst, resolve));
        await setTimeout(1);
      }
    },
  );

  test('answers a pipeline of 200', async () => {
    const answer = await raw(await start(), 'GET /x HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(199) + GET).closed;
    expect(answer.match(/HTTP\/1.1 \d{3}/g)).toHaveLength(200);
  });

  test('keeps an idle connection for longer than balancers do, or for idleTimeout', async () => {
    const headers = { connection: 'keep-alive' };
    expect((await call(await start(), { headers })).headers['keep-alive']).toBe('timeout=650');
    await once(raw(await start({ idleTimeout: 100 }), 'GET /x HTTP/1.1\r\nHost: a\r\n\r\n').socket, 'close');
  });
});

test(`a check with its client's Content-Length and no body is decided, and its connection not used again`, async () => {
  const { urls } = await serve({ check: { listen: 0 }, limit: '2/1m' });
  const head = 'X-Original-Method: POST\r\nX-Original-URI: /\r\nX-Real-IP: 192.0.2.1\r\nContent-Length: 9';
  const ask = async () => {
    const answer = await raw(urls.check!, `GET /nginx HTTP/1.1\r\nHost: a\r\n${head}\r\n\r\n`).closed;
    await eventually(() => expect(answer).toContain('Connection: close'));
    return { status: Number(answer.slice(9, 12)) };
  };
  expect(await statuses(3, ask)).toEqual([200, 200, 403]);
});
