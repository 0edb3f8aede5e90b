// In simulated time, with a `fetch` that notes when it is called.
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { createLimiter, type LimiterOptions } from '../../src/index.ts';
import { limitedFetch, type LimitedFetchOptions } from '../../src/outbound.ts';
import { START, times } from '../support/stores.ts';

const URL = 'http://127.0.0.1/';

beforeEach(() => void vi.useFakeTimers({ now: START }));
afterEach(() => void vi.useRealTimers());

/** The other side gives `answers` in turn, and then 200. */
function setUp(limits: LimiterOptions, answers: ResponseInit[] = [], options: LimitedFetchOptions = {}) {
  const limiter = createLimiter(limits);
  const sentAt: number[] = [];
  const fetch = async () => new Response(null, answers[sentAt.push(Date.now() - START) - 1]);
  const call = limitedFetch(limiter, { fetch, ...options });
  async function run(count: number) {
    const responses = times(count, () => call(URL));
    await vi.runAllTimersAsync();
    return (await responses).map(({ status }) => status);
  }
  return { limiter, call, run, sentAt };
}

it.each(['sliding-window', 'sliding-log', 'fixed-window', 'token-bucket'] as const)(
  'spaces calls under a %s, also after an idle spell',
  async (algorithm) => {
    const { run, sentAt } = setUp({ limit: { rate: '50/s', algorithm } });
    await run(120);
    expect(sentAt).toEqual(Array.from({ length: 120 }, (_, index) => Math.max(0, 21 * index - 10)));
    vi.setSystemTime(START + 60_000);
    await run(3);
    expect(sentAt.slice(120)).toEqual([60_000, 60_011, 60_032]);
  },
);

it('keeps up with a rate that is finer than timers', async () => {
  const { run, sentAt } = setUp({ limit: '5000/s' });
  await run(1000);
  expect(sentAt.at(-1)).toBe(200);
});

it.each<[LimiterOptions, number[]]>([
  [{ limit: '10000/day' }, [0, 0, 0]],
  [{ limits: { second: '10/s', minute: '20/m', day: '10000/day' } }, [0, 95, 200]],
  [{ limits: { second: '10/s', hour: '2/h' } }, [0, 95, 3_600_095]],
])('takes its pace from the shortest window of %j', async (limits, expected) => {
  const { run, sentAt } = setUp(limits);
  await run(3);
  expect(sentAt).toEqual(expected);
});

it('paces by cost and by a stored quota', async () => {
  const { limiter, run, sentAt } = setUp({ limit: '1000/s' }, [], { key: 'k', cost: async () => 2 });
  await limiter.setQuota('k', 20);
  await run(3);
  expect(sentAt).toEqual([0, 95, 200]);
});

it('holds every call during a pause, and sends no burst after it', async () => {
  const { run, sentAt } = setUp({ limit: '10/s' }, [{ status: 429, headers: { 'retry-after': '5' } }]);
  expect(await run(3)).toEqual([200, 200, 200]);
  expect(sentAt).toEqual([0, 5000, 5095, 5200]);
});

it('returns a success that spends the quota, and holds the next call', async () => {
  const { run, sentAt } = setUp({ limit: '10/s' }, [{ headers: { ratelimit: '"api";r=0;t=3' } }]);
  expect([await run(2), sentAt]).toEqual([
    [200, 200],
    [0, 3000],
  ]);
});

it('backs off from refusals that name no time, until a call gets through', async () => {
  const answers = [429, 429, 429, 429, 200, 429].map((status) => ({ status }));
  const { run, sentAt } = setUp({ limit: '1000/day' }, answers);
  expect([await run(1), await run(1), await run(1)]).toEqual([[429], [200], [200]]);
  expect(sentAt).toEqual([0, 1000, 3000, 7000, 15_000, 15_000, 16_000]);
});

it('counts calls that are refused together as one refusal', async () => {
  const { run, sentAt } = setUp({ limit: '1000/day' }, Array(4).fill({ status: 429 }));
  await run(4);
  expect(sentAt.at(-1)).toBe(1000);
});

it('waits before a retry even if the key cannot be paused', async () => {
  const { limiter, run, sentAt } = setUp({ limit: '10/s' }, [{ status: 429, headers: { 'retry-after': '5' } }]);
  await limiter.allow('http://127.0.0.1');
  await run(1);
  expect(sentAt).toEqual([0, 5000]);
});

it.each([
  ['its turn', 200, 1],
  ['a pause', 429, 0],
  ['a retry', 500, 0],
])('an abort while waiting for %s rejects with its reason and charges nothing', async (_, status, earlier) => {
  const { limiter, call, run, sentAt } = setUp({ limits: { second: '1/s', day: '9/day' } }, [{ status }], { key: 'k' });
  await run(earlier);
  const controller = new AbortController();
  const outcome = call(new Request(URL, { signal: controller.signal })).catch((error) => error);
  await vi.advanceTimersByTimeAsync(100);
  controller.abort('enough');
  await vi.advanceTimersByTimeAsync(5000);
  expect([await outcome, sentAt.length, (await limiter.peek('k')).limits.day.remaining]).toEqual(['enough', 1, 8]);
});
