import { describe, expect, it } from 'vitest';
import { createLimiter, memoryStore } from '../../src/index.ts';
import { runProcess } from '../support/processes.ts';
import { manualClock } from '../support/stores.ts';

describe('a full memory store', () => {
  function flooded(limit: string, prepare: (take: (key: string) => unknown) => void) {
    const clock = manualClock();
    const limiter = createLimiter({ name: 'api', store: memoryStore({ maxKeys: 100, clock }), limit });
    prepare(limiter.takeSync);
    const strangers = Array.from({ length: 5000 }, (_, index) => limiter.takeSync(`stranger${index}`));
    return { clock, limiter, strangers };
  }

  it('keeps a client that is being refused, and still serves new ones', () => {
    const { limiter, strangers } = flooded('1/h', (take) => [take('limited'), take('limited')]);
    expect(strangers.every(({ allowed }) => allowed)).toBe(true);
    expect(limiter.takeSync('limited').reason).toBe('limited');
    expect(limiter.takeSync('stranger0').allowed).toBe(true);
  });

  it('drops the least used first', () => {
    const { limiter } = flooded('10/h', (take) => [take('busy'), take('busy'), take('busy')]);
    expect(limiter.takeSync('busy').remaining).toBe(6);
  });

  it('serves new keys when every counter belongs to a refused client', () => {
    const { limiter, strangers } = flooded('1/h', (take) => {
      for (let index = 0; index < 200; index++) take(`limited${index >> 1}`);
    });
    expect(strangers.every(({ allowed }) => allowed)).toBe(true);
    expect([0, 1].map(() => limiter.takeSync('new').allowed)).toEqual([true, false]);
  });

  it.each([
    ['the same limit', 'month', 1],
    ['another limit, each going over it', 'login', 6],
  ])('keeps every spent quota through a flood of keys on %s', (_name, target, calls) => {
    const store = memoryStore({ maxKeys: 10_000, clock: manualClock() });
    const [month, login] = [
      ['month', '1000/30d'],
      ['login', '5/15m'],
    ].map(([name, limit]) => createLimiter({ name, store, limit }));
    const customers = Array.from({ length: 6000 }, (_, index) => `customer${index}`);
    for (const key of customers) month.takeSync(key, { cost: 1000 });
    for (let index = 0; index < 50_000 * calls; index++)
      (target === 'month' ? month : login).takeSync(`k${Math.floor(index / calls)}`);
    expect(customers.filter((key) => month.takeSync(key).allowed)).toEqual([]);
  });

  it('refuses a new key only if every counter holds a slot', async () => {
    const store = memoryStore({ maxKeys: 3 });
    const limiter = createLimiter({ name: 'api', store, limit: { algorithm: 'concurrency', max: 1 } });
    const held = ['a', 'b', 'c', 'd'].map((key) => limiter.takeSync(key));
    await held[0].release();
    expect([held[3].reason, limiter.takeSync('d').allowed]).toEqual(['unavailable', true]);
  });
});

const HEAP = `const heap = () => (gc(), gc(), process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers) / 1e6;`;

it.each([
  [
    'keys that were cut from long URLs',
    `limiters[0].takeSync(('/a/' + index + '-0123456789abcdef/' + 'x'.repeat(15_000)).split('/')[2])`,
    20_000,
  ],
  ['floods on one limit after another', `limiters[Math.floor(index / 40_000)].takeSync('k' + index)`, 1_200_000],
])('the heap is bounded by maxKeys under %s', async (_name, call, calls) => {
  const { next } = runProcess(
    `${HEAP}
    let now = 1e12;
    const store = memoryStore({ maxKeys: 20_000, clock: () => now });
    const limiters = Array.from({ length: 30 }, (_, index) => createLimiter({ name: 'l' + index, store, limit: '5/1m' }));
    const before = heap();
    for (let index = 0; index < ${calls}; index++, now += index % 40_000 === 0 ? 61_000 : 0) ${call};
    say(heap() - before + 0 * limiters.length);`,
    '--expose-gc',
  );
  expect(await next()).toBeLessThan(8);
});

it('memory follows the keys that still count, not those ever seen', async () => {
  const { next } = runProcess(
    `let now = 1e12;
    const limiter = createLimiter({ name: 'api', store: memoryStore({ clock: () => now }), limit: '5/s' });
    const heapAfter = (calls) => {
      for (let call = 0; call < calls; call++) limiter.takeSync('k' + now++);
      gc();
      return process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers;
    };
    const before = heapAfter(20_000);
    say(heapAfter(500_000) - before);`,
    '--expose-gc',
  );
  expect(await next()).toBeLessThan(2_000_000);
});
