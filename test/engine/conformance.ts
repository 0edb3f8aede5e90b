// What every store must do, with no branch for any of them. The figures in the timelines are worked out by hand.
import { describe, expect, it } from 'vitest';
import { createLimiter, type LimiterOptions, type LimitOptions } from '../../src/index.ts';
import { admitted, collect, manualClock, type OpenStore, START, times } from '../support/stores.ts';

type Step = [at: number, cost: number, allowed: boolean, remaining: number, resetMs: number, retryAfterMs: number];

const RATE_ALGORITHMS = ['sliding-window', 'sliding-log', 'fixed-window', 'token-bucket'] as const;
const DAY = 86_400_000;

const timelines: [string, LimitOptions, Step[]][] = [
  [
    'sliding-window releases the hits of one sixtieth with the latest',
    '3/1m',
    [
      [0, 1, true, 2, 60_000, 0],
      [900, 1, true, 1, 60_000, 0],
      [1000, 1, true, 0, 59_900, 0],
      [60_000, 1, false, 0, 900, 900],
      [60_000, 3, false, 0, 900, 1000],
      [60_900, 2, true, 0, 100, 0],
      [61_000, 1, true, 0, 59_900, 0],
      [200_000, 1, true, 2, 60_000, 0],
    ],
  ],
  [
    'sliding-log releases each hit exactly one window later',
    { rate: '5/1m', algorithm: 'sliding-log' },
    [
      [0, 2, true, 3, 60_000, 0],
      [900, 1, true, 2, 59_100, 0],
      [1000, 2, true, 0, 59_000, 0],
      [59_999, 1, false, 0, 1, 1],
      [59_999, 3, false, 0, 1, 901],
      [60_000, 3, false, 2, 900, 900],
      [60_000, 2, true, 0, 900, 0],
      [61_000, 3, true, 0, 59_000, 0],
    ],
  ],
  [
    'fixed-window starts again on the clock',
    { rate: '2/10s', algorithm: 'fixed-window' },
    [
      [7000, 1, true, 1, 3000, 0],
      [9999, 1, true, 0, 1, 0],
      [9999, 1, false, 0, 1, 1],
      [10_000, 2, true, 0, 10_000, 0],
      [15_000, 1, false, 0, 5000, 5000],
    ],
  ],
  [
    'token-bucket refills steadily up to its burst',
    { rate: '3/s', algorithm: 'token-bucket', burst: 4 },
    [
      [0, 4, true, 0, 334, 0],
      [333, 1, false, 0, 1, 1],
      [334, 1, true, 0, 333, 0],
      [500, 3, false, 0, 167, 834],
      [1334, 3, true, 0, 333, 0],
      [60_000, 1, true, 3, 334, 0],
      [60_000, 5, false, 3, 334, Infinity],
    ],
  ],
  [
    'token-bucket is exact where the products pass 2^53',
    { rate: '999999999999989/365d', algorithm: 'token-bucket' },
    [
      [0, 999_999_999_999_989, true, 0, 1, 0],
      [73 * DAY, 199_999_999_999_998, false, 199_999_999_999_997, 1, 1],
      [73 * DAY, 199_999_999_999_997, true, 0, 1, 0],
    ],
  ],
  [
    'a 30-day window outlasts what a timer can hold',
    '1/30d',
    [
      [0, 1, true, 0, 30 * DAY, 0],
      [29 * DAY, 1, false, 0, DAY, DAY],
      [30 * DAY, 1, true, 0, 30 * DAY, 0],
    ],
  ],
  [
    'calendar months have their real lengths',
    { rate: '1/month', algorithm: 'calendar' },
    [
      [0, 1, true, 0, 27 * DAY, 0],
      [27 * DAY - 1, 1, false, 0, 1, 1],
      [27 * DAY, 1, true, 0, 28 * DAY, 0],
    ],
  ],
  [
    'an anchor on the 31st falls on 28 February and returns on 31 March',
    { rate: '1/month', algorithm: 'calendar', anchor: '2025-10-31' },
    [
      [0, 1, true, 0, 26 * DAY, 0],
      [26 * DAY, 1, true, 0, 28 * DAY, 0],
      [54 * DAY, 1, true, 0, 31 * DAY, 0],
    ],
  ],
  [
    'the day on which New York puts its clocks forward has 23 hours',
    { rate: '1/day', algorithm: 'calendar', timeZone: 'America/New_York' },
    [
      [62 * DAY + 5 * 3_600_000 - 1, 1, true, 0, 1, 0],
      [62 * DAY + 5 * 3_600_000, 1, true, 0, 23 * 3_600_000, 0],
    ],
  ],
];

export function describeConformance(name: string, open: OpenStore) {
  function setUp(options: LimiterOptions) {
    const clock = manualClock();
    const store = open(clock);
    return { clock, store, limiter: createLimiter({ name: 'api', store, ...options }) };
  }

  describe(`${name}: timelines`, () => {
    it.each(timelines)('%s', async (_title, limit, steps) => {
      const { clock, limiter } = setUp({ limit });
      const seen: Step[] = [];
      for (const [at, cost] of steps) {
        clock.now = START + at;
        const { allowed, remaining, resetMs, retryAfterMs } = await limiter.take('k', { cost });
        seen.push([at, cost, allowed, remaining, resetMs, retryAfterMs]);
      }
      expect(seen).toEqual(steps);
    });

    it('sliding-log at 10/s admits a 5 ms poller in runs of ten', async () => {
      const { clock, limiter } = setUp({ limit: { rate: '10/s', algorithm: 'sliding-log' } });
      const admittedAt = [];
      for (; clock.now < START + 1500; clock.now += 5) {
        if ((await limiter.take('k')).allowed) admittedAt.push(clock.now - START);
      }
      const run = Array.from({ length: 10 }, (_, index) => index * 5);
      expect(admittedAt).toEqual([...run, ...run.map((at) => at + 1000)]);
    });

    it.each(['sliding-window', 'sliding-log'] as const)('%s holds across a boundary', async (algorithm) => {
      const { clock, limiter } = setUp({ limit: { rate: '100/2s', algorithm } });
      await limiter.take('k');
      clock.now += 1999;
      expect(admitted(await times(99, () => limiter.take('k')))).toBe(99);
      clock.now += 2;
      expect(admitted(await times(100, () => limiter.take('k')))).toBe(1);
    });
  });

  describe.each(RATE_ALGORITHMS)(`${name}: %s`, (algorithm) => {
    const limit = { rate: '10/1m', algorithm };

    it('admits exactly the limit of simultaneous calls, and counts down', async () => {
      const { limiter } = setUp({ limit });
      const decisions = await times(300, () => limiter.take('k'));
      expect(decisions.slice(0, 11).map(({ remaining }) => remaining)).toEqual([9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0]);
      expect(admitted(decisions)).toBe(10);
    });

    it('charges nothing for a refusal or a peek', async () => {
      const { limiter } = setUp({ limit });
      await limiter.take('k', { cost: 8 });
      expect(await limiter.take('k', { cost: 5 })).toMatchObject({ reason: 'limited', remaining: 2 });
      expect(await limiter.take('k', { cost: 11 })).toMatchObject({ reason: 'too-costly', retryAfterMs: Infinity });
      expect(await limiter.peek('k', { cost: 2 })).toMatchObject({ allowed: true, remaining: 2 });
      expect(await limiter.take('k', { cost: 2 })).toMatchObject({ allowed: true, remaining: 0 });
    });

    it('settles once, down or past the limit', async () => {
      const { limiter } = setUp({ limit });
      await limiter.take('k', { cost: 3 });
      const refunded = await limiter.take('k', { cost: 4 });
      await Promise.all([refunded.settle(0), refunded.settle(0)]);
      expect((await limiter.peek('k')).remaining).toBe(7);
      await (await limiter.take('k')).settle(12);
      expect(await limiter.take('k')).toMatchObject({ allowed: false, remaining: 0 });
      expect((await limiter.peek('k', { quota: 20 })).remaining).toBe(5);
    });

    it('never credits a later window', async () => {
      const { clock, limiter } = setUp({ limit });
      const early = await limiter.take('k', { cost: 10 });
      clock.now += 60_000;
      await limiter.take('k', { cost: 10 });
      await early.settle(0);
      expect((await limiter.take('k')).allowed).toBe(false);
    });

    it('lets a refused key in at once after a refund or a reset', async () => {
      const { limiter } = setUp({ limit });
      const first = await limiter.take('k', { cost: 10 });
      expect((await limiter.take('k')).allowed).toBe(false);
      await first.settle(9);
      expect(admitted(await times(2, () => limiter.take('k')))).toBe(1);
      await limiter.reset('k');
      expect((await limiter.take('k')).remaining).toBe(9);
    });

    it('carries usage over a change of quota, per call or stored', async () => {
      const { limiter } = setUp({ limit });
      await limiter.take('k', { cost: 10 });
      expect(await limiter.take('k', { quota: 20 })).toMatchObject({ allowed: true, limit: 20, remaining: 9 });
      await limiter.setQuota('k', 13);
      expect(await limiter.take('k', { quota: 20 })).toMatchObject({ limit: 13, remaining: 1 });
      expect((await limiter.take('other')).limit).toBe(10);
      await limiter.clearQuota('k');
      expect(await limiter.take('k')).toMatchObject({ allowed: false, limit: 10 });
    });

    it('admits nothing extra when the clock steps back', async () => {
      const { clock, limiter } = setUp({ limit });
      await limiter.take('k', { cost: 10 });
      clock.now -= 120_000;
      const { allowed, retryAfterMs } = await limiter.take('k');
      clock.now += retryAfterMs;
      expect([allowed, (await limiter.take('k')).allowed]).toEqual([false, true]);
    });

    it('refuses no steady client when the clock steps back an hour', async () => {
      const { clock, limiter } = setUp({ limit: { rate: '10/s', algorithm } });
      const decisions = [];
      for (let call = 0; call < 40; call++, clock.now += call === 13 ? -3_600_000 : 200)
        decisions.push(await limiter.take('k'));
      expect(admitted(decisions)).toBe(40);
    });

    it('refunds a charge from after a reset, and none from before it', async () => {
      const { limiter } = setUp({ limit });
      const before = await limiter.take('k', { cost: 10 });
      await limiter.reset('k');
      const after = await limiter.take('k', { cost: 10 });
      await before.settle(0);
      expect((await limiter.peek('k')).remaining).toBe(0);
      await after.settle(4);
      expect((await limiter.peek('k')).remaining).toBe(6);
    });
  });

  describe(`${name}: several limits`, () => {
    it('tells a banned client the longer of its ban and its limits’ waits', async () => {
      const { clock, limiter } = setUp({ limit: '10/day', ban: { after: 1, within: '1m', for: '10m' } });
      await times(11, () => limiter.take('k'));
      await limiter.ban('unused', { for: '10m' });
      clock.now += 60_000;
      expect(await limiter.take('k')).toMatchObject({ reason: 'banned', retryAfterMs: DAY - 60_000 });
      expect((await limiter.take('unused')).retryAfterMs).toBe(540_000);
    });

    it('charges all or none', async () => {
      const { limiter } = setUp({ limits: { second: '10/s', minute: '100/min' } });
      const decisions = await times(50, () => limiter.take('k'));
      expect(admitted(decisions)).toBe(10);
      expect(decisions[49].limits).toEqual({
        second: { limit: 10, remaining: 0, resetMs: 1000 },
        minute: { limit: 100, remaining: 90, resetMs: 60_000 },
      });
    });

    it('takes a key, a cost and a settlement for each', async () => {
      const { limiter } = setUp({ limits: { user: '2/m', org: { rate: '100/m', algorithm: 'token-bucket' } } });
      const take = (user: string) => limiter.take({ user, org: 'o7' }, { cost: { org: 40 } });
      const first = await take('u1');
      await take('u2');
      expect((await take('u3')).limits).toMatchObject({ user: { remaining: 2 }, org: { remaining: 20 } });
      await first.settle({ org: 10 });
      expect((await take('u1')).limits).toMatchObject({ user: { remaining: 0 }, org: { remaining: 10 } });
    });

    it('keeps keys and names apart however they are spelt', async () => {
      const { store } = setUp({ limit: '1/m' });
      const long = 'x'.repeat(100_000);
      const keys = ['b:c', 'c', '{x}', '{x}y', '__proto__', 'é', 'e\u0301', '%C3%A9', '\ud800', '\ud801', 'a\r\nb'];
      const limiters = ['a', 'a:b', 'a/b', '{a}', 'ä'].map((each) =>
        createLimiter({ name: each, store, limit: '1/m' }),
      );
      const round = () =>
        Promise.all(limiters.flatMap((each) => [...keys, long, `${long}y`].map((key) => each.take(key))));
      expect([admitted(await round()), admitted(await round())]).toEqual([65, 0]);
    });

    it('never admits uncharged when a limit that is overdrawn has a cost of 0', async () => {
      const { clock, limiter } = setUp({ limits: { tokens: '2/10s', calls: '5/1h' } });
      await limiter.take('k');
      const late = await limiter.take('k');
      clock.now += 5000;
      await late.settle({ tokens: 3 });
      const decisions = [];
      for (clock.now += 4990; clock.now < START + 10_050; clock.now++)
        decisions.push(await limiter.take('k', { cost: { tokens: 0 } }));
      expect(admitted(decisions)).toBe(3);
    });

    it('takes a billing date per call', async () => {
      const { limiter } = setUp({ limit: { rate: '1/month', algorithm: 'calendar' } });
      const decisions = await Promise.all(
        ['2025-03-10', '2025-03-20'].map((anchor) => limiter.take(anchor, { anchor })),
      );
      expect(decisions.map(({ resetMs }) => resetMs / DAY)).toEqual([5, 15]);
    });
  });

  describe(`${name}: concurrency`, () => {
    it('caps what is held, and releases once', async () => {
      const { limiter } = setUp({ limit: { algorithm: 'concurrency', max: 20 } });
      const decisions = await times(50, () => limiter.take('db'));
      expect(admitted(decisions)).toBe(20);
      await Promise.all([decisions[0].release(), decisions[0][Symbol.asyncDispose](), decisions[49].release()]);
      expect(admitted(await times(5, () => limiter.take('db')))).toBe(1);
    });

    it('counts right when slots are taken and released in one turn', async () => {
      const { limiter } = setUp({ limit: { algorithm: 'concurrency', max: 2 } });
      const held = await times(2, () => limiter.take('db'));
      const [refused, , , ...later] = await Promise.all([
        limiter.take('db'),
        held[0].release(),
        held[1].release(),
        limiter.take('db'),
        limiter.take('db'),
        limiter.take('db'),
      ]);
      expect([refused, ...later].map(({ allowed }) => allowed)).toEqual([false, true, true, false]);
    });

    it('holds no slot for a call that a rate refuses, and spends no rate on one without a slot', async () => {
      const { limiter } = setUp({ limits: { rate: '2/m', slots: { algorithm: 'concurrency', max: 1 } } });
      const first = await limiter.take('k');
      expect((await limiter.take('k')).limits.rate.remaining).toBe(1);
      await first.release();
      await (await limiter.take('k')).release();
      expect((await limiter.take('k')).limits).toMatchObject({ rate: { remaining: 0 }, slots: { remaining: 1 } });
    });

    it('ends a forgotten lease at the maximum hold', async () => {
      const { clock, limiter } = setUp({ limit: { algorithm: 'concurrency', max: 1, lease: '1m', maxHold: '1m' } });
      const forgotten = await limiter.take('k');
      clock.now += 59_999;
      expect((await limiter.take('k')).allowed).toBe(false);
      clock.now += 1;
      expect((await limiter.take('k')).allowed).toBe(true);
      await forgotten.release();
      expect((await limiter.take('k')).allowed).toBe(false);
    });
  });

  describe(`${name}: bans and lists`, () => {
    const guarded = { limit: '1/d', ban: { after: 3, within: '1m', for: '10m', max: '30m' } };

    it('bans at the third refusal, escalates to the maximum, and forgets after good behaviour', async () => {
      const { clock, limiter } = setUp({ ...guarded, limit: '1/s' });
      async function offend() {
        const reasons = [];
        for (let call = 0; call < 4; call++) reasons.push((await limiter.take('k')).reason);
        expect(reasons).toEqual([undefined, 'limited', 'limited', 'limited']);
        const { reason, retryAfterMs } = await limiter.take('k');
        expect(reason).toBe('banned');
        clock.now += retryAfterMs - 1;
        expect(await limiter.take('k')).toMatchObject({ reason: 'banned', retryAfterMs: 1 });
        clock.now += 1;
        return retryAfterMs / 60_000;
      }
      expect([await offend(), await offend(), await offend(), await offend()]).toEqual([10, 20, 30, 30]);
      clock.now += 30 * 60_000;
      expect(await offend()).toBe(10);
    });

    it('makes one ban of the first length out of one burst', async () => {
      const { limiter } = setUp(guarded);
      const decisions = await times(1001, () => limiter.take('k'));
      expect(decisions.filter(({ reason }) => reason === 'limited')).toHaveLength(3);
      expect(await collect(limiter.bans())).toMatchObject([{ key: 'k', origin: 'automatic', until: START + 600_000 }]);
    });

    it('counts neither peeks nor refusals that are too far apart', async () => {
      const { clock, limiter } = setUp(guarded);
      for (let call = 0; call < 6; call++, clock.now += 31_000)
        await Promise.all([limiter.take('k'), limiter.peek('k')]);
      expect(await collect(limiter.bans())).toEqual([]);
    });

    it('counts a long run of refusals exactly', async () => {
      const { limiter } = setUp({ limit: '1/d', ban: { after: 300, within: '1m', for: '1m' } });
      let refusals = -1;
      while ((await limiter.take('k')).reason !== 'banned') refusals++;
      expect(refusals).toBe(300);
    });

    it('keeps a ban through a reset and a higher quota, until it is lifted', async () => {
      const { limiter } = setUp(guarded);
      await times(4, () => limiter.take('k'));
      await limiter.reset('k');
      await limiter.setQuota('k', 100);
      expect((await limiter.take('k')).reason).toBe('banned');
      expect([await limiter.unban('k'), await limiter.unban('k')]).toEqual([true, false]);
      expect((await limiter.take('k')).allowed).toBe(true);
    });

    it('clears the history at an unban, also of a ban that an operator has replaced', async () => {
      const { limiter } = setUp(guarded);
      await times(4, () => limiter.take('k'));
      await limiter.ban('k');
      await limiter.unban('k');
      expect((await times(2, () => limiter.take('k'))).map(({ reason }) => reason)).toEqual(['limited', 'limited']);
    });

    it('lists keys, addresses and ranges with their reasons and ends', async () => {
      const { clock, limiter } = setUp({ limit: '5/m' });
      await limiter.ban('mallory', { reason: 'fraud\n"x"' });
      await limiter.ban('203.0.113.77/24', { for: '1h' });
      await limiter.ban('2001:DB8::/32', { for: '2h' });
      const reasons = (...keys: string[]) => Promise.all(keys.map(async (key) => (await limiter.take(key)).reason));
      expect(await reasons('203.0.113.9', '::ffff:203.0.113.9', '2001:db8:1::1', '203.0.114.9')).toEqual([
        'banned',
        'banned',
        'banned',
        undefined,
      ]);
      clock.now += 3_600_000;
      expect((await limiter.take('mallory')).retryAfterMs).toBe(Infinity);
      expect(await collect(limiter.bans())).toEqual([
        { key: 'mallory', kind: 'key', reason: 'fraud\n"x"', origin: 'manual', since: START },
        { key: '2001:db8::/32', kind: 'address', origin: 'manual', since: START, until: START + 7_200_000 },
      ]);
    });

    it('never limits or bans an allowed key', async () => {
      const { limiter } = setUp(guarded);
      await limiter.allow('monitor');
      await limiter.ban('monitor');
      expect(admitted(await times(10, () => limiter.take('monitor')))).toBe(10);
      expect(await collect(limiter.allowlist())).toMatchObject([{ key: 'monitor' }]);
      await limiter.disallow('monitor');
      expect((await limiter.take('monitor')).reason).toBe('banned');
    });
  });

  describe(`${name}: pages`, () => {
    it('adds, sets and removes fields', async () => {
      const { pages } = open().engine;
      await pages.write([{ page: 'p', ttlMs: 60_000, add: { hits: 2 }, set: { ['__proto__']: 'é', gone: 'x' } }]);
      await pages.write([{ page: 'p', ttlMs: 60_000, add: { hits: 3 }, remove: ['gone'] }]);
      expect(await pages.read(['p', 'none'])).toEqual([
        new Map(Object.entries({ hits: '5', ['__proto__']: 'é' })),
        new Map(),
      ]);
    });
  });
}
