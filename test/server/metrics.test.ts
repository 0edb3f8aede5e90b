import Fastify from 'fastify';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { rateLimit as plugin } from '../../src/adapters/fastify.ts';
import { rateLimit } from '../../src/adapters/node.ts';
import { createLimiter, memoryStore } from '../../src/index.ts';
import { collectMetrics } from '../../src/metrics.ts';
import { call, configOf, serve, startUpstream, statuses } from '../support/server.ts';

const rules = [
  { name: 'a "quoted" rule', key: 'query:id' as const, limit: '2/1m', ban: { after: 2, within: '1m', for: '1m' } },
  { name: 'trial', limit: '1/1m', mode: 'shadow' as const },
];
const samples = (text: string) =>
  text.split('\n').filter((line) => /^weirgate_(decisions|bans|store_up).* [1-9]/.test(line));

const EXPECTED = [
  'weirgate_decisions_total{rule="a \\"quoted\\" rule",outcome="allowed"} 2',
  'weirgate_decisions_total{rule="a \\"quoted\\" rule",outcome="limited"} 2',
  'weirgate_decisions_total{rule="a \\"quoted\\" rule",outcome="banned"} 1',
  'weirgate_decisions_total{rule="trial",outcome="allowed"} 1',
  'weirgate_decisions_total{rule="trial",outcome="shadow-refused"} 1',
  'weirgate_decisions_total{rule="trial",outcome="uncharged"} 3',
  'weirgate_bans{origin="automatic"} 1',
  'weirgate_store_up 1',
];

test('middleware reports to a registry', async () => {
  const limit = rateLimit({ rules });
  const registry = collectMetrics(limit, collectMetrics(limit, new Registry()));
  const { url } = await startUpstream((request, response) => limit(request, response, () => response.end()));
  expect(await statuses(5, () => call(`${url}/?id=7`))).toEqual([200, 200, 429, 429, 403]);
  expect(samples(await registry.metrics())).toEqual(EXPECTED);
  expect(samples(await registry.metrics())).toEqual(EXPECTED);
  expect(() => collectMetrics({} as never)).toThrow(/what rateLimit/);
});

test('a rule that a route adds later is reported too', async () => {
  const app = await Fastify().register(plugin, { rules: [] });
  const registry = collectMetrics(app.rateLimit, new Registry());
  await app.get('/', { config: { rateLimit: { name: 'late', limit: '1/1m' } } }, () => 'ok').inject('/');
  expect(await registry.metrics()).toContain('{rule="late",outcome="allowed"} 1');
});

test('the server reports the same, across a reload, and clients add no series', async () => {
  const settings = { gateway: { listen: 0, upstream: (await startUpstream()).url }, admin: { listen: 0 }, rules };
  const server = await serve(settings);
  const scrape = async () => (await call(`${server.urls.admin}/metrics`)).body;
  await statuses(3, () => call(`${server.urls.gateway}/?id=7`));
  server.reload(configOf(settings));
  await statuses(2, () => call(`${server.urls.gateway}/?id=7`));
  const before = await scrape();
  expect(samples(before)).toEqual(EXPECTED);
  await statuses(20, (index) => call(`${server.urls.gateway}/${index}?id=user${index}`));
  expect((await scrape()).split('\n')).toHaveLength(before.split('\n').length);
});

test('limiters are reported by name, given one of them or their store', async () => {
  const [store, registry] = [memoryStore(), new Registry()];
  const own = createLimiter({ name: 'own', limit: '2/1m' });
  collectMetrics(own, registry);
  collectMetrics(own, registry);
  collectMetrics(store, registry);
  const later = createLimiter({ name: 'later', store, limit: '1/1m' });
  await later.ban('mallory');
  for (let call = 0; call < 3; call++) own.takeSync('alice');
  await Promise.all([later.take('mallory'), later.wait('alice'), later.peek('alice')]);
  expect(samples(await registry.metrics()).filter((line) => line.includes('decisions'))).toEqual([
    'weirgate_decisions_total{rule="own",outcome="allowed"} 2',
    'weirgate_decisions_total{rule="own",outcome="limited"} 1',
    'weirgate_decisions_total{rule="later",outcome="allowed"} 1',
    'weirgate_decisions_total{rule="later",outcome="banned"} 1',
  ]);
});
