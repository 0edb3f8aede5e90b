import { describe, expect, it } from 'vitest';
import { createLimiter, memoryStore, WeirgateError } from '../../src/index.ts';
import { openRedis } from '../support/stores.ts';

describe('rates as people type them', () => {
  it.each([
    ['100/1m', 100, 60_000],
    ['10/s', 10, 1000],
    [' 5 / 15 Minutes ', 5, 900_000],
    ['1,000/day', 1000, 86_400_000],
    ['10k per hour', 10_000, 3_600_000],
    ['20 requests / 1.5s', 20, 1500],
    ['3/1h 30m', 3, 5_400_000],
    ['1_000_000/2 weeks', 1_000_000, 1_209_600_000],
  ])('%j', (limit, count, windowMs) => {
    expect(createLimiter({ limit }).takeSync('k')).toMatchObject({ limit: count, resetMs: windowMs });
  });
});

describe('wrong options', () => {
  const calendar = { rate: '1/month', algorithm: 'calendar' };
  it.each([
    [{}, 'INVALID_OPTION', /exactly one of limit and limits/],
    [{ limit: 100 }, 'INVALID_RATE', /'100\/1m'/],
    [{ limit: '0/s' }, 'INVALID_RATE', /above 0/],
    [{ limit: '1,5/s' }, 'INVALID_RATE', /a count and a window/],
    [{ limit: '1,00/s' }, 'INVALID_RATE', /a count and a window/],
    [{ limit: '100/60' }, 'INVALID_RATE', /unit/],
    [{ limit: '100/month' }, 'INVALID_RATE', /algorithm: 'calendar'/],
    [{ limits: { day: { rate: '1/d', burst: 2 } } }, 'UNKNOWN_OPTION', /^limits.day.burst: .*token-bucket/],
    [{ limit: { rate: '1/s', algorithm: 'leaky' } }, 'INVALID_OPTION', /'sliding-window'/],
    [{ limit: { ...calendar, timeZone: 'Mars/Olympus' } }, 'INVALID_TIME_ZONE', /IANA/],
    [{ limit: { ...calendar, anchor: '2026-02-30' } }, 'INVALID_ANCHOR', /billing date/],
    [{ limit: '1/s', ban: { after: 1, within: 'soon', for: '1m' } }, 'INVALID_DURATION', /^ban.within/],
    [{ windowMs: 900_000, max: 100 }, 'UNKNOWN_OPTION', /limit: '100\/15m'/],
    [{ limit: '1/s', store: memoryStore() }, 'NAME_REQUIRED', /name/],
    [{ limit: '1/s', name: 'a', store: {} }, 'INVALID_OPTION', /^store: expected memoryStore/],
  ])('%j', (options, code, message) => {
    const create = () => createLimiter(options as never);
    expect(create).toThrow(WeirgateError);
    expect(create).toThrow(expect.objectContaining({ code, message: expect.stringMatching(message) }));
  });

  it('one name takes one definition on a store', () => {
    const store = memoryStore();
    createLimiter({ name: 'api', store, limit: '1/m' }).takeSync('k');
    expect(createLimiter({ name: 'api', store, limit: '1 / 60s' }).takeSync('k').allowed).toBe(false);
    expect(() => createLimiter({ name: 'api', store, limit: '2/m' })).toThrow(/different definition/);
  });
});

describe('wrong calls', () => {
  it.each([
    ...[-1, 1.5, NaN, '2', null, { b: -1 }, { c: 1 }].map((cost) => ['k', { cost }, 'INVALID_COST']),
    ...['', undefined, 42, { a: 'k' }, ['k']].map((key) => [key, undefined, 'INVALID_KEY']),
    ['k', { quota: -1 }, 'INVALID_QUOTA'],
    ['k', { anchor: '2026-01-01' }, 'INVALID_ANCHOR'],
    ['k', { points: 2 }, 'UNKNOWN_OPTION'],
    ['k', 2, 'INVALID_OPTION'],
  ])('take(%j, %j) charges nothing and spares its batch', async (key, options, code) => {
    const limiter = createLimiter({ name: 'api', store: openRedis(), limits: { a: '5/m', b: '5/m' } });
    const outcomes = await Promise.allSettled([limiter.take(key as never, options as never), limiter.take('k')]);
    expect(outcomes).toMatchObject([{ reason: { code } }, { value: { remaining: 4 } }]);
  });

  it('a wrong settlement can be made again', async () => {
    const limiter = createLimiter({ limit: '5/m' });
    const decision = await limiter.take('k');
    await expect(decision.settle(-1)).rejects.toMatchObject({ code: 'INVALID_COST' });
    await decision.settle(0);
    expect((await limiter.peek('k')).remaining).toBe(5);
  });

  it.each(['10.0.0.0/33', '10.0.0/8', '300.1.1.1', '10.0.0.*', '2001:db8::/129'])(
    '%s cannot be banned',
    async (range) => {
      await expect(createLimiter({ limit: '5/m' }).ban(range)).rejects.toMatchObject({ code: 'INVALID_ADDRESS' });
    },
  );

  it('takeSync exists only in memory', () => {
    expect(createLimiter({ name: 'api', store: openRedis(), limit: '5/m' })).not.toHaveProperty('takeSync');
  });
});
