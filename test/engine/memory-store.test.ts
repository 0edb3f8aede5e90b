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

  it('refuses new keys only while every counter belongs to a refused client', () => {
    const { clock, limiter, strangers } = flooded('1/h', (take) => {
      for (let index = 0; index < 200; index++) take(`limited${index >> 1}`);
    });
    expect(new Set(strangers.map(({ reason }) => reason))).toEqual(new Set(['unavailable']));
    clock.now += 3_600_000;
    expect(limiter.takeSync('new').allowed).toBe(true);
  });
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
