import { describe, expect, it, vi } from 'vitest';
import { describeRule, ruleFromDescription } from '../../src/policy/description.ts';
import { type Plain, plainPolicy } from './support/plain.ts';

const ADDRESS = '192.0.2.1';

function admitted(outcome: ReturnType<ReturnType<typeof plainPolicy>['ask']>) {
  if (!outcome.allowed) throw new Error(`refused: ${outcome.reason}`);
  return outcome;
}

describe('rules', () => {
  it('charges all or none, in one call to the store and with no promise', async () => {
    const rules = [
      { name: 'second', limit: '10/s' },
      { name: 'minute', limit: '100/1m' },
    ];
    const { ask, inspect, store, seen } = plainPolicy({ rules });
    const decide = vi.spyOn(store.engine.counters, 'take');
    const outcomes = Array.from({ length: 50 }, () => ask());
    expect([outcomes.filter(({ allowed }) => allowed).length, decide.mock.calls.length]).toEqual([10, 50]);
    expect(seen.map(({ result }) => result)).toEqual(['limited', 'uncharged']);
    expect((await inspect('minute', ADDRESS)).remaining).toBe(90);
  });

  it('charges nothing for a request without a key', async () => {
    const rules = [
      { name: 'all', limit: '5/1m' },
      { name: 'user', key: 'bearer', limit: '5/1m' },
    ] as const;
    const { status, inspect } = plainPolicy({ rules });
    expect([status(), (await inspect('all', ADDRESS)).remaining]).toEqual([401, 5]);
  });

  it('takes cost, quota and skip from the request, also through promises', async () => {
    const { ask } = plainPolicy({
      limit: '10/1m',
      skip: async ({ url }) => url === '/health',
      cost: ({ url }) => (url === '/big' ? 4 : undefined),
      quota: async ({ headers }) => (headers.plan === 'paid' ? 100 : undefined),
    });
    const decide = async (request: Partial<Plain> | string) => (await Promise.resolve(ask(request))).decision;
    expect(await decide('/health')).toBeUndefined();
    expect(await decide('/big')).toMatchObject({ limit: 10, remaining: 6 });
    expect(await decide({ headers: { plan: 'paid' } })).toMatchObject({ limit: 100, remaining: 95 });
  });

  it('throws on a bad cost, naming the rule, and charges nothing', async () => {
    const { ask, inspect } = plainPolicy({ limit: '10/1m', cost: () => -1 });
    expect(() => ask()).toThrow(/^api\.cost: expected a whole number/);
    expect((await inspect(ADDRESS)).remaining).toBe(10);
  });

  it(`follows each client's billing date`, () => {
    const limit = { rate: '1/month', algorithm: 'calendar' } as const;
    const { ask } = plainPolicy({ key: 'query:day', limit, anchor: ({ url }) => `2025-12-${url.slice(-2)}` });
    const daysLeft = (day: number) => ask(`/?day=${day}`).decision!.resetMs / 86_400_000;
    expect([daysLeft(20), daysLeft(10)]).toEqual([5, 26]);
  });

  it('never limits or denies an allowed address', () => {
    const { statuses } = plainPolicy({ key: 'bearer', limit: '1/1m', allow: [ADDRESS], deny: ['192.0.2.0/24'] });
    expect(statuses({}, { peer: `::ffff:${ADDRESS}` }, { peer: '192.0.2.2' })).toEqual([200, 200, 403]);
  });

  it('tells onRefused what refused whom, with no credential', () => {
    const onRefused = vi.fn();
    const { statuses } = plainPolicy({ key: 'bearer', limit: '1/1m', onRefused });
    const request = { headers: { authorization: 'Bearer secret' } };
    statuses(request, request);
    const [[{ request: _, ...refusal }], ...others] = onRefused.mock.calls;
    expect(refusal).toMatchObject({
      reason: 'limited',
      status: 429,
      rule: 'api',
      address: ADDRESS,
      retryAfterMs: 60_000,
    });
    expect([JSON.stringify(refusal).includes('secret'), others]).toEqual([false, []]);
  });
});

describe('the end of a request', () => {
  const rules = [
    { name: 'calls', limit: '10/1m' },
    { name: 'plan', limits: { calls: '20/1h', tokens: '1000/1h' }, cost: { tokens: 100 }, costHeader: 'X-Tokens' },
  ];
  async function left({ inspect }: ReturnType<typeof plainPolicy>) {
    const limits = { ...(await inspect('calls', ADDRESS)).limits, ...(await inspect('plan', ADDRESS)).limits };
    return Object.values(limits).map(({ remaining }) => remaining);
  }

  it.each([
    ['250', false, 750],
    ['0', false, 1000],
    ['2.5', false, 997],
    ['-5', false, 900],
    ['lots', false, 900],
    [undefined, false, 900],
    ['10', true, 900],
    ['250', true, 750],
  ])('reads a cost header of %s (aborted: %s) for the estimated limit alone', async (value, aborted, tokens) => {
    const policy = plainPolicy({ rules });
    const admission = admitted(policy.ask());
    admission.finish({ status: 200, aborted, header: () => value });
    admission.finish({ status: 200, aborted, header: () => '1' });
    expect(await left(policy)).toEqual([9, 19, tokens]);
  });

  it(`applies a handler's settlement to the estimated limit alone, once`, async () => {
    const policy = plainPolicy({ rules });
    const admission = admitted(policy.ask());
    await admission.decision!.settle(300);
    admission.finish({ status: 200, aborted: false, header: () => '1' });
    expect(await left(policy)).toEqual([9, 19, 700]);
  });

  it.each([{ skip: () => true }, { mode: 'shadow' }, { key: 'bearer', onMissingKey: 'skip' }] as const)(
    `keeps a handler's settlement from other rules when its own is %o`,
    async (aside) => {
      const llm = { name: 'llm', limits: { tokens: '1000/1h' }, cost: { tokens: 100 }, ...aside };
      const { ask, inspect } = plainPolicy({ rules: [{ name: 'calls', limit: '10/1h' }, llm] });
      for (const cost of [300, { tokens: 200 }, { 'llm.tokens': 5 }]) await admitted(ask()).decision!.settle(cost);
      expect((await inspect('calls', '192.0.2.1')).remaining).toBe(7);
      expect((await inspect('llm', '192.0.2.1')).remaining).toBe('mode' in aside ? 495 : 1000);
    },
  );

  it('settles by the names that cost uses, and leaves the refunds of other rules open', async () => {
    const { ask, inspect } = plainPolicy({
      rules: [
        { name: 'failures', limit: '10/1h', countStatuses: [401] },
        { name: 'llm', limits: { calls: '10/1h', tokens: '1000/1h' }, cost: { tokens: 100 } },
      ],
    });
    const admission = admitted(ask());
    await expect(admission.decision!.settle({ token: 1 })).rejects.toThrow(`'token' is not the name of a limit`);
    await admission.decision!.settle({ tokens: 300 });
    admission.finish({ status: 200, aborted: false });
    expect((await inspect('failures', '192.0.2.1')).remaining).toBe(10);
    expect((await inspect('llm', '192.0.2.1')).limits).toMatchObject({
      'llm.calls': { remaining: 9 },
      'llm.tokens': { remaining: 700 },
    });
  });

  it('counts classes of statuses', async () => {
    const { ask, inspect } = plainPolicy({ limit: '10/1m', countStatuses: [401, '5xx'] });
    for (const status of [200, 401, 404, 500, 503]) admitted(ask()).finish({ status, aborted: false });
    expect((await inspect(ADDRESS)).remaining).toBe(7);
  });
});

describe('shadow rules', () => {
  it('count apart, and only what is admitted', async () => {
    const rules = [
      { name: 'live', limit: '3/1m' },
      { name: 'tight', limit: '1/1m', mode: 'shadow', ban: { after: 1, within: '1m', for: '1h' } },
      { name: 'loose', limit: '9/1m', mode: 'shadow' },
    ] as const;
    const { ask, seen, statuses, inspect } = plainPolicy({ rules });
    ask();
    expect(ask().headers().ratelimit).toBe('"live";r=1;t=60');
    expect(seen.map(({ result }) => result)).toEqual(['allowed', 'shadow-refused', 'allowed']);
    expect(statuses({}, {})).toEqual([200, 429]);
    expect((await inspect('loose', ADDRESS)).remaining).toBe(6);
  });

  it('do not refuse a path with too many readings', () => {
    const path = `/${'a;/..%2f//'.repeat(1000)}`;
    const statusUnder = (mode: any) => plainPolicy({ match: { path: '/a' }, limit: '1/1m', mode }).status(path);
    expect([statusUnder('enforce'), statusUnder('shadow')]).toEqual([400, 200]);
  });

  it('do not refuse a request without a key', () => {
    expect(plainPolicy({ key: 'query:id', limit: '1/1m', mode: 'shadow' }).statuses('/', '/?id=1&id=2')).toEqual([
      200, 200,
    ]);
  });
});

it('describes a rule so that another process finds its counters', () => {
  const limit = { rate: '5/month', algorithm: 'calendar', anchor: new Date('2025-03-31') } as const;
  const { policy, keyOf } = plainPolicy({ key: ['bearer', () => 'x'], limit, quota: () => 7, onMissingKey: 'ip' });
  const description = JSON.parse(JSON.stringify(describeRule(policy.rules[0])));
  expect(description).toMatchObject({ name: 'api', key: ['bearer', 'function'], functions: ['quota'] });
  const { counting, key } = ruleFromDescription(description).locate('secret|x');
  expect(key).toBe(keyOf({ headers: { authorization: 'Bearer secret' } }));
  expect(counting.limits[0].id).toBe(policy.rules[0].byKey.limits[0].id);
});
