import { utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { remoteApi } from '../../src/admin/remote.ts';
import { TOKEN } from '../admin/support.ts';
import { startSource, watchWarnings } from '../feeds/support.ts';
import { ownRedis } from '../support/faults.ts';
import { addressLines } from '../support/lists.ts';
import { onPath } from '../support/redis-binary.ts';
import { eventually, scratchFolder, serve } from '../support/server.ts';

let browser: Browser;

beforeAll(async () => {
  const args = ['--disable-gpu', '--disable-background-networking', '--disable-component-update'];
  browser = await chromium.launch({ executablePath: onPath('chromium', 'chromium-browser', 'google-chrome'), args });
});
afterAll(() => browser?.close());

/** The blacklist of a server on Redis, in a page that must raise no error. */
async function setUp(policy = {}) {
  const redis = await ownRedis();
  const settings = { redis: { url: redis.url, timeout: '2s' }, admin: { listen: 0, token: TOKEN } };
  const server = await serve({ ...settings, limit: '9/1h', ...policy });
  const page = await browser.newPage();
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${server.urls.admin}/#token=${TOKEN}`);
  await page.getByRole('link', { name: 'Blacklist' }).click();
  return { page, redis, server, api: remoteApi(server.urls.admin!, TOKEN) };
}

const button = (page: Page, name: string) => page.getByRole('button', { name, exact: true });
const region = (page: Page, name: string) => page.getByRole('region', { name, exact: true });

async function choose(page: Page, text: string) {
  const path = join(scratchFolder({ 'list.txt': text }), 'list.txt');
  await button(page, 'Import a file').click();
  await page.getByLabel('A text file').setInputFiles(path);
  return path;
}

/** Resolves while the import is being applied. */
async function startLargeImport(page: Page) {
  await choose(page, addressLines(100_000));
  await button(page, 'Preview').click();
  await button(page, 'Import').click();
  await page.getByRole('dialog').getByRole('progressbar').waitFor();
}

test('nothing is applied before the preview is accepted, even by a double click', async () => {
  const { page, api } = await setUp();
  await api.ban({ subject: '192.0.2.1', reason: 'fraud' });
  await choose(page, 'ip\n192.0.2.1\n192.0.2.2');
  await button(page, 'Preview').dblclick({ delay: 150 });
  await page.getByText('Would import 2 addresses or ranges.').waitFor();
  await page.getByText('Listed already for at least as long, and kept: 1.').waitFor();
  expect((await api.imports()).imports).toEqual([]);

  await page.getByLabel('Replace entries').check();
  await button(page, 'Preview').click();
  await page.getByText('Listed already, and given the new term: 1.').waitFor();
  await button(page, 'Import').click();
  await page.getByText('Imported 2 addresses or ranges.').waitFor();

  await button(page, 'Remove import').click();
  await button(page, 'Remove 2 entries').click();
  await page.getByText('which had 2 entries').waitFor();
  await region(page, 'Imports').waitFor({ state: 'detached' });
  expect((await api.bans({})).entries).toMatchObject([{ key: '192.0.2.1', reason: 'fraud' }]);
});

test('the preview points at the lines that are not addresses', async () => {
  const { page, api } = await setUp();
  await choose(page, '192.0.2.1\nmallory\nN/A');
  await button(page, 'Preview').click();
  await page.getByText('Lines 2, 3 are not addresses, and are taken for keys.').waitFor();
  await page.keyboard.press('Escape');
  expect((await api.bans({})).total).toBe(0);
});

test('a file that would allow everybody is imported only if the operator insists', async () => {
  const { page, api } = await setUp();
  await page.getByRole('link', { name: 'Allowlist' }).click();
  await page.getByRole('heading', { name: 'Allowlist' }).first().waitFor();
  await choose(page, '0.0.0.0/0');
  await button(page, 'Preview').click();
  await page.getByText('the import would be refused').waitFor();
  expect(await button(page, 'Import').isDisabled()).toBe(true);
  await page.getByLabel('Also allow a large share').check();
  await button(page, 'Preview').click();
  await button(page, 'Import').click();
  await page.getByText('Imported 1 address or range.').waitFor();
  expect((await api.allowlist({})).total).toBe(1);
});

test('a file that is corrected after an error is asked for again', async () => {
  const { page, api } = await setUp();
  const path = await choose(page, '192.0.2.300');
  await button(page, 'Preview').click();
  await page.getByRole('alert').getByText('line 1').waitFor();
  writeFileSync(path, '192.0.2.30');
  utimesSync(path, new Date(), new Date(Date.now() + 60_000));
  await button(page, 'Preview').click();
  await page.getByText('The file has changed since you chose it. Choose it again.').waitFor();
  await page.getByLabel('A text file').setInputFiles(path);
  await button(page, 'Preview').click();
  await button(page, 'Import').click();
  await page.getByText('Imported 1 address or range.').waitFor();
  expect((await api.bans({})).entries).toMatchObject([{ key: '192.0.2.30' }]);
});

test('a failure before any change leaves no doubt about the list', async () => {
  const { page } = await setUp();
  const fail = (detail: string) =>
    page.route(/api\/import$/, (route) => route.fulfill({ status: 503, json: { detail } }), { times: 1 });
  await choose(page, '192.0.2.1');
  await fail('Redis did not answer');
  await button(page, 'Preview').click();
  expect(await page.getByRole('alert').textContent()).toBe('Redis did not answer.');

  await button(page, 'Preview').click();
  await button(page, 'Import').waitFor();
  await fail('nothing was imported: Redis did not answer');
  await button(page, 'Import').click();
  expect(await page.getByRole('alert').textContent()).toBe('nothing was imported: Redis did not answer.');
});

test('an import waits out a pause of Redis, and tells its outcome after the dialog is closed', async () => {
  const { page, api, redis } = await setUp();
  await startLargeImport(page);
  redis.freeze();
  await page.getByRole('dialog').getByText('waiting, as Redis at').waitFor();
  await button(page, 'Close').click();
  redis.thaw();
  await page.getByText('Imported 100,000 addresses or ranges.').waitFor({ timeout: 60_000 });
  await region(page, 'Imports').getByText('100,000 entries').waitFor();
  expect((await api.bans({})).total).toBe(100_000);
});

test('an import that fails after the dialog is closed says so', async () => {
  const { page, redis } = await setUp();
  await startLargeImport(page);
  redis.freeze();
  await button(page, 'Close').click();
  redis.thaw();
  await redis.call('acl', 'setuser', 'default', '-zadd');
  await page.getByText(/stopped after at least [\d,]+ of 100,000 entries/).waitFor();
  await redis.call('acl', 'setuser', 'default', '+zadd');
  await region(page, 'Imports').getByText('stopped at').waitFor();
});

test('a feed shows its size, its age and why it fails, and its entries have no Unban', async () => {
  watchWarnings();
  const source = await startSource('192.0.2.1\n192.0.2.2\n10.0.0.0/8');
  const { page, api } = await setUp({ feeds: [{ name: 'drop', url: `${source.url}?key=s3cret`, every: '1s' }] });
  const feeds = region(page, 'Feeds');
  await feeds.getByText(/2 entries · 1 line skipped · refreshed \ds ago/).waitFor();
  await region(page, 'Blacklist').getByText('feed drop').first().waitFor();
  expect(await button(page, 'Unban').count()).toBe(0);
  source.answer = (_, response) => response.writeHead(503).end();
  await feeds.getByText('the server answered 503 Service Unavailable. The last good copy stays in force.').waitFor();
  expect(await page.content()).not.toContain('s3cret');
  await eventually(async () => expect((await api.bans({})).total).toBe(2));
});
