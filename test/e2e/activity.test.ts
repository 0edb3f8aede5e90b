import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { remoteApi } from '../../src/admin/remote.ts';
import type { RedisStoreOptions } from '../../src/redis.ts';
import { governed, TOKEN } from '../admin/support.ts';
import { launchBrowser } from '../support/browser.ts';
import { RedisCluster } from '../support/cluster.ts';
import { startRedis } from '../support/redis.ts';
import { ownSentinel } from '../support/sentinel.ts';
import { eventually, Program, ROOT, serve, startUpstream } from '../support/server.ts';
import { openRedis, times } from '../support/stores.ts';

let browser: Browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser?.close());

const RULES = [
  { name: 'users', match: { path: '/' }, key: 'query:id', limit: '3/1h', ban: { after: 9, within: '1h', for: '1h' } },
  { name: 'trial', match: { path: '/' }, key: 'query:id', limit: '1/1h', mode: 'shadow' },
  { name: 'tokens', match: { path: '/private' }, key: 'bearer', limit: '1/1h' },
] as const;

async function oneServer() {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  return redis;
}

async function cluster(): Promise<RedisStoreOptions> {
  const started = await new RedisCluster().start();
  onTestFinished(() => started.stop());
  return { cluster: started.urls };
}

/** An application, a server with only `redis` and `admin`, and a page that must raise no error. `own` acts in the application. */
async function setUp(servers?: RedisStoreOptions, width = 1280) {
  const settings = { ...(servers ?? { url: (await oneServer()).url }), prefix: 'fleet', timeout: '10s' };
  const { send, api: own } = governed(openRedis(settings), { rules: RULES });
  const url = (await serve({ redis: settings, admin: { listen: 0, token: TOKEN } })).urls.admin!;
  const page = await browser.newPage({ viewport: { width, height: 800 } });
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${url}/#token=${TOKEN}`);
  return { page, send, settings, own, api: remoteApi(url, TOKEN) };
}

const region = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
const button = (page: Page, name: string) => page.getByRole('button', { name, exact: true });
const shows = (page: Page, name: string, pattern: RegExp) =>
  eventually(async () => expect(await region(page, name).innerText()).toMatch(pattern));

test.each([
  ['one server', async () => undefined],
  ['Cluster', cluster],
  ['Sentinel', async () => (await ownSentinel()).options],
])('on %s, Activity and the panel tell why a client was refused, and who changed what', async (_, start) => {
  const { page, send, api } = await setUp(await start());
  for (let call = 0; call < 12; call++) await send('/?id=<b>alice');
  await times(2, () => send('/private', '192.0.2.1', { authorization: 'Bearer sk-live-1' }));
  await api.ban({ subject: '203.0.113.7', reason: '<img src=x>' });
  await page.getByRole('link', { name: 'Activity' }).click();
  await shows(page, 'Activity', /Banned until lifted: <img src=x>\s+API \(127\.0\.0\.1\)/);
  await shows(page, 'Activity', /sha256:\S+\s+tokens\s+Refused 1 request: over the limit/);
  expect(await page.content()).not.toContain('sk-live');

  await button(page, '<b>alice').first().click();
  await shows(page, 'History', /Banned for (1h|59m 59s): 9 refusals within 1h\s+rule/);
  await shows(page, 'History', /Refused \d requests?: over the limit/);
  expect(await region(page, 'History').innerText()).not.toContain('203.0.113.7');
  await button(page, 'Unban').click();
  await shows(page, 'History', /Unbanned \(was: .*9 refusals within 1h\)\s+dashboard \(127\.0\.0\.1\)/);

  await page.keyboard.press('Escape');
  await page.getByRole('combobox', { name: 'Show' }).selectOption('Changes');
  await page.reload();
  await eventually(async () => expect(await page.locator('.events .type').allInnerTexts()).toEqual(['unban', 'ban']));
});

test('refusals hide no change on the Activity page, and more can be shown', async () => {
  const { page, send, api } = await setUp();
  await api.allow({ subject: '192.0.2.99' });
  await times(60, (index) => send('/private', `198.51.100.${index}`));
  await page.getByRole('link', { name: 'Activity' }).click();
  await button(page, 'Show more').waitFor();
  await shows(page, 'Activity', /Put on the allowlist/);
  await button(page, 'Show more').click();
  await eventually(async () => expect(await page.locator('.events li').count()).toBe(61));
});

test('the range and the rule outlast a reload, and a week is charted', async () => {
  const { page, send } = await setUp();
  await times(5, () => send('/?id=alice'));
  await button(page, 'users').click();
  await button(page, '7d').click();
  await page.reload();
  await shows(page, 'Refused', /^Refused\s+2\b/);
  expect(await button(page, '7d').getAttribute('aria-pressed')).toBe('true');
  expect(await page.getByRole('combobox', { name: 'Rule' }).inputValue()).toBe('users');
  await page.getByText('No traffic to plot yet').waitFor({ state: 'detached' });
});

test('shadow refusals have a table of their own, and a failed load leaves no old rows under a new label', async () => {
  const { page, send } = await setUp();
  await times(3, () => send('/?id=within'));
  await times(4, () => send('/?id=over'));
  await shows(page, 'Shadow rules would refuse', /within\s+trial \(shadow\)\s+2/);
  await shows(page, 'Most refused clients', /over\s+users\s+1$/);
  expect(await region(page, 'Most refused clients').innerText()).not.toContain('within');

  await page.route('**/api/statistics*', (route) => route.abort());
  await page.getByRole('combobox', { name: 'Rule' }).selectOption('tokens');
  await page.getByText('Not live').waitFor();
  expect(await region(page, 'Most refused clients').count()).toBe(0);
});

test('another definition, a killed instance and a full Redis are all told', async () => {
  const redis = await oneServer();
  const { page, settings } = await setUp({ url: redis.url });
  const program = `
    import { rateLimit } from './dist/adapters/fetch.js';
    import { redisStore } from './dist/redis.js';
    const { policy } = rateLimit({ store: redisStore(${JSON.stringify(settings)}), name: 'users', key: 'global', limit: '5/1m' });
    setInterval(() => policy.decide([], [], undefined), 20);`;
  const other = new Program(process.execPath, ['--input-type=module', '-e', program], { cwd: ROOT });
  await page.getByText('Not every instance has the same definition of users').waitFor();
  await shows(page, 'Rules', /differs: 1 instance[^]*5\/1m/);
  await shows(page, 'Rules', /differs: 1 instance[^]*3\/1h/);

  const row = region(page, 'Instances').getByRole('row', { name: `:${other.child.pid}` });
  await eventually(async () => expect(await row.innerText()).toMatch(/\s[1-9]\d$/));
  other.child.kill('SIGKILL');
  await eventually(async () => expect(await row.innerText()).toMatch(/silent for[^]*–$/));

  await redis.call('config', 'set', 'maxmemory', '1');
  await page.getByText('Redis degraded').waitFor();
  expect(await page.getByRole('alert').innerText()).toContain('OOM');
  await redis.call('config', 'set', 'maxmemory', '0');
  await page.getByText('Redis up').waitFor();
});

test('on a phone the limits, the refusals and whole keys can be read', async () => {
  const { page, send } = await setUp(undefined, 360);
  const key = `customer-${'0123456789'.repeat(6)}-end`;
  await times(5, () => send(`/?id=${key}`));
  const isCut = () =>
    button(page, key)
      .first()
      .evaluate((link) => link.scrollWidth > link.clientWidth);
  const overflows = () => page.locator('main').evaluate((main) => main.scrollWidth > main.clientWidth);
  // A row's name is all that it shows, with the titles of its cells.
  const name = 'users / Key query:id Limit 3/1h Allowed 3 Refused 2 Banned 0 Would refuse 0 Over limit 40%';
  await region(page, 'Rules').getByRole('row', { name, exact: true }).waitFor();
  await shows(page, 'Most refused clients', /-end\s+users\s+2$/);
  expect([await isCut(), await overflows()]).toEqual([false, false]);
  await page.getByRole('link', { name: 'Activity' }).click();
  await shows(page, 'Activity', /over the limit/);
  expect([await isCut(), await overflows()]).toEqual([false, false]);
});

test.each([360, 1280])('at %i pixels the legend of the chart is compact, and has no lines', async (width) => {
  const { page } = await setUp(undefined, width);
  const legend = page.locator('.u-legend');
  await legend.waitFor();
  expect((await legend.boundingBox())!.height).toBeLessThan(70);
  const borders = await legend
    .locator('tr, th, td')
    .evaluateAll((parts) => parts.map((part) => part.ownerDocument.defaultView!.getComputedStyle(part).borderTopWidth));
  expect(new Set(borders)).toEqual(new Set(['0px']));
});

test('a request that is refused for a ban is not over the limit', async () => {
  const { page, send, own } = await setUp();
  await times(4, () => send('/?id=alice'));
  await own.ban({ subject: 'alice' });
  await times(6, () => send('/?id=alice'));
  const cells = region(page, 'Rules')
    .getByRole('row', { name: /^users/ })
    .getByRole('cell');
  await eventually(async () => expect((await cells.allInnerTexts()).slice(3)).toEqual(['3', '1', '6', '0', '10%']));
});

test('with telemetry off, a server shows its rule as running, and no figure that it did not count', async () => {
  const { page } = await setUp();
  const gateway = { listen: 0, upstream: (await startUpstream()).url };
  const { urls } = await serve({ telemetry: false, gateway, admin: { listen: 0, token: TOKEN }, rules: [RULES[2]] });
  expect((await remoteApi(urls.admin!, TOKEN).rules()).rules).toMatchObject([{ name: 'tokens', instances: 1 }]);
  await page.goto(`${urls.admin}/#token=${TOKEN}`);
  await page.getByText('Telemetry is switched off here').waitFor();
  await shows(page, 'Rules', /tokens\s+\/private\s+bearer\s+1\/1h$/);
  expect(await page.locator('main').innerText()).not.toMatch(/not running|Nobody was refused|0 instances/);
});
