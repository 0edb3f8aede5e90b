import { parseRange } from '../../common/address.ts';
import { Cursor } from '../../common/cursor.ts';
import { WeirgateError } from '../../common/errors.ts';
import { KeyIndex, NO_SLOT } from '../../common/key-index.ts';
import { digest, isDigest } from '../../common/keys.ts';
import { RangeMap } from '../../common/range-map.ts';
import { SegmentedMap } from '../../common/segmented-map.ts';

export type ListName = 'ban' | 'allow' | 'quota' | 'plan' | 'pause';

/** The most entries that a store holds. */
export const MAX_ENTRIES = 1_000_000;

/** Automatic bans stop here, which leaves room for operators. Those that have ended make way for new ones. */
const MAX_AUTOMATIC = 500_000;
/** How many entries are searched for an ended ban. */
const SEARCH_STEPS = 64;
/** A ban that makes way is kept for this long, so that other processes hear of its removal. */
const REMOVAL_DELAY_MS = 5000;

export interface EntryPlace {
  readonly list: ListName;
  /** Whom the entry binds: a limiter, the policies, one kind of key in them, one rule, or for a quota one limit. */
  readonly scope: string;
  /** Kept apart so that a client cannot get an address banned by sending it as its key. */
  readonly kind: 'key' | 'address';
  readonly subject: string;
}

/** A ban, an allowance, a pause, a quota or a key's plan. Times are epoch milliseconds on the store's clock. */
export interface Entry extends EntryPlace {
  readonly since: number;
  /** Infinity until lifted. */
  readonly until: number;
  /** An automatic ban is remembered after it has ended, so that the next can be longer. */
  readonly keepUntil: number;
  readonly reason?: string;
  /** For an automatic ban: the rule that made it, and how many bans in a row this one makes. */
  readonly rule?: string;
  readonly offences?: number;
  readonly quota?: number;
  /** For a plan: its name, and the key's billing date. */
  readonly plan?: string;
  readonly anchor?: string | number;
  /** The feed that lists it. Its scope is then that feed's own. */
  readonly feed?: string;
  /** The import that made it, and the other terms at this place, which hold again if that import is removed. */
  readonly batch?: string;
  readonly covered?: readonly EntryTerms[];
}

/** What an operator, a rule or an import has asked for at one place. */
export type EntryTerms = Pick<Entry, 'until' | 'keepUntil' | 'reason' | 'rule' | 'offences' | 'batch'>;

/** JSON writes Infinity as null. */
export function withEndlessTimes<T extends EntryTerms & Pick<Entry, 'covered'>>(read: T): T {
  const times = { until: read.until ?? Infinity, keepUntil: read.keepUntil ?? Infinity };
  return read.covered ? { ...read, ...times, covered: read.covered.map(withEndlessTimes) } : { ...read, ...times };
}

const FEED_SCOPE = 'feed:';

/** It binds the policies, but is not under their scope, so no operator's change can reach into it. */
export function feedScope(name: string): string {
  return FEED_SCOPE + name;
}

export function feedOfScope(scope: string): string | undefined {
  return scope.startsWith(FEED_SCOPE) ? scope.slice(FEED_SCOPE.length) : undefined;
}

export function entryId({ list, scope, kind, subject }: EntryPlace): string {
  return JSON.stringify([list, scope, kind, subject]);
}

export function inForce(entry: Entry | undefined, now: number): Entry | undefined {
  return entry && entry.until > now ? entry : undefined;
}

export function longerLasting(kept: Entry | undefined, found: Entry): Entry {
  return kept && kept.until >= found.until ? kept : found;
}

/** The entries of one list in one scope. */
export class ScopedList {
  readonly keys = new KeyIndex();
  readonly ranges = new RangeMap<Entry>();
  /** By the slot of their key. */
  private readonly entries: (Entry | undefined)[] = [undefined];
  private digests = 0;

  constructor(readonly feed: string | undefined) {}

  put(entry: Entry): void {
    if (entry.kind === 'address') return this.ranges.set(parseRange(entry.subject)!, entry);
    const slot = this.keys.find(entry.subject);
    if (slot === NO_SLOT && isDigest(entry.subject)) this.digests++;
    this.entries[slot || this.keys.add(entry.subject)] = entry;
  }

  delete(entry: Entry): void {
    if (entry.kind === 'address') return this.ranges.delete(parseRange(entry.subject)!);
    const slot = this.keys.find(entry.subject);
    if (slot === NO_SLOT) return;
    this.keys.delete(slot);
    this.entries[slot] = undefined;
    if (isDigest(entry.subject)) this.digests--;
  }

  /** The entry for exactly this spelling of a key. */
  named(key: string): Entry | undefined {
    return this.entries[this.keys.find(key)];
  }

  keyEntries(): Entry[] {
    return this.entries.filter((entry) => entry !== undefined);
  }

  /** An entry may name a key by its digest, where its writer could not rule out that the key is a secret. */
  forKey(key: string): Entry | undefined {
    if (this.keys.size === 0) return undefined;
    const entry = this.named(key);
    const hidden = this.digests > 0 && !isDigest(key) ? this.named(digest(key)) : undefined;
    return hidden ? longerLasting(entry, hidden) : entry;
  }
}

/** How many entries each call looks at while any is due to be dropped. */
const SWEEP_STEPS = 4;

/** Every entry of a store, in this process's memory, so that checking a call against them needs no round trip. */
export class Lists {
  readonly entries = new SegmentedMap<string, Entry>();
  /** Set when sweeping drops an entry. */
  hasSwept = false;
  /** Includes those that have ended and are not yet swept. */
  pauseCount = 0;
  /** By id: the imports that have entries, and how many. */
  readonly batches = new Map<string, { list: ListName; since: number; entries: number }>();
  /** The feeds of this process's policies, which a call looks up while the copy is loading. */
  expectedFeeds: readonly Pick<EntryPlace, 'list' | 'scope'>[] = [];
  private banFeeds: ScopedList[] = [];
  private allowFeeds: ScopedList[] = [];
  private readonly pause = new Map<string, ScopedList>();
  private automatic = 0;
  private readonly cursor = new Cursor(this.entries);
  private readonly ban = new Map<string, ScopedList>();
  private readonly allow = new Map<string, ScopedList>();
  private readonly quota = new Map<string, ScopedList>();
  private readonly plan = new Map<string, ScopedList>();
  /** No entry can be dropped before this; and the same for those seen so far in this round of sweeping. */
  private sweepFrom = Infinity;
  private nextSweepFrom = Infinity;

  /** Whether there is nothing but quotas and plans. */
  get haveCountsOnly(): boolean {
    return this.ban.size + this.allow.size + this.pause.size === 0;
  }

  get havePlansOnly(): boolean {
    return this.haveCountsOnly && this.quota.size === 0;
  }

  /** If not, the time makes no difference to them. */
  get haveTimedEntries(): boolean {
    return this.sweepFrom !== Infinity;
  }

  /** Whether every entry is a pause in some other scope, so that none can bind a call in this one. */
  haveOnlyOthersPauses(scope: string): boolean {
    return this.entries.size === this.pauseCount && !this.pause.has(scope);
  }

  /** Undefined if the list has no entry in that scope. Every call comes here, so it avoids the computed `this[list]`. */
  scoped(list: ListName, scope: string): ScopedList | undefined {
    const scopes =
      list === 'ban'
        ? this.ban
        : list === 'allow'
          ? this.allow
          : list === 'quota'
            ? this.quota
            : list === 'plan'
              ? this.plan
              : this.pause;
    return scopes.size > 0 ? scopes.get(scope) : undefined;
  }

  /** The scopes in which the list has entries. */
  scopesOf(list: ListName): string[] {
    return [...this[list].keys()];
  }

  /** The feeds that have entries on a list. */
  feeds(list: ListName): readonly ScopedList[] {
    return list === 'ban' ? this.banFeeds : list === 'allow' ? this.allowFeeds : [];
  }

  /** `scope` and those under it, such as `http` and `http/query:user_id`, as far as they have entries. */
  scopesUnder(list: ListName, scope: string): string[] {
    return this.scopesOf(list).filter((name) => name === scope || name.startsWith(`${scope}/`));
  }

  /** Throws if adding `entries` would take the lists past their size. */
  checkRoomFor(entries: readonly Entry[]): void {
    if (this.entries.size + entries.length <= MAX_ENTRIES) return;
    this.checkRoom(entries.filter((entry) => !this.entries.has(entryId(entry))).length);
  }

  /** Throws unless there is room for so many more entries. */
  checkRoom(count: number): void {
    if (this.entries.size + count <= MAX_ENTRIES) return;
    const problem =
      'a store holds at most 1,000,000 bans, allowances, quotas and plans. Lift some, or merge addresses into ranges.';
    throw new WeirgateError('LIST_FULL', problem);
  }

  /** Whether another automatic ban fits. If it needs an ended ban's room, gives that ban cut short, for the caller to store. */
  roomForBan(now: number): boolean | Entry {
    if (this.entries.size >= MAX_ENTRIES) return false;
    if (this.automatic < MAX_AUTOMATIC) return true;
    for (let step = 0; step < SEARCH_STEPS; step++) {
      const [, entry] = this.cursor.next() ?? [];
      if (!entry) continue;
      // Sweeping shares the cursor, and must not miss this entry.
      this.nextSweepFrom = Math.min(this.nextSweepFrom, entry.keepUntil);
      const isEndedBan = entry.rule !== undefined && entry.until <= now && entry.keepUntil > now + REMOVAL_DELAY_MS;
      if (isEndedBan) return { ...entry, keepUntil: now + REMOVAL_DELAY_MS };
      if (entry.keepUntil <= now) return this.drop(entryId(entry));
    }
    return false;
  }

  put(entry: Entry, id = entryId(entry)): void {
    const { list, scope, keepUntil } = entry;
    const replaced = this.entries.get(id);
    this.count(entry, 1);
    if (replaced) this.count(replaced, -1);
    this.entries.set(id, entry);
    if (!this[list].has(scope)) {
      this[list].set(scope, new ScopedList(entry.feed));
      if (entry.feed !== undefined) this.findFeeds();
    }
    this[list].get(scope)!.put(entry);
    this.sweepFrom = Math.min(this.sweepFrom, keepUntil);
    this.nextSweepFrom = Math.min(this.nextSweepFrom, keepUntil);
  }

  delete(id: string): void {
    const entry = this.entries.get(id);
    if (!entry) return;
    this.entries.delete(id);
    this.count(entry, -1);
    const scoped = this[entry.list].get(entry.scope);
    scoped?.delete(entry);
    if (!scoped || scoped.keys.size + scoped.ranges.size > 0) return;
    this[entry.list].delete(entry.scope);
    if (entry.feed !== undefined) this.findFeeds();
  }

  /** Looks at the next few entries, and drops those that need not be kept any longer. Returns whether more may be due. */
  sweep(now: number, steps = SWEEP_STEPS): boolean {
    for (let step = 0; step < steps && now >= this.sweepFrom; step++) {
      const found = this.cursor.next();
      if (!found) [this.sweepFrom, this.nextSweepFrom] = [this.nextSweepFrom, Infinity];
      else if (found[1].keepUntil <= now) this.drop(found[0]);
      else this.nextSweepFrom = Math.min(this.nextSweepFrom, found[1].keepUntil);
    }
    return now >= this.sweepFrom;
  }

  private count(entry: Entry, change: 1 | -1): void {
    if (entry.rule !== undefined) this.automatic += change;
    if (entry.list === 'pause') this.pauseCount += change;
    const isLifted = entry.until === 0;
    if (isLifted || (entry.batch === undefined && entry.covered === undefined)) return;
    for (const { batch } of [entry, ...(entry.covered ?? [])]) {
      if (batch === undefined) continue;
      const summary = this.batches.get(batch) ?? { list: entry.list, since: entry.since, entries: 0 };
      if ((summary.entries += change) > 0) this.batches.set(batch, summary);
      else this.batches.delete(batch);
    }
  }

  private findFeeds(): void {
    [this.banFeeds, this.allowFeeds] = [this.ban, this.allow].map((scopes) =>
      [...scopes.values()].filter(({ feed }) => feed !== undefined),
    );
  }

  private drop(id: string): true {
    this.delete(id);
    return (this.hasSwept = true);
  }
}
