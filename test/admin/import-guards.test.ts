import { describe, expect, inject, test } from 'vitest';
import { followBatch } from '../../src/admin/import-progress.ts';
import { remoteApi } from '../../src/admin/remote.ts';
import { createLimiter, memoryStore } from '../../src/index.ts';
import { addressLines } from '../support/lists.ts';
import { eventually, scratchFolder, serve, weirgate } from '../support/server.ts';
import { manualClock, openRedis, uniquePrefix } from '../support/stores.ts';
import { governed, TOKEN } from './support.ts';

const rules = [{ name: 'api', limit: '9/1h', key: 'bearer' }];
const setUp = (store = memoryStore()) => governed(store, { rules });
const eights = (count: number) => Array.from({ length: count }, (_, index) => `${20 + index}.0.0.0/8`).join('\n');
const SECRET = 'sk-live-4f9Qz81LmX';

describe('a large share of the internet', () => {
  test.each([
    ['allowlist', '0.0.0.0/0'],
    ['allowlist', '::/0'],
    ['allowlist', '::ffff:0:0/96'],
    ['allowlist', '1.0.0.0-200.0.0.0'],
    ['allowlist', eights(3)],
    ['bans', '32.0.0.0/3'],
    ['bans', '2000::/3'],
    ['bans', eights(13)],
  ])('is put on the %s only by force: %j', async (list, text) => {
    const { api } = setUp();
    expect(await api.import({ text, list, dryRun: true })).toMatchObject({ isTooWide: true });
    await expect(api.import({ text, list })).rejects.toMatchObject({ code: 'WIDE_RANGE' });
    expect((await api[list]({})).total).toBe(0);
    expect(await api.import({ text, list, force: true })).toMatchObject({ isTooWide: false });
    expect((await api[list]({})).total).toBeGreaterThan(0);
  });

  test.each([
    ['allowlist', `${eights(2)}\n10.0.0.0/8\nfc00::/7`],
    ['bans', `${eights(12)}\n224.0.0.0/3\n0.0.0.0/0`],
  ])('is not what is unused, or skipped on the %s', async (list, text) => {
    expect(await setUp().api.import({ text, list })).toHaveProperty('batch');
  });

  test('makes the command name --force', async () => {
    const { urls } = await serve({ admin: { listen: 0, token: TOKEN }, rules });
    const cwd = scratchFolder({ 'all.txt': '0.0.0.0/0' });
    const args = ['import', 'all.txt', '--allowlist', '--url', urls.admin, '--token', TOKEN];
    expect(await weirgate(args, { cwd }).result()).toMatchObject({
      code: 1,
      stderr: 'weirgate: nothing was imported. The file names 100% of the internet. If you mean it, add --force.\n',
    });
  });
});

test.each([
  `Bearer ${SECRET}`,
  `"${SECRET}`,
  `https://user:${SECRET}@example.com/`,
  `192.0.2.1|${SECRET}`,
  `192.0.2.1\t9\n${SECRET}`,
  `ip,note\n${SECRET},x`,
  `192.0.2.1,192.0.2.2:${SECRET}`,
  `deny 192.0.2.1;\ndeny ${SECRET};`,
  `deny 192.0.2.1;\nset $key ${SECRET};`,
  `deny 192.0.2.1;\ndeny all ${SECRET};`,
  `duration,scope,value\n${SECRET},ip,192.0.2.1`,
  `duration,scope,value\n1h,${SECRET},x`,
  `["192.0.2.1", "${SECRET}"]`,
  `["192.0.2.1", ${SECRET}]`,
  `{"${SECRET}": ["192.0.2.1", "x"]}`,
  `{"${SECRET}": ["10.0.0.1"]}`,
  `${SECRET}|x`,
  SECRET,
  [SECRET],
])('nothing that is said of %j repeats its credential', async (text) => {
  const { api } = governed(memoryStore(), { rules: [{ name: 'pair', limit: '9/1h', key: ['ip', 'bearer'] }] });
  const said = await api.import({ text, dryRun: true }).then(JSON.stringify, ({ message }) => message);
  expect(said).toMatch(/imported|text/);
  expect(said).not.toMatch(/sk-l|4f9Q/);
});

test.each(['1O3.2.1.2', '192.0.2.l', '19z.0.2.1', '192..0.2.1'])('%s is named as a mistake', async (slip) => {
  const { api } = setUp();
  await expect(api.import({ text: `${slip}\n192.0.2.1` })).rejects.toThrow(`line 1: '${slip}' is not an address`);
  expect(await api.import({ text: `"${slip}"`, dryRun: true })).toMatchObject({ keys: 1 });
});

test('a limiter is not said to be missing', async () => {
  const store = openRedis();
  createLimiter({ name: 'jobs', store, limit: '9/1h' });
  const { api } = setUp(store);
  await eventually(() =>
    expect(api.import({ text: 'eve', rule: 'jobs' })).rejects.toThrow(`'jobs' is a limiter made in code`),
  );
});

describe('stopping', () => {
  const redisSettings = () => ({ url: inject('redisUrl'), prefix: uniquePrefix(), timeout: '10s' });

  test.each(['Redis', 'a server'])('Ctrl-C ends an import on %s, with figures that are true', async (kind) => {
    const redis = kind === 'Redis' ? redisSettings() : undefined;
    const url = redis ? undefined : (await serve({ admin: { listen: 0, token: TOKEN }, rules })).urls.admin;
    const api = url ? remoteApi(url, TOKEN) : setUp(openRedis(redis)).api;
    const cwd = scratchFolder({ 'weirgate.yaml': JSON.stringify({ redis, rules }), 'list.txt': addressLines(150_000) });
    const program = weirgate(['import', 'list.txt', ...(url ? ['--url', url, '--token', TOKEN] : [])], { cwd });
    await eventually(async () => expect((await api.imports()).imports[0].entries).toBeGreaterThan(0), 60_000);
    program.child.kill('SIGINT');
    const { code, stderr } = await program.result();
    const [{ id, status, done, entries }] = (await api.imports()).imports;
    expect([code, status, done, entries]).toEqual([1, 'stopped', entries, (await api.bans({})).total]);
    expect(stderr).toContain(
      `It has ${entries.toLocaleString('en-US')} entries on the list. To remove it: weirgate imports ${id} --remove`,
    );
  });

  test('Ctrl-C while the file is read imports nothing', async () => {
    const cwd = scratchFolder({ 'weirgate.yaml': JSON.stringify({ redis: redisSettings(), rules }) });
    const program = weirgate(['import', '-'], { cwd });
    // More than a pipe holds, so the command is reading by the time that it is written.
    await new Promise((resolve) => program.child.stdin.write(addressLines(150_000), resolve));
    program.child.kill('SIGINT');
    expect(await program.result()).toMatchObject({ code: 1, stderr: 'weirgate: stopped. Nothing was imported.\n' });
  });

  /** Its second slice waits until `goOn` is called. */
  async function heldImport() {
    const [prefix, clock] = [uniquePrefix(), manualClock()];
    const store = openRedis({ prefix, clock });
    const { listStore } = store.engine;
    const revise = listStore.revise.bind(listStore);
    let [slices, goOn] = [0, () => {}];
    const held = new Promise<void>((resolve) => (goOn = resolve));
    listStore.revise = async (revisions) => {
      if (++slices === 2) await held;
      return revise(revisions);
    };
    const { batch: id } = await setUp(store).api.import({ text: addressLines(4000), background: true });
    await eventually(() => expect(slices).toBe(2));
    return { id, clock, goOn, other: setUp(openRedis({ prefix, clock })).api };
  }

  test('another process can stop an import, and then remove it', async () => {
    const { id, goOn, other } = await heldImport();
    await other.stopImport({ id });
    // A job looks for such a request twice a second.
    setTimeout(goOn, 500);
    await expect(followBatch(other, id, () => {})).rejects.toThrow('800 of 4,000 entries: an operator stopped it');
    expect(await other.removeImport({ id })).toMatchObject({ status: 'removed', entries: 0 });
  });

  test('an import whose process has gone silent counts what it stored', async () => {
    const { clock, goOn, other } = await heldImport();
    clock.now += 16_000;
    const { imports } = await other.imports();
    goOn();
    expect(imports).toMatchObject([{ status: 'stopped', done: 400, entries: 400 }]);
  });
});

test('following an import ends at once when the token is refused', async () => {
  const { urls } = await serve({ admin: { listen: 0, token: TOKEN }, rules });
  const following = followBatch(remoteApi(`${urls.admin}/`, 'outdated'), 'abc', () => {});
  await expect(following).rejects.toThrow(/outcome of import abc is not known: .*token/);
});
