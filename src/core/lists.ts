import { type Address, parseRange } from './address.ts';
import { Cursor } from './cursor.ts';
import { WeirgateError } from './errors.ts';
import { digest, isDigest } from './keys.ts';
import { RangeMap } from './range-map.ts';

export type ListName = 'ban' | 'allow' | 'quota';

/** The scope of the bans and allowances that hold in every HTTP policy on a store. */
export const POLICY_SCOPE = 'http';

/** The most entries that a store holds. Automatic bans stop at half of it, which leaves room for operators. */
export const MAX_ENTRIES = 1_000_000;

export interface EntryPlace {
  readonly list: ListName;
  /** Whom the entry binds: a limiter, the policies, one kind of key in them, or for a quota one limit. */
  readonly scope: string;
  /** Kept apart so that a client cannot get an address banned by sending it as its key. */
  readonly kind: 'key' | 'address';
  readonly subject: string;
}

/** A ban, an allowance or a quota override. Times are epoch milliseconds on the store's clock. */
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
}

export function entryId({ list, scope, kind, subject }: EntryPlace): string {
  return JSON.stringify([list, scope, kind, subject]);
}

export function longerLasting(kept: Entry | undefined, found: Entry): Entry {
  return kept && kept.until >= found.until ? kept : found;
}

/** The entries of one list in one scope. */
export class Shelf {
  readonly keys = new Map<string, Entry>();
  readonly ranges = new RangeMap<Entry>();
  private digests = 0;

  put(entry: Entry): void {
    if (entry.kind === 'address') return this.ranges.set(parseRange(entry.subject)!, entry);
    if (isDigest(entry.subject) && !this.keys.has(entry.subject)) this.digests++;
    this.keys.set(entry.subject, entry);
  }

  delete(entry: Entry): void {
    if (entry.kind === 'address') this.ranges.delete(parseRange(entry.subject)!);
    else if (this.keys.delete(entry.subject) && isDigest(entry.subject)) this.digests--;
  }

  /** An entry may name a key by its digest, where its writer could not rule out that the key is a secret. */
  forKey(key: string): Entry | undefined {
    const entry = this.keys.get(key);
    const hidden = this.digests > 0 && !isDigest(key) ? this.keys.get(digest(key)) : undefined;
    return hidden ? longerLasting(entry, hidden) : entry;
  }

  forAddress(address: Address, kept?: Entry): Entry | undefined {
    return this.ranges.best(address, kept, longerLasting);
  }
}

export type Shelves = Record<ListName, Shelf>;

/** Every entry of a store, in this process's memory, so that checking a call against them needs no round trip. */
export class Lists {
  readonly entries = new Map<string, Entry>();
  private readonly cursor = new Cursor(this.entries);
  private readonly scopes = new Map<string, Shelves>();

  /** Always the same object for a scope, so that a rule can keep it. */
  shelves(scope: string): Shelves {
    let shelves = this.scopes.get(scope);
    if (!shelves) this.scopes.set(scope, (shelves = { ban: new Shelf(), allow: new Shelf(), quota: new Shelf() }));
    return shelves;
  }

  /** `scope` and those under it, such as `http` and `http/query:user_id`. */
  scopesUnder(scope: string): string[] {
    return [...this.scopes.keys()].filter((name) => name === scope || name.startsWith(`${scope}/`));
  }

  /** Throws if adding `entries` would take the lists past their size. */
  checkRoomFor(entries: readonly Entry[]): void {
    if (this.entries.size + entries.length <= MAX_ENTRIES) return;
    if (this.entries.size + entries.filter((entry) => !this.entries.has(entryId(entry))).length <= MAX_ENTRIES) return;
    const problem =
      'a store holds at most 1,000,000 bans, allowances and quotas. Lift some, or merge addresses into ranges.';
    throw new WeirgateError('LIST_FULL', problem);
  }

  put(entry: Entry, id = entryId(entry)): void {
    this.entries.set(id, entry);
    this.shelves(entry.scope)[entry.list].put(entry);
  }

  delete(id: string): void {
    const entry = this.entries.get(id);
    if (!entry) return;
    this.entries.delete(id);
    this.shelves(entry.scope)[entry.list].delete(entry);
  }

  /** Looks at the next few entries, and drops those that need not be kept any longer. */
  sweep(steps: number, now: number): void {
    for (let left = Math.min(steps, this.entries.size + 1); left > 0; left--) {
      const found = this.cursor.next();
      if (found && found[1].keepUntil <= now) this.delete(found[0]);
    }
  }
}
