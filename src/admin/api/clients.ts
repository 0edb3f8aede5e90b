// The operations on single clients, and the lists that they change.
import type { Listing as LibraryListing, ListingOptions } from '../../engine/lists/list-editor.ts';
import type { Duration } from '../../options/duration.ts';

export type { ListingOptions };

/** Names one entry of a list as it was when it was read, for `remove`. */
interface Identified {
  id: string;
}

export interface Listing extends LibraryListing, Identified {
  /** The limiter that it binds. Without one, it binds the policies. */
  limiter?: string;
}

export interface Undoable {
  /** For `undo`, within an hour. Absent if nothing was changed. */
  undo?: string;
}

export type Kind = Listing['kind'];
export type NamedList = 'bans' | 'allowlist';

/** Whom an operation is about. */
export interface Target {
  /** An address, a CIDR range, a key, or a key's digest. */
  subject: string;
  /** Default: `address` if the subject reads as one. */
  kind?: Kind;
  /** The rule or limiter whose key this is. Default: every rule of a policy that could have such a key. */
  rule?: string;
}

export interface ListQuery {
  search?: string;
  offset?: number;
  /** Default: 100. */
  limit?: number;
}

/** `total` counts all that match the search. `now` is the store's time, against which `until` is read. */
export interface Page<T> {
  now: number;
  total: number;
  entries: T[];
}

export interface Quota extends Identified {
  /** `*` for a quota for all. */
  key: string;
  isForAll?: true;
  kind: Kind;
  rule: string;
  limit: string;
  /** What the rule counts by. Absent if no known rule has this limit, as after it was renamed. */
  countsBy?: string;
  quota: number;
  since: number;
  until?: number;
}

/** A key's stored plan. */
export interface StoredPlan extends Identified {
  key: string;
  kind: Kind;
  plan: string;
  /** Set if it was stored for this rule alone. */
  rule?: string;
  /** The rules that it can apply to. Empty if none names the plan any more. */
  rules: string[];
  anchor?: string | number;
  since: number;
  until?: number;
}

export interface PlanInput extends Target {
  /** null removes the stored plan. */
  plan: string | null;
  for?: Duration;
  anchor?: string | number;
}

export interface PlanChange extends Undoable {
  /** False if there was no plan to remove. */
  changed: boolean;
  /** The client's counters under the rules that have plans, as they now are. */
  usage: Usage[];
}

export interface QuotaInput extends Target {
  /** null removes the client's quota. */
  quota: number | null;
  limit?: string;
  for?: Duration;
}

export interface QuotaForAllInput {
  /** May be left out if there is one rule, and `limit` if that has one limit. */
  rule?: string;
  limit?: string;
  /** null removes it. */
  quota: number | null;
  for?: Duration;
}

/** One client's counter under one limit. */
export interface Usage {
  rule: string;
  limit: string;
  /** As it is stored, or with `isHidden` its digest, as it may be a credential under another rule. */
  key: string;
  isHidden?: true;
  kind: Kind;
  /** Such as `ip`, `bearer`, `query:id` or `limiter`. */
  countsBy: string;
  /** It counts one of the account's known browsers, or what pages embed. The client's own quota does not apply. */
  isApart?: true;
  /** The rule refuses nobody. */
  isShadow?: true;
  rate: string;
  /** The count in force, which a quota replaces. It differs from `capacity` if a token bucket has a burst. */
  count: number;
  used: number;
  /** The subject is a digest, and the rule counts under the key itself: `used` is 0 and `remaining` full, whatever is in use. */
  isUsageUnknown?: true;
  capacity: number;
  remaining: number;
  /** False if the request gives the quota or the plan: `capacity` and `remaining` then assume the limit's own count. */
  isCountKnown: boolean;
  /** How long until `remaining` next grows. */
  resetMs: number;
  /** The client's own quota, if one is stored, and when it ends. */
  quota?: number;
  quotaUntil?: number;
  /** The limit's stored quota for all, if nothing stored for this client replaces it. */
  quotaForAll?: number;
  /** The client's stored plan, when it ends, and its billing date. */
  plan?: string;
  planUntil?: number;
  anchor?: string | number;
  /** The plans that the rule has, if any. */
  plans?: string[];
  /** Nothing is counted then, and `count`, `capacity` and `remaining` are Infinity, which is null in JSON. */
  isUnlimited?: true;
}

export interface Inspection {
  now: number;
  /** As it would be listed. */
  key: string;
  kind: Kind;
  bans: Listing[];
  allowlist: Listing[];
  usage: Usage[];
  /** The names of the limiters on the store, each of which has lists of its own. */
  limiters: string[];
}

export interface ListingInput extends Target, ListingOptions {
  /** Needed for a very wide range. */
  force?: boolean;
}

/** The subject's entry as it now is. */
export interface Addition extends Listing, Undoable {
  now: number;
  /** An earlier entry that lasts as long or longer has stayed in force. */
  isKept: boolean;
  /** Why it has no effect, or less than it seems to. */
  warnings: string[];
  /** The limiters on the store that it does not bind. */
  unboundLimiters: string[];
}

export interface LiftInput extends Target {
  /** Default: both. */
  origin?: Listing['origin'];
}

export interface Lifting extends Undoable {
  /** Whether an entry was in force. */
  lifted: boolean;
  /** The entries that still hold the subject: wider ranges, and those of other rules or limiters. */
  remaining: Listing[];
}

export interface Reset {
  /** The counters that had usage, as they were. */
  reset: Usage[];
  /** The limiters under which the client has usage that was left alone, as no rule was named. */
  skippedLimiters: string[];
  /** The subject is a digest, and a rule or limiter counts under the key itself. Any usage there has stayed. */
  isUsageUnknown?: true;
}

export interface QuotaChange extends Undoable {
  /** False if there was no quota to remove. */
  changed: boolean;
  /** The counters that it changed, as they now are. */
  usage: Usage[];
}

export interface QuotaForAllChange extends Undoable {
  now: number;
  /** The rule's quotas for all, as they now are. */
  quotas: Quota[];
}

export interface ClientApi {
  bans(query: ListQuery): Promise<Page<Listing>>;
  allowlist(query: ListQuery): Promise<Page<Listing>>;
  quotas(query: ListQuery): Promise<Page<Quota>>;
  plans(query: ListQuery): Promise<Page<StoredPlan>>;
  inspect(target: Target): Promise<Inspection>;
  ban(input: ListingInput): Promise<Addition>;
  unban(input: LiftInput): Promise<Lifting>;
  allow(input: ListingInput): Promise<Addition>;
  disallow(target: Target): Promise<Lifting>;
  /** Removes one ban, allowance, quota or plan. Rejects if that entry has been changed or removed since it was read. */
  remove(input: Identified): Promise<Lifting>;
  /** Puts back what a change replaced. Rejects if any of that has been changed again. */
  undo(input: Required<Undoable>): Promise<{ undone: true }>;
  reset(input: Target & { limit?: string }): Promise<Reset>;
  quota(input: QuotaInput): Promise<QuotaChange>;
  /** Replaces a limit's count for every key. */
  quotaForAll(input: QuotaForAllInput): Promise<QuotaForAllChange>;
  plan(input: PlanInput): Promise<PlanChange>;
}

/** `inspect` is a POST so that a credential never stands in a URL. */
export const CLIENT_METHODS: Record<keyof ClientApi, 'GET' | 'POST'> = {
  bans: 'GET',
  allowlist: 'GET',
  quotas: 'GET',
  plans: 'GET',
  inspect: 'POST',
  ban: 'POST',
  unban: 'POST',
  allow: 'POST',
  disallow: 'POST',
  remove: 'POST',
  undo: 'POST',
  reset: 'POST',
  quota: 'POST',
  quotaForAll: 'POST',
  plan: 'POST',
};
