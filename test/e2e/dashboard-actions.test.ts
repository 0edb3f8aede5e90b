import type { Locator, Page, Route } from 'playwright-core';
import { expect, test } from 'vitest';
import { usageView } from '../../src/cli/admin/views.ts';
import { digest } from '../../src/common/keys.ts';
import { createLimiter } from '../../src/index.ts';
import { answers, button, region, setUp } from '../support/dashboard.ts';
import { eventually, statuses } from '../support/server.ts';

const SECRET = 'sk-live-0123456789';

const open = (page: Page, name: string) => page.getByRole('link', { name }).click();
const row = (page: Page, text: string) => page.getByRole('row').filter({ hasText: text });
const usageOf = (page: Page, name: string) => page.getByRole('listitem', { name, exact: true });
const keysOf = async (list: Promise<{ entries: { key: string }[] }>) =>
  (await list).entries.map(({ key }) => key).toSorted();

async function lookUp(page: Page, subject: string) {
  await page.getByLabel('Look up a client').fill(subject);
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'Usage' }).waitFor();
}

/** Moves the pointer to the middle of a button, and gives that place. */
async function aimAt(target: Locator) {
  await target.click({ trial: true });
  const { x, y, width, height } = (await target.boundingBox())!;
  const place = [x + width / 2, y + height / 2] as const;
  await target.page().mouse.move(...place);
  return place;
}

/** A double click whose second half comes just as the page has changed under the pointer. */
async function clickTwice(target: Locator) {
  const page = target.page();
  const place = await aimAt(target);
  const element = await target.elementHandle();
  await page.mouse.click(...place);
  await page.waitForFunction((clicked) => !clicked!.isConnected, element);
  await page.mouse.click(...place);
}

async function undo(page: Page) {
  await button(page, 'Undo').click();
  await page.getByText('The change is undone.').waitFor();
}

test('an idle credential stays a digest, also with a quota under a public key, and in a search', async () => {
  const { page, api, as } = await setUp();
  const seen: string[] = [];
  page.on('request', (request) => seen.push(request.url()));
  await lookUp(page, SECRET);
  await usageOf(page, 'tokens').getByText('counts by bearer').waitFor();
  await usageOf(page, 'users').getByText('counts by query:id').waitFor();
  await usageOf(page, 'users').getByRole('button', { name: 'Set quota' }).click();
  await page.getByLabel('Quota for this client').fill('0');
  await button(page, 'Save').click();
  await usageOf(page, 'users').getByText('own quota').waitFor();
  seen.push(await page.content());
  await page.keyboard.press('Escape');
  await open(page, 'Quotas');
  expect(await row(page, digest(SECRET)).textContent()).toContain('query:id');
  await Promise.all([
    page.waitForRequest((sent) => sent.method() === 'POST'),
    page.getByRole('searchbox').fill(SECRET),
  ]);
  expect([...seen, await page.content(), page.url(), JSON.stringify(await api.quotas({}))].join()).not.toContain(
    SECRET,
  );
  // Last, as a client that sends it to a rule with a public key makes it public.
  await answers(as(SECRET), 429);
});

test.each([
  ['Blacklist', 'bans', 'ban', {}],
  ['Allowlist', 'allowlist', 'allow', {}],
  ['Quotas', 'quotas', 'quota', { rule: 'users', quota: 5 }],
  ['Plans', 'plans', 'plan', { plan: 'internal' }],
] as const)('a double click in the %s removes one entry, and Undo brings it back', async (title, list, add, terms) => {
  const { page, api, as } = await setUp();
  for (const subject of ['ann', 'bob', 'cy']) {
    await as(subject)();
    await api[add]({ subject, ...terms } as never);
  }
  await open(page, title);
  await clickTwice(row(page, 'bob').getByRole('button').last());
  await button(page, 'Undo').click({ trial: true });
  expect(await keysOf(api[list]({}))).toEqual(['ann', 'cy']);
  await lookUp(page, 'ann');
  await undo(page);
  expect(await keysOf(api[list]({}))).toEqual(['ann', 'bob', 'cy']);
});

test('a refresh does not move a row from under the pointer', async () => {
  const { page, api } = await setUp();
  for (const subject of ['192.0.2.1', '192.0.2.2']) await api.ban({ subject });
  await open(page, 'Blacklist');
  const place = await aimAt(row(page, '192.0.2.1').getByRole('button', { name: 'Unban' }));
  await api.ban({ subject: '192.0.2.3' });
  await page.getByText('held while you point').waitFor();
  await page.mouse.click(...place);
  await row(page, '192.0.2.3').waitFor();
  expect(await keysOf(api.bans({}))).toEqual(['192.0.2.2', '192.0.2.3']);
});

test('a double click on Unban in the panel only unbans, and each change there can be undone', async () => {
  const { page, api, as } = await setUp();
  await as('ann')();
  await api.ban({ subject: 'ann', reason: 'fraud' });
  await lookUp(page, 'ann');
  await clickTwice(button(page, 'Unban'));
  await button(page, 'Undo').click({ trial: true });
  expect([(await api.bans({})).total, (await api.allowlist({})).total]).toEqual([0, 0]);
  await undo(page);
  expect((await api.bans({})).entries).toMatchObject([{ key: 'ann', reason: 'fraud' }]);

  await button(page, 'Unban').click();
  await page.getByRole('combobox', { name: 'Plan' }).selectOption('internal');
  for (const [name, list] of [
    ['Ban', 'bans'],
    ['Allow', 'allowlist'],
    ['Set plan', 'plans'],
  ] as const) {
    await button(page, name).click();
    await eventually(async () => expect((await api[list]({})).total).toBe(1));
    await undo(page);
    expect((await api[list]({})).total).toBe(0);
  }
});

test('of the bans of one key, the chosen row goes, and a search finds what the rows show', async () => {
  const ban = { after: 1, within: '1m', for: '1h' };
  const rules = ['login', 'signup'].map((name) => ({
    name,
    match: { path: `/${name}` },
    key: `query:${name}`,
    limit: '1/1h',
    ban,
  }));
  const { page, api, get } = await setUp(undefined, rules);
  for (const { name } of rules) await statuses(3, () => get(`/${name}?${name}=ann`));
  await api.ban({ subject: 'ann' });
  await open(page, 'Blacklist');
  await page.getByText('1–3 of 3').waitFor();
  await page.getByRole('searchbox').fill('rule login');
  await page.getByText('1–1 of 1').waitFor();
  await button(page, 'Unban').click();
  await page.getByText('It is still held by').waitFor();
  expect((await api.bans({})).entries.map(({ rule }) => rule)).toEqual([undefined, 'signup']);
});

test('the ban form keeps a longer ban, and asks about a slip or a very wide range', async () => {
  const { page, api } = await setUp();
  await api.ban({ subject: '203.0.113.7', reason: 'fraud' });
  await api.allow({ subject: '203.0.113.9' });
  await open(page, 'Blacklist');
  async function ban(subject: string) {
    if (!(await page.getByRole('dialog').isVisible())) await button(page, 'Ban a client').click();
    await page.getByLabel('Address, CIDR range or key').fill(subject);
    await page.keyboard.press('Enter');
  }
  async function agree(name: string) {
    await button(page, name).click();
    await page.getByRole('dialog').waitFor({ state: 'detached' });
  }
  await ban('203.0.113.7');
  await page.getByText('Already banned: 203.0.113.7 until lifted (fraud)').waitFor();
  await agree('Replace it');
  expect((await api.bans({})).entries).toMatchObject([{ until: expect.any(Number) }]);

  for (const subject of ['203.0.113.25,', 'http://203.0.113.24', '2001:db8::g', '203.0.113.1:80', '203.0.113']) {
    await ban(subject);
    expect(await page.getByRole('alert').textContent()).toMatch(/^(?!.*(--|kind|subject)).*address/);
  }
  await ban('198.51.100.7/2');
  await page.getByText('192.0.0.0/2 is a very wide range').waitFor();
  expect((await api.bans({})).total).toBe(1);
  await agree('Ban the whole range');
  await ban('1.2.3');
  await agree('It is a key: ban it');
  await ban('203.0.113.9');
  await page.getByText('It has no effect for now: the allowlist entry for 203.0.113.9').waitFor();
  expect(await keysOf(api.bans({}))).toEqual(['192.0.0.0/2', '203.0.113.7', '203.0.113.9', digest('1.2.3')]);
});

test('the panel marks a shadow rule, offers the count in force, and asks before it resets one limit', async () => {
  const byOrg = { match: { path: '/org' }, key: 'query:org' };
  const { page, api, get } = await setUp(undefined, [
    {
      ...byOrg,
      name: 'bucket',
      limits: { minute: { rate: '60/1h', algorithm: 'token-bucket', burst: 5 }, day: '9/day' },
    },
    { ...byOrg, name: 'computed', limit: '2/1h', quota: () => 100 },
    { ...byOrg, name: 'trial', limit: '1/1h', mode: 'shadow' },
  ]);
  await get('/org?org=acme');
  await lookUp(page, 'acme');
  expect(await usageOf(page, 'trial').textContent()).toMatch(/shadow: refuses nobody.*Would be refused/);
  for (const [name, offered] of [
    ['bucket.minute', '60'],
    ['computed', ''],
  ]) {
    await usageOf(page, name).getByRole('button', { name: 'Set quota' }).click();
    expect(await usageOf(page, name).getByLabel('Quota for this client').inputValue()).toBe(offered);
  }
  const used = async () => (await api.inspect({ subject: 'acme', rule: 'bucket' })).usage.map((usage) => usage.used);
  await usageOf(page, 'bucket.minute').getByRole('button', { name: 'Reset' }).dblclick();
  await button(page, 'Yes, reset').click({ trial: true });
  expect(await used()).toEqual([1, 1]);
  await button(page, 'Yes, reset').click();
  await page.getByText('Reset the usage under bucket.minute.').waitFor();
  expect(await used()).toEqual([0, 1]);
});

test('the look-up shortcut works again and again, and the scrollbar does not close the panel', async () => {
  const { page, as } = await setUp();
  await page.setViewportSize({ width: 1000, height: 300 });
  await Promise.all(['ann', 'bob', 'cy'].map((id) => as(id)()));
  await page.getByLabel('Look up a client').waitFor();
  const panel = (name: string) => page.getByRole('dialog', { name, exact: true });
  await page.keyboard.type('/ann\n');
  await panel('ann').waitFor();
  await page.keyboard.press('Escape');
  await page.keyboard.type('/bob\n');
  await panel('bob').waitFor();
  await page.keyboard.type('/cy\n');
  await usageOf(page, 'tokens').waitFor();

  const { x, width } = (await panel('cy').boundingBox())!;
  await page.mouse.move(x + width - 7, 60);
  await page.mouse.down();
  await page.mouse.move(x + width - 7, 200, { steps: 5 });
  await page.mouse.up();
  await eventually(async () => expect(await panel('cy').evaluate((dialog) => dialog.scrollTop)).toBeGreaterThan(0));
  await page.mouse.click(20, 150);
  await page.getByRole('dialog').waitFor({ state: 'detached' });
});

test('a quota whose limit was renamed is listed, found and cleared', async () => {
  const { page, store, api } = await setUp();
  const times = { since: store.engine.now(), until: Infinity, keepUntil: Infinity };
  await store.engine.listStore.edit(
    [{ list: 'quota', scope: 'users/day', kind: 'key', subject: 'ann', quota: 7, ...times }],
    [],
  );
  await api.quotaForAll({ rule: 'tokens', quota: 2 });
  await open(page, 'Quotas');
  await page.getByRole('searchbox').fill('users.day');
  await page.getByText('1–1 of 1').waitFor();
  await row(page, 'no rule has this limit').getByRole('button', { name: 'Clear' }).click();
  await page.getByText('Nothing matches').waitFor();
});

test('the page of a list survives a reload, and a phone shows every column and whole keys', async () => {
  const { page, api } = await setUp();
  const key = (at: number) => `customer-${'x'.repeat(80)}-${at}`;
  for (let at = 0; at < 51; at++)
    await api.ban({ subject: key(at), rule: 'users', reason: 'a long reason '.repeat(5) });
  await page.setViewportSize({ width: 360, height: 700 });
  await open(page, 'Blacklist');
  await button(page, 'Next page').click();
  await page.getByText('51–51 of 51').waitFor();
  await page.reload();
  await page.getByText('51–51 of 51').waitFor();
  for (const text of ['customer-', 'a long reason', 'manual', 'until lifted']) {
    const { x, width } = (await region(page, 'Blacklist').getByText(text).boundingBox())!;
    expect(x + width).toBeLessThan(360);
  }
  await open(page, 'Overview');
  await region(page, 'Rules').getByText('3/1h').filter({ visible: true }).waitFor();
});

test('a failure is worded for the page, and says whether the change may have been made', async () => {
  const { page, api } = await setUp();
  await api.ban({ subject: '192.0.2.1' });
  await open(page, 'Blacklist');
  await page.route('**/api/remove', (route) => route.abort());
  await button(page, 'Unban').click();
  await page.getByText('The server does not answer. The change may or may not have been made').waitFor();
  await page.getByLabel('Look up a client').fill('192.0.2.1:80');
  await page.keyboard.press('Enter');
  expect(await page.getByRole('alert').textContent()).toMatch(/Leave out the port and any brackets\.$/);
  await button(page, 'Look it up as a key').click();
  await usageOf(page, 'users').waitFor();
});

test('a limiter made in code is shown, banned under and unbanned', async () => {
  const { page, store, api } = await setUp();
  const jobs = createLimiter({ name: 'jobs', store, limit: '5/1h' });
  const reasonIs = (reason?: string) => eventually(async () => expect((await jobs.peek('ann')).reason).toBe(reason));
  await jobs.take('ann');
  await eventually(async () => expect((await api.rules()).rules).toHaveLength(3));
  await lookUp(page, 'ann');
  expect(await usageOf(page, 'jobs').textContent()).toMatch(/1 of 5.*a limiter made in code/);
  await button(page, 'Ban').click();
  await page.getByText('It does not bind the limiter jobs.').waitFor();
  await page.getByText('Banned as').waitFor();
  await page.getByLabel('Applies to').selectOption('Limiter jobs');
  await button(page, 'Ban').click();
  await reasonIs('banned');
  await page.keyboard.press('Escape');
  await open(page, 'Blacklist');
  await row(page, 'limiter jobs').getByRole('button', { name: 'Unban' }).click();
  await reasonIs(undefined);
  expect((await api.bans({})).total).toBe(1);
});

test('a banned client can be banned for longer or allowed, and a limiter is chosen only from its own row', async () => {
  const { page, store, api, as } = await setUp();
  await Promise.all([createLimiter({ name: 'jobs', store, limit: '5/1h' }).take('ann'), as('ann')()]);
  await eventually(async () => expect((await api.rules()).rules).toHaveLength(3));
  await api.ban({ subject: 'ann', for: '1h', reason: 'fraud' });
  await lookUp(page, 'ann');
  const reach = () => page.getByLabel('Applies to').locator('option:checked').textContent();
  expect(await reach()).toBe('Every policy');
  await page.getByRole('combobox', { name: 'For' }).first().selectOption('7 days');
  await button(page, 'Ban').click();
  await page.getByText(/^(7d|6d 23h) left · manual · fraud/).waitFor();
  expect((await api.bans({})).entries.map(({ limiter }) => limiter)).toEqual([undefined]);
  await answers(as('ann'), 403);
  await button(page, 'Allow').click();
  await answers(as('ann'), 200);

  await page.keyboard.press('Escape');
  await region(page, 'Heaviest clients').getByRole('row', { name: 'jobs' }).getByRole('button').click();
  expect(await reach()).toBe('Limiter jobs');
});

test('plan forms and usage rows keep their places, no plan is preselected, and the message names the limiter', async () => {
  const { page, store, api } = await setUp();
  const [, mail] = ['jobs', 'mail'].map((name) => createLimiter({ name, store, limit: '5/1h', plans: { pro: 9 } }));
  await eventually(async () => expect((await api.rules()).rules).toHaveLength(4));
  await lookUp(page, 'ann');
  const order = () => page.locator('dialog h3, .usage strong').allInnerTexts();
  const before = await order();
  expect(before.slice(0, 3)).toEqual(['Plan', 'Plan under limiter jobs', 'Plan under limiter mail']);
  await mail.take('ann');
  await usageOf(page, 'mail').getByText('1 of 5').waitFor();
  expect(await order()).toEqual(before);

  const form = page.getByRole('form', { name: 'Stored plan under limiter mail' });
  const plan = form.getByRole('combobox', { name: 'Plan' });
  expect(await plan.inputValue()).toBe('');
  await plan.selectOption('pro');
  await form.getByRole('button', { name: 'Set plan' }).click();
  await page.getByText('Set the plan to pro under limiter mail.').waitFor();
  await form.getByRole('button', { name: 'Clear plan' }).click();
  await page.getByText('Cleared the plan under limiter mail.').waitFor();
  await eventually(async () => expect(await plan.inputValue()).toBe(''));
});

test('a digest does not pass for an idle client under a rule that counts by the key itself', async () => {
  const { page, api, as } = await setUp();
  const long = 'x'.repeat(200);
  await api.quota({ subject: 'dave', rule: 'users', quota: 7 });
  await Promise.all([as('dave')(), as(long)()]);
  await open(page, 'Quotas');
  await button(page, digest('dave')).click();
  expect(await usageOf(page, 'users').textContent()).toMatch(/Usage unknown; limit 7.*Look up the key itself/);
  await usageOf(page, 'tokens').getByText('0 of 1').waitFor();

  const usage = async (subject: string) => (await api.inspect({ subject, rule: 'users' })).usage;
  expect(usageView(await usage(digest('dave')))).toMatch(/\s7\s+unknown\s/);
  // A long key is counted under its digest, and a key in clear is always found.
  const known = await Promise.all(['dave', digest(long), `${long}y`].map(async (subject) => (await usage(subject))[0]));
  expect(known.map(({ used, isUsageUnknown }) => isUsageUnknown ?? used)).toEqual([1, 1, 0]);
});

test('a 503 leaves a change open, in a form, on a button, and after its panel was closed', async () => {
  const { page, api } = await setUp();
  await api.ban({ subject: '192.0.2.1' });
  const failure = { status: 503, json: { code: 'STORE_UNAVAILABLE', detail: 'Redis did not answer' } };
  const unsure = 'Redis did not answer. The change may or may not have been made';
  await page.route(/api\/(ban|remove)$/, (route) => route.fulfill(failure));
  await lookUp(page, '192.0.2.1');
  await button(page, 'Ban').click();
  await page.getByRole('alert').getByText(unsure).waitFor();
  await button(page, 'Unban').click();
  await page.getByRole('status').getByText(unsure).waitFor();
  await button(page, 'Dismiss').click();

  const held = new Promise<Route>((resolve) => void page.route('**/api/allow', resolve));
  await button(page, 'Allow').click();
  const route = await held;
  await page.keyboard.press('Escape');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  await route.fulfill(failure);
  await page.getByRole('status').getByText(unsure).waitFor();
});

test('a ban in clear that is lengthened once the key is idle stays one ban, with its reason', async () => {
  const { page, api } = await setUp();
  await api.ban({ subject: 'ann', rule: 'users', for: '1h', reason: 'fraud' });
  await lookUp(page, 'ann');
  await page.getByRole('combobox', { name: 'For' }).first().selectOption('7 days');
  await button(page, 'Ban').click();
  await page.getByText(/^(7d|6d 23h) left · manual · fraud/).waitFor();
  expect(await keysOf(api.bans({}))).toEqual([digest('ann')]);
  await undo(page);
  expect(await keysOf(api.bans({}))).toEqual(['ann']);
});
