import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { memoryStore } from '../../src/index.ts';
import { addressLines } from '../support/lists.ts';
import { scratchFolder } from '../support/server.ts';
import { manualClock, START, stores } from '../support/stores.ts';
import { following, startSource, watchWarnings } from './support.ts';

const HOUR = 3_600_000;
const [A, B, C] = ['192.0.2.1', '192.0.2.2', '192.0.2.3'];

/** A policy that has loaded one feed. */
async function loaded(text: string, feed = {}, options = {}, open = (clock) => memoryStore({ clock })) {
  const [clock, source] = [manualClock(), await startSource(text)];
  const policy = following(open(clock), [{ name: 'drop', url: source.url, every: '1h', ...feed }], options);
  async function nextHour() {
    clock.now += HOUR;
    await policy.catchUp();
  }
  await policy.catchUp();
  return { ...policy, clock, source, nextHour };
}

describe.each(stores)('on %s', (_, open) => {
  test('a policy with a feed and no rules bans what it lists, and follows its changes', async () => {
    const { statusOf, source, nextHour, feed, catchUp } = await loaded(`${A}\n${B}\n2001:db8::1`, {}, {}, open);
    expect(await statusOf(A, B, C, '2001:db8::2')).toEqual([403, 403, 200, 403]);
    await catchUp();
    await nextHour();
    source.text = `${B}\n${C}`;
    await nextHour();
    expect(await statusOf(A, B, C)).toEqual([200, 403, 403]);
    expect(source.statuses).toEqual([200, 304, 200]);
    expect(await feed()).toMatchObject({ name: 'drop', status: 'ok', entries: 2, refreshedAt: START + 2 * HOUR });
  });

  test(`a refresh leaves an operator's ban, an import's and another feed's for the same address`, async () => {
    const [clock, first, second] = [manualClock(), await startSource(`${A}\n${B}\n${C}`), await startSource(B)];
    const feeds = [first, second].map(({ url }, index) => ({ name: `feed${index}`, url, every: '1h' }));
    const { api, catchUp, statusOf } = following(open(clock), feeds);
    await api.ban({ subject: A, reason: 'own' });
    await catchUp();
    await api.import({ text: C });
    first.text = '198.51.100.1';
    clock.now += HOUR;
    await catchUp();
    expect(await statusOf(A, B, C)).toEqual([403, 403, 403]);
    expect((await api.bans({ search: A })).entries).toMatchObject([{ origin: 'manual', reason: 'own' }]);
    expect((await api.bans({ search: 'feed feed1' })).entries).toMatchObject([{ key: B, origin: 'feed' }]);
  });

  test(`an unban says that the feed still holds the address, and an allowance frees it`, async () => {
    const { api, statusOf } = await loaded(A, {}, {}, open);
    expect(await api.unban({ subject: A })).toMatchObject({ lifted: false, remaining: [{ key: A, feed: 'drop' }] });
    await expect(api.remove({ id: (await api.bans({})).entries[0].id })).rejects.toThrow('belongs to a feed');
    expect(await statusOf(A)).toEqual([403]);
    await api.allow({ subject: A });
    expect(await statusOf(A)).toEqual([200]);
  });

  test('an allowlist exempts from limits', async () => {
    const text = JSON.stringify({ prefixes: [{ ipv4Prefix: `${A}/32` }] });
    const { statusOf } = await loaded(text, { list: 'allowlist' }, { limit: '1/1h' }, open);
    expect([await statusOf(A, B), await statusOf(A, B)]).toEqual([
      [200, 200],
      [200, 429],
    ]);
  });

  test('a large list is replaced, reasons too', async () => {
    const { source, nextHour, feed, statusOf, api } = await loaded(addressLines(5000), {}, {}, open);
    source.text = `${addressLines(5000, 2500)}\n`.replace('\n', ' # worm\n');
    await nextHour();
    expect([(await feed()).entries, await statusOf('20.0.0.0', '20.0.29.75')]).toEqual([5000, [200, 403]]);
    expect((await api.bans({ search: 'worm' })).total).toBe(1);
  });
});

const answer =
  (status: number, body: string | Buffer, headers = {}) =>
  (_, response) =>
    response.writeHead(status, headers).end(body);
const gzipped = { 'content-encoding': 'gzip' };
const publicSixteens = Array.from({ length: 4096 }, (_, index) => `${32 + (index >> 8)}.${index & 255}.0.0/16`);

test.each([
  ['an error status', answer(503, B), 'answered 503'],
  ['a part of the list', answer(206, B), 'answered 206'],
  ['an HTML page', answer(200, '<!doctype html><p>Sign in'), 'HTML'],
  ['an error in JSON', answer(200, '{"error":"quota"}'), 'reports an error'],
  ['an error in one word', answer(200, 'Unauthorized'), 'an error message'],
  ['a lone word', answer(200, 'mallory'), 'no address'],
  ['an error in a sentence', answer(200, `Too many requests from ${B} today`), 'not a list'],
  ['an empty body', answer(200, ''), 'empty'],
  ['only comments', answer(200, '# nothing today'), 'no address'],
  ['an empty JSON list', answer(200, '[]'), 'no address'],
  ['a malformed line', answer(200, `${B}\n192.0.2.300`), 'line 2'],
  ['everything', answer(200, `${B}\n0.0.0.0/0`), '100% of the internet'],
  ['all of IPv6', answer(200, `${B}\n2000::/3`), '100% of the internet'],
  ['much, in small pieces', answer(200, publicSixteens.join('\n')), '6.3% of the internet'],
  ['too many bytes', (_, response) => response.write(Buffer.alloc(33 << 20, '\n')), 'larger than 32 MB'],
  ['too many bytes once unpacked', answer(200, gzipSync(Buffer.alloc(33 << 20)), gzipped), 'larger than 32 MB'],
  ['half of a compressed list', answer(200, gzipSync(addressLines(500)).subarray(0, 500), gzipped), 'damaged'],
  ['a body that is cut short', answer(200, B, { 'content-length': 99, connection: 'close' }), 'download failed'],
  ['a body that never ends', (_, response) => response.write(B), 'within 2s'],
  ['endless redirects', answer(302, '', { location: '/list' }), 'redirects more'],
])('%s leaves the last good copy, and is told once', async (_, bad, problem) => {
  const warnings = watchWarnings();
  const { source, nextHour, statusOf, feed } = await loaded(A, { timeout: '2s' });
  source.answer = bad;
  await nextHour();
  await nextHour();
  expect(await statusOf(A, B)).toEqual([403, 200]);
  expect(await feed()).toMatchObject({
    status: 'failing',
    problem: expect.stringContaining(problem),
    refreshedAt: START,
  });
  expect(warnings()).toEqual([expect.stringContaining(problem)]);
  source.answer = undefined;
  await nextHour();
  expect(await feed()).toMatchObject({ status: 'ok', problem: undefined, entries: 1 });
});

test('a failure is tried again sooner than `every`, and then less and less often', async () => {
  watchWarnings();
  const { source, nextHour, clock, catchUp } = await loaded(A);
  source.answer = answer(500, '');
  await nextHour();
  const counts = [];
  for (let minute = 1; minute <= 5; minute++) {
    clock.now += 60_000;
    await catchUp();
    counts.push(source.requests.length - 2);
  }
  expect(counts).toEqual([1, 1, 1, 1, 2]);
});

test.each([
  [{ list: 'allowlist' }, 'failing'],
  [{ list: 'allowlist', maxPercent: 2 }, 'ok'],
  [{}, 'ok'],
])('1.6%% of the internet with %j is %s', async (options, status) => {
  watchWarnings();
  expect(await (await loaded('20.0.0.0/6', options)).feed()).toMatchObject({ status });
});

test('private networks, trusted proxies and keys are skipped, and bogons are no part of the internet', async () => {
  const text = `0.0.0.0/8\n10.0.0.0/8\n127.0.0.0/8\n224.0.0.0/3\n198.51.100.0/24\n${A}\nmallory`;
  const { statusOf, feed } = await loaded(text, {}, { trustedProxies: '198.51.100.7' });
  expect(await statusOf('10.1.1.1', '127.0.0.1', '198.51.100.8', A)).toEqual([200, 200, 200, 403]);
  expect(await feed()).toMatchObject({ status: 'ok', entries: 2, skipped: 5 });
});

test.each([
  ['gzip', answer(200, gzipSync(B), gzipped)],
  ['Brotli', answer(200, brotliCompressSync(B), { 'content-encoding': 'br' })],
  ['a .gz file', answer(200, gzipSync(B))],
])('%s is unpacked', async (_, compressed) => {
  const { source, nextHour, statusOf } = await loaded(A);
  source.answer = compressed;
  await nextHour();
  expect(await statusOf(A, B)).toEqual([200, 403]);
});

test('Last-Modified is sent back', async () => {
  const { source, nextHour } = await loaded(A);
  source.answer = answer(200, B, { 'last-modified': new Date(START).toUTCString() });
  await nextHour();
  await nextHour();
  expect(source.requests.at(-1).headers['if-modified-since']).toBe(new Date(START).toUTCString());
});

test(`a URL's secrets go to its own server, and nowhere else`, async () => {
  const warnings = watchWarnings();
  const [clock, source, mirror] = [manualClock(), await startSource(''), await startSource(A)];
  const url = `${source.url.replace('//', '//user:s3cret@')}/s3cret?key=s3cret`;
  const { api, catchUp, store, statusOf } = following(memoryStore({ clock }), [{ name: 'paid', url, every: '1h' }]);
  source.answer = answer(302, '', { location: mirror.url });
  await catchUp();
  expect(await statusOf(A)).toEqual([403]);
  expect(source.requests[0]).toMatchObject({
    url: '/list/s3cret?key=s3cret',
    headers: { authorization: `Basic ${btoa('user:s3cret')}` },
  });
  expect(mirror.requests[0].headers.authorization).toBeUndefined();

  source.answer = answer(200, 'The key s3cret has expired');
  clock.now += HOUR;
  await catchUp();
  const [page] = await store.engine.pages.read(['feeds']);
  expect(warnings()).toHaveLength(1);
  expect(JSON.stringify([warnings(), [...page], await api.feeds()])).not.toContain('s3cret');
});

test('a file is followed, and outlasts its absence', async () => {
  watchWarnings();
  const [clock, file] = [manualClock(), join(scratchFolder(), 'list.txt')];
  const { catchUp, statusOf, feed } = following(memoryStore({ clock }), [{ name: 'own', file }]);
  await catchUp();
  expect(await feed()).toMatchObject({ status: 'failing', problem: 'the file cannot be read (ENOENT)' });
  for (const [text, statuses] of [
    [A, [403, 200]],
    [`${B}\n`, [200, 403]],
  ] as const) {
    writeFileSync(file, text);
    clock.now += 60_000;
    await catchUp();
    expect(await statusOf(A, B)).toEqual(statuses);
  }
});

test('a state file keeps a feed over a restart, unless it is gone from the config', async () => {
  const [source, stateFile] = [await startSource(A), join(scratchFolder(), 'state')];
  const statuses = [];
  for (const feeds of [[{ name: 'drop', url: source.url }], [{ name: 'drop', url: source.url }], []]) {
    const { catchUp, statusOf, store } = following(memoryStore({ stateFile }), feeds);
    statuses.push(...(await statusOf(A)));
    await catchUp();
    statuses.push(...(await statusOf(A)));
    await store.close();
  }
  expect([statuses, source.requests.length]).toEqual([[200, 403, 403, 403, 403, 200], 1]);
});
