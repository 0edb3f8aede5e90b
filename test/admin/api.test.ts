import { pino } from 'pino';
import { expect, inject, onTestFinished, test } from 'vitest';
import { METHODS } from '../../src/admin/api.ts';
import { remoteApi } from '../../src/admin/remote.ts';
import { startServer } from '../../src/server/server.ts';
import { call, configOf, eventually, post, serve, startUpstream, statuses } from '../support/server.ts';
import { openRedis, uniquePrefix } from '../support/stores.ts';
import { startApp, TOKEN } from './support.ts';

const admin = { listen: 0, token: TOKEN };
const headers = { authorization: `Bearer ${TOKEN}` };
const rules = [{ name: 'api', key: 'bearer', limit: '2/1m' }];

test('every operation needs the token, in a header', async () => {
  const { urls } = await serve({ admin, rules });
  for (const [name, method] of [...Object.entries(METHODS), ['unknown', 'GET']]) {
    for (const given of [{}, { authorization: 'Bearer wrong' }, { cookie: `token=${TOKEN}` }]) {
      expect((await call(`${urls.admin}/api/${name}?token=${TOKEN}`, { method, headers: given })).status).toBe(401);
    }
  }
});

test('no other origin is granted access, and the gateway does not serve the API', async () => {
  const { urls } = await serve({ admin, rules, gateway: { listen: 0, upstream: (await startUpstream()).url } });
  const preflight = await call(`${urls.admin}/api/ban`, { method: 'OPTIONS', headers: { origin: 'http://localhost' } });
  expect(Object.keys(preflight.headers).filter((name) => name.startsWith('access-control'))).toEqual([]);
  expect((await call(`${urls.gateway}/api/bans`, { headers })).body).toBe('ok');
});

test('the dashboard is served under a strict policy, and no other file is', async () => {
  const { urls } = await serve({ admin, rules });
  const page = await call(urls.admin!);
  expect(page.headers['content-security-policy']).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
  expect(page.headers['content-security-policy']).not.toContain('unsafe');
  expect((await call(`${urls.admin}/main.js`)).headers['content-type']).toContain('text/javascript');
  expect((await call(urls.admin!, { path: '/../index.js' })).status).toBe(404);
});

test.each([
  ['ban', {}, 'subject: '],
  ['ban', { subject: 7 }, 'subject: '],
  ['ban', { subject: '  ' }, 'subject: '],
  ['ban', { subject: '192.0.2.0/40' }, 'not an address or a CIDR range'],
  ['ban', { subject: 'x', kind: 'address' }, 'not an address or a CIDR range'],
  ['ban', { subject: 'x', duration: '1h' }, 'duration: unknown option'],
  ['ban', { subject: 'x', for: null }, 'not a duration'],
  ['ban', { subject: 'x', reason: 'r'.repeat(501) }, 'reason: '],
  ['quota', { subject: 'x' }, 'quota: '],
  ['quota', { subject: 'x', quota: 5, limit: 'day' }, `there is no limit 'day'`],
  ['import', { text: ['192.0.2.1'] }, 'text: '],
])('%s refuses %j', async (name, body, detail) => {
  const { urls, store } = await serve({ admin, rules });
  const answer = await post(`${urls.admin}/api/${name}`, body, headers);
  expect(answer).toMatchObject({ status: 400, json: { detail: expect.stringContaining(detail) } });
  expect(store.engine.lists.entries.size).toBe(0);
});

test('wrong methods, queries and sizes are refused', async () => {
  const { urls } = await serve({ admin, rules });
  const status = async (path: string) => (await call(`${urls.admin}/api/${path}`, { headers })).status;
  const paths = ['ban?subject=x', 'bans?limit=0', 'bans?offset=x', 'statistics?range=2h', 'constructor'];
  expect(await Promise.all(paths.map(status))).toEqual([405, 400, 400, 400, 404]);
  const oversized = { method: 'POST', headers: { ...headers, 'content-length': 40e6 } };
  expect((await call(`${urls.admin}/api/import`, oversized)).status).toBe(413);
});

test('changes are logged, with no token or credential', async () => {
  let lines = '';
  const log = pino({}, { write: (line) => void (lines += line) });
  const settings = { admin, rules: [...rules, { name: 'user', key: 'query:id', limit: '2/1m' }] };
  const server = await startServer(configOf(settings), { log });
  onTestFinished(() => server.close());
  const api = remoteApi(server.urls.admin!, TOKEN);
  const subject = 'sk-live-0123456789';
  const { key } = await api.ban({ subject });
  await Promise.all([api.inspect({ subject }), api.reset({ subject }), api.unban({ subject })]);
  expect(lines.split('\n').filter((line) => line.includes(key) && line.includes('admin change'))).toHaveLength(3);
  expect(lines).not.toMatch(new RegExp(`${subject}|${TOKEN}`));
});

test('a server on memory shows its own process, the JSON API included, through a reload', async () => {
  const settings = { admin, check: { listen: 0 }, rules: [{ name: 'jobs', limit: '2/1m' }] };
  const server = await serve(settings);
  const api = remoteApi(server.urls.admin!, TOKEN);
  const take = async () => (await post(`${server.urls.check}/v1/take`, { rule: 'jobs', key: 'alice' })).json;
  await Promise.all([take(), take()]);
  server.reload(configOf({ ...settings, rules: [{ name: 'jobs', limit: '1/1m' }] }));
  await take();
  await eventually(async () =>
    expect(await api.statistics({})).toMatchObject({
      store: 'memory',
      totals: { allowed: 2, refused: 1 },
      rules: [{ name: 'jobs', limits: { default: '1/1m' }, instances: 1 }],
      mostRefused: [{ key: 'alice', kind: 'key', refused: 1 }],
    }),
  );
  await api.reset({ subject: 'alice' });
  expect(await take()).toMatchObject({ allowed: true });
  await api.ban({ subject: 'alice' });
  expect(await take()).toMatchObject({ reason: 'banned' });
});

test('a server with only redis and admin shows and governs Express applications', async () => {
  const prefix = uniquePrefix();
  const key = (request: any) => request.query.user;
  const start = () => startApp({ store: openRedis({ prefix }), name: 'api', key, publicKey: false, limit: '2/1h' });
  const apps = [await start(), await start()];
  const { urls } = await serve({ admin, redis: { url: inject('redisUrl'), prefix, timeout: '10s' } });
  const api = remoteApi(urls.admin!, TOKEN);
  const get = (index: number) => apps[index % 2]('/?user=alice');
  expect(await statuses(3, get)).toEqual([200, 200, 429]);

  const subject = await eventually(async () => {
    const statistics = await api.statistics({});
    expect(statistics.rules).toMatchObject([{ name: 'api', key: 'function', instances: 2, allowed: 2, refused: 1 }]);
    expect(JSON.stringify(statistics)).not.toContain('alice');
    return statistics.mostRefused[0].key;
  });
  await api.reset({ subject });
  await eventually(async () => expect(await get(0)).toMatchObject({ status: 200 }));
  await api.ban({ subject });
  await eventually(async () => expect(await statuses(2, get)).toEqual([403, 403]));
});
