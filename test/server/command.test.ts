import { once } from 'node:events';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  call,
  eventually,
  Program,
  raw,
  ROOT,
  scratchFolder,
  startUpstream,
  statuses,
  weirgate,
} from '../support/server.ts';

const run = (cwd: string, ...args: string[]) => weirgate(args, { cwd }).result();

test('init writes a valid file and overwrites nothing', async () => {
  const folder = scratchFolder({ 'mine.yaml': 'mine' });
  expect((await run(folder, 'init')).code).toBe(0);
  expect(await run(folder, 'validate')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('is valid (2 rules'),
  });
  expect(await run(folder, 'init', 'mine.yaml')).toMatchObject({ code: 1, stderr: expect.stringContaining('--force') });
  expect(readFileSync(join(folder, 'mine.yaml'), 'utf8')).toBe('mine');
});

test('the rules that init offers are valid once they are switched on', async () => {
  const folder = scratchFolder();
  await run(folder, 'init');
  const file = join(folder, 'weirgate.yaml');
  writeFileSync(file, readFileSync(file, 'utf8').replace(/^ {2}# (?=- | {2})/gm, '  '));
  expect((await run(folder, 'validate')).stdout).toContain('is valid (8 rules');
});

test.each(['validate', 'serve'])('%s lists the mistakes, with no stack', async (command) => {
  const { code, stderr } = await run(scratchFolder({ 'a.yaml': 'admin: { listen: x }\nlimit: 5' }), command, 'a.yaml');
  expect(code).toBe(1);
  expect(stderr).toMatch(/^weirgate: a.yaml:1:10: admin.listen: .*\nweirgate: a.yaml:2:1: limit: .*\n$/);
});

test('serve ends at once if a port is taken', async () => {
  const { port } = await startUpstream();
  const folder = scratchFolder({ 'weirgate.yaml': `admin: { listen: 0 }\ncheck: { listen: ${port} }\nlimit: 1/s` });
  expect(await run(folder, 'serve')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/check.listen: .*in use/),
  });
});

describe('a running server', () => {
  async function start(rest = '') {
    const upstream = await startUpstream(({ url }, response) => url === '/slow' || response.end('ok'));
    const text = (limit: string) =>
      `gateway: { listen: 0, upstream: "${upstream.url}" }\nrules:\n- { name: a, match: { path: /a }, limit: ${limit} }\n${rest}`;
    const file = join(scratchFolder({ 'weirgate.yaml': text('2/1m') }), 'weirgate.yaml');
    const program = weirgate(['serve', file]);
    const url = await program.printed(/Gateway: +(\S+)/);
    const logged = (message: RegExp, count = 1) =>
      eventually(() => {
        const lines = program.stderr
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line));
        return expect(lines.filter(({ msg }) => message.test(msg))).toHaveLength(count);
      });
    return { program, url, upstream, file, text, logged };
  }

  test('reloads with no request dropped and no usage lost, and outlives a broken file', async () => {
    const { program, url, file, text, logged } = await start();
    expect(await statuses(3, () => call(`${url}/a`))).toEqual([200, 200, 429]);
    const answers = new Set<number>();
    let isDone = false;
    const traffic = (async () => {
      while (!isDone) answers.add((await fetch(url, { method: 'HEAD' })).status);
    })();

    writeFileSync(`${file}.new`, text('3/1m'));
    renameSync(`${file}.new`, file);
    await logged(/rules reloaded/);
    expect(await statuses(2, () => call(`${url}/a`))).toEqual([200, 429]);

    program.child.kill('SIGHUP');
    await logged(/rules reloaded/, 2);

    writeFileSync(file, text('lots'));
    await logged(/reload refused/);
    expect(program.stderr).toContain('weirgate.yaml:3:');
    expect((await call(`${url}/a`)).status).toBe(429);

    writeFileSync(file, `${text('4/1m')}admin:`);
    await logged(/only at a restart/);
    expect(await statuses(2, () => call(`${url}/a`))).toEqual([200, 429]);
    isDone = true;
    await traffic;
    expect([...answers]).toEqual([200]);
  });

  test('drains on SIGTERM', async () => {
    const { program, url, upstream, logged } = await start();
    const silent = raw(url, '');
    const slow = raw(url, 'GET /slow HTTP/1.1\r\nHost: a\r\n\r\n');
    const [, work] = await once(upstream.server, 'request');
    program.child.kill('SIGTERM');
    await logged(/draining/);
    await silent.closed;
    await expect(call(url)).rejects.toThrow(/ECONNREFUSED/);
    work.end('finished');
    expect(await slow.closed).toMatch(/^HTTP\/1.1 200.*finished$/s);
    expect(await program.exited).toBe(0);
    await logged(/stopped/);
  });

  test('cuts what outlasts drainTimeout', async () => {
    const { program, url, upstream } = await start('drainTimeout: 100ms');
    const slow = raw(url, 'GET /slow HTTP/1.1\r\nHost: a\r\n\r\n');
    await once(upstream.server, 'request');
    program.child.kill('SIGTERM');
    expect([await slow.closed, await program.exited]).toEqual(['', 0]);
  });

  test('prints a token that it made, and logs none', async () => {
    const [made, given] = await Promise.all(
      ['', ', token: given-secret'].map((token) => start(`admin: { listen: 0${token} }\nlog: { level: debug }`)),
    );
    for (const [{ program, logged }, token] of [
      [made, await made.program.printed(/Token: +(\w{48})/)],
      [given, 'given-secret'],
    ] as const) {
      const admin = await program.printed(/Admin: +(\S+)/);
      const ask = async (authorization: string) =>
        (await call(`${admin}/api/rules`, { headers: { authorization } })).status;
      expect([await ask(''), await ask('Bearer '), await ask(`Bearer ${token}x`)]).toEqual([401, 401, 401]);
      expect(await ask(`Bearer ${token}`)).toBe(200);
      expect(JSON.parse((await call(`${admin}/healthz`)).body)).toEqual({ status: 'ok', store: 'memory' });
      expect((await call(`${admin}/metrics`)).body).toMatch(/^weirgate_state_saved 1$/m);
      await logged(/listening/);
      expect(program.stderr).not.toContain(token);
    }
    expect(given.program.stdout).not.toContain('given-secret');
  });
});

test('the start script guards the example API', async () => {
  const program = new Program(process.execPath, [join(ROOT, 'examples/start.js')], {
    env: { PORT: '0', REDIS_URL: '' },
  });
  const url = await program.printed(/curl -i '(.+)'/);
  expect(await statuses(6, () => call(url))).toEqual([200, 200, 200, 200, 200, 429]);
  expect(await statuses(2, (index) => call(index ? url.split('?')[0] : `${url}0`))).toEqual([200, 400]);
  expect(program.stdout).toMatch(/http:\/\/127\.0\.0\.1:\d+\/#token=\w+/);
  program.child.kill('SIGINT');
  expect(await program.exited).toBe(0);
});
