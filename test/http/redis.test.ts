import { Redis } from 'ioredis';
import { expect, inject, it, onTestFinished, vi } from 'vitest';
import type { PolicyOptions } from '../../src/adapters/node.ts';
import { freePort } from '../support/ports.ts';
import { openRedis, times, uniquePrefix } from '../support/stores.ts';
import { latch } from './support/client.ts';
import { frameworks, type Handler, serve } from './support/frameworks.ts';
import { plainPolicy } from './support/plain.ts';

const until = (check: () => unknown) => vi.waitFor(check, { timeout: 10_000, interval: 10 });
const counted = (statuses: number[], status: number) => statuses.filter((found) => found === status).length;

/** One instance in each of the frameworks, each with a store of its own on the same keys. */
async function fleet(policy: PolicyOptions<any>, handler?: Handler, builds = Object.values(frameworks)) {
  const prefix = uniquePrefix();
  const apps = [];
  for (const build of builds) apps.push(await serve(build, { ...policy, store: openRedis({ prefix }) }, handler));
  return Object.assign(apps, { prefix });
}

it('admits exactly the limit across all frameworks at once, with no name given', async () => {
  const apps = await fleet({ key: 'query:user_id', limit: '50/1h' });
  const statuses = await times(180, async (index) => (await apps[index % apps.length].send('/?user_id=42')).status);
  expect([counted(statuses, 200), counted(statuses, 429)]).toEqual([50, 130]);
});

it('shares concurrency slots, and gets them all back', async () => {
  const held = latch();
  const apps = await fleet({ name: 'db', key: 'global', limit: { algorithm: 'concurrency', max: 20 } }, () =>
    held.wait(),
  );
  let answered = 0;
  const calls = times(45, (index) => apps[index % apps.length].send().finally(() => answered++));
  await until(() => expect([held.entered, answered]).toEqual([20, 25]));
  held.open();
  await calls;
  await until(async () => expect((await apps[0].controls.inspect('global')).remaining).toBe(20));
});

it('spreads bans and quotas to other instances, and shows Redis no credential', async () => {
  const policy = { name: 'api', key: 'bearer', limit: '1/1h', ban: { after: 2, within: '1m', for: '1h' } } as const;
  const apps = await fleet(policy, undefined, [frameworks.node, frameworks.fastify]);
  const [here, there] = apps;
  const as = (token: string) => ['/', { headers: { authorization: `Bearer hush-${token}` } }] as [string, object];
  await here.statuses(as('a'), as('a'), as('a'));
  await here.controls.ban('hush-b');
  await here.controls.setQuota('hush-c', 2);
  await until(async () => expect((await there.controls.inspect('hush-c')).limit).toBe(2));
  await until(async () => expect(await there.statuses(as('a'), as('b'))).toEqual([403, 403]));
  expect(await there.statuses(as('c'), as('c'), as('c'))).toEqual([200, 200, 429]);

  const redis = new Redis(inject('redisUrl'));
  onTestFinished(() => redis.disconnect());
  // Lua reads values of any type as they were written, which DUMP would compress.
  const read = `local type = redis.call('type', KEYS[1]).ok
    if type == 'hash' then return redis.call('hgetall', KEYS[1]) end
    if type == 'zset' then return redis.call('zrange', KEYS[1], 0, -1) end
    if type == 'list' then return redis.call('lrange', KEYS[1], 0, -1) end
    if type == 'stream' then return redis.call('xrange', KEYS[1], '-', '+') end
    return redis.call('get', KEYS[1])`;
  const keys = await redis.keys(`*${apps.prefix}*`);
  const everything = JSON.stringify([keys, await Promise.all(keys.map((key) => redis.eval(read, 1, key)))]);
  expect(everything).toContain('sha256');
  expect(everything).not.toContain('hush');
});

it('decides enforcing and shadow rules in one trip, and refunds shadows on a refusal', async () => {
  const store = openRedis();
  const rules = [
    { name: 'user', key: 'query:id', limit: '2/1h' },
    { name: 'address', limit: '9/1h' },
    { name: 'trial', limit: '9/1h', mode: 'shadow' },
  ] as const;
  const { ask, inspect } = plainPolicy({ store, rules });
  const isAdmitted = async () => (await Promise.resolve(ask('/?id=1'))).allowed;
  await isAdmitted();
  let trips = 0;
  store.engine.remote?.latencyObservers.add(() => trips++);
  expect([await isAdmitted(), trips]).toEqual([true, 1]);
  expect([await isAdmitted(), await isAdmitted()]).toEqual([false, false]);
  for (const rule of ['address', 'trial']) expect((await inspect(rule, '192.0.2.1')).remaining).toBe(7);
});

it(`keeps limiting with Redis down, and answers 503 under onStoreError: 'deny'`, async () => {
  const store = openRedis({ url: `redis://127.0.0.1:${await freePort()}`, timeout: 250 });
  const rules = [
    { name: 'pay', match: { path: '/pay' }, limit: '9/1m', onStoreError: 'deny' },
    { name: 'read', match: { path: '/read' }, limit: '1/1m' },
  ] as const;
  const app = await serve(frameworks['express 5'], { store, rules });
  expect(await app.statuses('/read', '/read', '/other')).toEqual([200, 429, 200]);
  const { status, headers, body } = await app.send('/pay');
  expect([status, headers['retry-after']]).toEqual([503, '1']);
  expect(JSON.parse(body)).toMatchObject({
    type: expect.stringMatching(/#temporary-reduced-capacity$/),
    'violated-policies': ['pay'],
  });
  expect(body).not.toMatch(/redis|ECONN/i);
});
