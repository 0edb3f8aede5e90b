import { describe, expect, it } from 'vitest';
import { rateLimit as forFetch } from '../../src/adapters/fetch.ts';
import { createPolicy } from '../../src/adapters/shared/mount.ts';
import { type CheckResult, checksFor } from '../../src/engine/check.ts';
import { decide } from '../../src/engine/decide.ts';
import { createRule } from '../../src/engine/rule.ts';
import { createLimiter, memoryStore } from '../../src/index.ts';
import { limiterSchema } from '../../src/options/rule.ts';
import { readOptions } from '../../src/options/schema.ts';
import { reader } from '../http/support/plain.ts';
import { admitted, manualClock, openRedis, stores, times, uniquePrefix } from '../support/stores.ts';

function deepFreeze<T>(value: T): T {
  if (typeof value === 'object' && value) Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}

describe.each(stores)('%s', (_name, open) => {
  const limits = {
    window: '2/m',
    bucket: { rate: '2/m', algorithm: 'token-bucket', burst: 3 },
    month: { rate: '5/month', algorithm: 'calendar', timeZone: 'Asia/Tokyo', anchor: '2025-01-31' },
    slots: { algorithm: 'concurrency', max: 9 },
  };
  const rule = createRule(
    readOptions(limiterSchema, { limits, ban: { after: 1, within: '1m', for: '1m' } }),
    'limiter',
  );

  it('takes checks that have been through JSON, and gives results that survive it', async () => {
    const { counters } = open(manualClock()).engine;
    const checks = JSON.parse(JSON.stringify(checksFor(rule, 'k')));
    const results = (await counters.take(checks, true)) as CheckResult[];
    expect(results.map(({ remaining }) => remaining)).toEqual([1, 2, 4, 8]);
    expect(JSON.parse(JSON.stringify(results))).toEqual(results);
  });

  it('changes no check on the way to an admission, a refusal or a ban', async () => {
    const { engine } = open(manualClock());
    const reasons = [];
    for (let call = 0; call < 4; call++)
      reasons.push((await decide(engine, deepFreeze(checksFor(rule, 'k')), 'take')).reason);
    expect(reasons).toEqual([undefined, undefined, 'limited', 'banned']);
  });

  it('is exact for 130 rules of 32 limits that all match', async () => {
    const many = Object.fromEntries(Array.from({ length: 32 }, (_, index) => [`l${index}`, `${5 + index}/1h`]));
    const rules = Array.from({ length: 130 }, (_, index) => ({ name: `r${index}`, limits: many }));
    const policy = createPolicy({ store: open(manualClock()), rules }, reader);
    const answers = await times(10, () => policy.evaluate({ method: 'GET', url: '/', peer: '192.0.2.1', headers: {} }));
    expect([admitted(answers), answers.some(({ decision }) => decision!.degraded)]).toEqual([5, false]);
    expect((await policy.controls.inspect('r129', '192.0.2.1')).limits['r129.l31'].remaining).toBe(31);
  });
});

it.each([
  ['a quota', 'setQuota', 'clearQuota'],
  ['an allowance', 'allow', 'disallow'],
] as const)('%s that another process has just removed is of no use', async (_name, give, remove) => {
  const prefix = uniquePrefix();
  const [a, b] = [0, 1].map(() => createLimiter({ name: 'api', store: openRedis({ prefix }), limit: '5/1h' }));
  await (give === 'allow' ? b.allow('k') : b.setQuota('k', 1000));
  await a.peek('other');
  expect((await a.peek('k', { cost: 1000 })).allowed).toBe(true);
  await b[remove]('k');
  // An exempt call does not go to Redis, so it takes another to learn of the change.
  if (give === 'allow') await a.peek('other');
  expect(admitted(await times(100, () => a.take('k')))).toBe(5);
});

describe('a definition that throws leaves its names free', () => {
  const good = { name: 'api', limit: '9/m' };
  it.each([
    ['a wrong cost', { name: 'api', limit: '5/m', cost: -1 }],
    [
      'a wrong rule after it',
      {
        rules: [
          { name: 'api', limit: '5/m' },
          { name: 'b', limit: 'x' },
        ],
      },
    ],
    [
      'a taken name after it',
      {
        rules: [
          { name: 'api', limit: '5/m' },
          { name: 'taken', limit: '2/m' },
        ],
      },
    ],
    ['no way to find the address', { name: 'api', limit: '5/m', trustedProxies: undefined }],
  ])('%s', (_name, wrong) => {
    const shared = { store: memoryStore(), trustedProxies: 'platform' };
    forFetch({ ...shared, name: 'taken', limit: '1/m' });
    expect(() => forFetch({ ...shared, ...wrong })).toThrow(expect.objectContaining({ name: 'WeirgateError' }));
    expect(() => forFetch({ ...shared, ...good })).not.toThrow();
  });
});

it('entries that have expired leave a memory store, with no further edit', async () => {
  const clock = manualClock();
  const store = memoryStore({ clock });
  const limiter = createLimiter({ name: 'api', store, limit: '1000/s' });
  await times(50, (index) => limiter.ban(`k${index}`, { for: `${index + 1}s` }));
  clock.now += 3_600_000;
  for (let call = 0; call < 50; call++) limiter.takeSync('other');
  expect(store.engine.lists.entries.size).toBe(0);
});
