import { join } from 'node:path';
import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { type ActionName, type Options, run } from '../../src/cli/admin/actions.ts';
import { digest } from '../../src/common/keys.ts';
import { scratchFolder } from '../support/server.ts';
import { openRedis, uniquePrefix } from '../support/stores.ts';
import { governed } from './support.ts';

const plans = { pro: { minute: 9 } };
const rules = [
  { name: 'api', key: 'query:id', limits: { minute: '2/1m', day: '5/1d' }, plans },
  { name: 'api-v2', key: 'query:id', limits: { minute: '2/1m' }, plans },
] as const;

/** A policy on Redis, and a function that runs a command there and gives what it prints. */
function setUp(clock?: () => number) {
  const redis = { url: inject('redisUrl'), prefix: uniquePrefix() };
  const config = join(scratchFolder({ 'weirgate.yaml': JSON.stringify({ redis, rules }) }), 'weirgate.yaml');
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  async function command(name: ActionName, args: string[], options: Partial<Options> = {}) {
    await run(name, args, { config, ...options });
    return log.mock.lastCall![0] as string;
  }
  return { command, ...governed(openRedis({ prefix: redis.prefix, clock }), { rules }) };
}

test('a reset by digest says that it cannot see the usage of a public key', async () => {
  const { command, send, api } = setUp();
  await send('/?id=ann');
  expect(await command('reset', [digest('ann')])).toMatch(/^Nothing was reset\. .* is unknown .* the key itself/);
  expect(await api.reset({ subject: digest('ann') })).toMatchObject({ reset: [], isUsageUnknown: true });
  expect(await command('reset', ['ann'], { rule: 'api-v2' })).toBe('Reset the usage of api-v2.minute.');
  expect(await command('reset', ['bob'])).toBe('Nothing was in use.');
});

test('clearing one quota for all shows the time that is really left of the others', async () => {
  const { command, api } = setUp(() => Date.now() - 30 * 60_000);
  await api.quotaForAll({ rule: 'api', limit: 'day', quota: 1, for: '1h' });
  const output = await command('quota', [], { all: true, clear: true, rule: 'api', limit: 'minute' });
  expect(output).toMatch(/api\.day +1 +(29|30)m/);
});

test('--rule lists the quotas and plans of that rule, and not those whose text has its name', async () => {
  const { command, api } = setUp();
  for (const [subject, rule] of [
    ['ann', 'api'],
    ['bob', 'api'],
    ['rapid', 'api-v2'],
  ]) {
    await api.quota({ subject, rule, limit: 'minute', quota: 3 });
    await api.plan({ subject, rule, plan: 'pro' });
  }
  async function listed(name: ActionName, options: Partial<Options>) {
    const page = JSON.parse(await command(name, [], { json: true, ...options })) as Awaited<
      ReturnType<typeof api.plans>
    >;
    return [page.total, ...page.entries.map(({ key }) => key).sort()];
  }
  expect(await listed('quota', { rule: 'api' })).toEqual([2, 'ann', 'bob']);
  expect(await listed('plan', { rule: 'api' })).toEqual([2, 'ann', 'bob']);
  expect(await listed('plan', { rule: 'api-v2', search: 'a' })).toEqual([1, 'rapid']);
});

test('--limit narrows what quota shows and lists', async () => {
  const { command, api } = setUp();
  for (const limit of ['minute', 'day']) await api.quota({ subject: 'ann', rule: 'api', limit, quota: 7 });
  const shown = async (args: string[], limit: string) =>
    JSON.parse(await command('quota', args, { limit, json: true }));
  expect((await shown(['ann'], 'day')).usage).toMatchObject([{ rule: 'api', limit: 'day', quota: 7 }]);
  expect(await shown([], 'day')).toMatchObject({ total: 1, entries: [{ limit: 'day' }] });
  expect((await shown(['ann'], 'api.day')).usage).toMatchObject([{ rule: 'api', limit: 'day' }]);
  expect(await shown([], 'api.day')).toMatchObject({ total: 1 });
  await expect(shown(['ann'], 'week')).rejects.toThrow(`there is no limit 'week'`);
});
