import { once } from 'node:events';
import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { parse } from 'yaml';
import { startEnvoy } from '../support/envoy.ts';
import { ingressDirectives } from '../support/ingress-nginx.ts';
import { freePort } from '../support/ports.ts';
import { call, eventually, Program, ROOT, scratchFolder, serve, startUpstream, statuses } from '../support/server.ts';

const example = parse(readFileSync(join(ROOT, 'examples/forward-auth.yaml'), 'utf8'));

const BALANCER = '127.0.0.2';

type Files = Record<string, string>;

async function run(command: string, args: (folder: string) => string[], files: Files, port: number) {
  const folder = scratchFolder(files);
  // Started by root, nginx does its work as another user.
  chmodSync(folder, 0o755);
  const env = { XDG_CONFIG_HOME: folder, XDG_DATA_HOME: folder };
  await new Program(command, args(folder), { cwd: folder, env }).accepts(port);
  return `http://127.0.0.1:${port}`;
}

function runNginx(files: Files, port: number) {
  return run('nginx', (folder) => ['-p', folder, '-c', join(folder, 'nginx.conf')], files, port);
}

function runNginxWith(directives: string, port: number) {
  const paths = ['client_body', 'proxy', 'fastcgi', 'scgi', 'uwsgi'].map((name) => `${name}_temp_path ${name};`);
  const config = `daemon off; pid nginx.pid; error_log stderr; events {}
    http { access_log off; ${paths.join(' ')} ${directives} }`;
  return runNginx({ 'nginx.conf': config }, port);
}

/** Each starts its proxy with the files of its example, and gives its URL. */
const PROXIES: Record<string, (files: Files, port: number) => Promise<string>> = {
  nginx: runNginx,
  caddy: (files, port) => run('caddy', () => ['run', '--config', 'Caddyfile'], files, port),
  traefik: (files, port) => run('traefik', () => ['--configFile', 'traefik.yaml'], files, port),
  envoy: async (files) => (await startEnvoy(files['envoy.yaml'])).url,
  'ingress-nginx': (files, port) => runNginxWith(ingressDirectives(files, port), port),
};

/** A load balancer at `BALANCER`. Like most, it appends to X-Forwarded-For and passes every other header on. */
async function startBalancer(target: string) {
  const port = await freePort();
  const server = `server { listen 127.0.0.1:${port}; location / {
    proxy_pass ${target}; proxy_bind ${BALANCER};
    proxy_set_header Host $http_host; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; } }`;
  return runNginxWith(server, port);
}

/** Only the ports are changed, unless a token or a balancer is given: then its commented lines are switched on too. */
async function startProxy(proxy: string, policy: object, token?: string, balancer?: string) {
  const reached: { url?: string; body: string; token: unknown; upgrade?: string }[] = [];
  const upstream = await startUpstream(async (request, response) => {
    const body = await text(request);
    const { url, headers } = request;
    if (url !== '/ready') reached.push({ url, body, token: headers['x-weirgate-token'], upgrade: headers.upgrade });
    if (url === '/moved') response.setHeader('x-accel-redirect', '/target');
    response.writeHead(url === '/forbidden' ? 403 : 200).end('from the API');
  });
  const server = await serve({ ...policy, check: { listen: 0, token } });
  const ports: Record<string, number> = {
    8080: await freePort(),
    8081: Number(new URL(server.urls.check!).port),
    3000: upstream.port,
  };
  const source = join(ROOT, 'examples', proxy);
  const files = readdirSync(source).map((name) => {
    let config = readFileSync(join(source, name), 'utf8').replace(/8080|8081|3000/g, (port) => String(ports[port]));
    if (balancer) {
      config = config
        .replace(/# (.*)BALANCER_RANGE_HERE/g, (_, before) => before + balancer)
        .replace('# enable-real-ip', 'enable-real-ip')
        .replace('trustForwardHeader: false', 'trustForwardHeader: true');
    }
    return [
      name,
      token ? config.replace(/# (.*(Weirgate-Token|-token))/g, '$1').replace('CHECK_TOKEN_HERE', token) : config,
    ];
  });
  const url = await PROXIES[proxy](Object.fromEntries(files), ports[8080]);
  await eventually(async () => expect((await call(`${url}/ready`)).body).toBe('from the API'));
  return { url, reached, server, upstream };
}

describe.each(Object.keys(PROXIES))('%s with the shipped config', (proxy) => {
  const start = (policy: object, token?: string, balancer?: string) => startProxy(proxy, policy, token, balancer);

  test('gives a true 429, 400 and 403', async () => {
    const { url, reached, server } = await start(example);
    const resource = `${url}/api/resource?user_id=42`;
    const first = await call(resource);
    if (proxy !== 'traefik') expect(first.headers.ratelimit).toMatch(/^"resource";r=4;t=60, "address";r=\d+;t=\d+$/);
    expect(await statuses(4, () => call(resource))).toEqual([200, 200, 200, 200]);

    const { status, headers, body } = await call(resource);
    expect([status, headers['content-type']]).toEqual([429, 'application/problem+json']);
    expect(headers['retry-after']).toMatch(/^([45]\d|60)$/);
    expect(headers.ratelimit).toMatch(/^"resource";r=0;t=\d+$/);
    expect(JSON.parse(body)['violated-policies']).toEqual(['resource']);
    expect(reached).toHaveLength(5);

    expect((await call(url, { path: '//API/x/../resource/?user_id=42' })).status).toBe(429);
    expect((await call(`${url}/api/resource?user_id=43`)).status).toBe(200);
    expect((await call(`${url}/api/resource`)).status).toBe(400);
    expect(await call(`${url}/forbidden`)).toMatchObject({ status: 403, body: 'from the API' });

    await server.policy!.controls.ban('127.0.0.1', { for: '1h' });
    expect(await call(url)).toMatchObject({
      status: 403,
      headers: { 'retry-after': expect.stringMatching(/^3\d{3}$/) },
    });
  });

  test('cannot be misled by forged headers', async () => {
    const rule = { name: 'login', match: { path: '/login', methods: 'POST', host: 'a.test' }, limit: '2/1m' };
    const { url, reached } = await start({ rules: [rule] });
    const body = 'x'.repeat(100_000);
    const forge = (index: number) => {
      const headers = {
        host: 'a.test',
        'x-forwarded-for': `192.0.2.${index}`,
        'x-real-ip': `192.0.2.${index}`,
        forwarded: `for=192.0.2.${index}`,
        'x-forwarded-host': 'b.test',
        'x-forwarded-uri': '/',
        'x-original-uri': '/',
        'x-original-url': 'http://b.test/',
        'x-envoy-external-address': `192.0.2.${index}`,
        'x-envoy-original-path': '/',
        'x-forwarded-method': 'GET',
        'x-original-method': 'GET',
        connection: 'keep-alive, x-forwarded-for, x-forwarded-host',
      };
      return call(`${url}/login`, { method: 'POST', headers, body });
    };
    expect(await statuses(3, forge)).toEqual([200, 200, 429]);
    expect(reached).toEqual([1, 2].map(() => ({ url: '/login', body, token: undefined })));
    const unmatched = await call(url);
    expect([unmatched.body, unmatched.headers.ratelimit]).toEqual(['from the API', undefined]);
  });

  test('cannot be misled behind a load balancer, and tells its clients apart', async () => {
    const rule = { name: 'item', match: { path: '/item', methods: 'DELETE', host: 'a.test' }, limit: '2/1m' };
    const url = await startBalancer(
      (await start({ trustedProxies: BALANCER, rules: [rule] }, undefined, BALANCER)).url,
    );
    const send = (localAddress: string, index: number, method = 'DELETE', more = {}) => {
      const forged = {
        'x-forwarded-for': `192.0.2.${index}`,
        'x-real-ip': `192.0.2.${index}`,
        'x-forwarded-host': 'b.test',
      };
      const described = { 'x-forwarded-uri': '/', 'x-forwarded-method': 'GET', 'x-forwarded-prefix': '/x' };
      const headers = { host: 'a.test', ...forged, ...described, ...more };
      return call(`${url}/item`, {
        method,
        headers,
        localAddress,
        body: method === 'POST' ? '_method=delete' : undefined,
      });
    };
    expect(await statuses(3, (index) => send('127.0.0.3', index))).toEqual([200, 200, 429]);
    const form = { 'content-type': 'application/x-www-form-urlencoded' };
    expect(await statuses(3, (index) => send('127.0.0.4', index, 'POST', form))).toEqual([200, 200, 429]);
  });

  test('counts a method that a header names, and refuses a key that is sent twice', async () => {
    const rule = { name: 'item', match: { path: '/item', methods: 'DELETE' }, key: 'header:x-api-key', limit: '1/1m' };
    const { url } = await start({ rules: [rule] });
    const send = (key: string | string[]) =>
      call(`${url}/item`, { method: 'POST', headers: { 'x-http-method-override': 'DELETE', 'x-api-key': key } });
    expect(await statuses(2, () => send('a'))).toEqual([200, 429]);
    expect((await send(['a', 'b'])).status).toBe(400);
  });

  test('tells a client to come back when a limit cannot be checked', async () => {
    const { url, reached } = await start({
      redis: `redis://127.0.0.1:${await freePort()}`,
      rules: [{ name: 'a', match: { path: '/a' }, limit: '1/1m', onStoreError: 'deny' }],
    });
    const { status, headers, body } = await call(`${url}/a`);
    expect([status, JSON.parse(body).status]).toEqual([proxy === 'envoy' ? 429 : 503, 503]);
    expect([headers['retry-after'], reached]).toEqual([expect.stringMatching(/^\d+$/), []]);
  });

  test('admits nobody while weirgate is away', async () => {
    const { url, reached, server } = await start(example);
    await server.close();
    expect((await call(url)).status).toBeGreaterThanOrEqual(500);
    expect(reached).toEqual([]);
  });

  test(`carries WebSockets, and keeps a refusal's other headers`, async () => {
    const { url, upstream } = await start({ match: { path: '/ws' }, limit: '1/1m' });
    new WebSocketServer({ server: upstream.server }).on('connection', (peer) => peer.send('hello'));
    const socket = new WebSocket(`${url.replace('http', 'ws')}/ws`);
    expect(String((await once(socket, 'message'))[0])).toBe('hello');
    socket.terminate();
    expect((await call(`${url}/ws`, { headers: { origin: 'https://a.test' } })).headers).toMatchObject({
      'cache-control': 'no-store',
      'access-control-expose-headers': expect.stringContaining('retry-after'),
    });
  });

  test(`sends its token to weirgate alone, beside the client's own`, async () => {
    const { url, reached } = await start(
      { rules: [{ name: 'a', match: { path: '/a' }, key: 'bearer', limit: '1/1m' }] },
      'secret',
    );
    const as = (index: number) => call(`${url}/a`, { headers: { authorization: `Bearer user${index >> 1}` } });
    expect(await statuses(3, as)).toEqual([200, 429, 200]);
    expect(reached.map(({ token }) => token)).toEqual([undefined, undefined]);
  });
});

test('nginx charges a request once through an internal redirect', async () => {
  const { url, reached } = await startProxy('nginx', { name: 'a', match: { path: '/moved' }, limit: '2/1m' });
  expect(await call(`${url}/moved`)).toMatchObject({ status: 200, headers: { ratelimit: '"a";r=1;t=60' } });
  expect(await statuses(2, () => call(`${url}/moved`))).toEqual([200, 429]);
  expect(reached.map(({ url }) => url)).toEqual(['/moved', '/target', '/moved', '/target']);
});

test('nginx keeps the page of a 403 of its own', async () => {
  const server = await serve({ limit: '9/1m', check: { listen: 0 } });
  const port = await freePort();
  const config = readFileSync(join(ROOT, 'examples/nginx/nginx.conf'), 'utf8')
    .replaceAll('127.0.0.1:8080', `127.0.0.1:${port}`)
    .replaceAll('127.0.0.1:8081', new URL(server.urls.check!).host)
    .replace('proxy_pass http://127.0.0.1:3000;', 'root .;');
  const answer = await call(await runNginx({ 'nginx.conf': config }, port));
  expect(answer).toMatchObject({ status: 403, headers: { 'content-type': 'text/html' } });
  expect(answer.body).toContain('403 Forbidden');
});

describe('ingress-nginx with the shipped config', () => {
  const rules = [{ name: 'login', match: { path: '/login', host: 'a.test' }, limit: '1/1m' }];

  test('cannot be misled by the Host that it joins with the path', async () => {
    const { url, reached } = await startProxy('ingress-nginx', { rules });
    const send = async (host: string, path = '/login') => (await call(url, { path, headers: { host } })).status;
    expect(await send('a.test')).toBe(200);
    for (const host of ['a.test:80?', 'a.test:80#', 'a.test:80@b.test']) expect(await send(host)).toBe(400);
    expect(await send('b.test', 'http://a.test/login')).toBe(429);
    expect(reached).toHaveLength(1);
  });

  test('opens no tunnel for h2c', async () => {
    const { url, reached } = await startProxy('ingress-nginx', { rules });
    await call(url, { headers: { connection: 'upgrade, http2-settings', upgrade: 'h2c', 'http2-settings': '' } });
    expect(reached).toEqual([{ url: '/', body: '', upgrade: undefined }]);
  });
});
