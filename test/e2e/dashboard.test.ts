import { expect, onTestFinished, test } from 'vitest';
import { TOKEN } from '../admin/support.ts';
import { holdAt } from '../overload/support.ts';
import { answers, browser, button, region, setUp, tile } from '../support/dashboard.ts';
import { serve, startUpstream, statuses } from '../support/server.ts';

test('signs in by the token, stays in through a reload, and signs out', async () => {
  const { page } = await setUp('/');
  await page.getByLabel('Admin token').fill('wrong');
  await page.keyboard.press('Enter');
  expect(await page.getByRole('alert').textContent()).toContain('does not accept');
  await page.getByLabel('Admin token').fill(TOKEN);
  await page.keyboard.press('Enter');
  await page.getByText('Nobody was refused').waitFor();
  await page.reload();
  await button(page, 'Sign out').click();
  await page.reload();
  await page.getByLabel('Admin token').waitFor();
  expect(await page.context().cookies()).toEqual([]);
});

test('a link signs in and leaves no token in the address; a stale one asks again', async () => {
  const { page, url } = await setUp();
  await page.getByText('Redis up').waitFor();
  expect(page.url()).toBe(`${url}/`);
  await page.goto(`${url}/#token=stale`);
  expect(await page.getByRole('alert').textContent()).toContain('does not accept');
});

test('numbers and the chart follow the traffic, for all requests and for one rule', async () => {
  const { page, as, get } = await setUp();
  await tile(page, 'Allowed', '0');
  await statuses(5, as('alice'));
  await get('/private', { authorization: 'Bearer secret' });
  await tile(page, 'Allowed', '4');
  await tile(page, 'Refused', '2');
  await page.getByText('No traffic to plot yet').waitFor({ state: 'detached' });
  await button(page, 'tokens').click();
  await tile(page, 'Allowed', '1');
  expect(await region(page, 'Instances').textContent()).toContain(String(process.pid));
});

test('bans a client from the overview and unbans it from the blacklist', async () => {
  const { page, as } = await setUp();
  await statuses(4, as('alice'));
  await region(page, 'Most refused clients').getByText('alice').click();
  await page.getByRole('combobox', { name: 'For' }).first().selectOption('7 days');
  await page.getByLabel('Reason').fill('scraping');
  // What was entered outlasts a refresh of the panel.
  await page.waitForResponse('**/api/inspect');
  await button(page, 'Ban').click();
  await answers(as('alice'), 403);
  await page.keyboard.press('Escape');
  await page.getByRole('link', { name: 'Blacklist' }).click();
  expect(await page.getByRole('row', { name: 'scraping' }).textContent()).toMatch(/alice.*manual.*(7d|6d 23h)/);
  await button(page, 'Unban').click();
  await page.getByText('Nobody is banned').waitFor();
  await answers(as('alice'), 429);
});

test('looks up a credential by keyboard, shows only its digest, resets it and sets a quota', async () => {
  const { page, get } = await setUp();
  const send = () => get('/private', { authorization: 'Bearer sk-live-123' });
  await statuses(2, send);
  await region(page, 'Most refused clients').getByText('sha256:').waitFor();
  await page.keyboard.type('/sk-live-123\n');
  const usage = page.getByRole('listitem', { name: 'tokens' });
  await usage.getByText(/At its limit; frees up in (1h|59m)/).waitFor();
  expect(await page.content()).not.toContain('sk-live-123');
  await usage.getByRole('button', { name: 'Reset' }).press('Enter');
  await button(page, 'Yes, reset').press('Enter');
  await answers(send, 200);
  await usage.getByRole('button', { name: 'Set quota' }).press('Enter');
  await page.getByLabel('Quota for this client').waitFor();
  await page.keyboard.type('50\n');
  await usage.getByText('1 of 50').waitFor();
  await answers(send, 200);
});

test('a hostile key and reason stay text, also on a narrow screen', async () => {
  const { page, as } = await setUp();
  const markup = `"><img src=x onerror=alert(1)><script>alert(2)</script>${'w'.repeat(60)}`;
  const shown = `${markup}\\u{202e}\\x07`;
  const send = as(`${markup}\u202e\x07`);
  const overflow = () => page.evaluate('document.documentElement.scrollWidth - document.documentElement.clientWidth');
  await page.setViewportSize({ width: 360, height: 700 });
  await statuses(4, send);
  await region(page, 'Most refused clients').getByText(shown, { exact: true }).click();
  await page.getByLabel('Reason').fill(markup);
  await button(page, 'Ban').click();
  await answers(send, 403);
  await page.getByRole('dialog').getByText(markup, { exact: true }).waitFor();
  expect(await overflow()).toBe(0);
  await page.keyboard.press('Escape');
  await page.getByRole('link', { name: 'Blacklist' }).click();
  await region(page, 'Blacklist').getByText(shown, { exact: true }).waitFor();
  expect(await overflow()).toBe(0);
  expect(await page.locator('body script, img[src=x]').count()).toBe(0);
});

test('imports 100,000 entries, pages through them and finds one', async () => {
  const { page } = await setUp();
  const lines = Array.from({ length: 100_000 }, (_, at) => `10.${at >> 16}.${(at >> 8) & 255}.${at & 255} # n${at}`);
  await page.getByRole('link', { name: 'Blacklist' }).click();
  await button(page, 'Import a file').click();
  const file = { name: 'list.txt', mimeType: 'text/plain', buffer: Buffer.from(lines.join('\r\n')) };
  await page.getByLabel('A text file').setInputFiles(file);
  await button(page, 'Preview').click();
  await page.getByText('line 1: 10.0.0.0 would ban a private or loopback network').waitFor({ timeout: 30_000 });
  await page.getByLabel('Also ban private networks').check();
  await button(page, 'Preview').click();
  await button(page, 'Import').click();
  await page.getByText('1–50 of 100,000').waitFor({ timeout: 90_000 });
  await button(page, 'Next page').click();
  await page.getByText('51–100 of 100,000').waitFor();
  await page.getByRole('searchbox').fill('n99999');
  await page.getByText('1–1 of 1').waitFor();
  expect(await page.getByRole('row').last().textContent()).toContain('10.1.134.159');
});

test('another site can neither act nor frame the dashboard', async () => {
  const { page, url, api } = await setUp();
  await page.getByText('Redis up').waitFor();
  const other = await startUpstream((_, response) => response.setHeader('content-type', 'text/html').end('<p>other'));
  await page.goto(other.url);
  const outcomes = await page.evaluate(async (target) => {
    const request = { method: 'POST', body: '{"subject":"192.0.2.1"}', credentials: 'include' } as const;
    const tries = [
      fetch(target, { ...request, mode: 'no-cors' }),
      fetch(target, { ...request, headers: { authorization: 'x' } }),
    ];
    return (await Promise.allSettled(tries)).map(({ status }) => status);
  }, `${url}/api/ban`);
  expect(outcomes).toEqual(['rejected', 'rejected']);
  expect((await api.bans({})).total).toBe(0);

  const framing = await browser.newPage();
  onTestFinished(() => framing.close());
  await framing.goto(other.url);
  const refusal = framing.waitForEvent('console', (line) => line.text().includes('frame-ancestors'));
  await framing.setContent(`<iframe src="${url}"></iframe>`);
  await refusal;
});

test('says when the store is down, and goes live again by itself', async () => {
  const { page, servers } = await setUp();
  await page.getByText('Redis up').waitFor();
  await Promise.all(servers.map((server) => server.kill()));
  expect(await page.getByRole('alert').textContent()).toContain('Redis');
  await Promise.all(servers.map((server) => server.start()));
  await page.getByText('Redis up').waitFor();
});

test('shows the capacity of an overloaded instance, and what it shed by priority', async () => {
  const { page, settings } = await setUp();
  const server = await serve({
    redis: settings,
    gateway: { listen: 0, upstream: (await startUpstream(() => {})).url },
    overload: { maxWait: 5, priority: { low: { path: '/search' } } },
  });
  await region(page, 'Overload').getByText('healthy').waitFor();
  holdAt(server.policy!.admissionControl!, 1);
  void fetch(server.urls.gateway!).catch(() => {});
  await region(page, 'Overload')
    .getByRole('row', { name: /1 at once 1 0/ })
    .waitFor();
  expect(await statuses(3, () => fetch(`${server.urls.gateway}/search`))).toEqual([503, 503, 503]);
  await region(page, 'Shed, by priority').getByRole('row', { name: 'low 3' }).waitFor();
});

test('gives a client a plan, lists it and clears it', async () => {
  const { page, as } = await setUp();
  await statuses(4, as('alice'));
  await button(page, 'users').waitFor();
  await page.getByLabel('Look up a client').fill('alice');
  await page.keyboard.press('Enter');
  const form = page.getByRole('form', { name: 'Stored plan' });
  const usage = page.getByRole('listitem', { name: 'users' });
  await form.getByRole('combobox', { name: 'Plan' }).selectOption('internal');
  await button(page, 'Set plan').click();
  await usage.getByText('Unlimited').waitFor();
  await form.getByRole('combobox', { name: 'Plan' }).selectOption('<b>pro');
  await button(page, 'Set plan').click();
  await usage.getByText('3 of 5').waitFor();
  await answers(as('alice'), 200);
  await page.keyboard.press('Escape');
  await page.getByRole('link', { name: 'Plans' }).click();
  await tile(page, 'Plans', '<b>pro');
  await button(page, 'Clear').click();
  await page.getByText('No client has a stored plan').waitFor();
  await answers(as('alice'), 429);
});

test('sets and clears a quota for all', async () => {
  const { page, as } = await setUp();
  await statuses(4, as('alice'));
  await button(page, 'users').waitFor();
  await page.getByRole('link', { name: 'Quotas' }).click();
  await button(page, 'Set a quota for all').click();
  await page.getByLabel('Count').fill('10');
  await button(page, 'Save').click();
  await tile(page, 'Quotas', 'all clients');
  await answers(as('alice'), 200);
  await button(page, 'Clear').click();
  await answers(as('alice'), 429);
});
