import { describe, expect, inject, test } from 'vitest';
import { remoteApi } from '../../src/admin/remote.ts';
import { eventually, post, scratchFolder, serve, statuses, weirgate } from '../support/server.ts';
import { manualClock, openRedis, stores, uniquePrefix } from '../support/stores.ts';
import { governed, startApp, TOKEN } from './support.ts';

const rule = {
  name: 'api',
  key: 'query:id',
  limits: { hour: '2/1h', month: { rate: '100/month', algorithm: 'calendar' } },
  plans: { pro: { hour: 5, month: 1000 }, internal: 'unlimited' },
} as const;

describe.each(stores)('in %s', (_, open) => {
  test('a plan is set, inspected, listed and cleared', async () => {
    const clock = manualClock();
    const { api, send } = governed(open(clock), { rules: [rule, { name: 'ip', limit: '99/1h', plans: { pro: 999 } }] });
    await send('/?id=alice');
    await expect(api.plan({ subject: 'alice', plan: 'gold' })).rejects.toThrow(`no plan 'gold'`);
    const { usage } = await api.plan({ subject: 'alice', plan: 'pro', for: '1d', anchor: '2025-12-06' });
    expect(usage).toMatchObject([
      { limit: 'hour', plan: 'pro', capacity: 5, used: 1, planUntil: clock.now + 86_400_000 },
      { limit: 'month', capacity: 1000, anchor: '2025-12-06' },
    ]);
    await api.plan({ subject: '192.0.2.1', plan: 'pro' });
    expect((await api.plans({ search: 'api' })).entries).toMatchObject([{ key: 'alice', plan: 'pro', rules: ['api'] }]);
    expect((await api.plans({ search: '192' })).entries).toMatchObject([{ kind: 'address', rules: ['ip'] }]);
    expect(await api.plan({ subject: 'alice', plan: null, rule: 'api' })).toMatchObject({ changed: true });
    expect((await api.plans({})).total).toBe(1);
  });

  test('a quota for all yields to plans, covers requests without a key, and ends', async () => {
    const clock = manualClock();
    const rules = [{ ...rule, quota: { hour: 3 }, onMissingKey: 'ip' }] as const;
    const { api, send } = governed(open(clock), { rules });
    await expect(api.quotaForAll({ quota: 1 })).rejects.toThrow('name the limit');
    await api.plan({ subject: 'paying', plan: 'pro' });
    await api.quotaForAll({ rule: 'api', limit: 'hour', quota: 1, for: '10m' });
    const twice = async (url: string) => [await send(url), await send(url)].join();
    expect([await twice('/?id=a'), await twice('/'), await twice('/?id=paying')]).toEqual([
      '200,429',
      '200,429',
      '200,200',
    ]);
    expect((await api.quotas({})).entries).toMatchObject([{ isForAll: true, quota: 1, until: clock.now + 600_000 }]);
    clock.now += 600_000;
    expect([await send('/?id=a'), (await api.quotas({})).total]).toEqual([200, 0]);
  });

  test('one limit is reset', async () => {
    const { api, send } = governed(open(manualClock()), { rules: [rule] });
    await send('/?id=a');
    await expect(api.reset({ subject: 'a', limit: 'day' })).rejects.toThrow(`no limit 'day'`);
    expect((await api.reset({ subject: 'a', rule: 'api', limit: 'hour' })).reset).toHaveLength(1);
    expect((await api.inspect({ subject: 'a' })).usage).toMatchObject([{ used: 0 }, { used: 1 }]);
  });
});

test('commands set the plans and quotas of middleware that the config does not know', async () => {
  const redis = { url: inject('redisUrl'), prefix: uniquePrefix(), timeout: '10s' };
  const get = await startApp({ store: openRedis(redis), rules: [rule] });
  const cwd = scratchFolder({ 'weirgate.yaml': JSON.stringify({ redis }) });
  const run = (line: string) => weirgate(line.split(' '), { cwd }).result();
  await get('/?id=first');
  await eventually(async () => expect((await run('rules')).stdout).toContain('pro, internal'));
  const [pro, unknown, all, both] = await Promise.all([
    run('plan alice pro --for 1d --anchor 2026-01-31'),
    run('plan bob gold'),
    run('quota --all 1 --rule api --limit hour --for 1h'),
    run('quota --all bob 1'),
  ]);
  expect(pro.stdout).toMatch(/^api\.hour +alice +2\/1h +pro +5 +0 +5/m);
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining(`The plans are 'pro', 'internal'`) });
  expect(all.stdout).toMatch(/^\(all\) +api\.hour +1 +1h/m);
  expect(both).toMatchObject({ code: 1, stderr: expect.stringContaining('no subject') });
  expect(await statuses(2, () => get('/?id=bob'))).toEqual([200, 429]);
  expect(await statuses(6, () => get('/?id=alice'))).toEqual([200, 200, 200, 200, 200, 429]);
  expect((await run('plan')).stdout).toMatch(/^alice +pro +api +2026-01-31 +(1d|23h)/m);
}, 60_000);

test('the JSON API takes a plan, and settles in the period of a stored billing date', async () => {
  const { urls } = await serve({ check: { listen: 0 }, admin: { listen: 0, token: TOKEN }, rules: [rule] });
  const send = async (verb: string, fields: object) => (await post(`${urls.check}/v1/${verb}`, fields)).json;
  const call = { rule: 'api', key: 'k' };
  expect(await send('take', { ...call, plan: 'internal' })).toMatchObject({
    allowed: true,
    limit: null,
    plan: 'internal',
  });
  await remoteApi(urls.admin!, TOKEN).plan({ subject: 'k', plan: 'pro', anchor: Date.now() - 86_400_000 });
  const { receipt } = await send('take', { ...call, cost: 4 });
  await send('settle', { receipt, cost: 1 });
  expect(await send('peek', call)).toMatchObject({ plan: 'pro', limits: { month: { remaining: 999 } } });
});
