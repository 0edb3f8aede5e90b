import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createLimiter, type Decision, type LimiterOptions, type LimitOptions, memoryStore } from '../../src/index.ts';
import { manualClock, openRedis, stores } from '../support/stores.ts';

const RUNS = { seed: 20_260_105, numRuns: Number(process.env.RUNS ?? 40) };
const ALGORITHMS = ['sliding-window', 'sliding-log', 'fixed-window', 'token-bucket'] as const;

const integer = (min: number, max: number) => fc.integer({ min, max });
const windowMs = fc.constantFrom(7, 100, 1000, 6000);
const pause = fc.oneof(fc.constant(0), integer(1, 30), integer(1, 900), integer(1, 7000));
const steps = <T>(step: fc.Arbitrary<T>) => fc.array(step, { minLength: 20, maxLength: 80 });

describe('memory and Redis', () => {
  const limit: fc.Arbitrary<LimitOptions> = fc.oneof(
    {
      weight: 8,
      arbitrary: fc
        .tuple(integer(1, 12), windowMs, fc.constantFrom(...ALGORITHMS))
        .map(([count, ms, algorithm]) => ({ rate: `${count}/${ms}ms`, algorithm })),
    },
    fc.record({ rate: fc.constant('5/s'), algorithm: fc.constant('token-bucket'), burst: integer(1, 12) }),
    fc.record({ rate: fc.constant('9/day'), algorithm: fc.constant('calendar') }),
    integer(1, 4).map((max) => ({ algorithm: 'concurrency' as const, max, lease: 3000, maxHold: 3000 })),
  );
  const ban = fc.option(fc.record({ after: integer(1, 6), within: integer(50, 5000), for: integer(10, 2000) }), {
    nil: undefined,
    freq: 2,
  });
  const step = fc.record({
    pause,
    verb: fc.constantFrom(
      ...'take take take take take burst peek settle settle release reset setQuota clearQuota unban'.split(' '),
    ),
    key: fc.constantFrom('a', 'a', 'b'),
    cost: fc.oneof(fc.constant(1), integer(0, 6)),
    quota: fc.oneof({ weight: 5, arbitrary: fc.constant(undefined) }, integer(0, 15)),
  });

  it('agree on any sequence of operations', async () => {
    const clock = manualClock();
    const both = [memoryStore({ clock }), openRedis({ clock })];
    let run = 0;
    const property = fc.asyncProperty(
      fc.array(limit, { minLength: 1, maxLength: 3 }),
      ban,
      steps(step),
      async (list, terms, plan) => {
        const options: LimiterOptions = { name: `run${run++}`, limits: Object.fromEntries(list.entries()), ban: terms };
        const sides = both.map((store) => ({ limiter: createLimiter({ ...options, store }), taken: [] as Decision[] }));
        for (const { pause: ms, verb, key, cost, quota } of plan) {
          clock.now += ms;
          const [inMemory, inRedis] = await Promise.all(
            sides.map(async ({ limiter, taken }) => {
              const take = () => limiter.take(key, cost === 1 && quota === undefined ? undefined : { cost, quota });
              if (verb === 'take') taken.push(await take());
              else if (verb === 'burst' && !terms) taken.push(...(await Promise.all([take(), take(), take()])));
              else if (verb === 'settle') await taken.at(-1 - (quota ?? 0))?.settle(cost % 2 === 1 ? 0 : cost);
              else if (verb === 'release') await taken.at(-1 - cost)?.release();
              else if (verb === 'setQuota') await limiter.setQuota(key, cost * 3);
              else if (verb === 'reset' || verb === 'clearQuota' || verb === 'unban') await limiter[verb](key);
              return JSON.stringify([taken.slice(-3), await limiter.peek(key, { cost, quota })]);
            }),
          );
          expect(JSON.parse(inRedis)).toEqual(JSON.parse(inMemory));
        }
      },
    );
    await fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns * 2 });
  }, 600_000);
});

describe.each(ALGORITHMS)('the twins of %s', (algorithm) => {
  it('agree on restored charges and on a clock that steps back', async () => {
    const clock = manualClock();
    const both = [memoryStore({ clock }), openRedis({ clock })];
    let run = 0;
    const step = fc.record({
      gap: fc.oneof(pause, pause, integer(-9000, 0)),
      age: integer(0, 7000),
      amount: integer(0, 4),
    });
    const property = fc.asyncProperty(steps(step), async (plan) => {
      const options = { name: `run${run++}`, limit: { rate: '20/6s', algorithm } };
      const limiters = both.map((store) => createLimiter({ ...options, store }));
      const check = { ...[...both[0].engine.ruleNames.limits.values()].at(-1)!, key: 'k' };
      let wasAdmitted = false;
      for (const { gap, age, amount } of plan) {
        // Redis drops what has run out only when it writes, so after a refusal a step back could show more of that.
        clock.now += wasAdmitted ? gap : Math.abs(gap);
        const madeAt = clock.now - age;
        const chargeId =
          { 'fixed-window': madeAt - (madeAt % 6000) + 6000, 'token-bucket': madeAt + 3000 }[algorithm as string] ??
          madeAt;
        if (amount > 0)
          await Promise.all(
            both.map(async ({ engine }) => engine.counters.adjust({ verb: 'restore', check, amount, chargeId })),
          );
        const [inMemory, inRedis] = await Promise.all(
          limiters.map((limiter) => limiter.take('k', { cost: 1 + amount })),
        );
        expect(JSON.stringify(inRedis)).toBe(JSON.stringify(inMemory));
        wasAdmitted = inMemory.allowed;
      }
    });
    await fc.assert(property, RUNS);
  });
});

describe('the short cut for one unit in memory', () => {
  it.each(ALGORITHMS)('gives the pipeline’s results under %s', async (algorithm) => {
    const step = fc.record({ pause, settles: fc.option(integer(0, 3), { nil: undefined, freq: 2 }) });
    const property = fc.asyncProperty(integer(1, 12), windowMs, steps(step), async (count, ms, plan) => {
      const clock = manualClock();
      const limit = { rate: `${count}/${ms}ms`, algorithm };
      const [short, long] = [0, 1].map(() => createLimiter({ store: memoryStore({ clock }), name: 'api', limit }));
      for (const { pause: gap, settles } of plan) {
        clock.now += gap % ms;
        const decisions = [short.takeSync('k'), long.takeSync('k', { cost: 1 })];
        expect(JSON.stringify(decisions[0])).toBe(JSON.stringify(decisions[1]));
        if (settles !== undefined) await Promise.all(decisions.map((decision) => decision.settle(settles)));
      }
    });
    await fc.assert(property, RUNS);
  });
});

/** Whether one more hit of `cost` at `now` keeps to the limit, worked out from the whole history. */
function fits(algorithm: string, count: number, ms: number, history: [number, number][], now: number, cost: number) {
  const since = (from: number) => history.reduce((sum, [at, units]) => sum + (at >= from ? units : 0), cost);
  if (algorithm === 'fixed-window') return since(now - (now % ms)) <= count;
  if (algorithm !== 'token-bucket') return since(now - ms + 1) <= count;
  return [...history, [now]].every(([from]) => since(from) * ms <= count * ms + (now - from) * count);
}

describe.each(stores)('%s against a brute-force model', (_name, open) => {
  it.each(ALGORITHMS)('%s admits what fits, and its retry time is true', async (algorithm) => {
    const clock = manualClock();
    const store = open(clock);
    let run = 0;
    const step = fc.record({ pause, cost: integer(1, 4), waits: fc.boolean() });
    const property = fc.asyncProperty(integer(4, 12), windowMs, steps(step), async (count, ms, plan) => {
      const limiter = createLimiter({ name: `run${run++}`, store, limit: { rate: `${count}/${ms}ms`, algorithm } });
      const slack = algorithm === 'sliding-window' ? Math.floor(ms / 60) : 0;
      const history: [number, number][] = [];
      for (const { pause: gap, cost, waits } of plan) {
        clock.now += gap % ms;
        const peeked = await limiter.peek('k', { cost });
        let decision = await limiter.take('k', { cost });
        expect(decision.allowed).toBe(peeked.allowed);
        expect(decision.remaining).toBe(peeked.remaining - (decision.allowed ? cost : 0));
        if (!decision.allowed) expect(fits(algorithm, count, ms + slack, history, clock.now, cost)).toBe(false);
        if (!decision.allowed && waits) {
          clock.now += decision.retryAfterMs - 1;
          expect((await limiter.take('k', { cost })).allowed).toBe(false);
          clock.now += 1;
          decision = await limiter.take('k', { cost });
          expect(decision.allowed).toBe(true);
        }
        if (!decision.allowed) continue;
        expect(fits(algorithm, count, ms, history, clock.now, cost)).toBe(true);
        history.push([clock.now, cost]);
      }
    });
    await fc.assert(property, RUNS);
  });
});
