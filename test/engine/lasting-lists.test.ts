import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { createLimiter, memoryStore } from '../../src/index.ts';
import { ownRedis, shared, watched } from '../support/faults.ts';
import { startProxy } from '../support/proxy.ts';
import { banInBulk, collect, manualClock, times } from '../support/stores.ts';
import { until } from '../support/until.ts';

const bannedKeys = async (url: string) =>
  (await collect(watched({ url }).limiter.bans())).map(({ key }) => key).toSorted();

describe('a Redis that comes back with less', () => {
  it.each(['nothing', 'an old snapshot'])('%s: gets the later changes back, removals too', async (kept) => {
    const redis = await ownRedis();
    const [{ limiter }, other] = [watched({ url: redis.url }), watched({ url: redis.url })];
    await Promise.all([limiter.ban('kept'), limiter.ban('lifted'), limiter.ban('again'), limiter.setQuota('q', 1)]);
    await limiter.unban('again');
    if (kept !== 'nothing') await redis.call('save');
    // Changes are ordered by their milliseconds.
    await sleep(5);
    await Promise.all([limiter.unban('lifted'), limiter.ban('new'), limiter.ban('again'), limiter.setQuota('q', 7)]);
    await other.store.ready();
    await redis.kill();
    await redis.start();

    await until(async () => (await bannedKeys(redis.url)).join() === 'again,kept,new');
    await until(async () => (await watched({ url: redis.url }).limiter.peek('q')).limit === 7);
    await shared(limiter);
    expect([(await limiter.take('lifted')).allowed, (await limiter.take('new')).reason]).toEqual([true, 'banned']);
  });

  it('does not get a ban back from a process that missed its lifting', async () => {
    const redis = await ownRedis();
    const [first, second] = await times(2, () => startProxy(redis.port));
    const [stale, current] = [watched({ url: first.url }), watched({ url: second.url })];
    await stale.limiter.ban('lifted');
    await stale.limiter.ban('kept');
    first.cut();
    await current.limiter.unban('lifted');
    second.cut();
    await redis.call('flushall');
    second.isCut = false;
    await until(async () => (await bannedKeys(redis.url)).join() === 'kept');
    first.isCut = false;
    await until(async () => (await stale.limiter.peek('lifted')).allowed);
    expect(await bannedKeys(redis.url)).toEqual(['kept']);
  });

  it('is not mistaken for one that has forgotten a removal', async () => {
    const [redis, clock] = [await ownRedis(), manualClock()];
    const proxy = await startProxy(redis.port);
    const [away, present] = [watched({ url: proxy.url, clock }), watched({ url: redis.url, clock })];
    await away.limiter.ban('lifted');
    proxy.cut();
    await present.limiter.unban('lifted');
    clock.now += 3_600_000;
    await present.limiter.ban('later');
    proxy.isCut = false;
    await until(async () => (await away.limiter.peek('lifted')).allowed);
    expect(await bannedKeys(redis.url)).toEqual(['later']);
  });
});

describe('a process’s first decision', () => {
  it.each(['healthy', 'full'])('knows the last of 60,000 entries while Redis is %s', async (state) => {
    const redis = await ownRedis();
    const writer = watched({ url: redis.url });
    await banInBulk(writer.store, 60_000);
    await Promise.all([writer.limiter.ban('203.0.113.0/24'), writer.limiter.setQuota('small', 1)]);
    await writer.store.close();
    if (state === 'full') await redis.call('config', 'set', 'maxmemory', '1');
    const { limiter, store } = watched({ url: redis.url });
    const decisions = await Promise.all(['k59999', '203.0.113.9', 'small'].map((key) => limiter.take(key)));
    expect(decisions).toMatchObject([{ reason: 'banned' }, { reason: 'banned' }, { allowed: true, limit: 1 }]);
    await until(() => store.engine.lists.entries.size === 60_002);
  });
});

it('Redis never has a large list to free at once', async () => {
  const [redis, clock] = [await ownRedis(), manualClock()];
  const { store } = watched({ url: redis.url, clock });
  const place = { list: 'ban', scope: 'limiter:api', kind: 'key' } as const;
  const lasting = { since: clock.now, until: clock.now + 1000, keepUntil: clock.now + 1000 };
  await store.engine.listStore.edit(
    Array.from({ length: 5000 }, (_, index) => ({ ...place, ...lasting, subject: `k${index}` })),
    [],
  );
  const entries = 'weirgate:1:{lists}:entries';
  expect(await redis.call('pttl', entries)).toBe(-1);
  clock.now += 2000;
  await until(async () => (await redis.call('hlen', entries)) === 2);
  expect(await redis.call('pttl', entries)).toBeGreaterThan(0);
});

it('ended automatic bans make way for new ones', () => {
  const clock = manualClock();
  const limiter = createLimiter({
    name: 'api',
    store: memoryStore({ clock }),
    limit: '1/1h',
    ban: { after: 1, within: '1m', for: '10m' },
  });
  const reasonAfterAbuse = (key: string) => [0, 1, 2].map(() => limiter.takeSync(key).reason)[2];
  for (let index = 0; index < 500_000; index++) reasonAfterAbuse(`k${index}`);
  clock.now += 12 * 3_600_000;
  expect(['a', 'b', 'c'].map(reasonAfterAbuse)).toEqual(['banned', 'banned', 'banned']);
}, 120_000);
