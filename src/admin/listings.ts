import { parseRange } from '../common/address.ts';
import { inField } from '../common/errors.ts';
import { digest } from '../common/keys.ts';
import { checkOptions, readInteger, readText } from '../common/values.ts';
import { forEachInSlices } from '../common/slices.ts';
import type { Engine } from '../engine/engine.ts';
import { ListEditor, type Subject, toListing } from '../engine/lists/list-editor.ts';
import { belongsTo } from '../engine/lists/batches.ts';
import { type Entry, type ListName, MAX_ENTRIES } from '../engine/lists/lists.ts';
import { findEntries } from '../engine/lists/revise.ts';
import { type Limit, POLICY_SCOPE, type Rule } from '../engine/rule.ts';
import { planNamed } from '../options/plans.ts';
import type { Listing, ListQuery, Page, Quota, StoredPlan } from './api.ts';
import type { KnownRule } from './fleet.ts';
import { newestFirst } from './newest-first.ts';
import { kindOf } from './targets.ts';

export type List = 'ban' | 'allow';

const DEFAULT_PAGE_SIZE = 100;
const MAX_SEARCH_LENGTH = 2000;

export function editorOf(engine: Engine, list: List): ListEditor {
  return new ListEditor(engine, list, POLICY_SCOPE);
}

/** The entries in force that hold any of `subjects`, by name or as a range around it. The lists must be in sync. */
export function entriesHolding(engine: Engine, list: List, subjects: readonly Subject[]): Entry[] {
  const found = new Set<Entry | undefined>();
  const own = engine.lists.scopesUnder(list, POLICY_SCOPE).map((scope) => engine.lists.scoped(list, scope)!);
  for (const scoped of [...own, ...engine.lists.feeds(list)]) {
    for (const { kind, subject } of subjects) {
      const range = kind === 'address' ? parseRange(subject) : undefined;
      if (!range) found.add(scoped.keys.get(subject)).add(scoped.keys.get(digest(subject)));
      else {
        scoped.ranges.find(range.base, (_, entry) => {
          if (parseRange(entry.subject)!.bits <= range.bits) found.add(entry);
          return entry;
        });
      }
    }
  }
  const now = engine.now();
  return [...found].filter((entry): entry is Entry => entry !== undefined && entry.until > now);
}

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

/** The policies' entries in force, with those of the feeds. */
async function listedEntries(engine: Engine, list: List): Promise<Entry[]> {
  await engine.listStore.sync();
  const now = engine.now();
  const scopes = new Set(engine.lists.scopesUnder(list, POLICY_SCOPE));
  return findEntries(
    engine,
    (entry) => entry.list === list && entry.until > now && (entry.feed !== undefined || scopes.has(entry.scope)),
  );
}

/** Whether the search names the entry's feed, or an import that lists it. */
function isFromSource(entry: Entry, search: string): boolean {
  if (entry.feed !== undefined) return `feed ${entry.feed.toLowerCase()}`.includes(search);
  return belongsTo(entry, search);
}

/** A search finds text in the key, the reason or the origin, and for an address the ranges that hold it. */
export async function listingPage(engine: Engine, list: List, query: ListQuery): Promise<Page<Listing>> {
  const entries = await listedEntries(engine, list);
  const subject = String(query.search);
  const around = new Set(parseRange(subject) && entriesHolding(engine, list, [{ kind: 'address', subject }]));
  const finds = (entry: Entry, search: string): boolean =>
    around.has(entry) ||
    isFromSource(entry, search) ||
    (entry.feed === undefined && search === (entry.rule === undefined ? 'manual' : 'automatic')) ||
    Boolean(entry.reason?.toLowerCase().includes(search) || entry.rule?.toLowerCase().includes(search));
  return { now: engine.now(), ...(await pageOf(entries, query, finds, toListing)) };
}

function inForceAt(engine: Engine, list: ListName, scopes: Iterable<string>): Entry[] {
  const now = engine.now();
  const entries = [...scopes].flatMap((scope) => [...(engine.lists.scoped(list, scope)?.keys.values() ?? [])]);
  return entries.filter(({ until }) => until > now);
}

function timesOf({ since, until }: Entry): { since: number; until?: number } {
  return { since, ...(until < Infinity && { until }) };
}

type QuotaPlace = { rule: string; counting: Rule; limit: Limit; isForAll: boolean };

/** What each scope of the rules' quotas stands for. */
function quotaPlaces(rules: readonly KnownRule[]): Map<string, QuotaPlace> {
  const places = new Map<string, QuotaPlace>();
  for (const { rule } of rules) {
    for (const counting of rule.engineRules) {
      for (const limit of counting.limits) {
        const place = { rule: rule.name, counting, limit };
        for (const scope of limit.quotaScopes) places.set(scope, { ...place, isForAll: false });
        // Requests without a key get the same quota for all, which is listed once.
        if (counting !== rule.byKey) continue;
        for (const scope of limit.quotaForAllScopes) places.set(scope, { ...place, isForAll: true });
      }
    }
  }
  return places;
}

function toQuota(entry: Entry, { rule, counting, limit, isForAll }: QuotaPlace): Quota {
  const { subject: key, quota } = entry;
  const whom = { key, kind: kindOf(counting, key), ...(isForAll && { isForAll }) };
  return { ...whom, rule, limit: limit.name, quota: quota!, ...timesOf(entry) };
}

export async function quotaPage(engine: Engine, rules: readonly KnownRule[], query: ListQuery): Promise<Page<Quota>> {
  await engine.listStore.sync();
  const places = quotaPlaces(rules);
  const finds = ({ scope }: Entry, search: string): boolean => places.get(scope)!.rule.toLowerCase().includes(search);
  const view = (entry: Entry): Quota => toQuota(entry, places.get(entry.scope)!);
  return { now: engine.now(), ...(await pageOf(inForceAt(engine, 'quota', places.keys()), query, finds, view)) };
}

/** The lists must be in sync. */
export function quotasForAll(engine: Engine, rules: readonly KnownRule[]): Quota[] {
  const places = quotaPlaces(rules);
  const scopes = [...places.keys()].filter((scope) => places.get(scope)!.isForAll);
  return inForceAt(engine, 'quota', scopes).map((entry) => toQuota(entry, places.get(entry.scope)!));
}

/** A search finds text in the key, the plan or the name of a rule that it applies to. */
export async function planPage(
  engine: Engine,
  rules: readonly KnownRule[],
  query: ListQuery,
): Promise<Page<StoredPlan>> {
  await engine.listStore.sync();
  const readers = new Map<string, { name: string; counting: Rule }[]>();
  for (const { rule } of rules) {
    for (const counting of rule.engineRules) {
      for (const scope of counting.planScopes)
        readers.set(scope, [...(readers.get(scope) ?? []), { name: rule.name, counting }]);
    }
  }
  const rulesOf = ({ scope, plan }: Entry): string[] =>
    readers
      .get(scope)!
      .filter(({ counting }) => planNamed(counting.plans, plan))
      .map(({ name }) => name);
  const finds = (entry: Entry, search: string): boolean =>
    [String(entry.plan), ...rulesOf(entry)].some((name) => name.toLowerCase().includes(search));
  const view = (entry: Entry): StoredPlan => {
    const { subject: key, scope, plan, anchor } = entry;
    const [{ name, counting }] = readers.get(scope)!;
    return {
      key,
      kind: kindOf(counting, key),
      plan: plan!,
      ...(counting.ownPlanScopes.includes(scope) && { rule: name }),
      rules: [...new Set(rulesOf(entry))],
      ...(anchor !== undefined && { anchor }),
      ...timesOf(entry),
    };
  };
  return { now: engine.now(), ...(await pageOf(inForceAt(engine, 'plan', readers.keys()), query, finds, view)) };
}
