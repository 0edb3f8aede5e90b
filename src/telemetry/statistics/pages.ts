// What instances leave in the store's pages for operators. Pages that many instances write are named by the time
// they cover, so nobody has to clean up after an instance that dies.
import type { Priority } from '../../common/priorities.ts';
import { BY_ADDRESS, writtenName } from '../../engine/rule.ts';

export const MINUTE_MS = 60_000;
export const HISTORY_MS = 60 * MINUTE_MS;
export const PAGE_TTL_MS = HISTORY_MS + 2 * MINUTE_MS;

/** Counts are kept three times over: the further back a tier reaches, the longer its steps. */
export interface Tier {
  readonly name: string;
  readonly spanMs: number;
  /** The step of its counts. */
  readonly bucketMs: number;
  /** The step of its clients. */
  readonly periodMs: number;
}

const HOUR_MS = 60 * MINUTE_MS;
export const HOUR: Tier = { name: 'traffic', spanMs: HOUR_MS, bucketMs: 5000, periodMs: MINUTE_MS };
const DAY: Tier = { name: 'day-traffic', spanMs: 24 * HOUR_MS, bucketMs: 10 * MINUTE_MS, periodMs: HOUR_MS };
export const WEEK: Tier = { name: 'week-traffic', spanMs: 168 * HOUR_MS, bucketMs: HOUR_MS, periodMs: HOUR_MS };
export const TIERS = [HOUR, DAY, WEEK];

export const ttlOf = ({ spanMs, periodMs }: Tier): number => spanMs + 2 * periodMs;

/** Counts that are written this long after the start of their bucket are announced on `CORRECTIONS_PAGE`. */
export const LATE_MS = 3 * HOUR.bucketMs;

/** Redis serves nobody else while it reads or writes a page. */
export const FIELDS_PER_TRIP = 2000;

/** `shadow` is a refusal that a shadow rule would have made. */
export const OUTCOMES = ['allowed', 'refused', 'banned', 'shadow'] as const;
export type Outcome = (typeof OUTCOMES)[number];
export type Counts = Record<Outcome, number>;

export function outcomeOf(reason: string | undefined): Outcome {
  return reason === undefined ? 'allowed' : reason === 'banned' || reason === 'denied' ? 'banned' : 'refused';
}

/** Stands for a rule's name in the counts of whole requests, and for clients that were refused by address alone. */
export const NO_RULE = '';

/** Stands for a rule's name in the counts of what overload protection sheds. */
export const shedAt = (priority: Priority): string => `\0shed:${priority}`;

export const bucketOf = ({ bucketMs }: Tier, time: number): number => Math.floor(time / bucketMs);
export const minuteOf = (time: number): number => Math.floor(time / MINUTE_MS);
export const hourOf = (time: number): number => Math.floor(time / HOUR_MS);

/** A count for each `trafficField`, summed over all instances. */
export const trafficPage = ({ name }: Tier, bucket: number): string => `${name}:${bucket}`;
export const trafficField = (outcome: number, rule: string): string => `${outcome}${rule}`;
export const readTrafficField = (field: string): [outcome: number, rule: string] => [Number(field[0]), field.slice(1)];

/** Its `count` grows whenever a page changes that readers may have taken for complete. */
export const CORRECTIONS_PAGE = 'corrections';

/** The number of an instance's last batch of counts that arrived. */
export const lastBatchPage = (instance: string): string => `receipt:${instance}`;

/** Each instance's `ClientRecord`s for that minute or hour, as JSON. */
export const clientsPage = (minute: number): string => `clients:${minute}`;
export const hourClientsPage = (hour: number): string => `hour-clients:${hour}`;
export type ClientRecord = [group: string, key: string, admitted: number, refused: number];

/** A rule's clients that are named by their keys, or those that are named by address. */
export function clientGroup(rule: string, isByAddress: boolean): string {
  return isByAddress && rule !== NO_RULE ? rule + BY_ADDRESS : rule;
}

export function readClientGroup(group: string): { rule: string; isByAddress: boolean } {
  const rule = writtenName(group);
  return { rule, isByAddress: rule !== group || rule === NO_RULE };
}

/** Each instance's latest `InstanceRecord`, as JSON. */
export const instancesPage = (minute: number): string => `instances:${minute}`;

/** An instance that stops without closing its store is shown for this long. */
export const LOST_MS = 15 * MINUTE_MS;

/** The same records, kept for longer. */
export const lastSeenPage = (time: number): string => `last-seen:${Math.floor(time / LOST_MS)}`;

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
