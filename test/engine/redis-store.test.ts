import { describe, expect, inject, it } from 'vitest';
import { createLimiter } from '../../src/index.ts';
import { redisStore } from '../../src/redis.ts';
import { ownRedis, watched } from '../support/faults.ts';
import { runProcess } from '../support/processes.ts';
import type { RedisServer } from '../support/redis.ts';
import { admitted, banInBulk, collect, manualClock, openRedis, times, uniquePrefix } from '../support/stores.ts';
import { until } from '../support/until.ts';

const ALGORITHMS = ['sliding-window', 'sliding-log', 'fixed-window', 'token-bucket'] as const;

async function callsOf(redis: RedisServer, command: string) {
  return Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(await redis.call('info', 'commandstats'))?.[1] ?? 0);
}

function storeCode(prefix: string) {
  return `const store = redisStore(${JSON.stringify({ url: inject('redisUrl'), prefix, timeout: '10s' })});`;
}

describe('several processes', () => {
  it('admit exactly the limit between them, whatever their clocks say, and exit after close()', async () => {
    const prefix = uniquePrefix();
    const racers = [0, 1, 2, 3].map((index) =>
      runProcess(`
        const realNow = Date.now;
        Date.now = () => realNow() + ${index} * 86_400_000;
        ${storeCode(prefix)}
        say(await store.ready() ?? 'ready');
        await go();
        say(await Promise.all(${JSON.stringify(ALGORITHMS)}.map(async (algorithm) => {
          const limiter = createLimiter({ name: algorithm, store, limit: { rate: '100/300d', algorithm } });
          const decisions = await Promise.all(Array.from({ length: 250 }, () => limiter.take('k')));
          return decisions.filter((decision) => decision.allowed).length;
        })));
        await store.close();
        process.stdin.destroy();`),
    );
    for (const racer of racers) await racer.next();
    for (const racer of racers) racer.go();
    const counts: number[][] = await Promise.all(racers.map((racer) => racer.next()));
    expect(ALGORITHMS.map((_, index) => counts.reduce((sum, each) => sum + each[index], 0))).toEqual([
      100, 100, 100, 100,
    ]);
    expect(await Promise.all(racers.map(({ exited }) => exited))).toEqual([0, 0, 0, 0]);
  });

  it('keep a live holder’s slot past its lease, and free it once the holder is killed', async () => {
    const prefix = uniquePrefix();
    const limit = { algorithm: 'concurrency', max: 1, lease: '900ms' } as const;
    const holder = runProcess(`${storeCode(prefix)}
      say(await createLimiter({ name: 'db', store, limit: ${JSON.stringify(limit)} }).take('k'));`);
    expect((await holder.next()).allowed).toBe(true);
    const limiter = createLimiter({ name: 'db', store: openRedis({ prefix }), limit });
    expect((await limiter.wait('k', { timeout: 1500 })).allowed).toBe(false);
    holder.child.kill('SIGKILL');
    expect((await limiter.wait('k', { timeout: 10_000 })).allowed).toBe(true);
  });

  it('see each other’s bans, allowances and quotas', async () => {
    const prefix = uniquePrefix();
    const options = { name: 'api', limit: '1/h', ban: { after: 2, within: '1m', for: '1h' } };
    const other = runProcess(`${storeCode(prefix)}
      const limiter = createLimiter({ store, ...${JSON.stringify(options)} });
      await limiter.ban('198.51.100.0/24');
      await limiter.setQuota('paying', 50);
      await limiter.allow('monitor');
      for (let call = 0; call < 3; call++) await limiter.take('abuser');
      say('done');
      await go();
      say(await limiter.unban('abuser'));`);
    const limiter = createLimiter({ store: openRedis({ prefix }), ...options });
    await other.next();
    expect(await Promise.all(['198.51.100.7', 'abuser', 'paying'].map((key) => limiter.take(key)))).toMatchObject([
      { reason: 'banned' },
      { reason: 'banned' },
      { limit: 50 },
    ]);
    expect(admitted(await times(3, () => limiter.take('monitor')))).toBe(3);
    other.go();
    await until(async () => (await limiter.peek('abuser')).reason === 'limited');
  });
});

describe('traffic to Redis', () => {
  it('is one script call for a turn, with one write for a key that recurs', async () => {
    const redis = await ownRedis();
    const { limiter } = watched({ url: redis.url }, { limit: '1000/h' });
    await limiter.peek('k');
    await redis.call('config', 'resetstat');
    await times(100, (index) => limiter.take(`k${index % 2}`));
    expect(await Promise.all(['evalsha', 'mget', 'set'].map((command) => callsOf(redis, command)))).toEqual([1, 1, 2]);
  });

  it('is next to nothing for a refused or a banned client', async () => {
    const redis = await ownRedis();
    const { limiter } = watched({ url: redis.url }, { limit: '1/h' });
    await limiter.ban('banned');
    await redis.call('config', 'resetstat');
    for (let call = 0; call < 5000; call++) await Promise.all([limiter.take('refused'), limiter.take('banned')]);
    expect(await callsOf(redis, 'evalsha')).toBeLessThan(50);
  });
});

describe('what is stored', () => {
  it('has a stable format, and always an expiry', async () => {
    const redis = await ownRedis();
    const limits = {
      ...Object.fromEntries(ALGORITHMS.map((algorithm) => [algorithm, { rate: '50/1m', algorithm }])),
      month: { rate: '50/month', algorithm: 'calendar' },
      slots: { algorithm: 'concurrency', max: 50 },
    } as const;
    const ban = { after: 1, within: '1m', for: '1m' };
    const { limiter } = watched({ url: redis.url, clock: manualClock(0) }, { limits, ban });
    await times(51, () => limiter.take('user:42'));
    const keys: string[] = await redis.call('keys', '*');
    // Statistics and the history are written in their own time.
    expect(keys.filter((key) => !/}:(page|log):/.test(key)).toSorted()).toMatchInlineSnapshot(`
      [
        "weirgate:1:{bdA}:api/fixed-window:f1m:user:42",
        "weirgate:1:{bdA}:api/month:cmonth:user:42",
        "weirgate:1:{bdA}:api/sliding-log:l1m:user:42",
        "weirgate:1:{bdA}:api/sliding-window:w1m:user:42",
        "weirgate:1:{bdA}:api/slots:s:user:42",
        "weirgate:1:{bdA}:api/token-bucket:t1m:user:42",
        "weirgate:1:{eMm}:api#strikes:w1m:0:user:42",
        "weirgate:1:{lists}:changes",
        "weirgate:1:{lists}:entries",
        "weirgate:1:{lists}:expiries",
      ]
    `);
    for (const key of keys) expect(await redis.call('pttl', key)).toBeGreaterThan(0);
    expect(
      await redis.call(
        'zcard',
        keys.find((key) => key.includes('sliding-log'))!,
      ),
    ).toBe(50);
  });

  it.each([...ALGORITHMS, 'concurrency'] as const)(
    'a corrupt %s key starts afresh and spares its batch',
    async (algorithm) => {
      const redis = await ownRedis();
      const limit = algorithm === 'concurrency' ? { algorithm, max: 2 } : { algorithm, rate: '2/300d' };
      const { limiter } = watched({ url: redis.url }, { limit });
      const damage = [
        ['set', 'junk'],
        ['set', 'x'.repeat(16)],
        ['set', 'x'.repeat(32)],
        ['set', Buffer.alloc(40, 255)],
        ['lpush', 'a'],
        ['zadd', '1', 'a'],
      ];
      await times(damage.length + 1, (index) => limiter.take(`k${index}`));
      for (const [index, [command, ...args]] of damage.entries()) {
        const [key] = await redis.call('keys', `*:k${index}`);
        await redis.call('del', key);
        await redis.call(command as string, key, ...args);
      }
      const decisions = await times(damage.length + 1, (index) => limiter.take(`k${index}`));
      expect(decisions.map(({ remaining, degraded }) => degraded || remaining)).toEqual([1, 1, 1, 1, 1, 1, 0]);
    },
  );

  it.each(['sliding-window', 'sliding-log'] as const)('a %s key outlives its newest hit', async (algorithm) => {
    const [redis, clock] = [await ownRedis(), manualClock()];
    const limits = { hour: { rate: '100/1h', algorithm }, second: { rate: '1/s', algorithm: 'fixed-window' } } as const;
    const { limiter } = watched({ url: redis.url, clock }, { limits });
    const [key] = await limiter.take('k').then(() => redis.call('keys', '*hour*'));
    for (let minute = 1; minute <= 40; minute++) {
      // Lets Redis's own clock pass the minute too.
      await redis.call('pexpire', key, (await redis.call('pttl', key)) - 60_000);
      clock.now += 60_000;
      await limiter.take('k');
      expect(await redis.call('pttl', key)).toBeGreaterThan(3_600_000);
    }
  });

  it('a long sliding log is trimmed in steps without a wrong answer', async () => {
    const clock = manualClock();
    const limit = { rate: '20000/1m', algorithm: 'sliding-log' } as const;
    const limiter = createLimiter({ name: 'log', store: openRedis({ clock }), limit });
    for (const [pause, count] of [
      [0, 15_000],
      [10_000, 3000],
      [10_000, 2000],
    ]) {
      clock.now += pause;
      await times(count, () => limiter.take('k'));
    }
    clock.now += 45_000;
    expect(await limiter.take('k', { cost: 18_001 })).toMatchObject({
      remaining: 15_000,
      resetMs: 5000,
      retryAfterMs: 15_000,
    });
    expect(admitted(await times(15_001, () => limiter.take('k')))).toBe(15_000);
  });

  it('a large edit of the lists reaches a store that starts later', async () => {
    const prefix = uniquePrefix();
    await banInBulk(openRedis({ prefix }), 3000);
    const limiter = createLimiter({ name: 'api', store: openRedis({ prefix }), limit: '1/s' });
    expect(await collect(limiter.bans())).toHaveLength(3000);
    expect((await limiter.take('k2999')).reason).toBe('banned');
  });
});

describe('close()', () => {
  it('answers the calls under way, and then refuses new ones', async () => {
    const store = openRedis();
    const limiter = createLimiter({ name: 'api', store, limit: '5/m' });
    const [decision] = await Promise.all([
      limiter.take('k'),
      limiter.ban('b'),
      limiter.setQuota('q', 1),
      store.close(),
    ]);
    expect(decision).toMatchObject({ allowed: true, degraded: false });
    await expect(decision.settle(0)).resolves.toBeUndefined();
    await expect(limiter.take('k')).rejects.toMatchObject({ code: 'STORE_CLOSED' });
  });
});

describe('options', () => {
  it.each([
    [{}, /exactly one of url/],
    [{ url: 'redis://a', cluster: ['redis://b'] }, /exactly one of url/],
    [{ url: 'http://user:secret@host' }, /^url: expected a URL/],
    [{ url: 'redis://:secret/word@host' }, /^url: expected a URL/],
    [{ host: 'localhost' }, /^host: unknown option. Use url/],
    [{ cluster: [] }, /^cluster: expected a list/],
    [{ sentinel: { nodes: ['a:1'] } }, /^sentinel.name:/],
    [{ url: 'redis://a', prefix: '{a}' }, /^prefix:/],
    [{ url: 'redis://a', timeout: 'soon' }, /^timeout:/],
  ])('%j is refused', (options, message) => {
    expect(() => redisStore(options as never)).toThrow(message);
    expect(() => redisStore(options as never)).not.toThrow(/secret/);
  });
});
