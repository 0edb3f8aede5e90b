// What instances leave in the store's pages for operators. Pages that many instances write are named by the time
// they cover, so nobody has to clean up after an instance that dies.
import type { Priority } from '../../common/priorities.ts';

export const MINUTE_MS = 60_000;
export const HISTORY_MS = 60 * MINUTE_MS;
export const PAGE_TTL_MS = HISTORY_MS + 2 * MINUTE_MS;

/** The finest step of the traffic charts. */
export const BUCKET_MS = 5000;

/** Counts that are written this long after the start of their bucket are announced on `CORRECTIONS_PAGE`. */
export const LATE_MS = 3 * BUCKET_MS;

/** Redis serves nobody else while it reads or writes a page. */
export const FIELDS_PER_TRIP = 2000;

/** `shadow` is a refusal that a shadow rule would have made. */
export const OUTCOMES = ['allowed', 'refused', 'banned', 'shadow'] as const;
export type Outcome = (typeof OUTCOMES)[number];
export type Counts = Record<Outcome, number>;

/** Stands for a rule's name in the counts of whole requests, and for clients that were refused by address alone. */
export const NO_RULE = '';

/** Stands for a rule's name in the counts of what overload protection sheds. */
export const shedAt = (priority: Priority): string => `\0shed:${priority}`;

export const bucketOf = (time: number): number => Math.floor(time / BUCKET_MS);
export const minuteOf = (time: number): number => Math.floor(time / MINUTE_MS);
export const hourOf = (time: number): number => Math.floor(time / HISTORY_MS);

/** A count for each `trafficField`, summed over all instances. */
export const trafficPage = (bucket: number): string => `traffic:${bucket}`;
export const trafficField = (outcome: number, rule: string): string => `${outcome}${rule}`;
export const readTrafficField = (field: string): [outcome: number, rule: string] => [Number(field[0]), field.slice(1)];

/** Its one field grows whenever a traffic page changes that readers may have taken for complete. */
export const CORRECTIONS_PAGE = 'corrections';

/** The number of an instance's last batch of counts that arrived. */
export const lastBatchPage = (instance: string): string => `receipt:${instance}`;

/** Each instance's `ClientRecord`s for that minute, as JSON. `rule` names the engine's rule that holds the counter. */
export const clientsPage = (minute: number): string => `clients:${minute}`;
export type ClientRecord = [rule: string, key: string, admitted: number, refused: number];

/** Each instance's latest `InstanceRecord`, as JSON. */
export const instancesPage = (minute: number): string => `instances:${minute}`;

export interface LoadRecord {
  /** How many requests may run at once. Absent while the service is healthy. */
  limit?: number;
  running: number;
  waiting: number;
  isEventLoopSaturated: boolean;
  isShadow: boolean;
}

export interface InstanceRecord {
  host: string;
  pid: number;
  startedAt: number;
  seenAt: number;
  requestsPerSecond: number;
  /** Set if it may fall idle: how long it can then take to report again. */
  nextReportMs?: number;
  /** The mean time of a trip to the shared store, if it made any since its last report. */
  latencyMs?: number;
  /** The last time that it had to decide without the shared store, and why. */
  lastTrouble?: { at: number; cause: string };
  /** One for each policy that has overload protection. */
  overload?: LoadRecord[];
  /** The id of the rules that it enforces. */
  ruleSet: string;
}

/** When each rule set was last in use, by its id. */
export const ruleSetsPage = (hour: number): string => `rule-sets:${hour}`;

/** The descriptions of one instance's rules, as JSON by position. The id is a digest of them. */
export const ruleSetPage = (id: string): string => `rule-set:${id}`;

/** The trusted proxies that go with a rule set, as the names of its fields. */
export const proxiesPage = (id: string): string => `proxies:${id}`;

/** The `allow` options that go with a rule set, likewise. */
export const allowedPage = (id: string): string => `allowed:${id}`;
