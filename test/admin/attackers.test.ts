import { expect, it } from 'vitest';
import { operationsOn } from '../../src/admin/operations.ts';
import { memoryStore } from '../../src/index.ts';
import { describeRule } from '../../src/policy/description.ts';
import { plainPolicy } from '../http/support/plain.ts';
import { governed } from './support.ts';

function start() {
  const plain = plainPolicy({
    rules: [
      { name: 'scan', distinct: 'path', limit: '2/10m', ban: { after: 1, within: '1m', for: '4h' } },
      { name: 'network', key: 'network', limit: '100/1h' },
      { name: 'account', key: 'query:user', onMissingKey: 'skip', fold: true, limit: '100/1h' },
    ],
  });
  return { ...plain, api: operationsOn(plain.store.engine, () => plain.policy.rules.map(describeRule)) };
}

it.each(['code', 'subject', 'row'])(`lifting a scanner's ban by %s lets it ask for new paths`, async (way) => {
  const { statuses, unban, api } = start();
  expect(statuses('/a', '/b', '/c', '/d')).toEqual([200, 200, 429, 403]);
  if (way === 'code') await unban('192.0.2.1');
  else if (way === 'subject') await api.unban({ subject: '192.0.2.1' });
  else await api.remove({ id: (await api.bans({})).entries[0].id });
  expect(statuses('/e', '/f')).toEqual([200, 200]);
});

it('accounts and addresses can be named beside a rule that counts networks', async () => {
  const { status, api, ban, unban } = start();
  await api.ban({ subject: 'Ann' });
  await ban('bob');
  expect([status('/?user=ann'), status('/?user=bob')]).toEqual([403, 403]);
  expect([(await api.unban({ subject: 'ÁNN' })).lifted, await unban('Bob'), status('/?user=ann')]).toEqual([
    true,
    true,
    200,
  ]);
  expect((await api.inspect({ subject: '192.0.2.77' })).usage).toContainEqual(
    expect.objectContaining({ rule: 'network', key: '192.0.2.0/24', used: 1 }),
  );
  expect((await api.rules()).rules[0]).toMatchObject({ limits: { default: '2/10m distinct path' } });
});

it.each([
  [64, 48],
  [48, 64],
])('an IPv6 client is banned and unbanned under policies with /%i and /%i', async (...prefixes) => {
  const store = memoryStore();
  const ban = { after: 1, within: '1m', for: '1h' };
  const policies = prefixes.map((ipv6Prefix) =>
    governed(store, { ipv6Prefix, rules: [{ name: `by${ipv6Prefix}`, limit: '1/1h', ban }] }),
  );
  const api = operationsOn(store.engine, () => policies.flatMap(({ policy }) => policy.rules.map(describeRule)));
  const banned = async () => (await api.bans({})).entries.map(({ key }) => key).sort();

  for (const ipv6Prefix of [64, 48])
    for (const _ of [1, 2])
      await policies[prefixes.indexOf(ipv6Prefix)].send('/', ipv6Prefix === 64 ? '2001:db8:1:2::1' : '2001:db8:1:3::1');
  expect(await banned()).toEqual(['2001:db8:1:2::/64', '2001:db8:1::/48']);
  expect(await api.unban({ subject: '2001:db8:1:2::1' })).toMatchObject({ lifted: true, remaining: [] });

  await api.ban({ subject: '2001:db8:2:2::1' });
  await api.import({ text: '2001:db8:3:2::1' });
  await api.ban({ subject: '2001:db8:4:2::1', rule: 'by64' });
  expect(await banned()).toEqual(['2001:db8:2::/48', '2001:db8:3::/48', '2001:db8:4:2::/64']);
});
