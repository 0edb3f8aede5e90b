// The packed package under the compilers, test runners and runtimes that users have.
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { installWithPackage } from '../deployments/install.ts';
import { Program, scratchFolder, startUpstream } from '../support/server.ts';

let folder: string;
beforeAll(() => void (folder = installWithPackage('toolchains')), 600_000);

function start(command: string, ...args: string[]) {
  return new Program(command, args, { cwd: folder, env: { REDIS_URL: inject('redisUrl'), DO_NOT_TRACK: '1' } });
}

const node = (...args: string[]) => start(process.execPath, ...args).result();

const LIMITED = { code: 0, stdout: '200\n200\n429\n', stderr: '' };

test('Jest in its CommonJS mode, with ts-jest and Nest', async () => {
  const { code, stderr } = await node('node_modules/jest/bin/jest.js', '--no-cache');
  expect([code, stderr]).toEqual([0, expect.stringMatching(/Tests: +11 passed, 11 total/)]);
});

test(`TypeScript's node16, with a store from CommonJS and an adapter from an ES module`, async () => {
  const output = mkdtempSync(join(folder, 'scratch-'));
  onTestFinished(() => rmSync(output, { recursive: true }));
  const flags = `--strict --declaration --module node16 --target es2022 --types node`.split(' ');
  const compiled = await node('node_modules/typescript/bin/tsc', ...flags, '--outDir', output, 'programs/typed.mts');
  expect(compiled).toMatchObject({ code: 0, stdout: '' });
  expect(await node(join(output, 'typed.mjs'))).toEqual({ code: 0, stdout: '4\n', stderr: '' });
});

test.each([
  ['esm', 'app.mjs'],
  ['cjs', 'app.cjs'],
] as const)('a minified esbuild bundle in %s runs with no node_modules', async (format, name) => {
  const outfile = join(scratchFolder(), name);
  const entryPoints = [join(folder, 'programs/bundled.mjs')];
  const { warnings } = await build({ entryPoints, outfile, format, platform: 'node', bundle: true, minify: true });
  expect(warnings).toEqual([]);
  expect(await node(outfile)).toEqual(LIMITED);
});

describe('a store from require, with an adapter from import', () => {
  const seen = {
    answers: ['404 of 2', '200 of 2', '200 of 2', '429 for 1h', '429 for 2h', '403 for 2h'],
    remaining: 6,
    reason: 'banned',
    conflict: 'NAME_CONFLICT',
  };

  test.each([
    ['is one copy of the code', [], 1],
    ['works as two copies where require cannot load ES modules', ['--no-experimental-require-module'], 2],
  ])('%s', async (_, flags, copies) => {
    const { stdout, stderr } = await node(...flags, 'programs/mixed.mjs');
    expect(stderr).toBe('');
    expect(JSON.parse(stdout)).toEqual({ copies, memory: seen, redis: seen });
  });

  test('is one copy in an esbuild bundle', async () => {
    const contents = `import { memoryStore } from 'weirgate'; console.log(memoryStore === require('weirgate').memoryStore)`;
    const outfile = join(scratchFolder(), 'app.cjs');
    await build({ stdin: { contents, resolveDir: folder }, outfile, platform: 'node', bundle: true });
    expect((await node(outfile)).stdout).toBe('true\n');
  });
});

describe('Bun', () => {
  function bun(...args: string[]) {
    const builds = join(folder, 'node_modules/@oven');
    return start(join(builds, readdirSync(builds)[0], 'bin/bun'), '--no-install', ...args);
  }

  function serve(config: object) {
    const file = join(scratchFolder({ 'weirgate.yaml': JSON.stringify(config) }), 'weirgate.yaml');
    return bun('node_modules/weirgate/dist/cli/main.js', 'serve', file);
  }

  test('runs the fetch adapter on Redis', async () => {
    expect(await bun('programs/bundled.mjs').result()).toEqual(LIMITED);
  });

  test('is told that the gateway needs Node', async () => {
    const gateway = { listen: '127.0.0.1:0', upstream: (await startUpstream()).url };
    const { code, stderr } = await serve({ gateway, limit: '5/1m' }).result();
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^weirgate: The gateway does not run on Bun.*Node/)]);
  });
});
