// These use the default timeout, and so need the machine to themselves.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { ownRedis, shared, watched } from '../support/faults.ts';
import { freePort } from '../support/ports.ts';
import { runProcess } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { ownSentinel } from '../support/sentinel.ts';
import { admitted, banInBulk, collect, times } from '../support/stores.ts';
import { until } from '../support/until.ts';

const DEFAULTS = { timeout: undefined };

describe('outages', () => {
  it.each([500, 2500])(
    'frozen for %d ms: the calls that several processes had on their way are all charged',
    async (ms) => {
      const redis = await ownRedis();
      const limiters = [0, 1, 2].map(() => watched({ url: redis.url, ...DEFAULTS }, { limit: '1000/1h' }).limiter);
      for (const limiter of limiters) await limiter.take('k');
      redis.freeze();
      const decisions = await times(60, (index) => limiters[index % 3].take('k'));
      await sleep(ms);
      redis.thaw();
      expect(admitted(decisions)).toBe(60);
      await until(async () => {
        const seen = await Promise.all(limiters.map((limiter) => limiter.peek('k')));
        return seen.every(({ degraded, remaining }) => !degraded && remaining === 1000 - 63);
      });
    },
  );

  it('frozen: answers without Redis, then resumes with each call charged once', async () => {
    const redis = await ownRedis();
    const { limiter, events } = watched({ url: redis.url, ...DEFAULTS });
    await limiter.take('k');
    redis.freeze();
    expect(await times(2, () => limiter.take('k'))).toMatchObject([{ degraded: true }, { allowed: true }]);
    // Known to be down: the answer comes before any timer or socket could.
    expect(await Promise.race([limiter.take('k'), new Promise(setImmediate)])).toMatchObject({ degraded: true });
    await sleep(3000);
    redis.thaw();
    await shared(limiter);
    expect([(await limiter.peek('k')).remaining, events]).toEqual([6, ['STORE_UNAVAILABLE', 'up']]);
  });

  it('slow: is treated as down, without flapping', async () => {
    const proxy = await startProxy((await ownRedis()).port);
    const { limiter, events } = watched({ url: proxy.url, ...DEFAULTS });
    await limiter.take('k');
    proxy.delayMs = 400;
    for (let call = 0; call < 30; call++, await sleep(50)) expect((await limiter.peek('k')).degraded).toBe(true);
    proxy.delayMs = 0;
    await shared(limiter);
    expect(events).toEqual(['STORE_UNAVAILABLE', 'up']);
  });

  it('killed and restarted empty: Redis gets what was admitted meanwhile', async () => {
    const redis = await ownRedis();
    const { limiter, events } = watched({ url: redis.url, ...DEFAULTS });
    await Promise.all([limiter.take('k'), limiter.ban('old')]);
    await redis.kill();
    await until(() => events.length > 0);
    expect(admitted(await times(4, () => limiter.take('k')))).toBe(4);
    await redis.start();
    await shared(limiter);
    expect([(await limiter.peek('k')).remaining, await collect(limiter.bans())]).toMatchObject([6, [{ key: 'old' }]]);
  });

  it.each(['dead', 'frozen'])('started while Redis is %s: limits locally, then joins in', async (state) => {
    const redis = await ownRedis();
    await (state === 'dead' ? redis.kill() : redis.freeze());
    const { limiter } = watched({ url: redis.url, ...DEFAULTS });
    expect(admitted(await times(15, () => limiter.take('k')))).toBe(10);
    await (state === 'dead' ? redis.start() : redis.thaw());
    await shared(limiter);
    expect(await limiter.take('k')).toMatchObject({ allowed: false, degraded: false });
  });

  it.each(['dead', 'frozen'])('lets the process exit after close() while Redis is %s', async (state) => {
    const redis = await ownRedis();
    const { next, go, exited } = runProcess(`
      const store = redisStore({ url: '${redis.url}', log: false });
      const limiter = createLimiter({ name: 'api', store, limit: '5/m' });
      say(await limiter.take('k'));
      await go();
      process.stdin.destroy();
      say(await limiter.take('k'));
      await store.close();`);
    await next();
    await (state === 'dead' ? redis.kill() : redis.freeze());
    go();
    expect([(await next()).degraded, await exited]).toEqual([true, 0]);
  });
});

describe('a healthy Redis is not taken for a dead one', () => {
  const block = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

  it.each([
    ['on a cold start', 1000, 0],
    ['on a cold start with a blocked event loop', 1000, 2000],
    ['under a deep queue', 300_000, 0],
  ])('%s', async (_name, calls, blockedMs) => {
    const { limiter, events } = watched({ url: (await ownRedis()).url, ...DEFAULTS });
    const decisions = times(calls, (index) => limiter.take(`k${index % (calls / 100)}`));
    block(blockedMs);
    expect([admitted(await decisions), events]).toEqual([calls / 10, []]);
  });

  it('when the event loop is blocked with calls on their way', async () => {
    const { limiter, events } = watched({ url: (await ownRedis()).url, ...DEFAULTS });
    await limiter.take('k');
    const decisions = times(200, () => limiter.take('k'));
    await new Promise(setImmediate);
    block(1000);
    expect([admitted(await decisions), events]).toEqual([9, []]);
  });
});

describe('the deadline counts from the call', () => {
  /** The decision, and how long it took by the store's stopwatch, which leaves out a blocked event loop. */
  async function timed({ store, limiter }: ReturnType<typeof watched>, key: string) {
    const startedAt = store.engine.remote!.elapsedMs;
    const { allowed, degraded } = await limiter.take(key);
    return { allowed, degraded, ms: store.engine.remote!.elapsedMs - startedAt };
  }

  async function distant(delayMs: number) {
    const redis = await ownRedis();
    const proxy = await startProxy(redis.port);
    const instance = watched({ url: proxy.url, ...DEFAULTS }, { limits: { a: '1000/s', b: '1000/m', c: '1000/h' } });
    await instance.limiter.take('k');
    proxy.delayMs = delayMs;
    return { instance, other: watched({ url: redis.url }).limiter };
  }

  it('with a distant Redis and a deep queue', async () => {
    const { instance } = await distant(100);
    const decisions = await times(30_000, (index) => timed(instance, `k${index % 1000}`));
    expect([admitted(decisions), instance.events]).toEqual([30_000, []]);
    expect(decisions.filter(({ ms }) => ms > 250)).toEqual([]);
  });

  it('when Redis turns slow just as a list changes', async () => {
    const { instance, other } = await distant(150);
    await other.ban('somebody');
    expect((await timed(instance, 'k')).ms).toBeLessThanOrEqual(250);
  });

  it('and a call that has been answered locally is not charged when Redis wakes', async () => {
    const redis = await ownRedis();
    const { limiter } = watched({ url: redis.url, ...DEFAULTS }, { limit: '1/1s' });
    await limiter.take('k');
    redis.freeze();
    const { retryAfterMs } = await limiter.take('k');
    await sleep(retryAfterMs + 10);
    redis.thaw();
    await shared(limiter);
    expect((await limiter.take('k')).allowed).toBe(true);
  });
});

it('an outage with a million clients fits a small heap', async () => {
  const { next } = runProcess(
    `const store = redisStore({ url: 'redis://127.0.0.1:${await freePort()}', log: false });
    const limiter = createLimiter({ name: 'api', store, limit: '100/1h' });
    for (let index = 0; index < 1_000_000; index++) await limiter.take('203.0.' + index);
    gc();
    say([process.memoryUsage().heapUsed / 1e6, (await limiter.take('k')).allowed]);`,
    '--expose-gc',
    '--max-old-space-size=192',
  );
  const [megabytes, isServed] = await next();
  expect([megabytes < 128, isServed]).toEqual([true, true]);
});

describe('ways to connect', () => {
  it('a Unix socket', async () => {
    const redis = await ownRedis(['unixsocket redis.sock']);
    const { limiter } = watched({ url: `unix://${join(redis.dir, 'redis.sock')}` });
    expect(await limiter.take('k')).toMatchObject({ remaining: 9, degraded: false });
  });

  it('TLS, which checks the certificate', async () => {
    const { dir } = await ownRedis();
    const [key, cert, port] = [join(dir, 'key.pem'), join(dir, 'cert.pem'), await freePort()];
    const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1'.split(' ');
    execFileSync('openssl', [...request, '-keyout', key, '-out', cert], { stdio: 'ignore' });
    await ownRedis([`tls-port ${port}`, `tls-cert-file ${cert}`, `tls-key-file ${key}`, 'tls-auth-clients no']);
    const url = `rediss://127.0.0.1:${port}`;
    expect((await watched({ url, tls: { ca: readFileSync(cert) } }).limiter.take('k')).degraded).toBe(false);
    await expect(watched({ url }).store.ready()).rejects.toThrow(/certificate/);
  });

  it('a user with just the ACL that the docs give', async () => {
    const [, rules] = /ACL SETUSER weirgate ([^`]+)/.exec(readFileSync('docs/redis.md', 'utf8'))!;
    const redis = await ownRedis([
      'user default off',
      `user weirgate ${rules.replace(/\s+/g, ' ').replace(/>\S+/, '>p@ss')}`,
    ]);
    const limits = {
      log: { rate: '1/s', algorithm: 'sliding-log' },
      slots: { algorithm: 'concurrency', max: 1 },
      window: '1/s',
    } as const;
    const options = { limits, ban: { after: 1, within: '1m', for: '1m' } };
    const { store, limiter, lines } = watched({ url: `redis://weirgate:p%40ss@127.0.0.1:${redis.port}/1` }, options);
    const [decision] = await times(2, () => limiter.take('k'));
    await Promise.all([decision.settle(0), decision.release(), limiter.reset('k'), limiter.unban('k')]);
    await banInBulk(store, 300);
    await store.engine.pages.write([{ page: 'p', ttlMs: 1000, add: { a: 1 }, remove: ['b'] }]);
    await store.engine.pages.read(['p']);
    expect([(await limiter.take('k')).allowed, lines]).toEqual([true, []]);
  });
});

describe('Sentinel', () => {
  it('keeps the bans of processes that end during a planned failover', async () => {
    const { options, failOver, replica } = await ownSentinel();
    const instances = await times(8, async () => {
      const instance = watched({ ...options, ...DEFAULTS, prefix: `p${Math.random()}` });
      return instance.store.ready().then(() => instance);
    });
    const failingOver = failOver();
    const acknowledged = await Promise.all(
      instances.map(async ({ store, limiter }, index) => {
        await sleep(index * 150);
        const isDone = await limiter.ban('k').then(
          () => true,
          () => false,
        );
        return store.close().then(() => isDone);
      }),
    );
    await failingOver;
    expect((await replica.call('keys', '*entries')).length).toBeGreaterThanOrEqual(acknowledged.filter(Boolean).length);
    expect(acknowledged.filter(Boolean).length).toBeGreaterThan(5);
  });

  it('follows a failover under load, keeping the usage and the bans', async () => {
    const { primary, replica, sentinel } = await ownSentinel();
    const nodes = [`127.0.0.1:${await freePort()}`, sentinel.url];
    const { limiter, events } = watched({ sentinel: { name: 'main', nodes }, ...DEFAULTS }, { limit: '100000/1h' });
    await Promise.all([times(100, () => limiter.take('k')), limiter.ban('banned')]);
    await until(async () => (await replica.call('keys', '*entries')).length > 0);
    await primary.kill();
    await until(() => events.length > 0);
    let taken = 100;
    await until(async () => (taken++, !(await limiter.take('k')).degraded));
    expect((await limiter.peek('k')).remaining).toBe(100_000 - taken);
    expect([await collect(limiter.bans()), events]).toMatchObject([[{ key: 'banned' }], ['STORE_UNAVAILABLE', 'up']]);
  });
});
