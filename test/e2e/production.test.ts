import { execFileSync } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { describe, expect, inject, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { latch } from '../http/support/client.ts';
import { ownRedis } from '../support/faults.ts';
import { freePort } from '../support/ports.ts';
import {
  call,
  configOf,
  eventually,
  post,
  Program,
  ROOT,
  scratchFolder,
  startUpstream,
  statuses,
  weirgate,
} from '../support/server.ts';
import { times } from '../support/stores.ts';

const TOKEN = 't'.repeat(32);
const asAdmin = { authorization: `Bearer ${TOKEN}` };

async function started(program: Program) {
  return { program, gateway: await program.printed(/Gateway: +(\S+)/), admin: await program.printed(/Admin: +(\S+)/) };
}

const serveIn = (folder: string) => started(weirgate(['serve', join(folder, 'weirgate.yaml')]));
const logged = ({ stderr }: Program, text: string) => stderr.split('\n').filter((line) => line.includes(text));

function settings(upstream: string, more: object = {}) {
  const rules = [{ name: 'api', key: 'query:user', limit: '10/1h' }];
  return JSON.stringify({ gateway: { listen: 0, upstream }, admin: { listen: 0, token: TOKEN }, rules, ...more });
}

describe('without Redis', () => {
  test('bans outlast kill -9, usage a stop, and a second server is refused', async () => {
    const folder = scratchFolder({ 'weirgate.yaml': settings((await startUpstream()).url) });
    const first = await serveIn(folder);
    const second = await weirgate(['serve'], { cwd: folder }).result();
    expect(second).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/weirgate\.state is in use by process \d+/),
    });
    await post(`${first.admin}/api/ban`, { subject: 'abuser' }, asAdmin);
    first.program.child.kill('SIGKILL');
    await first.program.exited;

    const third = await serveIn(folder);
    expect((await call(`${third.gateway}/?user=abuser`)).status).toBe(403);
    await statuses(9, () => call(`${third.gateway}/?user=a`));
    third.program.child.kill();
    expect([await third.program.exited, readdirSync(folder)]).toEqual([0, ['weirgate.state', 'weirgate.yaml']]);
    const { gateway } = await serveIn(folder);
    expect(await statuses(2, () => call(`${gateway}/?user=a`))).toEqual([200, 429]);
  });

  test('with a read-only folder it limits, and refuses the changes that it cannot keep', async () => {
    const upstream = (await startUpstream()).url;
    const folder = scratchFolder({ 'weirgate.yaml': settings(upstream), 'feed.txt': '203.0.113.9' });
    const first = await serveIn(folder);
    await post(`${first.admin}/api/ban`, { subject: 'saved' }, asAdmin);
    first.program.child.kill();
    await first.program.exited;

    const ban = { after: 1, within: '1m', for: '1h' };
    const rules = [{ name: 'api', key: 'query:user', limit: '1/1h', plans: { pro: 5 }, ban }];
    writeFileSync(
      join(folder, 'weirgate.yaml'),
      settings(upstream, { rules, feeds: [{ name: 'a', file: 'feed.txt' }] }),
    );
    chmodSync(folder, 0o555);
    const command = [process.execPath, join(ROOT, 'dist/cli/main.js'), 'serve'];
    // Root may write anywhere, unless it gives that up.
    if (process.getuid!() === 0) command.unshift('setpriv', '--bounding-set=-dac_override');
    const { program, gateway, admin } = await started(new Program(command[0], command.slice(1), { cwd: folder }));
    chmodSync(folder, 0o755);
    const ask = async (operation: string, input: object) => {
      const { status, body } = await call(`${admin}/api/${operation}`, {
        method: 'POST',
        headers: asAdmin,
        body: JSON.stringify(input),
      });
      return [status, JSON.parse(body)];
    };
    const subject = 'ann';
    for (const [operation, input] of Object.entries({
      ban: { subject },
      allow: { subject },
      plan: { subject, plan: 'pro' },
      quota: { subject, quota: 5 },
      import: { text: subject },
      unban: { subject: 'saved' },
    }))
      expect(await ask(operation, input), operation).toMatchObject([
        503,
        { detail: expect.stringContaining('is read-only') },
      ]);
    expect((await call(`${gateway}/?user=saved`)).status).toBe(403);
    expect(await statuses(3, () => call(`${gateway}/?user=ann`))).toEqual([200, 429, 403]);
    expect(await ask('unban', { subject })).toMatchObject([200, { lifted: true }]);
    await eventually(async () =>
      expect((await ask('feeds', {}))[1].feeds).toMatchObject([{ status: 'ok', entries: 1 }]),
    );
    expect(JSON.parse((await call(`${admin}/healthz`)).body).status).toBe('degraded');
    program.child.kill();
    expect([await program.exited, logged(program, '"warn"')]).toEqual([0, [expect.stringContaining('is read-only')]]);
  });

  test('workers are a mistake that names the fix', () => {
    expect(() => configOf({ workers: 'auto', admin: {} })).toThrow(/workers: .*Add redis/);
    expect(() => configOf({ stateFile: 'a', redis: 'redis://127.0.0.1' })).toThrow(/stateFile: .*Remove one/);
  });
});

describe('workers', () => {
  const redis = () => ({ url: inject('redisUrl'), prefix: randomUUID(), timeout: '10s' });
  const workersOf = ({ child: { pid } }: Program) =>
    readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim().split(' ').map(Number);

  test('share limits, a token, a reload and their metrics, replace the dead, and drain', async () => {
    const slow = latch();
    const upstream = await startUpstream(async ({ url }, response) =>
      response.end(url!.includes('slow') ? await slow.wait() : 'ok'),
    );
    const text = settings(upstream.url, { redis: redis(), workers: 3, admin: { listen: 0 } });
    const folder = scratchFolder({ 'weirgate.yaml': text });
    const { program, gateway, admin } = await serveIn(folder);
    const headers = { authorization: `Bearer ${await program.printed(/Token: +(\S+)/)}` };
    const served = async (user: string) =>
      (await times(30, () => call(`${gateway}/?user=${user}`))).filter(({ status }) => status === 200).length;
    const metric = async (name: string) =>
      Number(
        (await call(`${admin}/metrics`)).body
          .split('\n')
          .find((line) => line.startsWith(name))!
          .split(' ')[1],
      );
    const ALLOWED = 'weirgate_decisions_total{rule="api",outcome="allowed"}';

    expect(await statuses(6, () => call(`${admin}/api/rules`, { headers }))).toEqual(Array(6).fill(200));
    expect([await served('a'), await metric(ALLOWED), await metric('weirgate_store_up')]).toEqual([10, 10, 1]);

    writeFileSync(join(folder, 'weirgate.yaml'), text.replace('10/1h', '20/1h'));
    await eventually(() => expect(logged(program, 'rules reloaded')).toHaveLength(1));
    expect([
      await metric('weirgate_reloads_total{outcome="applied"}'),
      await served('b'),
      await metric(ALLOWED),
    ]).toEqual([1, 20, 30]);

    const [victim] = workersOf(program);
    process.kill(victim, 'SIGKILL');
    // Until the primary has noticed, it may hand a connection to the dead worker.
    await eventually(() => expect(workersOf(program)).not.toContain(victim));
    await eventually(async () => {
      const { instances } = JSON.parse((await call(`${admin}/api/statistics`, { headers })).body);
      expect(instances.filter(({ pid }: { pid: number }) => pid !== victim)).toHaveLength(3);
    });
    expect([await served('c'), await metric(ALLOWED)]).toEqual([20, 50]);

    const pending = times(3, () => call(`${gateway}/slow?user=d`));
    await eventually(() => expect(slow.entered).toBe(3));
    program.child.kill();
    await eventually(() => expect(logged(program, 'draining')).toHaveLength(1));
    slow.open();
    expect([(await pending).map(({ status }) => status), await program.exited]).toEqual([[200, 200, 200], 0]);
  }, 90_000);

  test('settle a receipt from an outage, whichever of them is asked', async () => {
    const server = await ownRedis();
    const rules = [{ name: 'api', limit: '100/1h' }];
    const folder = scratchFolder({
      'weirgate.yaml': JSON.stringify({ redis: server.url, workers: 2, check: { listen: 0 }, rules }),
    });
    const check = await weirgate(['serve'], { cwd: folder }).printed(/Check: +(\S+)/);
    await server.kill();
    const settled = await statuses(4, async () => {
      const { receipt } = (await post(`${check}/v1/take`, { rule: 'api', key: 'k' })).json;
      return post(`${check}/v1/settle`, { receipt, cost: 0 });
    });
    expect(settled).toEqual([200, 200, 200, 200]);
  });

  test('end with one clear error if a port is taken', async () => {
    const { url, port } = await startUpstream();
    const folder = scratchFolder({
      'weirgate.yaml': settings(url.replace(/\d+$/, '1'), { redis: redis(), workers: 2, admin: { listen: port } }),
    });
    const { code, stderr } = await weirgate(['serve'], { cwd: folder }).result();
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^weirgate: admin\.listen: .*in use[^\n]*\n$/)]);
  });
});

describe('TLS', () => {
  function certificates() {
    const folder = scratchFolder();
    for (const name of ['first', 'second']) {
      const make = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.crt`;
      execFileSync('openssl', make.split(' '), { cwd: folder, stdio: 'pipe' });
    }
    const install = (name: string, kind: 'crt' | 'key') =>
      copyFileSync(join(folder, `${name}.${kind}`), join(folder, `tls.${kind}`));
    install('first', 'crt');
    install('first', 'key');
    return { folder, install, tls: { cert: 'tls.crt', key: 'tls.key' } };
  }

  async function visit(url: string) {
    const [response] = await once(get(url, { agent: false, rejectUnauthorized: false }), 'response');
    const name = (response.socket as TLSSocket).getPeerCertificate().subject.CN;
    return { name, status: response.resume().statusCode, proto: response.headers['x-proto'] };
  }

  test('serves every listener, takes up a new certificate, and keeps the old one meanwhile', async () => {
    const { folder, install, tls } = certificates();
    const upstream = await startUpstream(({ headers }, response) =>
      response.setHeader('x-proto', headers['x-forwarded-proto']!).end(),
    );
    new WebSocketServer({ server: upstream.server }).on('connection', (socket) => socket.close(4000));
    const listeners = {
      gateway: { listen: 0, upstream: upstream.url, tls },
      check: { listen: 0, tls },
      admin: { listen: await freePort(), token: TOKEN, tls },
    };
    writeFileSync(join(folder, 'weirgate.yaml'), settings(upstream.url, listeners));
    const { program, gateway, admin } = await serveIn(folder);
    const urls = [`${gateway}/?user=a`, `${await program.printed(/Check: +(\S+)/)}/healthz`, `${admin}/healthz`];
    expect(await Promise.all(urls.map(visit))).toMatchObject([
      { name: 'first', status: 200, proto: 'https' },
      { status: 200 },
      { status: 200 },
    ]);
    const [code] = await once(new WebSocket(`${gateway}/?user=a`, { rejectUnauthorized: false }), 'close');
    expect([code, (await weirgate(['ban', 'abuser'], { cwd: folder }).result()).code]).toEqual([4000, 0]);

    install('second', 'crt');
    await eventually(() => expect(logged(program, 'certificate refused')).toHaveLength(3));
    expect([(await visit(urls[0])).name, (await weirgate(['bans'], { cwd: folder }).result()).code]).toEqual([
      'first',
      1,
    ]);
    install('second', 'key');
    await eventually(() => expect(logged(program, 'certificate reloaded')).toHaveLength(3));
    expect((await Promise.all(urls.map(visit))).map(({ name }) => name)).toEqual(Array(3).fill('second'));

    // A connection that never begins its handshake does not hold up the end.
    await once(
      connect(Number(new URL(gateway).port), '127.0.0.1').on('error', () => {}),
      'connect',
    );
    program.child.kill();
    expect(await program.exited).toBe(0);
  }, 60_000);

  test('a key of another type stops the start', async () => {
    const { folder, tls } = certificates();
    writeFileSync(
      join(folder, 'tls.key'),
      generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs8', format: 'pem' }),
    );
    writeFileSync(join(folder, 'weirgate.yaml'), JSON.stringify({ admin: { listen: 0, tls } }));
    const { code, stderr } = await weirgate(['serve'], { cwd: folder }).result();
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^weirgate: admin\.tls: .*tls\.crt.*mismatch/)]);
  });
});
