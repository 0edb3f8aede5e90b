import { expect, inject, test } from 'vitest';
import { remoteApi } from '../../src/admin/remote.ts';
import { memoryStore } from '../../src/index.ts';
import { eventually, scratchFolder, serve, weirgate } from '../support/server.ts';
import { openRedis, uniquePrefix } from '../support/stores.ts';
import { governed, startApp, TOKEN } from './support.ts';

const rules = [{ name: 'api', limit: '9/1h' }];
const setUp = () => governed(memoryStore(), { rules });
const keysOf = ({ entries }) => entries.map(({ key }) => key).sort();

test.each([
  '10.1.2.3',
  '127.0.0.0/8',
  '0.0.0.0/0',
  '0.0.0.0/8',
  '172.0.0.0/8',
  '169.254.0.7',
  '100.64.0.0/10',
  '9.255.255.0-10.0.0.5',
  '::1',
  '::2',
  '::/0',
  '::ffff:192.168.0.1',
  'fc00::/7',
  'fe80::1',
])('a ban on %s needs force, and an allowance is not skipped', async (entry) => {
  const { api } = setUp();
  const text = `203.0.113.0/24\n${entry}`;
  const firstSkipped = [expect.stringMatching(/^line 2: .* private or loopback network$/)];
  expect(await api.import({ text })).toMatchObject({ imported: 1, skipped: 1, needForce: 1, firstSkipped });
  expect(keysOf(await api.bans({}))).toEqual(['203.0.113.0/24']);
  expect(await api.import({ text, list: 'allowlist', dryRun: true })).toMatchObject({ skipped: 0 });
  expect(await api.import({ text, force: true })).toMatchObject({ skipped: 0 });
  expect((await api.bans({})).total).toBeGreaterThan(1);
});

test('only the first twenty skips are named', async () => {
  const { skipped, firstSkipped } = await setUp().api.import({ text: '10.0.0.1\n'.repeat(500) });
  expect([skipped, firstSkipped.length]).toEqual([500, 20]);
});

test('a dash range is exact, although a single IPv6 address stands for its prefix', async () => {
  const { api } = setUp();
  await api.import({ text: '2001:db8::1-2001:db8::3\n2001:db8:1::1' });
  expect(keysOf(await api.bans({}))).toEqual(['2001:db8:1::/56', '2001:db8::1', '2001:db8::2/127']);
});

test('of repeats the first is kept', async () => {
  const { api } = setUp();
  const text = '192.0.2.1 # one\n::ffff:192.0.2.1 # two\n192.0.2.1/32\neve # one\neve # two';
  expect(await api.import({ text })).toMatchObject({ imported: 2, addresses: 1, keys: 1 });
  expect((await api.bans({})).entries).toMatchObject([{ reason: 'one' }, { reason: 'one' }]);
});

test(`a decision lasts as the file says, unless the operator says otherwise`, async () => {
  const { api } = setUp();
  const lasts = async (terms) => {
    await api.import({ text: 'duration,scope,value\n2h,ip,192.0.2.1', ...terms });
    const [{ since, until }] = (await api.bans({})).entries;
    return until - since;
  };
  expect([await lasts({}), await lasts({ for: '3h' })]).toEqual([7_200_000, 10_800_000]);
});

test(`the API spares the server's trusted proxies, also from an IPv6 neighbour's ban`, async () => {
  const trustedProxies = ['198.51.100.8/30', '2001:db8::1'];
  const { urls } = await serve({ admin: { listen: 0, token: TOKEN }, trustedProxies, rules });
  const api = remoteApi(urls.admin, TOKEN);
  const text = '198.51.100.9\n198.51.100.0/24\n2001:db8::99\n198.51.100.12';
  expect(await api.import({ text })).toMatchObject({ imported: 1, needForce: 3 });
  await expect(api.import({ text, force: 'no' })).rejects.toThrow('force: expected true or false');
  expect(await api.import({ text, force: true })).toMatchObject({ imported: 4, skipped: 0 });
});

test('the command spares the proxies of its config and of running applications', async () => {
  const redis = { url: inject('redisUrl'), prefix: uniquePrefix(), timeout: '10s' };
  await startApp({ store: openRedis(redis), trustedProxies: '192.0.2.2', rules: [{ name: 'app', limit: '9/1h' }] });
  const cwd = scratchFolder({
    'weirgate.yaml': JSON.stringify({ redis, trustedProxies: '192.0.2.1', rules }),
    'list.json': '["192.0.2.1", "192.0.2.2", "192.0.2.3"]',
  });
  const run = async (...args) => (await weirgate(args, { cwd }).result()).stdout;
  await eventually(async () => expect(await run('rules')).toMatch(/^app /m));
  expect((await run('import', 'list.json')).split('\n')).toEqual([
    'Imported 1 address or range.',
    'Skipped 2:',
    '  [0]: 192.0.2.1 would ban a trusted proxy',
    '  [1]: 192.0.2.2 would ban a trusted proxy',
    'Add --force to ban private networks and trusted proxies too.',
    '',
  ]);
  expect(await run('import', 'list.json', '--force')).toBe('Imported 3 addresses or ranges.\n');
});
