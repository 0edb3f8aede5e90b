// What a store tells its listeners, and what the history keeps. Times are epoch milliseconds.

export const EVENT_TYPES = [
  'ban',
  'unban',
  'allow',
  'disallow',
  'quota',
  'plan',
  'reset',
  'import',
  'feed',
  'outage',
  'recovery',
] as const;
export type EventType = (typeof EVENT_TYPES)[number];

/** Who made a change. */
export interface Actor {
  via: 'command' | 'api' | 'dashboard' | 'code' | 'rule' | 'feed';
  /** As the caller gave it. Nothing verifies it. */
  user?: string;
  /** From where the admin listener was called. */
  address?: string;
}

/** What a ban, an allowance, a quota or a plan says. */
export interface EventTerms {
  /** Absent if it holds until it is lifted. */
  until?: number;
  reason?: string;
  /** Null if it was cleared, as for `plan`. */
  quota?: number | null;
  plan?: string | null;
  anchor?: string | number;
  /** For an automatic ban: how many in a row it makes. */
  offences?: number;
}

export interface StoreEvent extends EventTerms {
  at: number;
  type: EventType;
  /** The process in which it happened, as `host:pid`. */
  instance: string;
  /** As it is stored, so a credential is a digest. */
  key?: string;
  kind?: 'key' | 'address';
  /** The rule or limiter that it is for, or that made an automatic ban. */
  rule?: string;
  /** Set if the rule has several. */
  limit?: string;
  by?: Actor;
  /** What was in force before. */
  replaced?: EventTerms;
  /** For a quota for all keys. */
  isForAll?: true;
  /** The store failed while the change was on its way, so it may or may not have been made. */
  isUnconfirmed?: true;
  /** This and the next four are for `import` and `feed`. */
  list?: 'ban' | 'allow' | 'quota' | 'plan';
  batch?: string;
  feed?: string;
  added?: number;
  removed?: number;
  /** Of an outage, or of the ban behind a refusal. */
  cause?: string;
  /** Of the outage that a `recovery` ends. */
  durationMs?: number;
}

/** An event before it is given its time and place. */
export type EventDetails = Omit<StoreEvent, 'at' | 'instance'>;

/** Each event is emitted under its type, and under `event`. */
export type StoreEvents = Record<EventType | 'event', [event: StoreEvent]>;
