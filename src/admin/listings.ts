import { parseRange } from '../common/address.ts';
import { inField } from '../common/errors.ts';
import { digest } from '../common/keys.ts';
import { forEachInSlices } from '../common/slices.ts';
import { checkOptions, readInteger, readText } from '../common/values.ts';
import type { Engine } from '../engine/engine.ts';
import { type Entry, type ListName, MAX_ENTRIES } from '../engine/lists/lists.ts';
import { findEntries } from '../engine/lists/revise.ts';
import type { Listing, ListQuery, Page, Quota, StoredPlan } from './api.ts';
import { entriesAbout, listingHasText, listingOf } from './entries.ts';
import type { KnownRule } from './fleet.ts';
import { newestFirst } from './newest-first.ts';
import { type StoredCounts, storedPlans, storedQuotas } from './stored-counts.ts';

export type List = 'ban' | 'allow';

const DEFAULT_PAGE_SIZE = 100;
const MAX_SEARCH_LENGTH = 2000;

/** The newest first. `finds` is given the search in lower case. */
async function pageOf<T>(
  entries: Entry[],
  query: ListQuery,
  finds: (entry: Entry, search: string) => boolean,
  view: (entry: Entry) => T,
): Promise<Omit<Page<T>, 'now'>> {
  checkOptions(query, ['search', 'offset', 'limit']);
  const offset = inField('offset', () => readInteger(query.offset ?? 0, 0, MAX_ENTRIES));
  const limit = inField('limit', () => readInteger(query.limit ?? DEFAULT_PAGE_SIZE, 1, MAX_ENTRIES));
  let found = entries;
  if (query.search) {
    const search = inField('search', () => readText(query.search, MAX_SEARCH_LENGTH));
    const [lower, hidden] = [search.toLowerCase(), digest(search)];
    const named = ({ subject }: Entry): boolean => subject === hidden || subject.toLowerCase().includes(lower);
    found = [];
    await forEachInSlices(entries, (entry) => (named(entry) || finds(entry, lower)) && found.push(entry));
  }
  const newest = await newestFirst(found, offset, limit);
  return { total: found.length, entries: newest.map(view) };
}

/** A search finds text in the key, the reason or the origin, and for an address the ranges that hold it. */
export async function listingPage(engine: Engine, list: List, query: ListQuery): Promise<Page<Listing>> {
  await engine.listStore.sync();
  const now = engine.now();
  const entries = await findEntries(engine, (entry) => entry.list === list && entry.until > now);
  const subject = String(query.search);
  const around = new Set(parseRange(subject) && entriesAbout(engine.lists, list, [{ kind: 'address', subject }], now));
  const finds = (entry: Entry, search: string): boolean => around.has(entry) || listingHasText(entry, search);
  return { now, ...(await pageOf(entries, query, finds, listingOf)) };
}

function inForceAt(engine: Engine, list: ListName, scopes: Iterable<string>): Entry[] {
  const now = engine.now();
  const entries = [...scopes].flatMap((scope) => engine.lists.scoped(list, scope)?.keyEntries() ?? []);
  return entries.filter(({ until }) => until > now);
}

async function countsPage<Row>(
  engine: Engine,
  { list, scopes, rowOf, hasText }: StoredCounts<Row>,
  query: ListQuery,
): Promise<Page<Row>> {
  return { now: engine.now(), ...(await pageOf(inForceAt(engine, list, scopes), query, hasText, rowOf)) };
}

export async function quotaPage(engine: Engine, rules: readonly KnownRule[], query: ListQuery): Promise<Page<Quota>> {
  await engine.listStore.sync();
  return countsPage(engine, storedQuotas(engine.lists, rules), query);
}

export async function planPage(
  engine: Engine,
  rules: readonly KnownRule[],
  query: ListQuery,
): Promise<Page<StoredPlan>> {
  await engine.listStore.sync();
  return countsPage(engine, storedPlans(engine.lists, rules), query);
}
