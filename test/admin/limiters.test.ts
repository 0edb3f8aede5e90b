import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { operationsOn } from '../../src/admin/operations.ts';
import { createLimiter } from '../../src/index.ts';
import { MAX_PUBLISHED_LIMITERS } from '../../src/telemetry/statistics/limiter-rules.ts';
import { eventually, scratchFolder, weirgate } from '../support/server.ts';
import { openRedis, uniquePrefix } from '../support/stores.ts';
import { governed } from './support.ts';

const limits = {
  hour: '2/1h',
  month: { rate: '100/month', algorithm: 'calendar', anchor: new Date('2026-01-31') },
} as const;

/** Two limiters in one process, and a policy with the operations in another. */
async function setUp() {
  const prefix = uniquePrefix();
  const store = openRedis({ prefix });
  const jobs = createLimiter({ name: 'jobs/nightly', store, limits, plans: { pro: { hour: 5 } } });
  const mail = createLimiter({ name: 'mail', store, limit: '1/1h', ban: { after: 1, within: '1m', for: '1h' } });
  const { api, send } = governed(openRedis({ prefix }), { rules: [{ name: 'api', key: 'query:id', limit: '9/1h' }] });
  await eventually(async () => expect((await api.rules()).rules).toHaveLength(3));
  const reason = async (limiter: Pick<typeof mail, 'peek'>, key: string) => {
    await store.engine.listStore.sync();
    return (await limiter.peek(key)).reason;
  };
  return { prefix, jobs, mail, api, send, reason };
}

const rule = 'jobs/nightly';

test('a limiter is listed, inspected and reset, and gets quotas and plans, by its name', async () => {
  const { jobs, api, send } = await setUp();
  expect((await api.rules()).rules[1]).toMatchObject({ name: rule, key: 'limiter', plans: ['pro'], instances: 1 });
  await Promise.all([jobs.take('ann'), jobs.take('ann'), send('/?id=ann')]);
  const { usage } = await api.inspect({ subject: 'ann', rule });
  expect(usage).toMatchObject([{ limit: 'hour', used: 2, countsBy: 'limiter' }, { used: 2 }]);

  expect(await api.reset({ subject: 'ann' })).toMatchObject({ reset: [{ rule: 'api' }], skippedLimiters: [rule] });
  await api.reset({ subject: 'ann', rule, limit: 'hour' });
  await api.plan({ subject: 'ann', rule, plan: 'pro' });
  await api.quota({ subject: 'ann', rule, limit: 'month', quota: 50 });
  await api.quotaForAll({ rule, limit: 'hour', quota: 1 });
  await eventually(async () =>
    expect([(await jobs.peek('ann')).limits, await jobs.peek('bob')]).toMatchObject([
      { hour: { remaining: 5 }, month: { remaining: 48 } },
      { limit: 1 },
    ]),
  );
  expect((await api.plans({})).entries).toMatchObject([{ key: 'ann', rule, rules: [rule] }]);
  expect((await api.quota({ subject: 'ann', quota: 3 })).usage).toMatchObject([{ rule: 'api' }]);
});

test('a ban binds the limiter that is named, and says which it does not bind', async () => {
  const { jobs, mail, api, send, reason } = await setUp();
  expect(await api.ban({ subject: 'ann' })).toMatchObject({ unboundLimiters: [rule, 'mail'] });
  expect(await reason(jobs, 'ann')).toBeUndefined();
  expect(await api.ban({ subject: 'bob', rule })).toMatchObject({ limiter: rule, unboundLimiters: ['mail'] });
  await api.ban({ subject: '192.0.2.0/24', rule });
  expect([await reason(jobs, 'bob'), await reason(jobs, '192.0.2.1')]).toEqual(['banned', 'banned']);
  expect([await reason(mail, 'bob'), await send('/?id=bob')]).toEqual([undefined, 200]);
  expect((await api.bans({ search: 'limiter jobs' })).total).toBe(2);

  expect(await api.unban({ subject: 'bob' })).toMatchObject({ lifted: false, remaining: [{ limiter: rule }] });
  expect(await api.unban({ subject: 'bob', rule })).toMatchObject({ lifted: true, remaining: [] });
  await api.allow({ subject: '192.0.2.1', rule });
  expect([await reason(jobs, 'bob'), await reason(jobs, '192.0.2.1')]).toEqual([undefined, undefined]);
  expect((await api.ban({ subject: '192.0.2.1', rule })).warnings).toHaveLength(1);
});

test(`a limiter's automatic ban of an address is found and lifted`, async () => {
  const { mail, api, reason } = await setUp();
  const subject = '192.0.2.1';
  for (let count = 0; count < 3; count++) await mail.take(subject);
  const { bans, usage } = await api.inspect({ subject });
  expect([bans, usage[0]]).toMatchObject([[{ origin: 'automatic', limiter: 'mail' }], { rule: 'mail', used: 1 }]);
  await api.unban({ subject, rule: 'mail' });
  expect(await reason(mail, subject)).toBe('limited');
});

test('the commands govern limiters', async () => {
  const { prefix, mail, reason } = await setUp();
  const redis = { url: inject('redisUrl'), prefix };
  const cwd = scratchFolder({ 'weirgate.yaml': JSON.stringify({ redis }) });
  const run = (line: string) => weirgate(line.split(' '), { cwd }).result();
  const [rules, plain, named] = await Promise.all([run('rules'), run('ban ann'), run('ban bob --rule mail --for 1h')]);
  expect(rules.stdout).toMatch(/^mail +calls in code +limiter +1\/1h/m);
  expect(plain.stderr).toContain('It does not bind the limiters jobs/nightly, mail.');
  expect([named.stdout, await reason(mail, 'bob')]).toEqual(['Banned bob for 1h under limiter mail.\n', 'banned']);
  expect(await run('unban bob')).toMatchObject({ code: 1, stdout: expect.stringContaining('Add --rule mail') });
});

test('a program that ends at once has published its limiters, up to a bound', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const prefix = uniquePrefix();
  const store = openRedis({ prefix });
  for (let index = 0; index < 2000; index++) createLimiter({ name: `tenant-${index}`, limit: '1/1m', store });
  await store.close();
  const api = operationsOn(openRedis({ prefix }).engine, () => []);
  expect((await api.rules()).rules).toHaveLength(MAX_PUBLISHED_LIMITERS);
  expect(warn).toHaveBeenCalledOnce();
  await api.quota({ subject: 'ann', rule: 'tenant-7', quota: 5 });
  expect(await api.inspect({ subject: 'ann' })).toMatchObject({ key: 'ann', usage: [{ rule: 'tenant-7' }] });
});
