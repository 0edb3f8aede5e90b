// What the fleet runs, and what it has seen.
import type { Priority } from '../../common/priorities.ts';
import type { Counts, InstanceRecord, Outcome } from '../../telemetry/statistics/pages.ts';
import type { Kind } from './clients.ts';

export type { Counts, Outcome };

export const RANGES = ['5m', '15m', '1h', '24h', '7d'] as const;
export type Range = (typeof RANGES)[number];

/** A rule in words. */
export interface RuleSummary {
  name: string;
  mode: 'enforce' | 'shadow';
  match: string;
  key: string;
  limits: Record<string, string>;
  /** The names of its plans, if it has any. */
  plans?: string[];
  ban?: string;
  /** How many running instances enforce it. Of those with telemetry off, only the one that answers is known. */
  instances: number;
  /** The name has other definitions too, and each has a summary of its own. */
  hasConflict?: true;
}

export interface ClientTraffic {
  /** Absent for a client that was refused by its address before any rule. */
  rule?: string;
  key: string;
  kind: Kind;
  requests: number;
  refused: number;
  /** The rule is a shadow rule: `refused` is what it would have refused. */
  shadow: boolean;
  listed?: 'banned' | 'allowed';
}

export interface Instance extends Omit<InstanceRecord, 'ruleSet' | 'nextReportMs'> {
  id: string;
  /** A silent instance has not reported for some seconds: it is dead, or cut off from the store. */
  status: 'up' | 'silent';
}

/** Counts for each step since `start`. Where a step takes minutes, the last is still filling. */
export interface Series extends Record<Outcome, number[]> {
  start: number;
  stepMs: number;
}

export interface Statistics {
  now: number;
  range: Range;
  /** The rule that was asked for. */
  rule?: string;
  /** Where the totals and the clients begin: at the whole minute before the range, or for days the whole hour. */
  since: number;
  store: 'memory' | 'redis';
  /** Why the store, though it can be read, does not decide: it is full, say, or one of its shards is down. */
  storeProblem?: string;
  isTelemetryOff?: true;
  instances: Instance[];
  /** The counts are those of the name, so its definitions all have the same. */
  rules: (RuleSummary & Counts)[];
  /** These three and the clients are of the rule asked for, or else of whole requests. */
  totals: Counts;
  perSecond: Counts;
  series: Series;
  /** What overload protection shed in the range, and what its shadows would have. */
  shed: Record<Priority, { shed: number; shadow: number }>;
  heaviest: ClientTraffic[];
  mostRefused: ClientTraffic[];
  /** The clients that shadow rules would have refused most. */
  wouldRefuse: ClientTraffic[];
}

export interface TrafficApi {
  rules(): Promise<{ rules: RuleSummary[] }>;
  statistics(query: { range?: Range; rule?: string }): Promise<Statistics>;
}

export const TRAFFIC_METHODS: Record<keyof TrafficApi, 'GET' | 'POST'> = { rules: 'GET', statistics: 'GET' };
