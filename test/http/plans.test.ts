import { expect, it } from 'vitest';
import { createRoutedPolicy } from '../../src/adapters/shared/mount.ts';
import { plainPolicy, reader } from './support/plain.ts';

const plans = { pro: 5, internal: 'unlimited' } as const;

it('believes a plan header from a trusted proxy only', () => {
  const { ask } = plainPolicy({ limit: '2/1m', plans, plan: 'header:X-Plan', trustedProxies: '10.0.0.0/8' });
  const headersFor = (peer: string, plan: string) => ask({ peer, headers: { 'x-plan': plan } }).headers();
  expect(headersFor('10.0.0.1', 'pro')).toMatchObject({
    'ratelimit-policy': '"api";q=5;w=60',
    'ratelimit-plan': 'pro',
  });
  expect(headersFor('10.0.0.1', 'internal')).toEqual({});
  expect(headersFor('192.0.2.1', 'pro')).toEqual({ 'ratelimit-policy': '"api";q=2;w=60', ratelimit: '"api";r=1;t=60' });
});

it('refuses a plan source that cannot work, or that a client can choose', () => {
  const rule = { limit: '2/1m', plans, plan: 'header:x-plan' } as const;
  expect(() => plainPolicy(rule)).toThrow(/^plan: .*trustedProxies/);
  expect(() => plainPolicy({ rules: [{ name: 'a', ...rule }] })).toThrow(/^rules\.0\.plan: .*trustedProxies/);
  expect(() => createRoutedPolicy({}, reader).routes.routerFor([['GET /', rule]])).toThrow('trustedProxies');
  expect(() => plainPolicy({ ...rule, plan: 'query:plan' as never })).toThrow('a client cannot choose');
  expect(() => plainPolicy({ limit: '2/1m', plan: () => 'pro' })).toThrow('no plans');
});

it(`a function's plan replaces the rule's fixed quota`, async () => {
  const { ask } = plainPolicy({ limit: '2/1m', quota: 3, plans, plan: async ({ headers }) => headers.plan });
  const policyFor = async (headers = {}) => (await Promise.resolve(ask({ headers }))).headers()['ratelimit-policy'];
  expect([await policyFor(), await policyFor({ plan: 'pro' })]).toEqual(['"api";q=3;w=60', '"api";q=5;w=60']);
});

it('a stored plan holds under every rule that names it, unless one is named', async () => {
  const rule = { key: 'query:id', limit: '2/1m' } as const;
  const { setPlan, clearPlan, setQuota, inspect, clock } = plainPolicy({
    rules: [
      { name: 'a', ...rule, plans },
      { name: 'b', ...rule, plans: { pro: 7 } },
      { name: 'c', ...rule },
    ],
  });
  const counts = () => Promise.all(['a', 'b', 'c'].map(async (name) => (await inspect(name, 'alice')).limit));
  await setPlan('alice', 'pro');
  expect(await counts()).toEqual([5, 7, 2]);
  await expect(clearPlan('a', 'alice')).rejects.toThrow(`also holds under 'b'`);
  await setPlan('a', 'alice', 'internal', { for: '1h' });
  await setQuota('c', 'alice', 9, { for: '1h' });
  expect(await counts()).toEqual([Infinity, 7, 9]);
  clock.now += 3_600_000;
  expect(await counts()).toEqual([5, 7, 2]);
  await setPlan('alice', 'internal');
  expect(await counts()).toEqual([Infinity, 2, 2]);
  expect(await clearPlan('alice')).toBe(true);
  expect(await counts()).toEqual([2, 2, 2]);
});

it('stores a credential only as its digest, under every rule', async () => {
  const { setPlan, inspect, store } = plainPolicy({
    rules: [
      { name: 'a', key: 'bearer', limit: '2/1m', plans },
      { name: 'b', key: 'query:id', limit: '2/1m', plans },
    ],
  });
  await setPlan('sk-secret', 'pro');
  expect([await inspect('a', 'sk-secret'), await inspect('b', 'sk-secret')]).toMatchObject([
    { limit: 5 },
    { limit: 5 },
  ]);
  expect([...store.engine.lists.entries.keys()].join()).not.toContain('secret');
});

it('an unnamed rule keeps its counters when its plans are edited', () => {
  const nameWith = (pro: number) =>
    plainPolicy({ name: undefined, limit: '2/1m', plans: { pro } }).policy.rules[0].name;
  expect(nameWith(5)).toBe(nameWith(6));
});
