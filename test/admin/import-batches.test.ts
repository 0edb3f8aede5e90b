import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { followBatch } from '../../src/admin/import-progress.ts';
import { batchName, batchStatus } from '../../src/admin/import-wording.ts';
import { newestFirst } from '../../src/admin/newest-first.ts';
import { withBatch, withCovered, withoutBatch } from '../../src/engine/lists/batches.ts';
import { MAX_ENTRIES } from '../../src/engine/lists/lists.ts';
import { memoryStore } from '../../src/index.ts';
import { ownRedis } from '../support/faults.ts';
import { addressLines } from '../support/lists.ts';
import { eventually, scratchFolder, serve, weirgate } from '../support/server.ts';
import { manualClock, openRedis, START, stores, uniquePrefix } from '../support/stores.ts';
import { governed, TOKEN } from './support.ts';

const HOUR = 3_600_000;
const rules = [{ name: 'api', limit: '9/1h' }];

/** Each ban's hours and reason, by its key. */
async function bansOf(api) {
  const { entries } = await api.bans({});
  return Object.fromEntries(
    entries.map(({ key, until = Infinity, reason }) => [key, [(until - START) / HOUR, reason]]),
  );
}

describe.each(stores)('on %s', (_, open) => {
  function setUp(options = {}) {
    const clock = manualClock();
    const store = open(clock);
    return { clock, store, ...governed(store, { rules, ...options }) };
  }

  test('a dry run tells what the import then does, and changes nothing', async () => {
    const { api, store } = setUp();
    await api.ban({ subject: '192.0.2.1' });
    await api.ban({ subject: '192.0.2.2', for: '1h' });
    const input = { text: '192.0.2.1\n192.0.2.2\nmallory\n10.0.0.1\nN/A\n192.0.2.3', for: '2h' };
    const preview = await api.import({ ...input, dryRun: true });
    expect(preview).toMatchObject({
      imported: 5,
      keyLines: [3, 5],
      firstKeys: ['mallory', 'N/A'],
      kept: 1,
      changed: 1,
    });
    expect([preview.batch, store.engine.lists.entries.size, (await api.imports()).imports]).toEqual([undefined, 2, []]);
    expect(await api.import(input)).toEqual({ ...preview, batch: expect.any(String) });
  });

  test.each([
    [false, { '192.0.2.1': [Infinity, 'fraud'], '192.0.2.2': [2, 'spam'], '192.0.2.3': [2, undefined] }],
    [true, { '192.0.2.1': [2, undefined], '192.0.2.2': [2, undefined], '192.0.2.3': [2, undefined] }],
  ])('with replace: %s, and removing the import puts back what was there', async (replace, expected) => {
    const { api } = setUp();
    await api.ban({ subject: '192.0.2.1', reason: 'fraud' });
    await api.ban({ subject: '192.0.2.2', for: '1h', reason: 'spam' });
    const before = await bansOf(api);
    const { batch } = await api.import({ text: '192.0.2.1\n192.0.2.2\n192.0.2.3', for: '2h', replace });
    expect(await bansOf(api)).toEqual(expected);
    expect(await api.removeImport({ id: batch })).toMatchObject({ status: 'removed', entries: 0 });
    expect(await bansOf(api)).toEqual(before);
  });

  test('removing an import brings back no ban that has ended or been lifted, and leaves a later one', async () => {
    const { api, clock } = setUp();
    await api.ban({ subject: '192.0.2.1', for: '1h' });
    await api.ban({ subject: '192.0.2.2', for: '3h' });
    const { batch } = await api.import({ text: '192.0.2.1\n192.0.2.2\n192.0.2.3', for: '4h' });
    clock.now += 2 * HOUR;
    await api.unban({ subject: '192.0.2.2' });
    await api.ban({ subject: '192.0.2.3', reason: 'later' });
    await api.removeImport({ id: batch });
    expect(await bansOf(api)).toEqual({ '192.0.2.3': [Infinity, 'later'] });
  });

  test(`a rule's ban comes back after an import, unless it was lifted meanwhile`, async () => {
    const { api, send } = setUp({
      rules: [{ name: 'api', limit: '1/1h', ban: { after: 1, within: '1m', for: '1h' } }],
    });
    for (const peer of ['192.0.2.1', '192.0.2.2']) for (const path of ['/', '/']) await send(path, peer);
    const { batch } = await api.import({ text: '192.0.2.1\n192.0.2.2' });
    await api.unban({ subject: '192.0.2.2' });
    expect((await api.imports()).imports).toMatchObject([{ entries: 1 }]);
    await api.removeImport({ id: batch });
    expect((await api.bans({})).entries).toMatchObject([{ key: '192.0.2.1', rule: 'api', until: START + HOUR }]);
  });

  test(`an operator's shorter ban holds again once the import is removed`, async () => {
    const { api } = setUp();
    const { batch } = await api.import({ text: '192.0.2.1' });
    await api.ban({ subject: '192.0.2.1', for: '1h', reason: 'own' });
    await api.removeImport({ id: batch });
    expect(await bansOf(api)).toEqual({ '192.0.2.1': [1, 'own'] });
  });

  test.each([0, 1])('of two imports that overlap, number %i can go and leave the other whole', async (going) => {
    const { api } = setUp();
    const texts = ['192.0.2.1\n192.0.2.2', '192.0.2.2\n192.0.2.3'];
    const ids = [];
    for (const text of texts) ids.push((await api.import({ text })).batch);
    expect((await api.bans({ search: ids[going] })).total).toBe(2);
    await api.removeImport({ id: ids[going] });
    expect(Object.keys(await bansOf(api)).sort()).toEqual(texts[1 - going].split('\n'));
    await api.removeImport({ id: ids[1 - going] });
    expect(await bansOf(api)).toEqual({});
  });

  test('a list that is imported every day does not grow its entries', async () => {
    const { api, store } = setUp();
    for (let day = 0; day < 12; day++) await api.import({ text: '192.0.2.1' });
    expect([...store.engine.lists.entries.values()].map(({ covered }) => covered.length)).toEqual([5]);
  });

  test('a large file is read on a thread, tells its progress, and is removed again', async () => {
    const { api, send } = setUp();
    const text = addressLines(5000);
    await expect(api.import({ text: `${text}\n192.0.2.300` })).rejects.toThrow('line 5001');
    const { batch } = await api.import({ text, name: 'large.txt', background: true });
    expect((await api.imports({ id: batch })).imports).toMatchObject([{ status: 'importing', total: 5000 }]);
    expect(await followBatch(api, batch, () => {})).toMatchObject({ name: 'large.txt', done: 5000, entries: 5000 });
    expect(await send('/', '20.0.19.135')).toBe(403);
    await api.removeImport({ id: batch });
    expect([await send('/', '20.0.19.135'), (await api.bans({})).total]).toEqual([200, 0]);
    await expect(api.removeImport({ id: 'unknown' })).rejects.toThrow(`there is no import 'unknown'`);
  });

  test('a file for which there is no room is refused whole', async () => {
    const { api, store } = setUp();
    store.engine.lists.entries.size = MAX_ENTRIES - 500;
    await expect(api.import({ text: addressLines(501) })).rejects.toMatchObject({ code: 'LIST_FULL' });
    expect((await api.bans({})).total).toBe(0);
  });
});

test(`an operator's shorter ban outlives the import that covered it`, () => {
  const place = { list: 'ban', scope: 'http', kind: 'address', subject: '192.0.2.1' } as const;
  const imported = withBatch(undefined, { ...place, batch: 'a', since: 1, until: Infinity, reason: 'list' }, false);
  const both = withCovered(imported, { ...place, since: 2, until: 50, keepUntil: 50, reason: 'own' });
  expect(both).toMatchObject({ until: Infinity, reason: 'list', batch: 'a' });
  expect(withoutBatch(both, 'a', 3)).toMatchObject({ until: 50, reason: 'own', batch: undefined });
});

test('a state file keeps an import, and what it replaced', async () => {
  const options = { stateFile: join(scratchFolder(), 'state'), clock: manualClock() };
  const first = memoryStore(options);
  const { api } = governed(first, { rules });
  await api.ban({ subject: '192.0.2.1', reason: 'fraud' });
  const { batch: id } = await api.import({ text: '192.0.2.1\n192.0.2.2', name: 'list.txt', for: '1h', replace: true });
  await first.close();
  const second = memoryStore(options);
  const restarted = governed(second, { rules }).api;
  expect(await restarted.removeImport({ id })).toMatchObject({ name: 'list.txt', total: 2 });
  expect(await bansOf(restarted)).toEqual({ '192.0.2.1': [Infinity, 'fraud'] });
  await second.close();
});

test('a page is the one that sorting gives', async () => {
  const entries = fc.array(fc.record({ since: fc.nat(8), feed: fc.constantFrom(undefined, 'f') }), { size: 'medium' });
  await fc.assert(
    fc.asyncProperty(entries, fc.nat(60), fc.integer({ min: 1, max: 30 }), async (some, offset, limit) => {
      const all = some.map((entry, index) => ({ ...entry, index }));
      const sorted = all.toSorted((a, b) => Number(!b.feed) - Number(!a.feed) || b.since - a.since);
      expect(await newestFirst(all, offset, limit)).toEqual(sorted.slice(offset, offset + limit));
    }),
  );
});

describe('beside other processes', () => {
  test('a ban that is made while a slice is on its way is not overwritten', async () => {
    const prefix = uniquePrefix();
    const store = openRedis({ prefix });
    const [{ api }, other] = [governed(store, { rules }), governed(openRedis({ prefix }), { rules })];
    await api.ban({ subject: '192.0.2.2', for: '1m' });
    const { listStore } = store.engine;
    const revise = listStore.revise.bind(listStore);
    vi.spyOn(listStore, 'revise').mockImplementationOnce(async (revisions) => {
      for (const subject of ['192.0.2.1', '192.0.2.2']) await other.api.ban({ subject, reason: 'fraud' });
      return revise(revisions);
    });
    await api.import({ text: '192.0.2.1\n192.0.2.2', for: '1h' });
    expect(Object.values(await bansOf(other.api))).toEqual([1, 2].map(() => [Infinity, 'fraud']));
  });

  async function importThroughPause() {
    const [redis, clock] = [await ownRedis(), manualClock()];
    const store = openRedis({ url: redis.url, prefix: 'paused', timeout: '300ms', clock });
    const { api } = governed(store, { rules });
    await eventually(() => store.ready());
    const { batch: id } = await api.import({ text: addressLines(20_000), background: true });
    redis.freeze();
    await eventually(async () => expect((await api.imports({ id })).imports[0].problem).toContain('Redis at'));
    const observer = () => governed(openRedis({ url: redis.url, prefix: 'paused', clock }), { rules }).api;
    return { redis, clock, store, api, id, observer };
  }

  test('an import waits while Redis pauses, and then ends whole', async () => {
    const { redis, api, id, observer } = await importThroughPause();
    redis.thaw();
    expect(await followBatch(api, id, () => {})).toMatchObject({ status: 'imported', done: 20_000 });
    await eventually(async () =>
      expect((await observer().imports()).imports).toMatchObject([{ status: 'imported', entries: 20_000 }]),
    );
  });

  test('one that has to give up says how far it came, and can be removed', async () => {
    const { redis, clock, store, api, id, observer } = await importThroughPause();
    clock.now += 61_000;
    await expect(followBatch(api, id, () => {})).rejects.toThrow(
      /stopped after at least [\d,]+ of 20,000 entries: Redis/,
    );
    redis.thaw();
    await eventually(() => store.ready());
    const other = observer();
    const [{ status, entries }] = (await other.imports()).imports;
    expect([status, entries]).toEqual(['stopped', (await other.bans({})).total]);
    await other.removeImport({ id });
    expect((await other.bans({})).total).toBe(0);
  });

  test('one whose process closes is reported as stopped', async () => {
    const prefix = uniquePrefix();
    const store = openRedis({ prefix });
    const { batch: id } = await governed(store, { rules }).api.import({ text: addressLines(20_000), background: true });
    await store.close();
    const [batch] = (await governed(openRedis({ prefix }), { rules }).api.imports({ id })).imports;
    expect(batch).toMatchObject({ status: 'stopped', problem: 'the process was stopped', entries: batch.done });
  });

  test('an import can still be removed after Redis has lost its data', async () => {
    const redis = await ownRedis();
    const { api } = governed(openRedis({ url: redis.url }), { rules });
    const { batch: id } = await api.import({ text: addressLines(10) });
    await redis.call('flushall');
    const [batch] = (await api.imports()).imports;
    expect(batch).toMatchObject({ id, entries: 10 });
    expect([batchName(batch, '-'), batchStatus(batch)]).toEqual([
      '(name lost)',
      'in force; the store has lost its record',
    ]);
    await api.removeImport({ id });
    expect((await api.bans({})).total).toBe(0);
  });
});

test('an import cannot be removed while it runs', async () => {
  const { api } = governed(memoryStore(), { rules });
  const { batch: id } = await api.import({ text: addressLines(5000), background: true });
  await expect(api.removeImport({ id })).rejects.toThrow('is still importing');
});

test('the commands preview, import, list and remove', async () => {
  const { urls } = await serve({ admin: { listen: 0, token: TOKEN }, rules });
  const cwd = scratchFolder({ 'list.txt': '192.0.2.1\nN/A\n' });
  const run = (...args) => weirgate([...args, '--url', urls.admin, '--token', TOKEN], { cwd }).result();
  expect((await run('import', 'list.txt', '--dry-run')).stdout).toBe(
    'Would import 1 address or range and 1 key (N/A). Nothing has been changed.\n' +
      'Line 2 is not an address, and is taken for a key.\n',
  );
  expect((await run('imports')).stdout).toBe('Nothing has been imported.\n');
  const { batch } = JSON.parse((await run('import', 'list.txt', '--json')).stdout);
  expect((await run('imports')).stdout).toMatch(new RegExp(`^${batch} +list.txt +bans .* 2 +imported$`, 'm'));
  expect(await run('imports', '--remove')).toMatchObject({ code: 1 });
  expect((await run('imports', batch, '--remove')).stdout).toBe(`Removed import ${batch}, which had 2 entries.\n`);
  expect((await run('bans')).stdout).toBe('Nobody is banned.\n');
});
