import fc from 'fast-check';
import { expect, it } from 'vitest';
import { createLimiter, type Decision, type Limiter, memoryStore } from '../../src/index.ts';
import { admitted, manualClock, openRedis, times, uniquePrefix } from '../support/stores.ts';

const RUNS = { seed: 20_270_102, numRuns: Number(process.env.RUNS ?? 40) };
const STORES = 3;

const integer = (min: number, max: number) => fc.integer({ min, max });
const limit = fc
  .tuple(integer(1, 12), fc.constantFrom('sliding-window', 'sliding-log', 'fixed-window', 'token-bucket'))
  .map(([count, algorithm]) => ({ rate: `${count}/20s`, algorithm }));
const step = fc.record({
  on: integer(0, STORES - 1),
  // Longer than a process may repeat a refusal without asking Redis.
  pause: integer(250, 3000),
  verb: fc.constantFrom(
    ...'take take take burst burst settle reset setQuota clearQuota ban unban allow disallow'.split(' '),
  ),
  key: fc.constantFrom('a', 'a', 'b'),
  amount: integer(0, 6),
});

type Step = typeof step extends fc.Arbitrary<infer T> ? T : never;

async function play(limiters: Limiter[], taken: Decision[], { on, verb, key, amount }: Step) {
  const limiter = limiters[on % limiters.length];
  if (verb === 'take') return taken[taken.push(await limiter.take(key, { cost: amount })) - 1];
  if (verb === 'burst')
    return admitted(await times(5 * amount, (index) => limiters[index % limiters.length].take(key)));
  if (verb === 'settle') return taken.at(-1)?.settle(amount);
  if (verb === 'setQuota') return limiter.setQuota(key, 5 * amount);
  if (verb === 'ban' || verb === 'allow') return limiter[verb](key, amount > 0 ? { for: 1000 * amount } : {});
  return limiter[verb as 'reset'](key);
}

it('several stores on one Redis act as one memory store, with list changes among the calls', async () => {
  const [clock, prefix] = [manualClock(), uniquePrefix()];
  const sides = [[memoryStore({ clock })], Array.from({ length: STORES }, () => openRedis({ clock, prefix }))];
  let run = 0;
  const limits = fc.array(limit, { minLength: 1, maxLength: 2 });
  const property = fc.asyncProperty(limits, fc.array(step, { minLength: 20, maxLength: 60 }), async (list, plan) => {
    const options = { name: `run${run++}`, limits: Object.fromEntries(list.entries()) as never };
    const [single, fleet] = sides.map((side) => side.map((store) => createLimiter({ ...options, store })));
    const taken: Decision[][] = [[], []];
    for (const next of plan) {
      clock.now += next.pause;
      const seen = [await play(single, taken[0], next), await play(fleet, taken[1], next)];
      expect(JSON.stringify(seen[1])).toBe(JSON.stringify(seen[0]));
      // A banned or allowed key costs no trip, so its process hears of a change only with its next other call.
      // Every other change has to be noticed by the very call that it affects.
      if (/ban|allow|Quota/.test(next.verb)) {
        const wasListed = plan.slice(0, plan.indexOf(next)).some(({ verb }) => verb === 'ban' || verb === 'allow');
        if (wasListed) await Promise.all(fleet.map((limiter) => limiter.peek('other')));
      }
    }
  });
  await fc.assert(property, RUNS);
}, 600_000);
