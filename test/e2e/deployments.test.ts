// The built package inside hosts that bundle it or call it in ways of their own.
import { randomUUID } from 'node:crypto';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { installWithPackage } from '../deployments/install.ts';
import { freePort } from '../support/ports.ts';
import { call, eventually, post, Program, ROOT, statuses } from '../support/server.ts';

let folder: string;
beforeAll(() => void (folder = installWithPackage('current')), 600_000);

describe('Nest GraphQL', () => {
  async function start() {
    const url = await new Program(process.execPath, ['graphql.mjs'], { cwd: folder }).printed(/listening at (\S+)/);
    return async (query: string, user = 'a') => {
      const headers = { 'content-type': 'application/json', 'x-user': user };
      return (await post(`${url}/graphql`, { query }, headers)).json;
    };
  }

  test(`a resolver's rule counts each call, and the module's each request`, async () => {
    const ask = await start();
    const { data, errors } = await ask('{ a: report, b: report, c: report, hello }');
    expect(data).toEqual({ a: 'done', b: 'done', c: null, hello: 'hi' });
    expect(errors).toMatchObject([{ path: ['c'], extensions: { code: 'TOO_MANY_REQUESTS' } }]);
    expect(errors[0].extensions.retryAfterMs).toBeGreaterThan(50_000);
    for (let left = 7; left > 0; left--) expect((await ask('{ a: hello, b: hello }')).errors).toBeUndefined();
    expect((await ask('{ hello, health }')).data).toEqual({ hello: null, health: 'ok' });
  });

  test('statuses and slots follow the resolver, not the response', async () => {
    const ask = await start();
    const answers = [];
    for (const password of ['right', 'right', 'right', 'a', 'b', 'right']) {
      const { data, errors } = await ask(`mutation { login(password: "${password}") }`);
      answers.push(data.login ?? errors[0].extensions.code);
    }
    expect(answers).toEqual([...Array(3).fill('welcome'), 'UNAUTHENTICATED', 'UNAUTHENTICATED', 'TOO_MANY_REQUESTS']);
    for (let round = 0; round < 3; round++) expect((await ask('{ slow }', 'b')).data).toEqual({ slow: 'done' });
  });

  test('a rule on a field resolver that no guard reaches stops the start', async () => {
    const { code, stderr } = await new Program(process.execPath, ['graphql.mjs', 'field'], { cwd: folder }).result();
    expect([code, stderr]).toEqual([1, expect.stringMatching(/Api\.name.*fieldResolverEnhancers/)]);
  });
});

describe('Next.js', () => {
  const copies: string[] = [];
  afterAll(() => copies.forEach((copy) => rmSync(copy, { recursive: true, force: true })));

  function prepare() {
    const app = join(folder, `scratch-${randomUUID()}`);
    copies.push(app);
    cpSync(join(folder, 'next'), app, { recursive: true });
    writeFileSync(join(app, 'next.config.mjs'), `export default { turbopack: { root: ${JSON.stringify(ROOT)} } };`);
    const env = { NEXT_TELEMETRY_DISABLED: '1', REDIS_URL: inject('redisUrl'), PREFIX: randomUUID() };
    const next = (NODE_ENV: string, ...args: string[]) =>
      new Program(process.execPath, [join(folder, 'node_modules/next/dist/bin/next'), ...args], {
        cwd: app,
        env: { ...env, NODE_ENV } as NodeJS.ProcessEnv,
      });
    async function serve(mode: 'start' | 'dev') {
      const port = await freePort();
      const program = next(mode === 'dev' ? 'development' : 'production', mode, '-H', '127.0.0.1', '-p', `${port}`);
      await program.accepts(port);
      return { program, url: `http://127.0.0.1:${port}` };
    }
    return { app, next, serve };
  }

  test('limits a route and a proxy, and says why a proxy cannot count statuses', async () => {
    const { next, serve } = prepare();
    expect(await next('production', 'build').result()).toMatchObject({ code: 0 });
    const { url, program } = await serve('start');
    expect(await statuses(3, () => call(`${url}/items?missing`))).toEqual([404, 404, 404]);
    expect(await statuses(3, () => call(`${url}/items`))).toEqual([200, 200, 429]);

    const send = () => call(`${url}/guarded`, { method: 'POST', body: 'hi' });
    expect(await send()).toMatchObject({ body: 'hi', headers: { ratelimit: '"proxy";r=1;t=60' } });
    expect(await statuses(2, send)).toEqual([200, 429]);

    expect((await call(`${url}/impossible`)).status).toBe(500);
    await eventually(() => expect(program.stderr).toContain('never sees how a request ends'));
  });

  test('says that the edge runtime cannot work', async () => {
    const { app, next } = prepare();
    for (const part of ['proxy.js', 'app/guarded']) rmSync(join(app, part), { recursive: true });
    const route = join(app, 'app/items/route.js');
    writeFileSync(route, `${readFileSync(route, 'utf8')}export const runtime = 'edge';`);
    const { code, stdout, stderr } = await next('production', 'build').result();
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining('which the edge runtime lacks')]);
  });

  test('takes an edited limit under next dev, with a cached store', async () => {
    const { app, serve } = prepare();
    const { url } = await serve('dev');
    expect((await call(`${url}/items`)).body).toBe('{"limit":2}');
    const route = join(app, 'app/items/route.js');
    writeFileSync(route, readFileSync(route, 'utf8').replace('2/1m', '7/1m'));
    await eventually(async () => expect((await call(`${url}/items?missing`)).body).toBe('{"limit":7}'), 60_000);
  });
});
