import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { rateLimit } from '../../src/adapters/fetch.ts';
import { memoryStore } from '../../src/index.ts';
import { readPolicy } from '../../src/options/policy.ts';
import { loadConfig } from '../../src/server/config/load.ts';
import { startApp, TOKEN } from '../admin/support.ts';
import {
  call,
  configOf,
  eventually,
  Program,
  ROOT,
  scratchFolder,
  serve,
  startUpstream,
  weirgate,
} from '../support/server.ts';
import { uniquePrefix } from '../support/stores.ts';
import { following, startSource, watchWarnings } from './support.ts';

const [A, B] = ['192.0.2.1', '192.0.2.2'];
const url = 'http://127.0.0.1/list?key=s3cret';

test.each([
  [url, 'feeds: expected a list'],
  [[url], 'feeds.0: expected a feed'],
  [[{ url }], 'feeds.0.name: expected a name'],
  [[{ name: 'a' }], 'either a url or a file'],
  [[{ name: 'a', url, file: 'list.txt' }], 'either a url or a file'],
  [[{ name: 'a', url: url.replace('http', 'ftp') }], 'feeds.0.url: expected a URL'],
  [[{ name: 'a', file: url }], 'For a URL, use url'],
  [[{ name: 'a', url, every: 10 }], 'feeds.0.every: expected a duration from 1s'],
  [[{ name: 'a', url, list: 'allow' }], `one of 'bans', 'allowlist'`],
  [[1, 2].map(() => ({ name: 'a', url })), 'feeds.1.name: an earlier feed'],
])('%j is refused, and its URL is not repeated', (feeds, problem) => {
  expect(() => readPolicy({ feeds })).toThrow(problem);
  expect(() => readPolicy({ feeds })).not.toThrow('s3cret');
});

test('two policies on a store cannot give one name to different feeds', () => {
  watchWarnings();
  const [store, folder] = [memoryStore(), scratchFolder()];
  following(store, [{ name: 'own', file: join(folder, 'a') }]);
  following(store, [{ name: 'own', file: join(folder, 'a') }]);
  expect(() => following(store, [{ name: 'own', file: join(folder, 'b') }])).toThrow(`another feed named 'own'`);
});

test('the fetch adapter needs an address for feeds', () => {
  expect(() => rateLimit({ feeds: [{ name: 'own', file: 'list.txt' }] })).toThrow(`does not tell the client's address`);
});

test('a middleware follows a feed', async () => {
  const source = await startSource(A);
  const get = await startApp({ feeds: [{ name: 'drop', url: source.url }] });
  await eventually(async () => expect(await get('/', { 'x-forwarded-for': A })).toMatchObject({ status: 403 }));
});

test('a store that is closed while the code for feeds loads fetches nothing', async () => {
  const source = await startSource(A);
  const { store, catchUp } = following(memoryStore(), [{ name: 'drop', url: source.url }]);
  await store.close();
  await catchUp();
  expect(source.requests).toEqual([]);
});

test('a file is found from the config file', () => {
  const folder = scratchFolder({ 'weirgate.yaml': 'feeds: [{ name: own, file: list.txt }]' });
  expect(loadConfig(join(folder, 'weirgate.yaml')).policy.feeds).toEqual([
    { name: 'own', file: join(folder, 'list.txt') },
  ]);
});

test('neither the timers nor a download keep a process alive', async () => {
  const source = await startSource(A);
  source.answer = () => {};
  const code = `
    const { rateLimit } = await import('weirgate/node');
    rateLimit({ feeds: [{ name: 'drop', url: '${source.url}', every: '1s', timeout: '10m' }] });
    process.stdin.resume();`;
  const program = new Program(process.execPath, ['--input-type=module', '-e', code], { cwd: ROOT });
  await eventually(() => expect(source.requests).toHaveLength(1));
  program.child.stdin.end();
  expect(await program.result()).toMatchObject({ code: 0, stderr: '' });
});

test('validate, replay and the admin commands fetch nothing', async () => {
  const source = await startSource(A);
  const redis = { url: inject('redisUrl'), prefix: uniquePrefix() };
  const cwd = scratchFolder({
    'weirgate.yaml': JSON.stringify({ redis, feeds: [{ name: 'drop', url: source.url }], limit: '9/1h' }),
    'access.log': `${A} - - [05/Jan/2026:00:00:00 +0000] "GET / HTTP/1.1" 200 1 "-" "-"\n`,
  });
  for (const args of [['validate'], ['replay', 'access.log'], ['feeds']])
    expect(await weirgate(args, { cwd }).result()).toMatchObject({ code: 0 });
  expect(source.requests).toEqual([]);
});

describe.each(['memory', 'Redis'])('a server on %s', (kind) => {
  async function setUp() {
    const [source, upstream] = [await startSource(A), await startUpstream()];
    const base = {
      redis: kind === 'Redis' ? { url: inject('redisUrl'), prefix: uniquePrefix(), timeout: '10s' } : undefined,
      gateway: { listen: 0, upstream: upstream.url },
      admin: { listen: 0, token: TOKEN },
      trustedProxies: 'loopback',
    };
    const feed = { name: 'drop', url: source.url };
    const server = await serve({ ...base, feeds: [feed] });
    const statusOf = async (peer) => (await call(server.urls.gateway, { headers: { 'x-forwarded-for': peer } })).status;
    const holds = (...statuses) =>
      eventually(async () => expect([await statusOf(A), await statusOf(B)]).toEqual(statuses));
    await holds(403, 200);
    const run = (...args) => weirgate([...args, '--url', server.urls.admin, '--token', TOKEN]).result();
    return { source, feed, server, holds, run, reload: (policy) => server.reload(configOf({ ...base, ...policy })) };
  }

  test('follows reloads: the same feed, a new URL, the other list, and none', async () => {
    const { source, feed, holds, reload } = await setUp();
    const other = await startSource(B);
    reload({ feeds: [feed], deny: B });
    await holds(403, 403);
    reload({ feeds: [{ ...feed, url: other.url }] });
    await holds(200, 403);
    reload({ feeds: [{ ...feed, url: other.url, list: 'allowlist' }], deny: [A, B] });
    await holds(403, 200);
    reload({ deny: B });
    await holds(200, 403);
    expect(source.requests).toHaveLength(1);
  });

  test('tells of its feeds in the commands and the metrics', async () => {
    watchWarnings();
    const { feed, server, run, reload, source } = await setUp();
    expect(await run('feeds')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^drop +bans +http:\S+ +1 +0 .* ago +ok$/m),
    });
    expect(await run('unban', A)).toMatchObject({ code: 1, stdout: expect.stringContaining('feed drop') });
    source.text = '';
    reload({ feeds: [{ ...feed, every: '1s' }] });
    await eventually(async () => {
      const { body } = await call(`${server.urls.admin}/metrics`);
      expect(body).toContain('weirgate_feed_failing{feed="drop"} 1');
      expect(body).toContain('weirgate_feed_entries{feed="drop"} 1');
    });
    const note = 'drop: Not refreshed: the file is empty. The last good copy stays in force.';
    expect(await run('feeds')).toMatchObject({ code: 1, stdout: expect.stringContaining(note) });
  });
});
