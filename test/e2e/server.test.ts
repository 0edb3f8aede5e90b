import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { freePort } from '../support/ports.ts';
import {
  call,
  Program,
  raw,
  ROOT,
  scratchFolder,
  serve,
  startUpstream,
  statuses,
  weirgate,
} from '../support/server.ts';

async function startExample(command: string, file: string) {
  const settings = parse(readFileSync(join(ROOT, 'examples/json-api.yaml'), 'utf8'));
  const { urls } = await serve({ ...settings, check: { ...settings.check, listen: 0 } });
  const port = await freePort();
  await new Program(command, [join(ROOT, 'examples', file)], {
    env: { PORT: `${port}`, WEIRGATE_URL: urls.check },
  }).accepts(port);
  return `http://127.0.0.1:${port}`;
}

/** Debian's Flask belongs to Debian's Python, which need not be the first on PATH. */
const PYTHON = process.env.PYTHON ?? '/usr/bin/python3';

test.each([
  [PYTHON, 'flask/app.py'],
  ['java', 'java/Api.java'],
])('%s runs examples/%s', async (command, file) => {
  const url = `${await startExample(command, file)}/api/resource`;
  expect(await statuses(6, () => call(`${url}?user_id=42`))).toEqual([200, 200, 200, 200, 200, 429]);
  expect((await call(`${url}?user_id=42`)).headers['retry-after']).toMatch(/^([45]\d|60)$/);
  expect([(await call(`${url}?user_id=43`)).status, (await call(url)).status]).toEqual([200, 400]);
});

test('the Flask example pays for the tokens that it used', async () => {
  const url = `${await startExample(PYTHON, 'flask/app.py')}/api/complete?user_id=42`;
  const complete = (words: number) => () => call(url, { method: 'POST', body: 'word '.repeat(words) });
  expect(new Set(await statuses(20, complete(3)))).toEqual(new Set([200]));
  expect(await statuses(2, complete(9000))).toEqual([200, 429]);
});

async function startGateway(upstream: string, env = {}) {
  const settings = { gateway: { listen: 0, upstream }, admin: { listen: 0 }, limit: '100/1m' };
  const program = weirgate(['serve'], { cwd: scratchFolder({ 'weirgate.yaml': JSON.stringify(settings) }), env });
  return { url: await program.printed(/Gateway: +(\S+)/), admin: await program.printed(/Admin: +(\S+)/) };
}

async function digestOf(chunks: AsyncIterable<Buffer>) {
  const hash = createHash('sha1');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}

test('a gigabyte passes each way in flat memory', async ({ annotate }) => {
  const megabyte = randomBytes(2 ** 20);
  const gigabyte = () => Readable.from(Array.from({ length: 1024 }, () => megabyte));
  const upstream = await startUpstream(async (request, response) => {
    if (request.method === 'PUT') response.end(await digestOf(request));
    else gigabyte().pipe(response);
  });
  const { url, admin } = await startGateway(upstream.url);
  const resident = async () =>
    Number(/^process_resident_memory_bytes (\d+)/m.exec((await call(`${admin}/metrics`)).body)![1]);
  const readings = [await resident()];
  const sampler = setInterval(async () => readings.push(await resident()), 200);

  const expected = await digestOf(gigabyte());
  const [answer] = await once(gigabyte().pipe(request(url, { method: 'PUT' })), 'response');
  expect(await text(answer)).toBe(expected);
  const [download] = await once(request(url).end(), 'response');
  expect(await digestOf(download)).toBe(expected);
  clearInterval(sampler);

  readings.push(await resident());
  const growth = Math.max(...readings) - readings[0];
  await annotate(`resident memory grew by ${Math.round(growth / 1e6)} MB from ${Math.round(readings[0] / 1e6)} MB`);
  expect(growth).toBeLessThan(150e6);
});

test(`an https upstream's certificate is checked, whatever Host the client sends`, async () => {
  const folder = scratchFolder();
  const make = 'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=localhost';
  execFileSync('openssl', make.split(' '), { cwd: folder, stdio: 'pipe' });
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(folder, name)));
  const upstream = createServer({ key, cert }, ({ headers }, response) => response.end(headers.host));
  await once(upstream.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => upstream.close().closeAllConnections());
  const host = `localhost:${(upstream.address() as AddressInfo).port}`;

  const trusting = await startGateway(`https://${host}`, { NODE_EXTRA_CA_CERTS: join(folder, 'cert') });
  expect((await call(trusting.url, { headers: { host: 'a.test' } })).body).toBe(host);
  expect((await call((await startGateway(`https://${host}`)).url)).status).toBe(502);
});

test('every listener drops a client that is slow to send its request', async () => {
  const gateway = { listen: 0, upstream: (await startUpstream()).url };
  const { urls } = await serve({ gateway, check: { listen: 0 }, admin: { listen: 0 }, limit: '1/s' });
  const clients = [
    ...Object.values(urls).map((url) => raw(url, 'GET / HTTP/1.1\r\nHost: a\r\n')),
    raw(urls.check!, 'POST /v1/take HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{'),
  ];
  for (const { closed } of clients) expect(await closed).toMatch(/^HTTP\/1.1 408/);
});
