// The package as a user gets it: installed outside the checkout.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';

const scratch = mkdtempSync(join(tmpdir(), 'weirgate-package-'));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

function run(cwd: string, command: string, ...args: string[]) {
  return execFileSync(command, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] }).trim();
}

const sources = {
  'npm pack': () =>
    join(scratch, run('.', 'npm', 'pack', '--silent', '--ignore-scripts', '--pack-destination', scratch)),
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
  beforeAll(() => {
    mkdirSync(app);
    writeFileSync(join(app, 'package.json'), '{ "private": true }');
    run(app, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source(), '@types/node@20');
  }, 600_000);

  it.each([
    ['module', 'await import'],
    ['commonjs', 'require'],
  ])('loads as %s', (type, load) => {
    const code = `
      for (const entry of ${JSON.stringify(FRAMEWORK_FREE)}) ${load}('weirgate/' + entry);
      console.log(String((${load}('weirgate')).createLimiter({ limit: '5/m' }).takeSync('k').remaining));`;
    expect(run(app, 'node', `--input-type=${type}`, '-e', code)).toBe('4');
  });

  it('loads neither the Redis client nor the server for a middleware', () => {
    const code = `require('weirgate'); require('weirgate/express'); console.log(Object.keys(require.cache).join())`;
    expect(run(app, 'node', '-e', code)).not.toMatch(/ioredis|undici|pino|commander|prom-client|yaml/);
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

it('passes publint', () => {
  expect(run('.', 'npx', '--no-install', 'publint', '--strict', sources['npm pack']())).toContain('All good');
});
