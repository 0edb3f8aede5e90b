// The package as a user gets it: installed outside the checkout.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { loadedBy } from '../support/loaded-modules.ts';
import { installedSize, newProject, pack, run } from '../support/packed.ts';
import { call, Program } from '../support/server.ts';

const scratch = mkdtempSync(join(tmpdir(), 'weirgate-package-'));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const sources = {
  'npm pack': () => pack(scratch),
  'a git URL'() {
    const repository = join(scratch, 'repository');
    for (const file of run('.', 'git', 'ls-files').split('\n')) cpSync(file, join(repository, file));
    run(repository, 'git', 'init', '-q');
    run(repository, 'git', 'add', '.');
    run(repository, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'Test');
    return `git+file://${repository}`;
  },
};

const FRAMEWORK_FREE = ['redis', 'node', 'express', 'fastify', 'hono', 'koa', 'fetch', 'metrics', 'llm', 'outbound'];

const TYPED = `
  import { createLimiter, type Decision } from 'weirgate';
  import { rateLimit } from 'weirgate/node';
  import { redisStore } from 'weirgate/redis';
  const decision: Decision<'day'> = createLimiter({ limits: { day: '5/day' } }).takeSync('k');
  rateLimit({ limit: '5/m', skip: (request) => request.url === '/' && decision.limits.day.remaining > 0 });
  // @ts-expect-error takeSync exists only in memory
  createLimiter({ name: 'api', store: redisStore({ url: 'redis://host' }), limit: '5/m' }).takeSync('k');`;

describe.each(Object.entries(sources))('installed from %s', (name, source) => {
  const app = join(scratch, name.replaceAll(' ', '-'));
  beforeAll(() => void newProject(app, source(), '@types/node@20'), 600_000);

  it.each([
    ['module', 'await import'],
    ['commonjs', 'require'],
  ])('loads as %s', (type, load) => {
    const code = `
      for (const entry of ${JSON.stringify(FRAMEWORK_FREE)}) ${load}('weirgate/' + entry);
      console.log(String((${load}('weirgate')).createLimiter({ limit: '5/m' }).takeSync('k').remaining));`;
    expect(run(app, 'node', `--input-type=${type}`, '-e', code)).toBe('4');
  });

  it('has types for both', () => {
    for (const file of ['app.mts', 'app.cts']) writeFileSync(join(app, file), TYPED);
    const flags = ['--strict', '--noEmit', '--module', 'nodenext', '--target', 'es2022', '--types', 'node'];
    expect(run(app, resolve('node_modules/.bin/tsc'), ...flags, 'app.mts', 'app.cts')).toBe('');
  });

  it('has the command', () => {
    run(app, 'npx', '--no-install', 'weirgate', 'init');
    expect(readFileSync(join(app, 'weirgate.yaml'), 'utf8')).toContain('rules:');
    expect(run(app, 'npx', '--no-install', 'weirgate', 'validate')).toContain('weirgate.yaml');
  });
});

describe('installed alone', () => {
  const app = join(scratch, 'alone');
  beforeAll(() => void newProject(app, pack(scratch)), 600_000);

  it('is under 10 MB with its dependencies', () => {
    expect(installedSize(app).files).toBeLessThan(10e6);
  });

  const CORE = [
    'algorithms',
    'common',
    'engine',
    'options',
    'overload',
    'stores/memory',
    'telemetry',
    'valibot',
    'ipaddr.js',
  ];
  const HTTP = [...CORE, 'adapters', 'http', 'llm', 'policy', 'on-headers'];
  const IOREDIS = ['ioredis', '@ioredis/commands', 'debug', 'denque', 'ms', 'redis-errors', 'standard-as-callback'];
  const PROM_CLIENT = ['prom-client', 'tdigest', 'bintrees', '@opentelemetry/api'];

  /** The folders of src, and the packages, that each entry point may load. */
  const MAY_LOAD: Record<string, string[]> = {
    weirgate: [...CORE, 'index'],
    'weirgate/redis': [...CORE, 'redis', 'stores/redis', ...IOREDIS],
    'weirgate/node': HTTP,
    'weirgate/express': HTTP,
    'weirgate/fastify': [...HTTP, 'fastify-plugin'],
    'weirgate/hono': HTTP,
    'weirgate/koa': HTTP,
    'weirgate/fetch': HTTP,
    'weirgate/llm': ['common', 'llm'],
    'weirgate/metrics': ['common', 'metrics', ...PROM_CLIENT],
    'weirgate/outbound': [...CORE, 'index', 'outbound'],
  };

  it.each(Object.entries(MAY_LOAD))('%s loads only what it needs', (entry, permitted) => {
    const loaded = loadedBy(app, entry);
    expect(loaded).not.toEqual([]);
    expect(loaded.filter((part) => !permitted.includes(part))).toEqual([]);
  });

  it('has the licence of each package that it bundles', () => {
    const notices = readFileSync(join(app, 'node_modules/weirgate/dist/THIRD-PARTY-LICENSES.txt'), 'utf8');
    for (const name of [...IOREDIS, 'valibot', 'ipaddr.js', 'jose', 'undici', 'yaml', 'pino', 'commander']) {
      expect(notices).toMatch(new RegExp(`^${name} \\d.*\\n\\n\\S`, 'm'));
    }
  });

  it('serves the dashboard', async () => {
    writeFileSync(join(app, 'weirgate.yaml'), `{ admin: { listen: '127.0.0.1:0' }, limit: 5/1m }`);
    const server = new Program(join(app, 'node_modules/.bin/weirgate'), ['serve'], { cwd: app });
    const page = await call(await server.printed(/Admin: +(\S+)/));
    expect(page).toMatchObject({ status: 200, body: expect.stringContaining('<html') });
  });

  it('names its functions in a stack trace', () => {
    const code = `try { require('weirgate').createLimiter({}) } catch ({ stack }) { console.log(stack) }`;
    expect(run(app, 'node', '-e', code)).toMatch(/at readOptions .*\n.*at (\w+\.)?createLimiter /);
  });
});

it('passes publint', () => {
  expect(run('.', 'npx', '--no-install', 'publint', '--strict', sources['npm pack']())).toContain('All good');
});
