import { describe, expect, it } from 'vitest';
import { createLimiter } from '../../src/index.ts';
import { ownRedis, shared, watched } from '../support/faults.ts';
import { freePort } from '../support/ports.ts';
import { startProxy } from '../support/proxy.ts';
import { admitted, collect, times } from '../support/stores.ts';
import { until } from '../support/until.ts';

describe('while Redis cannot be reached', () => {
  async function cutOff(options?: Parameters<typeof watched>[1]) {
    const redis = await ownRedis();
    const proxy = await startProxy(redis.port);
    const instance = watched({ url: proxy.url }, options);
    await instance.store.ready();
    return {
      ...instance,
      other: watched({ url: redis.url }, options).limiter,
      cut: async () => {
        proxy.cut();
        await until(() => instance.events.length > 0);
      },
      mend: async () => {
        proxy.isCut = false;
        await shared(instance.limiter);
      },
    };
  }

  it('limits locally, and adds that usage to Redis once', async () => {
    const { limiter, other, cut, mend, events, lines } = await cutOff();
    await times(2, () => limiter.take('k'));
    await cut();
    const decisions = await times(5, () => limiter.take('k'));
    await decisions[0].settle(0);
    await decisions[1].settle(2);
    expect(decisions.every(({ allowed, degraded }) => allowed && degraded)).toBe(true);
    expect(admitted(await times(20, () => limiter.take('flood')))).toBe(10);
    await mend();
    expect(await limiter.take('k')).toMatchObject({ remaining: 2, degraded: false });
    await until(async () => (await other.peek('flood')).remaining === 0);
    expect((await other.peek('k')).remaining).toBe(2);
    expect([events, lines.length]).toEqual([['STORE_UNAVAILABLE', 'up'], 2]);
  });

  it.each(['sliding-window', 'sliding-log', 'fixed-window', 'token-bucket'] as const)(
    'settles a %s reservation after Redis is back',
    async (algorithm) => {
      const { limiter, other, cut, mend } = await cutOff({ limit: { rate: '10000/300d', algorithm } });
      await cut();
      const reserved = await limiter.take('k', { cost: 4000 });
      await mend();
      await until(async () => (await other.peek('k')).remaining === 6000);
      await reserved.settle(100);
      expect((await other.peek('k')).remaining).toBe(9900);
    },
  );

  it('gives a refused client no fresh quota for a cheaper call, a settlement or a failed reset', async () => {
    const { limiter, cut } = await cutOff();
    const spent = await limiter.take('k', { cost: 10 });
    await limiter.take('k', { cost: 2 });
    await cut();
    await Promise.allSettled([spent.settle(11), limiter.reset('k')]);
    expect(await limiter.take('k')).toMatchObject({ reason: 'limited', degraded: true });
  });

  it('keeps refusals, bans and quotas in force, and catches up on what it missed', async () => {
    const { limiter, other, cut, mend } = await cutOff();
    await Promise.all([times(11, () => limiter.take('spent')), limiter.ban('banned'), limiter.setQuota('small', 1)]);
    await cut();
    await Promise.all([other.ban('later'), other.unban('banned')]);
    expect(await Promise.all(['spent', 'banned', 'small'].map((key) => limiter.take(key)))).toMatchObject([
      { reason: 'limited', degraded: true },
      { reason: 'banned' },
      { limit: 1 },
    ]);
    await mend();
    await until(
      async () => (await limiter.peek('later')).reason === 'banned' && (await limiter.peek('banned')).allowed,
    );
  });

  it('bans locally, and shares the ban afterwards', async () => {
    const { limiter, other, cut, mend } = await cutOff({ limit: '1/h', ban: { after: 2, within: '1m', for: '1h' } });
    await cut();
    expect((await times(4, () => limiter.take('k')))[3].reason).toBe('banned');
    await mend();
    await until(async () => (await collect(other.bans())).length === 1);
    expect((await limiter.take('k')).reason).toBe('banned');
  });

  it('counts the slots it holds, and squares them with Redis afterwards', async () => {
    const { limiter, other, cut, mend } = await cutOff({ limit: { algorithm: 'concurrency', max: 3 } });
    const [first] = await times(2, () => limiter.take('db'));
    await cut();
    expect(admitted(await times(3, () => limiter.take('db')))).toBe(1);
    await first.release();
    await mend();
    await until(async () => (await other.peek('db')).remaining === 1);
  });

  it('fails an operator’s change loudly', async () => {
    const { limiter, cut } = await cutOff();
    await cut();
    for (const change of [limiter.ban('k'), limiter.unban('k'), limiter.setQuota('k', 1), limiter.reset('k')].map(
      (each) => each.catch((error) => error),
    )) {
      expect(await change).toMatchObject({ name: 'WeirgateError', code: 'STORE_UNAVAILABLE' });
    }
    expect((await limiter.take('k')).allowed).toBe(true);
  });

  it('follows onStoreError', async () => {
    const { store } = watched({ url: `redis://127.0.0.1:${await freePort()}` });
    const [open, closed] = (['allow', 'deny'] as const).map((name) =>
      createLimiter({ name, store, limit: '1/h', onStoreError: name }),
    );
    expect(admitted(await times(5, () => open.take('k')))).toBe(5);
    expect(await closed.take('k')).toMatchObject({ allowed: false, reason: 'unavailable', degraded: true });
  });
});

describe('Redis’s own troubles', () => {
  it('a lost reply is charged once', async () => {
    const redis = await ownRedis();
    const proxy = await startProxy(redis.port);
    const { limiter } = watched({ url: proxy.url });
    await limiter.peek('victim');
    proxy.loseReplyTo = 'victim';
    expect(await limiter.take('victim')).toMatchObject({ allowed: true, degraded: true });
    await shared(limiter);
    expect((await limiter.take('victim')).remaining).toBe(8);
  });

  it('SCRIPT FLUSH goes unnoticed', async () => {
    const redis = await ownRedis();
    const { limiter, events } = watched({ url: redis.url });
    await limiter.take('k');
    await redis.call('script', 'flush');
    expect([admitted(await times(500, () => limiter.take('k'))), events]).toEqual([9, []]);
  });

  it.each([
    ['demotion to replica', ['replicaof', '127.0.0.1', 'PORT'], ['replicaof', 'no', 'one']],
    ['maxmemory', ['config', 'set', 'maxmemory', '1'], ['config', 'set', 'maxmemory', '0']],
  ])('%s is an outage that ends by itself, with no usage lost', async (_name, [harm, ...how], [cure, ...args]) => {
    const redis = await ownRedis();
    const { limiter, events } = watched({ url: redis.url });
    await limiter.take('k');
    const nowhere = await freePort();
    await redis.call(harm, ...how.map((word) => word.replace('PORT', `${nowhere}`)));
    expect((await times(3, () => limiter.take('k'))).map(({ degraded }) => degraded)).toEqual([true, true, true]);
    await redis.call(cure, ...args);
    await shared(limiter);
    expect([(await limiter.peek('k')).remaining, events]).toEqual([6, ['STORE_UNAVAILABLE', 'up']]);
  });
});

describe('a mistake is not an outage', () => {
  it.each([
    ['a wrong password', 'app:hunter2@', 'STORE_AUTH'],
    ['no password', '', 'STORE_AUTH'],
    ['a missing permission', 'narrow:hunter3@', 'STORE_PERMISSION'],
    ['no permission for EVALSHA', 'nohash:hunter3@', 'STORE_PERMISSION'],
    ['no permission for the lists', 'nolists:hunter3@', 'STORE_PERMISSION'],
    ['a forbidden prefix', 'elsewhere:hunter3@', 'STORE_PERMISSION'],
  ])('%s', async (_name, login, code) => {
    const users = [
      'default off',
      'nohash on >hunter3 ~* +@all -evalsha',
      'nolists on >hunter3 ~* +@all -llen',
      'app on >right ~* +@all',
      'narrow on >hunter3 ~* +@all -setrange',
      'elsewhere on >hunter3 ~x* +@all',
    ];
    const redis = await ownRedis(users.map((user) => `user ${user}`));
    const { store, limiter, events, lines } = watched({ url: `redis://${login}127.0.0.1:${redis.port}` });
    await expect(store.ready()).rejects.toMatchObject({ code });
    expect(await limiter.take('k')).toMatchObject({ allowed: true, degraded: true });
    expect(events).toEqual([code]);
    expect(lines.join()).not.toContain('hunter');
  });

  it('a database that does not exist is not swapped for another', async () => {
    const redis = await ownRedis();
    const { store } = watched({ url: `${redis.url}/99` });
    await expect(store.ready()).rejects.toThrow(/DB index/);
  });

  it('an eviction policy that can drop counters is named once', async () => {
    const redis = await ownRedis(['maxmemory-policy volatile-lru']);
    const { limiter, lines } = watched({ url: redis.url });
    await until(() => lines.length > 0);
    await redis.call('client', 'kill', 'type', 'normal');
    await shared(limiter);
    expect(lines.filter((line) => line.includes('volatile-lru'))).toHaveLength(1);
  });
});
