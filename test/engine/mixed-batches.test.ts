import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { type Check, type CheckResult, createCheck } from '../../src/engine/check.ts';
import type { Adjusted, Adjustment, Counted, CounterStore, Failed } from '../../src/engine/counter-store.ts';
import { createLimiter, type LimiterOptions, memoryStore } from '../../src/index.ts';
import { manualClock, openRedis } from '../support/stores.ts';

const RUNS = { seed: 20_260_105, numRuns: Number(process.env.RUNS ?? 100) };

const LIMITERS: LimiterOptions[] = [
  { limit: '6/s' },
  // The same terms under another name, so that both can be in one run.
  { limit: '6/s' },
  { limit: '40/2s' },
  { limit: { rate: '7/s', algorithm: 'fixed-window' } },
  { limit: { rate: '5/s', algorithm: 'token-bucket', burst: 25 } },
  { limit: { rate: '60/day', algorithm: 'calendar' } },
  { limit: { algorithm: 'concurrency', max: 5, lease: 3000, maxHold: 3000 } },
  { limit: { rate: '8/s', algorithm: 'sliding-log' } },
  { limit: '3/s', distinct: true },
];

/** With up to four checks each they fit one batch. Between batches, Redis may take the calls of a turn in any order. */
const MOST_CALLS = 30;

const integer = (min: number, max: number) => fc.integer({ min, max });

/** Each run uses only three of the limiters, so that its calls often meet on a counter. */
const limiters = fc.uniqueArray(integer(0, LIMITERS.length - 1), { minLength: 3, maxLength: 3 });

/** Calls in a row that differ only in their client. */
const burst = fc.record({
  verb: fc.constantFrom(...'take take take take take take peek refund refund charge reset'.split(' ')),
  limits: fc.uniqueArray(fc.record({ index: integer(0, 2), isGlobal: fc.constantFrom(false, false, true) }), {
    minLength: 1,
    maxLength: 4,
    selector: ({ index, isGlobal }) => `${index} ${isGlobal}`,
  }),
  cost: fc.oneof(fc.constant(1), integer(0, 7)),
  clients: fc.oneof(
    fc.array(integer(0, 5), { minLength: 1, maxLength: 8 }),
    integer(2, 10).map((length) => Array.from({ length }, (_, client) => client)),
    integer(2, 8).map((length) => Array<number>(length).fill(0)),
  ),
});
const turn = fc.record({
  pause: fc.oneof(integer(0, 30), integer(0, 1500)),
  bursts: fc.array(burst, { minLength: 1, maxLength: 8 }),
});

type Call = { checks: Check[]; isCharging: boolean } | Adjustment;
type Answer = Counted | Adjusted | Failed;

function send(counters: CounterStore, call: Call) {
  return 'checks' in call ? counters.take(call.checks, call.isCharging) : counters.adjust(call);
}

/** A `chargeId` means something only where units were charged, and a release of slots need not count them. */
function comparable(answer: Answer, call: Call) {
  if ('checks' in call) {
    return (answer as CheckResult[]).map((result) =>
      result.check.cost > 0 ? result : { ...result, chargeId: result.chargeId !== undefined },
    );
  }
  const { status, usedBefore, chargeId } = answer as Adjusted;
  const isRelease = call.verb === 'refund' && call.check.lease;
  return { status, usedBefore: isRelease ? 0 : usedBefore, chargeId: call.verb === 'charge' ? chargeId : 0 };
}

it('Redis answers a batch of mixed calls as memory answers them one by one', async () => {
  const clock = manualClock();
  const [memory, redis] = [memoryStore({ clock }), openRedis({ clock })];
  await redis.ready();
  const samples = LIMITERS.map((options, index) => {
    createLimiter({ ...options, name: `limiter${index}`, store: memory });
    return [...memory.engine.ruleNames.limits.values()].find(({ rule }) => rule.name === `limiter${index}`)!;
  });
  const seen = { admitted: 0, refused: 0, partlyRefused: 0, refunded: 0 };
  let run = 0;

  const property = fc.asyncProperty(limiters, fc.array(turn, { minLength: 3, maxLength: 8 }), async (chosen, turns) => {
    run++;
    let charged: CheckResult[] = [];

    function checkOf(index: number, key: string, cost: number, value: number): Check {
      const { rule, limit } = samples[chosen[index]];
      const check = createCheck(rule, limit, `${run}:${key}`, cost);
      return limit.algorithm === 'distinct' ? { ...check, cost: 1, value } : check;
    }

    function callOf(verb: string, checks: Check[], client: number): Call {
      const [check] = checks;
      if (verb === 'reset') {
        charged = charged.filter((result) => result.check.key !== check.key || result.check.limit !== check.limit);
        return { verb, check, amount: 0 };
      }
      // Past its limit a set drops its oldest value, and of those from one millisecond either store may choose any.
      if (verb === 'charge' && check.cost > 0 && check.value === 0) return { verb, check, amount: check.cost };
      if (verb !== 'refund' || charged.length === 0) return { checks, isCharging: verb !== 'peek' };
      const [result] = charged.splice(-1 - (client % charged.length), 1);
      seen.refunded++;
      return { verb, check: result.check, amount: result.check.cost, chargeId: result.chargeId, chargedAt: result.at };
    }

    for (const { pause, bursts } of turns) {
      // Redis takes a charge in the millisecond of a reset to be from before it.
      clock.now += 1 + pause;
      const planned = bursts.flatMap(({ clients, ...rest }) => clients.map((client) => ({ ...rest, client })));
      const calls: Call[] = [];
      const expected: unknown[] = [];
      for (const [place, { verb, limits, cost, client }] of planned.slice(0, MOST_CALLS).entries()) {
        const checks = limits.map(({ index, isGlobal }) =>
          checkOf(index, isGlobal ? 'global' : `client${client}`, cost, 1 + (place % 5)),
        );
        const call = callOf(verb, checks, client);
        const answer = send(memory.engine.counters, call) as Answer;
        calls.push(call);
        expected.push(comparable(answer, call));
        if (!Array.isArray(answer) || verb === 'peek') continue;
        const refusals = answer.filter(({ retryAfterMs }) => retryAfterMs > 0).length;
        seen[refusals === 0 ? 'admitted' : refusals === answer.length ? 'refused' : 'partlyRefused']++;
        const wasReset = ({ check }: CheckResult) =>
          calls.some((other) => 'verb' in other && other.verb === 'reset' && other.check.key === check.key);
        if (refusals === 0 && cost > 0) charged.push(...answer.filter((result) => !wasReset(result)));
      }

      // After a quiet turn the store sends all the calls of the next one together.
      await nextTurn();
      const answers = await Promise.all(calls.map(async (call) => send(redis.engine.counters, call)));
      expect(answers.map((answer, index) => comparable(answer, calls[index]))).toEqual(expected);
    }
  });
  await fc.assert(property, RUNS);
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(RUNS.numRuns);
});
