import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { remoteApi } from '../../src/admin/remote.ts';
import type { RedisStoreOptions } from '../../src/redis.ts';
import { startApp, TOKEN } from '../admin/support.ts';
import { RedisCluster } from './cluster.ts';
import { ownRedis } from './faults.ts';
import { onPath } from './redis-binary.ts';
import type { RedisServer } from './redis.ts';
import { ownSentinel } from './sentinel.ts';
import { eventually, serve } from './server.ts';
import { openRedis, uniquePrefix } from './stores.ts';

let cluster: Promise<RedisCluster> | undefined;
afterAll(async () => (await cluster)?.stop());

/** Each gives how to reach Redis, and the servers that hold its data. */
const TOPOLOGIES = {
  async single() {
    const server = await ownRedis();
    return { options: { url: server.url }, servers: [server] };
  },
  async cluster() {
    const { urls, masters } = await (cluster ??= new RedisCluster().start());
    return { options: { cluster: urls }, servers: masters };
  },
  async sentinel() {
    const { options, primary, replica } = await ownSentinel();
    return { options, servers: [primary, replica] };
  },
} satisfies Record<string, () => Promise<{ options: RedisStoreOptions; servers: RedisServer[] }>>;

let topology: keyof typeof TOPOLOGIES = 'single';

/** Holds for every test of the file that calls it. */
export function useTopology(name: typeof topology) {
  topology = name;
}

const OFFLINE = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map((name) => `--disable-${name}`);
export let browser: Browser;

beforeAll(async () => {
  const executablePath = onPath('chromium', 'chromium-browser', 'google-chrome');
  if (!executablePath) throw new Error('Found no chromium on PATH. Run `sudo apt-get install chromium`.');
  browser = await chromium.launch({
    executablePath,
    args: [...OFFLINE, '--no-first-run'],
    ignoreDefaultArgs: ['--hide-scrollbars'],
  });
});
afterAll(() => browser?.close());

/** An Express application, a server with only `redis` and `admin`, and a page that must raise no error. */
export async function setUp(path = `/#token=${TOKEN}`, moreRules: object[] = []) {
  const { options, servers } = await TOPOLOGIES[topology]();
  const settings = { ...options, prefix: uniquePrefix(), timeout: '10s' };
  const store = openRedis(settings);
  const get = await startApp({
    store,
    rules: [
      {
        name: 'users',
        match: { path: '/' },
        key: 'query:id',
        limit: '3/1h',
        plans: { '<b>pro': 5, internal: 'unlimited' },
      },
      { name: 'tokens', match: { path: '/private' }, key: 'bearer', limit: '1/1h' },
      ...moreRules,
    ],
  });
  const url = (await serve({ redis: settings, admin: { listen: 0, token: TOKEN } })).urls.admin!;
  const page = await browser.newPage();
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => request.url().startsWith('http://127.0.0.1:') || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  const api = remoteApi(url, TOKEN);
  await eventually(async () => expect((await api.rules()).rules).toHaveLength(2 + moreRules.length));
  await page.goto(url + path);
  const as = (id: string) => () => get(`/?id=${encodeURIComponent(id)}`);
  return { page, url, servers, settings, store, get, as, api };
}

export const region = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
export const button = (page: Page, name: string) => page.getByRole('button', { name, exact: true });
export const tile = (page: Page, name: string, text: string) =>
  region(page, name).getByText(text, { exact: true }).waitFor();
export const answers = (send: () => Promise<object>, status: number) =>
  eventually(async () => expect(await send()).toMatchObject({ status }));
