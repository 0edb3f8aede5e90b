import { createHmac } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { remoteApi } from '../../src/admin/remote.ts';
import { createLimiter, type MemoryStore, memoryStore, type StoreEvent } from '../../src/index.ts';
import { startServer } from '../../src/server/server.ts';
import { TOKEN } from '../admin/support.ts';
import { call, configOf, eventually, post, serve, startUpstream } from '../support/server.ts';
import { banInBulk, manualClock, START, stores } from '../support/stores.ts';

const ban = { after: 1, within: '1m', for: '1h' };
const admin = { listen: 0, token: TOKEN };

test.each(stores)('listeners on %s hear bans and changes, and one that throws harms nothing', async (_, open) => {
  const store = open(manualClock()) as MemoryStore;
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const heard: StoreEvent[] = [];
  store.on('event', (event) => heard.push(event));
  store.on('ban', () => {
    throw new Error('a bug');
  });
  const limiter = createLimiter({ store, name: 'api', limit: '1/1h', ban });
  await limiter.take('alice');
  expect(await limiter.take('alice')).toMatchObject({ reason: 'limited' });
  await limiter.unban('alice');
  await banInBulk(store, 500);
  await store.close();
  expect(heard).toMatchObject([
    { at: START, type: 'ban', key: 'alice', rule: 'api', until: START + 3_600_000, by: { via: 'rule' }, offences: 1 },
    { type: 'unban', key: 'alice', by: { via: 'code' } },
    { type: 'import', added: 500 },
  ]);
  expect(warn).toHaveBeenCalledWith(expect.stringContaining('a bug'), 'WeirgateWarning');
});

test('a change that the store did not confirm is told as such, and one that it refused is not told', async () => {
  const store = memoryStore();
  const heard: StoreEvent[] = [];
  store.on('ban', (event) => heard.push(event));
  const limiter = createLimiter({ store, name: 'api', limit: '1/1h' });
  for (const mayHaveRun of [false, true]) {
    vi.spyOn(store.engine.lists, 'checkRoomFor').mockImplementationOnce(() => {
      throw Object.assign(new Error('no reply'), { mayHaveRun });
    });
    await expect(limiter.ban(`ran-${mayHaveRun}`)).rejects.toThrow('no reply');
  }
  expect(heard).toMatchObject([{ key: 'ran-true', isUnconfirmed: true }]);
});

test('the server logs events, and only counts a flood of automatic bans', async () => {
  const lines: { msg: string; event?: StoreEvent; count?: number }[] = [];
  const log = pino({}, { write: (line) => void lines.push(JSON.parse(line)) });
  const server = await startServer(configOf({ admin }), { log });
  onTestFinished(() => server.close());
  const limiter = createLimiter({ store: server.store as MemoryStore, name: 'api', limit: '1/1h', ban });
  for (let index = 0; index < 600; index++) limiter.takeSync(`key-${index >> 1}`);
  await limiter.unban('key-0');
  await eventually(() => expect(lines.at(-1)).toMatchObject({ count: 200 }));
  expect(lines.filter(({ msg }) => msg === 'ban')).toHaveLength(100);
  expect(lines.at(-2)).toMatchObject({ msg: 'unban', event: { key: 'key-0' } });
});

/** `answer` gives the status for each request by its number, or nothing to leave it hanging. */
async function startReceiver(answer: (index: number) => number | undefined) {
  const posts: { headers: IncomingHttpHeaders; body: string; events: StoreEvent[]; dropped: number }[] = [];
  const { url } = await startUpstream(async (request, response) => {
    const body = await text(request);
    const status = answer(posts.push({ headers: request.headers, body, ...JSON.parse(body) }) - 1);
    if (status) response.writeHead(status).end();
  });
  return { url, posts };
}

test('the webhook gets signed batches of the chosen types, again after a failure, and the last at closing', async () => {
  const { url, posts } = await startReceiver((index) => (index === 0 ? 503 : 204));
  const server = await serve({ admin, webhook: { url, token: 't0ken', secret: 's3cret', events: ['ban'] } });
  const api = remoteApi(server.urls.admin!, TOKEN);
  await Promise.all([
    api.ban({ subject: '192.0.2.1' }),
    api.ban({ subject: '192.0.2.2' }),
    api.allow({ subject: '::1' }),
  ]);
  await eventually(() => expect(posts).toHaveLength(2));
  await api.ban({ subject: '192.0.2.3' });
  await server.close();
  expect(posts.map(({ events }) => events.map(({ type }) => type))).toEqual([['ban', 'ban'], ['ban', 'ban'], ['ban']]);
  expect(new Set(posts.map(({ headers }) => headers['weirgate-delivery'])).size).toBe(2);
  expect(posts[1].headers).toMatchObject({
    authorization: 'Bearer t0ken',
    'weirgate-signature': `sha256=${createHmac('sha256', 's3cret').update(posts[1].body).digest('hex')}`,
  });
});

test(`a receiver that hangs holds up nothing, and a flood of bans drops no operator's change`, async () => {
  const { url, posts } = await startReceiver(() => undefined);
  const rules = [{ name: 'jobs', limit: '1/1h' }];
  const server = await serve({ admin, check: { listen: 0 }, webhook: { url }, rules });
  const limiter = createLimiter({ store: server.store as MemoryStore, name: 'api', limit: '1/1h', ban });
  for (let index = 0; index < 12_000; index++) limiter.takeSync(`key-${index >> 1}`);
  await limiter.allow('partner');
  await eventually(() => expect(posts).toHaveLength(1));
  expect([posts[0].events.length, posts[0].dropped]).toEqual([500, 1000]);
  expect(posts[0].events.at(-1)).toMatchObject({ type: 'allow', key: 'partner' });
  expect((await post(`${server.urls.check}/v1/take`, { rule: 'jobs', key: 'a' })).json.allowed).toBe(true);
  expect((await call(`${server.urls.admin}/metrics`)).body).toContain('webhook_events_total{outcome="dropped"} 1000');
  await server.close();
});

test('a wrong webhook is refused without showing its secrets', () => {
  const read = (webhook: object) => () => configOf({ admin, webhook });
  expect(read({ url: 'ftp://example.com/s3cret' })).toThrow(/expected an http or https URL(?!.*s3cret)/);
  expect(read({ url: 'https://user:s3cret@example.com' })).toThrow(/cannot hold credentials/);
  expect(read({ url: 'https://example.com', events: ['banned'] })).toThrow(/events.*expected one of 'ban'/);
  expect(read({})).toThrow(/url/);
});
