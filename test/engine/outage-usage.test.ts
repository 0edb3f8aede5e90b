import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { LimiterOptions, Store } from '../../src/index.ts';
import { ownRedis, shared, watched } from '../support/faults.ts';
import { startProxy } from '../support/proxy.ts';
import { admitted, collect, manualClock, times } from '../support/stores.ts';
import { until } from '../support/until.ts';

const ALGORITHMS = ['sliding-window', 'sliding-log', 'fixed-window', 'token-bucket'] as const;

/** Store objects on one clock, behind one line to Redis that can be cut. */
async function fleetOf(size: number, options: LimiterOptions) {
  const [redis, clock] = [await ownRedis(), manualClock()];
  const proxy = await startProxy(redis.port);
  const members = Array.from({ length: size }, () => watched({ url: proxy.url, clock }, options));
  await Promise.all(members.map(({ store }) => store.ready()));
  const limiters = members.map(({ limiter }) => limiter);
  let turn = 0;
  const take = (key = 'k') => limiters[turn++ % size].take(key);

  /** Makes `count` calls to the members in turn, and gives their times and decisions. */
  async function call(count: number, everyMs: number) {
    const calls = [];
    for (let index = 0; index < count; index++, clock.now += everyMs) calls.push({ at: clock.now, ...(await take()) });
    return calls;
  }

  return {
    redis,
    clock,
    proxy,
    members,
    limiters,
    take,
    call,
    cut: async () => {
      proxy.cut();
      await until(() => members.every(({ store }) => store.engine.outageReason));
    },
    mend: async () => {
      proxy.isCut = false;
      for (const { limiter } of members) await shared(limiter, 'k');
    },
  };
}

/** The units that a store knows the key `k` to have in use. */
function knownUsage({ engine }: Store) {
  const [check] = engine.ruleNames.limits.values();
  return engine.fallback!.known.peek([{ ...check, key: 'k' }])[0].used;
}

function mostInWindow(calls: { at: number; allowed: boolean }[], windowMs: number) {
  return Math.max(
    ...calls.map(({ at: from }) => admitted(calls.filter(({ at }) => at >= from && at < from + windowMs))),
  );
}

describe.each(ALGORITHMS)('an outage under %s', (algorithm) => {
  const limit = { rate: '100/1m', algorithm };

  it('changes no answer for a lone process, during it or after it', async () => {
    const [troubled, calm] = [await fleetOf(1, { limit }), await fleetOf(1, { limit })];
    const answers = async (fleet: typeof calm, count: number, everyMs: number) =>
      (await fleet.call(count, everyMs)).map(({ allowed, remaining }) => [allowed, remaining]);
    const compare = async (count: number, everyMs: number) =>
      expect(await answers(troubled, count, everyMs)).toEqual(await answers(calm, count, everyMs));
    await compare(130, 300);
    await troubled.cut();
    await compare(200, 300);
    await troubled.mend();
    await compare(150, 300);
  });

  it.each([1, 3])('never refuses or bans a steady 90 a minute on %i processes', async (size) => {
    const fleet = await fleetOf(size, { limit, ban: { after: 2, within: '1m', for: '10m' } });
    const calls = await fleet.call(120, 667);
    for (const outageCalls of [68, 200]) {
      await fleet.cut();
      calls.push(...(await fleet.call(outageCalls, 667)));
      await fleet.mend();
      calls.push(...(await fleet.call(10, 667)));
    }
    calls.push(...(await fleet.call(120, 667)));
    expect(calls.filter(({ allowed }) => !allowed)).toEqual([]);
  });

  it('keeps the wait that it gave, when it ends or begins before the wait does', async () => {
    const { clock, take, call, cut, mend } = await fleetOf(1, { limit: { rate: '5/10s', algorithm } });
    await cut();
    const told = (await call(7, 100)).at(-1)!;
    clock.now = told.at + told.retryAfterMs - 1;
    await mend();
    expect((await take()).retryAfterMs).toBe(1);
    await cut();
    clock.now += 1;
    expect((await take()).allowed).toBe(true);
  });
});

describe('an outage over several processes', () => {
  it.each([
    ['was over its limit', 100],
    ['was near its limit', 700],
  ])('gives a flood from a client that %s at most one and a half limits', async (_name, everyMs) => {
    const fleet = await fleetOf(3, { limit: '100/1m' });
    const calls = await fleet.call(150, everyMs);
    await fleet.cut();
    calls.push(...(await fleet.call(1500, 100)));
    await fleet.mend();
    calls.push(...(await fleet.call(700, 100)));
    expect(mostInWindow(calls, 60_000)).toBeLessThanOrEqual(150);
    expect(admitted(calls.filter(({ degraded }) => degraded))).toBeGreaterThan(50);
  });

  it.each(['calendar', 'sliding-window'] as const)(
    'leaves a spent %s month spent, whoever served it',
    async (algorithm) => {
      const { members, limiters, call, cut } = await fleetOf(4, {
        limit: { rate: algorithm === 'calendar' ? '1000/month' : '1000/30d', algorithm },
      });
      for (const limiter of limiters.slice(0, 2)) await times(500, () => limiter.take('k'));
      await until(() => members.every(({ store }) => knownUsage(store) === 1000));
      await cut();
      expect(admitted(await call(400, 1))).toBe(0);
    },
  );

  describe.each([1, 2])('a client that had called %i of three processes', (served) => {
    async function busy() {
      const fleet = await fleetOf(3, { limit: '100/1m' });
      await Promise.all(fleet.limiters.map((limiter) => limiter.take('other')));
      for (let call = 0; call < 40; call++, fleet.clock.now += 700) await fleet.limiters[call % served].take('k');
      await until(() => knownUsage(fleet.members[2].store) > 0);
      await until(() => fleet.members.every(({ store }) => store.engine.remote!.fleetSize === 3));
      await fleet.cut();
      return fleet;
    }

    it('gets at most one and a half limits by flooding them all', async () => {
      expect(40 + admitted(await (await busy()).call(450, 1))).toBeLessThanOrEqual(150);
    });

    it('is not refused if its calls move to the third', async () => {
      const { limiters, clock } = await busy();
      const decisions = [];
      for (let call = 0; call < 200; call++, clock.now += 700) decisions.push(await limiters[2].take('k'));
      expect(admitted(decisions)).toBe(200);
    });
  });

  it('never refuses a steady client under a small limit whose calls are routed at random', async () => {
    const { members, limiters, clock, cut } = await fleetOf(3, { limit: '10/2s' });
    const decisions = [];
    for (const [index, on] of fc.sample(fc.noBias(fc.nat(2)), { seed: 1, numRuns: 140 }).entries()) {
      if (index === 70) await until(() => members.every(({ store }) => store.engine.remote!.fleetSize === 3)).then(cut);
      decisions.push(await limiters[on].take('k'));
      clock.now += 230;
    }
    expect(admitted(decisions)).toBe(140);
  });

  it('does not restore usage that was reset before its notice arrived', async () => {
    const { members, limiters, redis, clock, cut, mend } = await fleetOf(2, { limit: '100/1h' });
    await limiters[0].take('k', { cost: 100 });
    await until(() => redis.call('zcard', 'weirgate:1:{lists}:notices'));
    clock.now++;
    await limiters[1].reset('k');
    await until(() => knownUsage(members[0].store) === 0);
    await cut();
    await redis.kill();
    await redis.start();
    await mend();
    expect((await limiters[0].take('k')).remaining).toBe(99);
  });

  it('forgets the usage of a key that another process has reset', async () => {
    const { members, limiters, clock, cut } = await fleetOf(2, { limit: '10/1h' });
    await times(10, () => limiters[0].take('k'));
    clock.now++;
    await limiters[1].reset('k');
    await until(() => knownUsage(members[0].store) === 0);
    await cut();
    expect((await limiters[0].take('k')).remaining).toBe(9);
  });

  it('keeps the slots of other processes taken', async () => {
    const { limiters, clock, cut } = await fleetOf(2, { limit: { algorithm: 'concurrency', max: 5 } });
    await times(3, () => limiters[1].take('k'));
    await limiters[0].take('k');
    await cut();
    await limiters[0].peek('k');
    clock.now += 120_000;
    expect(admitted(await times(5, () => limiters[0].take('k')))).toBe(1);
  });

  it('restores a busy client’s usage, once, to a Redis that comes back empty', async () => {
    const { redis, limiters, call, cut, mend } = await fleetOf(3, { limit: '100/1h' });
    await call(90, 1000);
    await cut();
    await redis.kill();
    await redis.start();
    await mend();
    expect(await Promise.all(limiters.map((limiter) => limiter.peek('k')))).toMatchObject(
      Array(3).fill({ remaining: 10 }),
    );
  });

  it('bans nobody on the strength of an estimate', async () => {
    const { limiters, call, cut } = await fleetOf(3, { limit: '90/1h', ban: { after: 2, within: '1m', for: '1h' } });
    await call(60, 1);
    await cut();
    const reasons = (await times(25, () => limiters[0].take('k'))).map(({ reason }) => reason);
    expect([reasons.includes('limited'), (await limiters[0].take('k')).reason]).toEqual([true, 'limited']);
    await expect(collect(limiters[0].bans())).rejects.toThrow(/unreachable/);
  });
});

it('an error that every command gets is an outage', async () => {
  const { proxy, members, take } = await fleetOf(1, { limit: '5/1h' });
  await take();
  proxy.errorReply = 'ERR max requests limit exceeded';
  expect(await take()).toMatchObject({ remaining: 3, degraded: true });
  await until(() => members[0].events.length > 0);
  proxy.errorReply = undefined;
  await shared(members[0].limiter);
  expect([members[0].events, (await take()).remaining]).toEqual([['STORE_UNAVAILABLE', 'up'], 2]);
});
