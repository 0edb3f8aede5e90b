import { describe, expect, inject, test } from 'vitest';
import { feedAge, feedNote } from '../../src/admin/import-wording.ts';
import { ownRedis } from '../support/faults.ts';
import { addressLines } from '../support/lists.ts';
import { eventually, Program, ROOT } from '../support/server.ts';
import { manualClock, openRedis, times, uniquePrefix } from '../support/stores.ts';
import { following, startSource, watchWarnings } from './support.ts';

const MINUTE = 60_000;
const [A, B] = ['192.0.2.1', '192.0.2.2'];

async function setUp(text = A, settings = {}) {
  const [clock, prefix, source] = [manualClock(), uniquePrefix(), await startSource(text)];
  const feeds = [{ name: 'drop', url: source.url, every: '1h' }];
  const start = (own = feeds, options = {}) => following(openRedis({ prefix, clock, ...settings }), own, options);
  return { clock, source, feeds, start };
}

const holds = (instance, peers: string[], statuses: number[]) =>
  eventually(async () => expect(await instance.statusOf(...peers)).toEqual(statuses));

test('of instances that start together, one fetches, and a restart fetches nothing', async () => {
  const { source, start, clock } = await setUp();
  const fleet = await times(4, () => start());
  for (const instance of fleet) await holds(instance, [A], [403]);
  source.text = B;
  clock.now += 60 * MINUTE;
  await Promise.all(fleet.map(({ catchUp }) => catchUp()));
  for (const instance of fleet) await holds(instance, [A, B], [200, 403]);
  await eventually(async () => expect(await fleet[0].feed()).toMatchObject({ refreshedAt: clock.now }));
  await Promise.all(fleet.map(({ store }) => store.close()));
  const restarted = start();
  await restarted.catchUp();
  expect([await restarted.statusOf(B), source.requests.length]).toEqual([[403], 2]);
});

test('another instance takes over from one that dies during a download', async () => {
  const [prefix, source] = [uniquePrefix(), await startSource(A)];
  const feeds = [{ name: 'drop', url: source.url, every: '1h' }];
  source.answer = () => {};
  const config = JSON.stringify({ url: inject('redisUrl'), prefix, timeout: '10s' });
  const code = `
    const [{ rateLimit }, { redisStore }] = await Promise.all([import('weirgate/node'), import('weirgate/redis')]);
    rateLimit({ store: redisStore(${config}), feeds: ${JSON.stringify(feeds)} });`;
  const first = new Program(process.execPath, ['--input-type=module', '-e', code], { cwd: ROOT });
  await eventually(() => expect(source.requests).toHaveLength(1));
  source.answer = undefined;
  const second = following(openRedis({ prefix }), feeds);
  await second.catchUp();
  expect(source.requests).toHaveLength(1);
  first.child.kill('SIGKILL');
  await holds(second, [A], [403]);
});

test('a feed that no instance has any more is removed, by one that never had it', async () => {
  const { start, clock } = await setUp();
  const [old, plain] = [start(), start([], { limit: '99/1h' })];
  await holds(plain, [A], [403]);
  clock.now += 30 * MINUTE;
  await old.catchUp();
  await old.store.close();
  clock.now += 9 * MINUTE;
  await plain.catchUp();
  expect([await plain.statusOf(A), await plain.feed()]).toMatchObject([[403], { status: 'unused' }]);
  clock.now += 2 * MINUTE;
  await plain.catchUp();
  expect([await plain.statusOf(A), await plain.feed()]).toEqual([[200], undefined]);
});

describe('instances that disagree on a URL', () => {
  async function disagreeing() {
    const [warnings, { start, source, feeds, clock }] = [watchWarnings(), await setUp()];
    const other = await startSource(B);
    async function pass(minutes: number, fleet) {
      for (let minute = 0; minute < minutes; minute++) {
        clock.now += MINUTE;
        for (const { catchUp } of fleet) await catchUp();
      }
    }
    const startChanged = () => start([{ ...feeds[0], url: other.url }]);
    const downloads = () => [source.requests.length, other.requests.length];
    return { start, startChanged, pass, downloads, warnings };
  }

  test('follow the later one at once, at its interval, and tell of it once', async () => {
    const { start, startChanged, pass, downloads, warnings } = await disagreeing();
    const old = start();
    await old.catchUp();
    const changed = startChanged();
    await changed.catchUp();
    expect(await changed.statusOf(A, B)).toEqual([200, 403]);
    await pass(130, [old, changed]);
    expect([downloads(), await changed.statusOf(A, B)]).toEqual([
      [1, 3],
      [200, 403],
    ]);
    expect(warnings()).toEqual([expect.stringContaining(`given the feed 'drop' a different url`)]);
    expect(feedNote(await old.feed())).toContain('different URLs');
  });

  test('fetch at most once each if they start together', async () => {
    const { start, startChanged, pass, downloads, warnings } = await disagreeing();
    const fleet = [start(), startChanged()];
    await Promise.all(fleet.map(({ catchUp }) => catchUp()));
    await pass(10, fleet);
    expect([Math.max(...downloads()), warnings().length]).toEqual([1, 1]);
  });

  test.each([
    ['stops', 1],
    ['falls silent', 3],
  ])('go back to the old one only when the later instance %s', async (ending, minutes) => {
    const { start, startChanged, pass, downloads } = await disagreeing();
    const fleet = [];
    for (const next of [start, startChanged, start]) await fleet[fleet.push(next()) - 1].catchUp();
    const [first, changed, last] = fleet;
    await first.store.close();
    await pass(2, [last, changed]);
    expect(downloads()).toEqual([1, 1]);
    if (ending === 'stops') await changed.store.close();
    await pass(minutes, [last]);
    expect([downloads(), await last.statusOf(A, B)]).toEqual([
      [2, 1],
      [403, 200],
    ]);
    expect(await last.feed()).toMatchObject({ status: 'ok', hasConflict: false });
  });
});

test('applications that share a feed, and differ in their proxies, are in no conflict', async () => {
  const [warnings, { start, feeds }] = [watchWarnings(), await setUp()];
  const fleet = [start(), start(feeds, { trustedProxies: B })];
  await times(3, () => Promise.all(fleet.map(({ catchUp }) => catchUp())));
  expect([warnings(), feedNote(await fleet[0].feed())]).toEqual([[], undefined]);
});

test(`a feed spares another application's proxy`, async () => {
  const { start } = await setUp(`${A}\n${B}`);
  const application = start([], { limit: '99/1h', trustedProxies: B });
  await eventually(async () => expect((await application.api.statistics({})).instances).toHaveLength(1));
  const instance = start();
  await instance.catchUp();
  expect(await instance.feed()).toMatchObject({ entries: 1, skipped: 1 });
});

test(`a new process's first decision knows the last entry of a large feed`, async () => {
  const { start } = await setUp(addressLines(30_000));
  await start().catchUp();
  expect(await start().statusOf('20.0.117.47')).toEqual([403]);
});

test('a feed outlasts the loss of Redis’s data, even while its source is down', async () => {
  const redis = await ownRedis();
  const { start, source, clock } = await setUp(A, { url: redis.url });
  const [instance, plain] = [start(), start([], { limit: '99/1h' })];
  await instance.catchUp();
  await holds(plain, [A], [403]);
  source.answer = (_, response) => response.writeHead(500).end();
  // This puts the instance's next round a minute away.
  await instance.catchUp();
  await redis.call('flushall');
  await plain.catchUp();
  const lost = await plain.feed();
  expect([lost.status, feedAge(lost, clock.now)]).toEqual(['unknown', 'at an unknown time']);
  clock.now += MINUTE;
  await instance.catchUp();
  expect(await plain.feed()).toMatchObject({ status: 'failing', refreshedAt: clock.now - MINUTE });
  await holds(start([], { limit: '99/1h' }), [A], [403]);
});
