// An import's entry shares its place with whatever was listed there already. The entry shows the terms that are in
// force and keeps the others as `covered`, so that a batch can be taken out again without a trace.
import type { Entry, EntryPlace, EntryTerms } from './lists.ts';

/** A list that is imported every day must not grow its entries. An operator's or a rule's terms are always kept. */
const MAX_COVERED_BATCHES = 4;

/** What a batch asks for at one place. */
export interface Addition extends EntryPlace {
  readonly batch: string;
  readonly since: number;
  readonly until: number;
  readonly reason: string | undefined;
}

/** `kept` leaves an entry in force that lasts at least as long. */
export type Effect = 'added' | 'changed' | 'kept';

function termsOf({ until, keepUntil, reason, rule, offences, batch }: EntryTerms): EntryTerms {
  return { until, keepUntil, reason, rule, offences, batch };
}

/** The start moves on with every change, as the stores tell the later of two versions by it. */
function entryWith(place: EntryPlace, since: number, [terms, ...covered]: readonly EntryTerms[]): Entry {
  const { list, scope, kind, subject } = place;
  const { until, keepUntil, reason, rule, offences, batch } = terms;
  const entry = { list, scope, kind, subject, since, until, keepUntil, reason, rule, offences, batch };
  return covered.length > 0 ? { ...entry, covered } : entry;
}

/** The one in force first. Of an entry that has ended or been lifted, only its history of offences is left. */
function allTerms(entry: Entry, now: number): EntryTerms[] {
  if (entry.until > now) return [termsOf(entry), ...(entry.covered ?? []).filter((each) => each.keepUntil > now)];
  return entry.keepUntil > now ? [{ ...termsOf(entry), batch: undefined }] : [];
}

/** Puts terms behind the ones in force, and behind any others that last longer. */
function covering(terms: readonly EntryTerms[], added: EntryTerms): EntryTerms[] {
  return terms.toSpliced(Math.max(1, terms.findLastIndex(({ until }) => until > added.until) + 1), 0, added);
}

export function belongsTo({ batch, covered }: Entry, id: string): boolean {
  return batch === id || (covered?.some((terms) => terms.batch === id) ?? false);
}

export function effectOf(current: Entry | undefined, { since, until }: Addition, replaces: boolean): Effect {
  if (!current || current.until <= since) return 'added';
  return replaces || until > current.until ? 'changed' : 'kept';
}

/** The entry once the batch is added. Unless it `replaces`, no term is shortened and no reason erased. */
export function withBatch(current: Entry | undefined, addition: Addition, replaces: boolean): Entry {
  const { batch, since, until } = addition;
  const own = { until, keepUntil: until, reason: addition.reason, offences: current?.offences, batch };
  if (!current) return entryWith(addition, since, [own]);
  const effect = effectOf(current, addition, replaces);
  if (belongsTo(current, batch) || (effect === 'kept' && current.batch === undefined)) return current;

  const former = allTerms(current, since);
  const keepsReason = effect === 'changed' && !replaces && current.rule === undefined;
  const reason = own.reason ?? (keepsReason ? current.reason : undefined);
  const terms = effect === 'kept' ? covering(former, own) : [{ ...own, reason }, ...former];
  const others = terms.slice(1).filter((each) => each.batch !== undefined && each.batch !== batch);
  const dropped = others.slice(MAX_COVERED_BATCHES);
  return entryWith(
    addition,
    effect === 'kept' ? current.since + 1 : Math.max(since, current.since + 1),
    terms.filter((each) => !dropped.includes(each)),
  );
}

/** An import's entry, which now also holds an operator's shorter one for when the import is removed. */
export function withCovered(current: Entry, added: Entry): Entry {
  const former = allTerms(current, added.since);
  const isOutlasted = former.some(({ batch, until }) => batch === undefined && until >= added.until);
  const ofBatches = former.filter(({ batch }) => batch !== undefined);
  const [first, ...covered] = isOutlasted ? former : covering(ofBatches, termsOf(added));
  return entryWith(current, current.since + 1, [{ ...first, reason: first.reason ?? added.reason }, ...covered]);
}

/** The entry as it would be had the batch never been imported. */
export function withoutBatch(current: Entry | undefined, batch: string, now: number): Entry | undefined {
  if (!current || !belongsTo(current, batch)) return current;
  const terms = allTerms(current, now).filter((each) => each.batch !== batch);
  // An automatic ban that has ended is only history, and must not hide terms that still hold.
  terms.sort((a, b) => Number(b.until > now) - Number(a.until > now));
  return terms.length > 0 ? entryWith(current, current.since + 1, terms) : undefined;
}
