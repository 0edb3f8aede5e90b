// The operations on single clients, and the lists that they change.
import type { Listing, ListingOptions } from '../../engine/lists/list-editor.ts';
import type { Duration } from '../../options/duration.ts';

export type { Listing, ListingOptions };

export type Kind = Listing['kind'];
export type NamedList = 'bans' | 'allowlist';

/** Whom an operation is about. */
export interface Target {
  /** An address, a CIDR range, a key, or a key's digest. */
  subject: string;
  /** Default: `address` if the subject reads as one. */
  kind?: Kind;
  /** The rule whose key this is. Default: every rule that could have such a key. */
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

export interface Quota {
  /** `*` for a quota for all. */
  key: string;
  isForAll?: true;
  kind: Kind;
  rule: string;
  limit: string;
  quota: number;
  since: number;
  until?: number;
}

/** A key's stored plan. */
export interface StoredPlan {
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

export interface PlanChange {
  /** False if there was no plan to remove. */
  changed: boolean;
  /** The client's counters under the rules that have plans, as they now are. */
  usage: Usage[];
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
  /** As it is stored. */
  key: string;
  kind: Kind;
  rate: string;
  used: number;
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
  /** Nothing is counted then, and `capacity` and `remaining` are Infinity, which is null in JSON. */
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
}

export interface Lifting {
  /** Whether an entry was in force. */
  lifted: boolean;
  /** The entries for wider ranges that still hold the subject. */
  remaining: Listing[];
}

export interface ClientApi {
  bans(query: ListQuery): Promise<Page<Listing>>;
  allowlist(query: ListQuery): Promise<Page<Listing>>;
  quotas(query: ListQuery): Promise<Page<Quota>>;
  plans(query: ListQuery): Promise<Page<StoredPlan>>;
  inspect(target: Target): Promise<Inspection>;
  ban(input: Target & ListingOptions): Promise<Listing>;
  unban(target: Target): Promise<Lifting>;
  allow(input: Target & ListingOptions): Promise<Listing>;
  disallow(target: Target): Promise<Lifting>;
  /** Gives the counters that had usage, as they were. */
  reset(input: Target & { limit?: string }): Promise<{ reset: Usage[] }>;
  /** A `quota` of null removes the override. Gives the counters that it changed, as they now are. */
  quota(input: Target & { quota: number | null; limit?: string; for?: Duration }): Promise<{ usage: Usage[] }>;
  /** Replaces a limit's count for every key. Gives the rule's quotas for all, as they now are. */
  quotaForAll(input: QuotaForAllInput): Promise<{ quotas: Quota[] }>;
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
  reset: 'POST',
  quota: 'POST',
  quotaForAll: 'POST',
  plan: 'POST',
};
