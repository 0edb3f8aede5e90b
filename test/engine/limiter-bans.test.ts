import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { checksFor } from '../../src/engine/check.ts';
import { placesFor } from '../../src/engine/lists/places.ts';
import { createLimiter, memoryStore } from '../../src/index.ts';
import { START } from '../support/stores.ts';

describe('a key that is written as a range', () => {
  const keys = ['2001:db8::/64', '2001:DB8:0:0::/56', '192.0.2.0/24', '192.0.2.1/32', ' 192.0.2.1', '::1 '];

  it.each(keys)('is bound by the ban and the allowance of %j', async (key) => {
    const limiter = createLimiter({ limit: '1/1m' });
    await limiter.ban(key);
    expect(limiter.takeSync(key).reason).toBe('banned');
    expect(await limiter.unban(key)).toBe(true);
    await limiter.allow(key);
    expect([limiter.takeSync(key).allowed, limiter.takeSync(key).allowed]).toEqual([true, true]);
  });

  it('is covered by a wider range, and not by a narrower one', async () => {
    const limiter = createLimiter({ limit: '1/1m' });
    await limiter.ban('2001:db8::/48');
    const taken = ['2001:db8:0:7::/64', '2001:db8::/32', '2001:db8:1::/64', '2001:db8::/path'];
    expect(taken.map((key) => limiter.takeSync(key).reason)).toEqual(['banned', undefined, undefined, undefined]);
  });

  it('is bound by the ban of its network', () => {
    const ban = { after: 1, within: '1m', for: '1h', network: { after: 2, within: '1h' } } as const;
    const limiter = createLimiter({ limit: '1/1m', ban });
    for (const key of ['2001:db8:0:1::/64', '2001:db8:0:2::/64']) {
      limiter.takeSync(key);
      limiter.takeSync(key);
    }
    expect(limiter.takeSync('2001:db8:0:3::/64').reason).toBe('banned');
  });

  it('has the ranges around it looked up while the lists load', () => {
    const store = memoryStore();
    createLimiter({ name: 'api', store, limit: '1/1m' });
    const [{ rule }] = store.engine.ruleNames.limits.values();
    const subjects = [...placesFor(checksFor(rule, '192.0.0.0/3'), undefined, store.engine.lists)]
      .flatMap((run) => [...run])
      .filter(({ list, kind }) => list === 'ban' && kind === 'address')
      .map(({ subject }) => subject);
    expect(subjects).toEqual(['192.0.0.0/3', '192.0.0.0/2', '128.0.0.0/1', '0.0.0.0/0']);
  });
});

describe('a caller behind one that waits for a ban to end', () => {
  beforeEach(() => void vi.useFakeTimers({ now: START }));
  afterEach(() => void vi.useRealTimers());

  it.each([0, 100])('is told of the ban at once, %i ms after the first', async (laterMs) => {
    const limiter = createLimiter({ limit: '5/1m' });
    await limiter.ban('k', { for: '1m' });
    const first = limiter.wait('k');
    if (laterMs > 0) await vi.advanceTimersByTimeAsync(laterMs);
    const second = limiter.wait('k', { timeout: '10s' }).then((decision) => ({ decision, at: Date.now() - START }));
    await vi.advanceTimersByTimeAsync(60_000);
    expect(await second).toMatchObject({
      at: laterMs,
      decision: { reason: 'banned', remaining: 0, retryAfterMs: 60_000 - laterMs },
    });
    expect((await first).allowed).toBe(true);
  });
});
