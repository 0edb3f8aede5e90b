import { expect, inject, test } from 'vitest';
import { ownRedis } from '../support/faults.ts';
import { addressLines } from '../support/lists.ts';
import { eventually, Program, ROOT } from '../support/server.ts';
import { manualClock, openRedis, times, uniquePrefix } from '../support/stores.ts';
import { following, startSource } from './support.ts';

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

test('instances that disagree on a URL do not fetch without end', async () => {
  const { start, source, feeds } = await setUp();
  const other = await startSource(B);
  const fleet = [start()];
  await fleet[0].catchUp();
  await fleet[0].catchUp();
  fleet.push(start([{ ...feeds[0], url: other.url }]));
  for (let round = 0; round < 3; round++) for (const { catchUp } of fleet) await catchUp();
  expect([source.requests.length, other.requests.length, await fleet[1].statusOf(A, B)]).toEqual([1, 1, [200, 403]]);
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
  await redis.call('flushall');
  await plain.catchUp();
  clock.now += MINUTE;
  await instance.catchUp();
  await holds(start([], { limit: '99/1h' }), [A], [403]);
});
