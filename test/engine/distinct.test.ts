import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createLimiter } from '../../src/index.ts';
import { ownRedis, shared, watched } from '../support/faults.ts';
import { startProxy } from '../support/proxy.ts';
import { admitted, collect, manualClock, START, stores, times } from '../support/stores.ts';
import { until } from '../support/until.ts';

describe.each(stores)('%s', (_, open) => {
  function start(limit = '3/1m', more = {}) {
    const clock = manualClock();
    const limiter = createLimiter({ name: 'api', store: open(clock), limit, distinct: true, ...more });
    return { clock, limiter, take: (distinct: string | number, key = 'k') => limiter.take(key, { distinct }) };
  }

  it('counts each value once, until a window after it was last seen', async () => {
    const { clock, take, limiter } = start();
    const steps: [at: number, value: string, allowed: boolean, remaining: number, retryAfterMs: number][] = [
      [0, 'a', true, 2, 0],
      [1000, 'b', true, 1, 0],
      [2000, 'b', true, 1, 0],
      [3000, 'c', true, 0, 0],
      [4000, 'd', false, 0, 56_000],
      [5000, 'a', true, 0, 0],
      [60_000, 'd', false, 0, 2000],
      [62_000, 'd', true, 0, 0],
      [65_000, 'b', true, 1, 0],
    ];
    for (const [at, value, allowed, remaining, retryAfterMs] of steps) {
      clock.now = START + at;
      expect(await take(value), `${value} at ${at}`).toMatchObject({
        allowed,
        remaining,
        retryAfterMs,
        degraded: false,
      });
    }
    expect((await limiter.peek('k')).remaining).toBe(1);
    await limiter.reset('k');
    expect((await limiter.peek('k')).remaining).toBe(3);
  });

  it('is exact for parallel calls', async () => {
    const { take } = start('10/1m');
    expect(admitted(await times(200, (index) => take(index % 40)))).toBe(50);
  });

  it('gives a value back only if no other call has brought it since', async () => {
    const { take, limiter } = start();
    await (await take('a')).settle(0);
    const first = await take('b');
    const second = await take('b');
    await Promise.all([first.settle(0), second.settle(0)]);
    expect((await limiter.peek('k')).remaining).toBe(2);
  });

  it('admits repeats under a quota that has been lowered, and nothing under a quota of 0', async () => {
    const { take, limiter } = start();
    await times(3, take);
    await limiter.setQuota('k', 1);
    expect([(await take('new')).allowed, (await take(2)).allowed]).toEqual([false, true]);
    await limiter.setQuota('k', 0);
    expect((await take(2)).allowed).toBe(false);
  });

  it('asks for no longer than a window after the clock has stepped back', async () => {
    const { clock, take } = start('1/1m');
    await take('a');
    clock.now -= 3_600_000;
    expect((await take('b')).retryAfterMs).toBe(60_000);
    clock.now += 60_000;
    expect((await take('b')).allowed).toBe(true);
  });

  it('agrees with a list of all calls', async () => {
    const { clock, take } = start('4/1s');
    let run = 0;
    const calls = fc.array(fc.tuple(fc.nat(400), fc.nat(7)), { minLength: 20, maxLength: 60 });
    const property = fc.asyncProperty(calls, async (steps) => {
      const [key, seen] = [`run${run++}`, [] as { at: number; value: number }[]];
      for (const [delay, value] of steps) {
        clock.now += delay;
        const recent = new Set(seen.filter(({ at }) => at > clock.now - 1000).map((call) => call.value)).add(value);
        const { allowed, remaining } = await take(value, key);
        expect([allowed, remaining]).toEqual([recent.size <= 4, Math.max(0, 4 - recent.size)]);
        if (allowed) seen.push({ at: clock.now, value });
      }
    });
    await fc.assert(property, { seed: 16, numRuns: 25 });
  });

  it('bans the network of enough different banned addresses, and not for traffic', async () => {
    const clock = manualClock();
    const ban = { after: 1, within: '1m', for: '1m', escalate: 1, network: { after: 3, within: '1h', for: '1d' } };
    const limiter = createLimiter({ name: 'api', store: open(clock), limit: '1/1m', ban });
    const offend = (address: string) => times(2, () => limiter.take(address));
    await times(200, (host) => limiter.take(`192.0.2.${host + 50}`));
    for (const address of ['192.0.2.1', '192.0.2.1', '192.0.2.1', '192.0.2.2', '198.51.100.3']) {
      await offend(address);
      clock.now += 61_000;
    }
    expect((await limiter.take('192.0.2.9')).allowed).toBe(true);
    expect((await offend('192.0.2.3'))[1].retryAfterMs).toBe(86_400_000);
    expect([(await limiter.take('192.0.2.10')).reason, (await limiter.take('192.0.3.1')).reason]).toEqual([
      'banned',
      undefined,
    ]);
    expect(await collect(limiter.bans())).toContainEqual(
      expect.objectContaining({ key: '192.0.2.0/24', origin: 'automatic', reason: '3 addresses banned within 1h' }),
    );
    // An unban starts the count again.
    await limiter.unban('192.0.2.0/24');
    await offend('192.0.2.4');
    expect((await limiter.take('192.0.2.11')).allowed).toBe(true);
  });
});

it('names what is wrong', async () => {
  const limiter = createLimiter({ limit: '3/1m', distinct: true });
  await expect(limiter.take('k')).rejects.toThrow(/^distinct: .*has to give one/);
  await expect(limiter.take('k', { distinct: '' })).rejects.toThrow(/^distinct: expected/);
  await expect(limiter.take('k', { distinct: 'a', cost: 2 })).rejects.toThrow(/^cost: /);
  await expect(createLimiter({ limit: '3/1m' }).take('k', { distinct: 'a' })).rejects.toThrow('distinct: true');
  expect(() => createLimiter({ limit: { rate: '3/1m', algorithm: 'token-bucket' }, distinct: true })).toThrow(
    'sliding window',
  );
});

it('keeps only digests in Redis, no more than the limit, and lets them expire', async () => {
  const redis = await ownRedis();
  const { limiter } = watched({ url: redis.url }, { limit: '5/1h', distinct: true });
  await times(500, (index) => limiter.take('k', { distinct: `secret${index}` }));
  const [key] = (await redis.call('keys', '*api:d1h:k')) as string[];
  expect(await redis.call('zrange', key, '0', '-1')).toEqual(Array(5).fill(expect.stringMatching(/^\d+$/)));
  expect(await redis.call('pttl', key)).toBeGreaterThan(3_500_000);
});

it('goes on from the known values in an outage, bans nobody on a guess, and stores the new ones afterwards', async () => {
  const redis = await ownRedis();
  const proxy = await startProxy(redis.port);
  const options = { limit: '5/1h', distinct: true, ban: { after: 1, within: '1m', for: '1h' } };
  const [{ limiter, events }, { limiter: other }] = [
    watched({ url: proxy.url }, options),
    watched({ url: redis.url }, options),
  ];
  await other.take('k', { distinct: 'elsewhere' });
  await limiter.take('k', { distinct: 'a' });
  await limiter.take('k', { distinct: 'b' });
  proxy.cut();
  await until(() => events.length > 0);
  await (await limiter.take('k', { distinct: 'refunded' })).settle(0);
  const reasons = [];
  for (const distinct of ['a', 'c', 'd', 'e', 'f', 'b']) reasons.push((await limiter.take('k', { distinct })).reason);
  expect(reasons).toEqual([undefined, undefined, undefined, 'limited', 'limited', undefined]);
  proxy.isCut = false;
  await shared(limiter);
  await until(async () => (await other.peek('k')).remaining === 0);
  const isKnown = async (distinct: string) => (await other.peek('k', { distinct })).allowed;
  expect(await Promise.all(['c', 'd', 'e', 'refunded'].map(isKnown))).toEqual([true, true, false, false]);
});
