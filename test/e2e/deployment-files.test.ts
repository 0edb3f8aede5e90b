// The Dockerfile, the systemd unit and the Kubernetes manifest, as far as they run without a container engine or
// systemd. Their paths are moved into a scratch folder, and their listeners to free ports on loopback.
import { execFileSync, execSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { mountConfigMap, startApiServer } from '../support/kubernetes.ts';
import { freePort } from '../support/ports.ts';
import { startRedis } from '../support/redis.ts';
import { call, eventually, Program, raw, ROOT, startUpstream, statuses } from '../support/server.ts';

const root = mkdtempSync(join(tmpdir(), 'weirgate-deployment-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** Root runs the server as the files' own user, who can write only where they let it. Anyone else runs it as itself. */
const user = process.getuid!() === 0 ? { uid: 1000, gid: 1000 } : { uid: process.getuid!(), gid: process.getgid!() };
const ports: Record<string, number> = { 8080: await freePort(), 8081: await freePort(), 8082: await freePort() };
const [gateway, check] = [8080, 8081].map((port) => `http://127.0.0.1:${ports[port]}`);
const CONFIG_FOLDER = join(root, 'etc/weirgate');

const shipped = (path: string) => readFileSync(join(ROOT, 'examples', path), 'utf8');
const objectsIn = (text: string) => parseAllDocuments(text).map((document) => document.toJS());

function moved(path: string) {
  return shipped(path)
    .replace(/808[0-2]/g, (port) => String(ports[port]))
    .replace(/\/(opt|etc|var\/lib)\/weirgate/g, (folder) => root + folder)
    .replaceAll('0.0.0.0', '127.0.0.1')
    .replaceAll('1000:1000', `${user.uid}:${user.gid}`);
}

/** What the Dockerfile's instructions leave for a container. */
const image = {
  env: { PATH: process.env.PATH! } as Record<string, string>,
  cwd: root,
  user: '',
  entrypoint: [] as string[],
  cmd: [] as string[],
  healthcheck: [] as string[],
};

function build(context: string) {
  const steps: Record<string, (rest: string) => unknown> = {
    COPY(rest) {
      mkdirSync(dirname(rest.split(' ')[1]), { recursive: true });
      execSync(`cp ${rest}`, { cwd: context });
    },
    // The machine's own npm cache stands for the mounted one.
    RUN: (rest) =>
      execSync(rest.replace(/^--mount=\S+/, ''), {
        cwd: root,
        stdio: 'pipe',
        env: { ...process.env, npm_config_prefer_offline: 'true' },
      }),
    ENV: (rest) => (image.env[rest.split('=')[0]] = rest.split('=')[1].replace('$PATH', image.env.PATH)),
    WORKDIR: (rest) => (image.cwd = rest),
    USER: (rest) => (image.user = rest),
    ENTRYPOINT: (rest) => (image.entrypoint = JSON.parse(rest)),
    CMD: (rest) => (image.cmd = JSON.parse(rest)),
    HEALTHCHECK: (rest) => (image.healthcheck = JSON.parse(rest.replace('CMD ', ''))),
  };
  const lines = moved('docker/Dockerfile').replaceAll('\\\n', '').split('\n');
  for (const line of lines.filter((each) => !/^(#|$|FROM |VOLUME |EXPOSE )/.test(each))) {
    const [, instruction, rest] = /^(\w+) (.*)/.exec(line)!;
    steps[instruction](rest);
  }
}

beforeAll(() => {
  chmodSync(root, 0o755);
  const context = join(root, 'context');
  mkdirSync(context);
  writeFileSync(join(context, 'weirgate.yaml'), moved('docker/weirgate.yaml'));
  execFileSync('npm', ['pack', '--silent', '--ignore-scripts', '--pack-destination', context], { cwd: ROOT });
  build(context);
}, 600_000);

function run([command, ...args]: string[], env: Record<string, string> = {}, cwd = image.cwd) {
  return new Program(command, args, { ...user, cwd, env: { ...image.env, HOME: root, TMPDIR: root, ...env } });
}

/** Leaves the server an empty folder for its config, and one for its state. */
function clearFolders() {
  for (const folder of [CONFIG_FOLDER, join(root, 'var/lib/weirgate')])
    for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true });
}

/** Sends SIGTERM while a request is under way, and lets that end only once the server has begun to drain. */
async function expectDrain(server: Program, finish: () => Promise<string>) {
  server.child.kill('SIGTERM');
  await eventually(() => expect(server.stderr).toContain('draining'));
  expect(await finish()).toMatch(/^HTTP\/1.1 200 /);
  expect(await server.exited).toBe(0);
}

/** An API that answers `/slow` only when it is told to. */
async function startApi() {
  const { server, url } = await startUpstream((request, response) => request.url === '/slow' || response.end());
  async function expectGatewayDrain(program: Program) {
    const client = raw(gateway, 'GET /slow HTTP/1.1\r\nHost: a.test\r\n\r\n');
    const [, response] = await once(server, 'request');
    await expectDrain(program, () => (response.end(), client.closed));
    expect(program.stderr).not.toMatch(/"level":"(warn|error)"/);
  }
  return { url, expectGatewayDrain };
}

test('the Dockerfile makes a server that limits, is healthy, takes commands, drains and keeps its state', async () => {
  const api = await startApi();
  const env = { UPSTREAM: api.url, WEIRGATE_TOKEN: 'secret' };
  expect(image.user).toBe(`${user.uid}:${user.gid}`);
  expect(await run(image.healthcheck).exited).toBe(1);
  const server = run([...image.entrypoint, ...image.cmd], env);
  await server.accepts(ports[8080]);
  expect(await run(image.healthcheck).exited).toBe(0);
  expect((await call(gateway)).headers.ratelimit).toMatch(/^"address";r=99;/);

  expect(await run(['weirgate', 'ban', '127.0.0.3'], env).result()).toMatchObject({ code: 0 });
  expect((await call(gateway, { localAddress: '127.0.0.3' })).status).toBe(403);
  await api.expectGatewayDrain(server);
  expect(server.stdout + server.stderr).not.toContain('secret');

  await run([...image.entrypoint, ...image.cmd], env).accepts(ports[8080]);
  expect((await call(gateway, { localAddress: '127.0.0.3' })).status).toBe(403);
  expect((await call(gateway)).headers.ratelimit).toMatch(/^"address";r=97;/);
});

describe('the systemd unit', () => {
  const unit = moved('systemd/weirgate.service');
  const setting = (name: string) => [...unit.matchAll(new RegExp(`^${name}=(.*)`, 'gm'))].map(([, value]) => value);

  test('passes systemd-analyze', async () => {
    const file = join(root, 'weirgate.service');
    writeFileSync(file, unit);
    // It only warns of a setting that it does not know.
    expect(await new Program('systemd-analyze', ['verify', file]).result()).toEqual({
      code: 0,
      stdout: '',
      stderr: '',
    });
  });

  test('has commands that start, reload and stop the server', async () => {
    const api = await startApi();
    const config = moved('systemd/weirgate.yaml').replace('http://127.0.0.1:3000', api.url);
    const write = (text: string) => writeFileSync(join(CONFIG_FOLDER, 'weirgate.yaml'), text);
    clearFolders();
    write(config);
    const exec = (line: string) => run(line.split(' '), { WEIRGATE_TOKEN: 'secret' }, setting('WorkingDirectory')[0]);
    const server = exec(setting('ExecStart')[0]);
    await server.accepts(ports[8080]);
    await eventually(() => expect(server.stderr).toContain('listening'));
    async function reload() {
      for (const line of setting('ExecReload'))
        if ((await exec(line.replace('$MAINPID', String(server.child.pid))).exited) !== 0) return false;
      return true;
    }

    // The file has not changed, so only the signal can cause this.
    expect(await reload()).toBe(true);
    await eventually(() => expect(server.stderr).toContain('rules reloaded'));
    await api.expectGatewayDrain(server);
    expect(readdirSync(join(root, 'var/lib', setting('StateDirectory')[0]))).toContain('weirgate.state');
    write(config.replace('100/1m', 'many'));
    expect(await exec(setting('ExecReload')[0]).exited).toBe(1);
  });
});

describe('the Kubernetes manifest', () => {
  test('is accepted by an API server, and meets the restricted Pod Security Standard', async () => {
    const create = await startApiServer();
    const objects = ['kubernetes/weirgate.yaml', 'ingress-nginx/ingress.yaml'].flatMap((path) =>
      objectsIn(shipped(path)),
    );
    // These two show that the server is strict.
    const text = JSON.stringify(objects.find(({ kind }) => kind === 'Deployment'));
    const changed = (from: string, to: string) => create(JSON.parse(text.replace(from, to)));
    expect((await changed('livenessProbe', 'livenesProbe')).error).toContain('unknown field');
    await eventually(async () => expect((await changed('"ALL"', '"KILL"')).warning).toContain('would violate'));
    for (const object of objects) expect(await create(object)).toEqual({ error: null, warning: null });
  });

  test('runs a server that answers its probes, follows its ConfigMap, outlives Redis and drains', async () => {
    const [configMap, deployment, service] = objectsIn(moved('kubernetes/weirgate.yaml'));
    const [container] = deployment.spec.template.spec.containers;
    const portNamed = (name: string) => container.ports.find((port: any) => port.name === name).containerPort;
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    const secret: Record<string, string> = { 'redis-url': redis.url, 'check-token': 'check', 'admin-token': 'admin' };
    const env = container.env.map(({ name, valueFrom }: any) => [name, secret[valueFrom.secretKeyRef.key]]);
    const [{ mountPath }] = container.volumeMounts;
    clearFolders();
    mountConfigMap(mountPath, configMap.data);
    const server = run([...image.entrypoint, ...container.args], Object.fromEntries(env));
    await server.accepts(portNamed(service.spec.ports[0].targetPort));

    async function expectProbes(status: string) {
      for (const { httpGet } of [container.startupProbe, container.readinessProbe, container.livenessProbe]) {
        const answer = await call(`http://127.0.0.1:${portNamed(httpGet.port)}${httpGet.path}`);
        expect([answer.status, JSON.parse(answer.body)]).toEqual([200, { status, store: 'redis' }]);
      }
    }
    const ask = () =>
      call(`${check}/envoy/`, { headers: { 'x-forwarded-for': '192.0.2.1', 'x-weirgate-token': 'check' } });
    await expectProbes('ok');
    expect((await ask()).headers.ratelimit).toMatch(/^"address";r=99;/);

    mountConfigMap(mountPath, { 'weirgate.yaml': configMap.data['weirgate.yaml'].replace('100/1m', '2/1m') });
    await eventually(() => expect(server.stderr).toContain('rules reloaded'));
    expect(await statuses(2, ask)).toEqual([200, 429]);

    await redis.kill();
    expect((await ask()).status).toBe(429);
    await eventually(() => expectProbes('degraded'));

    const body = JSON.stringify({ rule: 'address', key: '192.0.2.2' });
    const head = `Host: a.test\r\nX-Weirgate-Token: check\r\nExpect: 100-continue\r\nContent-Length: ${body.length}`;
    const client = raw(check, `POST /v1/take HTTP/1.1\r\n${head}\r\n\r\n`);
    await eventually(() => expect(client.received()).toContain('100 Continue'));
    const interim = client.received();
    await expectDrain(server, async () => (client.socket.write(body), (await client.closed).slice(interim.length)));
  });
});
