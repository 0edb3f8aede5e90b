import { formatRange, looksLikeRange, parseRange, readRange } from '../../common/address.ts';
import { DAY_MS, type Duration, parseDuration } from '../../options/duration.ts';
import { inField } from '../../common/errors.ts';
import { digest, readKey } from '../../common/keys.ts';
import { withCovered } from './batches.ts';
import { type Entry, entryId, type EntryPlace, type Lists } from './lists.ts';
import { checkOptions, readFlag, readText } from '../../common/values.ts';
import type { ListStore } from './list-store.ts';

/** What it takes to change the lists. An engine is one. */
export interface ListAccess {
  readonly lists: Lists;
  readonly listStore: Pick<ListStore, 'sync' | 'edit'>;
  now(): number;
  onLifted?(entries: readonly Entry[]): Promise<void>;
}

export interface ListingOptions {
  /** How long the entry holds. Default: until it is lifted. */
  for?: Duration;
  reason?: string;
  /** Replaces an entry that lasts as long or longer, which otherwise stays as it is. */
  replace?: boolean;
}

/** An entry of the blacklist or the allowlist. Times are epoch milliseconds. */
export interface Listing {
  /** The key, address or CIDR range. A long or secret key is shown as its digest. */
  key: string;
  kind: 'key' | 'address';
  reason?: string;
  origin: 'manual' | 'automatic' | 'feed';
  /** The feed that lists it, or the import that made it. */
  feed?: string;
  batch?: string;
  /** The limiter or rule that made an automatic ban. */
  rule?: string;
  since: number;
  /** Absent if the entry holds until it is lifted. */
  until?: number;
}

export type Subject = Pick<EntryPlace, 'kind' | 'subject'>;

export const LISTING_FIELDS = ['for', 'reason', 'replace'];
const MAX_REASON_LENGTH = 500;

/** An address or range in its one spelling, or else a key. Throws on a range that is malformed. */
export function readSubject(text: unknown): Subject {
  const key = readKey(text);
  const isRange = parseRange(key.trim()) !== undefined || looksLikeRange(key);
  return isRange ? { kind: 'address', subject: formatRange(readRange(key)) } : { kind: 'key', subject: key };
}

/** The `for` of an entry in milliseconds; Infinity if there is none. */
export function readTerm(duration: Duration | undefined): number {
  return duration === undefined ? Infinity : inField('for', () => parseDuration(duration));
}

export function timesFrom(since: number, forMs: number): Pick<Entry, 'since' | 'until' | 'keepUntil'> {
  return { since, until: since + forMs, keepUntil: since + forMs };
}

export function toListing({ subject, kind, reason, rule, since, until, feed, batch }: Entry): Listing {
  return {
    key: subject,
    kind,
    ...(reason !== undefined && { reason }),
    ...(rule === undefined ? { origin: 'manual' } : { origin: 'automatic', rule }),
    ...(feed !== undefined && { origin: 'feed', feed }),
    ...(batch !== undefined && { batch }),
    since,
    ...(until !== Infinity && { until }),
  };
}

/** An ended ban with a new start, which makes the key's refusals count from zero. */
function liftedBan(ban: Entry, now: number): Entry {
  const keepUntil = ban.keepUntil === Infinity ? now + DAY_MS : ban.keepUntil;
  return { ...ban, since: Math.max(now, ban.since + 1), until: 0, keepUntil, offences: 0 };
}

/** Ends entries. Ending an automatic ban also clears the key's history. */
export async function liftEntries(access: ListAccess, entries: readonly Entry[]): Promise<void> {
  const now = access.now();
  await access.listStore.edit(
    entries.filter(({ offences }) => offences !== undefined).map((entry) => liftedBan(entry, now)),
    entries.filter(({ offences }) => offences === undefined),
  );
  await access.onLifted?.(entries.filter(({ until }) => until > now));
}

/** What to store for `added` where `former` is in force: the longer term, and a reason if either has one. */
function mergedEntry(former: Entry, added: Entry): Entry | undefined {
  const formerReason = former.rule === undefined ? former.reason : undefined;
  if (added.until > former.until) return { ...added, reason: added.reason ?? formerReason };
  if (former.batch !== undefined) return withCovered(former, added);
  const bringsReason = former.reason === undefined && added.reason !== undefined;
  return bringsReason ? { ...former, since: added.since, reason: added.reason } : undefined;
}

/** The blacklist or the allowlist of one scope, as an operator changes and reads it. */
export class ListEditor {
  constructor(
    private readonly engine: ListAccess,
    private readonly list: 'ban' | 'allow',
    private readonly scope: string,
  ) {}

  /** Adds all of them or, if one is wrong, none. */
  async add(additions: readonly (readonly [Subject, ListingOptions?])[]): Promise<void> {
    const read = additions.map(([subject, options = {}]) => {
      checkOptions(options, LISTING_FIELDS);
      const forMs = readTerm(options.for);
      const reason =
        options.reason === undefined || options.reason === ''
          ? undefined
          : inField('reason', () => readText(options.reason, MAX_REASON_LENGTH));
      return { subject, forMs, reason, replaces: readFlag(options, 'replace') };
    });
    await this.engine.listStore.sync();
    const { list, scope } = this;
    const since = this.engine.now();
    await this.engine.listStore.edit(
      read.flatMap(({ subject: { kind, subject }, forMs, reason, replaces }) => {
        const place = { list, scope, kind, subject };
        const former = this.engine.lists.entries.get(entryId(place));
        // An automatic ban that this replaces leaves its history, for `remove` to clear.
        const added = { ...place, ...timesFrom(since, forMs), reason, offences: former?.offences };
        return former && former.until > since && !replaces ? (mergedEntry(former, added) ?? []) : added;
      }),
      [],
      read.some(({ replaces }) => replaces) ? undefined : 'shorter',
    );
  }

  /**
   * Lifts the entries for `text`, read as a key, as that key's digest and as an address, and those for `aliases`.
   * Returns whether any was in force. Lifting an automatic ban also clears the key's history.
   */
  async remove(text: string, aliases: readonly Subject[] = []): Promise<boolean> {
    const key = readKey(text);
    await this.engine.listStore.sync();
    const { lists } = this.engine;
    const named = (subjects: readonly Subject[]): Entry[] =>
      lists
        .scopesUnder(this.list, this.scope)
        .flatMap((scope) =>
          subjects.map((subject) => lists.entries.get(entryId({ ...subject, list: this.list, scope }))),
        )
        .filter((entry) => entry !== undefined);
    const asKey = named([key, digest(key)].map((subject) => ({ kind: 'key', subject })));
    // A client may have been banned under a key that reads like a malformed range.
    const asAddress = asKey.length > 0 && !parseRange(key) ? [] : named([readSubject(key)]);
    const found = [...new Set([...asKey, ...asAddress, ...named(aliases)])];

    const now = this.engine.now();
    await liftEntries(this.engine, found);
    return found.some((entry) => entry.until > now);
  }

  /** The entries in force, as of this moment. */
  async entries(): Promise<Entry[]> {
    await this.engine.listStore.sync();
    const now = this.engine.now();
    const scopes = new Set(this.engine.lists.scopesUnder(this.list, this.scope));
    const found: Entry[] = [];
    for (const entry of this.engine.lists.entries.values()) {
      if (entry.list === this.list && entry.until > now && scopes.has(entry.scope)) found.push(entry);
    }
    return found;
  }

  async *listings(): AsyncGenerator<Listing> {
    for (const entry of await this.entries()) yield toListing(entry);
  }
}
