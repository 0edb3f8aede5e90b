import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { createLimiter, memoryStore } from '../../src/index.ts';
import { eventually, scratchFolder } from '../support/server.ts';
import { collect, manualClock, START, times } from '../support/stores.ts';

const limits = {
  window: '10/1m',
  log: { rate: '10/1m', algorithm: 'sliding-log' },
  fixed: { rate: '10/1m', algorithm: 'fixed-window' },
  bucket: { rate: '10/1h', algorithm: 'token-bucket' },
  month: { rate: '10/month', algorithm: 'calendar' },
  slots: { algorithm: 'concurrency', max: 10 },
} as const;

function open(stateFile = join(scratchFolder(), 'a.state'), now = START) {
  const clock = manualClock(now);
  const store = memoryStore({ stateFile, clock });
  onTestFinished(() => store.close().catch(() => {}));
  return {
    stateFile,
    clock,
    store,
    api: createLimiter({ name: 'api', store, limits }),
    login: createLimiter({
      name: 'login',
      store,
      limit: '1/1h',
      plans: { pro: 7 },
      ban: { after: 1, within: '1m', for: '1h' },
    }),
    paths: createLimiter({ name: 'paths', store, limit: '3/1h', distinct: true }),
    /** What a crash at this moment would leave. */
    crashed() {
      const copy = join(scratchFolder(), 'copy.state');
      copyFileSync(stateFile, copy);
      return open(copy, clock.now);
    },
  };
}

async function fill({ api, login, paths, clock, store }: ReturnType<typeof open>) {
  await api.take('user:42', { cost: 2 });
  await paths.take('k', { distinct: 'a' });
  clock.now += 5000;
  await api.take('user:42', { cost: 3 });
  await paths.take('k', { distinct: 'b' });
  await times(2, () => login.take('abuser'));
  await login.take('Zoë\n"');
  await login.ban('192.0.2.0/24', { reason: 'a scan' });
  await login.allow('friend', { for: '1d' });
  await login.setQuota('paying', 5);
  await login.setPlan('acme', 'pro');
  await store.engine.pages.write([
    { page: 'long', ttlMs: 86_400_000, add: { n: 2 } },
    { page: 'short', ttlMs: 60_000, add: { n: 1 } },
  ]);
}

async function expectFilled({ api, login, paths, store }: ReturnType<typeof open>) {
  expect((await api.peek('user:42')).limits).toMatchObject({
    window: { remaining: 5, resetMs: 50_000 },
    log: { remaining: 5, resetMs: 50_000 },
    fixed: { remaining: 5, resetMs: 50_000 },
    bucket: { remaining: 5, resetMs: 350_000 },
    month: { remaining: 5, resetMs: 27 * 86_400_000 - 10_000 },
    slots: { remaining: 10 },
  });
  expect(
    await Promise.all(['abuser', 'Zoë\n"', '192.0.2.9', 'paying', 'acme'].map((key) => login.peek(key))),
  ).toMatchObject([
    { reason: 'banned', retryAfterMs: 3_595_000 },
    { reason: 'limited' },
    { reason: 'banned', retryAfterMs: Infinity },
    { limit: 5 },
    { limit: 7 },
  ]);
  expect(await collect(login.allowlist())).toMatchObject([{ key: 'friend', until: START + 86_405_000 }]);
  expect([
    (await paths.take('k', { distinct: 'a' })).remaining,
    (await paths.take('k', { distinct: 'c' })).remaining,
  ]).toEqual([1, 0]);
  expect(await store.engine.pages.read(['long', 'short'])).toEqual([new Map([['n', '2']]), new Map()]);
}

const warnings = () => vi.spyOn(process, 'emitWarning').mockImplementation(() => {}).mock.calls;
afterEach(() => vi.restoreAllMocks());

it('keeps everything but slots through a clean stop, for its owner alone', async () => {
  const first = open();
  await fill(first);
  await first.store.close();

  await expectFilled(open(first.stateFile, START + 10_000));
  expect(statSync(first.stateFile).mode & 0o777).toBe(0o600);
});

// The sample is what `fill` leaves.
it('reads all that version 1 of the format stored', async () => {
  const file = join(scratchFolder(), 'a.state');
  copyFileSync('test/engine/state-format-1.sample', file);
  await expectFilled(open(file, START + 10_000));
});

describe('a crash', () => {
  it(`loses no operator's change that was acknowledged`, async () => {
    const first = open();
    await Promise.all([first.login.ban('a'), first.login.ban('b'), first.login.take('c'), first.login.take('d')]);
    await eventually(async () => expect((await first.crashed().login.peek('d')).allowed).toBe(false));
    await first.login.unban('a');
    await first.login.reset('c');
    const { login } = first.crashed();
    expect(await Promise.all(['a', 'b', 'c', 'd'].map(async (key) => (await login.peek(key)).reason))).toEqual([
      undefined,
      'banned',
      undefined,
      'limited',
    ]);
  });

  it('leaves a half-written end that is no damage', async () => {
    const calls = warnings();
    const first = open();
    await first.login.ban('a');
    await first.store.close();
    writeFileSync(first.stateFile, '["entries",[{"list":"ba', { flag: 'a' });
    const second = open(first.stateFile);
    await second.login.ban('b');
    expect([(await collect(second.crashed().login.bans())).length, calls]).toEqual([2, []]);
  });
});

it('writes a grown file anew while changes go on, and loses none of them', async () => {
  const first = open();
  await first.login.ban('first');
  const { ino } = statSync(first.stateFile);
  const reason = 'x'.repeat(400);
  for (let round = 0; round < 30; round++) await times(100, (index) => first.login.ban(`b${index}`, { reason }));
  for (let key = 0; key < 30_000; key++) first.login.takeSync(`k${key}`);
  let done = 0;
  for (; statSync(first.stateFile).ino === ino; done++) {
    await Promise.all([
      first.login.reset(`k${done}`),
      first.login.ban(`late${done}`),
      first.login.unban(`late${done - 1}`),
    ]);
    await first.store.engine.pages.write([{ page: 'sum', ttlMs: 86_400_000, add: { n: 1 } }]);
  }
  await first.store.close();
  const { login, store } = open(first.stateFile);
  const spent = (await times(30_000, (key) => login.peek(`k${key}`))).filter(({ allowed }) => !allowed);
  expect([spent.length, (await collect(login.bans())).length]).toEqual([30_000 - done, 102]);
  expect((await store.engine.pages.read(['sum']))[0].get('n')).toBe(`${done}`);
}, 60_000);

it.each<[string, (bytes: Buffer) => Buffer | string]>([
  ['its end is missing', (bytes) => bytes.subarray(0, -20)],
  ['its checksum is wrong', (bytes) => bytes.toString().replace('paying', 'praying')],
  ['it does not begin as a state file does', () => 'rules: []'],
])('sets a damaged file aside, and reads none of it: %s', async (problem, damage) => {
  const calls = warnings();
  const folder = scratchFolder({ 'a.state': damage(readFileSync('test/engine/state-format-1.sample')) });
  const { login } = open(join(folder, 'a.state'));
  expect(await collect(login.bans())).toEqual([]);
  expect(calls).toEqual([
    [expect.stringContaining(`is damaged: ${problem}`), expect.objectContaining({ code: 'WEIRGATE_STATE_DAMAGED' })],
  ]);
  expect(readdirSync(folder)).toContainEqual(expect.stringMatching(/^a\.state\.damaged-/));
});

it('leaves alone a file of a later version, and names a folder that is missing', () => {
  const folder = scratchFolder({ 'a.state': 'weirgate-state 2 whatever\n' });
  expect(() => open(join(folder, 'a.state'))).toThrow(/^stateFile: .*later version/);
  expect(readdirSync(folder)).toEqual(['a.state']);
  expect(() => open(join(folder, 'no/a.state'))).toThrow(/^stateFile: .*folder does not exist/);
});

it('refuses a second store, until the first has closed or has gone silent', async () => {
  const first = open();
  expect(() => open(first.stateFile)).toThrow(expect.objectContaining({ code: 'STATE_FILE_IN_USE' }));
  await first.store.close();
  await expect(first.login.ban('a')).rejects.toMatchObject({ code: 'STORE_CLOSED' });
  expect(existsSync(`${first.stateFile}.lock`)).toBe(false);
  writeFileSync(`${first.stateFile}.lock`, '1\nanother container\nid');
  utimesSync(`${first.stateFile}.lock`, new Date(Date.now() - 3800), new Date(Date.now() - 3800));
  await open(first.stateFile).login.ban('a');
});

it('takes the file over from a process that has died and has not been reaped', async () => {
  const first = open();
  const lock = `${first.stateFile}.lock`;
  const [, place] = readFileSync(lock, 'utf8').split('\n');
  await first.store.close();
  const parent = spawn('sh', ['-c', 'sleep 0.1 & echo $!; exec sleep 20']);
  onTestFinished(() => void parent.kill());
  const pid = Number((await once(parent.stdout, 'data'))[0]);
  await eventually(() => expect(readFileSync(`/proc/${pid}/stat`, 'utf8')).toContain(') Z '));
  writeFileSync(lock, `${pid}\n${place}\nid`);
  await open(first.stateFile).login.ban('a');
  expect(readFileSync(lock, 'utf8')).toMatch(`${process.pid}\n`);
});

it('refuses and undoes a change that it cannot keep, warns once, and catches up afterwards', async () => {
  const calls = warnings();
  const first = open();
  mkdirSync(`${first.stateFile}.new`);
  await first.login.take('spent');
  for (const key of 'ab') await expect(first.login.ban(key)).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
  expect([await collect(first.login.bans()), calls.length]).toEqual([[], 1]);
  rmdirSync(`${first.stateFile}.new`);
  await first.login.ban('c');
  const { login } = first.crashed();
  expect([(await collect(login.bans())).map(({ key }) => key), (await login.peek('spent')).allowed]).toEqual([
    ['c'],
    false,
  ]);
});

it.each<[string, (file: string) => void]>([
  ['deleted', rmSync],
  ['emptied', (file) => writeFileSync(file, '')],
  ['overwritten', (file) => copyFileSync('test/engine/state-format-1.sample', file)],
])('writes a file anew that has been %s', async (_, harm) => {
  const first = open();
  await first.login.ban('a');
  harm(first.stateFile);
  await first.login.ban('b');
  expect((await collect(first.crashed().login.bans())).map(({ key }) => key)).toEqual(['a', 'b']);
});

it('follows a link to a file that is not there yet', async () => {
  const [folder, volume] = [scratchFolder(), scratchFolder()];
  symlinkSync(join(volume, 'real'), join(folder, 'link'));
  await open(join(folder, 'link')).login.ban('a');
  expect(readdirSync(volume)).toEqual(['real', 'real.lock']);
});
