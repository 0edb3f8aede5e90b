// What has happened: refusals, bans, changes and outages.
import type { HistoryEvent } from '../../telemetry/history/logs.ts';
import type { Kind } from './clients.ts';

export type { HistoryEvent };

/** `bans` are those that rules made. `changes` are those of operators, of feeds and of code. */
export const CATEGORIES = ['changes', 'bans', 'refusals', 'outages'] as const;
export type Category = (typeof CATEGORIES)[number];

export interface HistoryQuery {
  /** Default: every client, and the events that have none. */
  subject?: string;
  kind?: Kind;
  rule?: string;
  /** How far back, such as `2h`. Default: all that is kept. */
  since?: string | number;
  only?: Category;
  /** Refusals, automatic bans, operators' changes, other changes and outages each give at most this many. */
  limit?: number;
}

export interface History {
  now: number;
  /** The newest first. */
  events: HistoryEvent[];
  /** Whether `limit` left out older ones. */
  hasMore: boolean;
  /** With a subject: how many refusals in that time were of clients that a flood kept from being named. */
  unnamed?: number;
  isTelemetryOff?: true;
}

export interface HistoryApi {
  history(query: HistoryQuery): Promise<History>;
}

/** A subject may be a credential, and so stays out of the URL. */
export const HISTORY_METHODS: Record<keyof HistoryApi, 'GET' | 'POST'> = { history: 'POST' };
