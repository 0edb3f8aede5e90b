import type { AlgorithmName } from '../algorithms/index.ts';
import type { PolicyRefusalReason } from '../policy/decision.ts';

/** What a policy would have done to the requests in some logs. `--json` prints it as it is. */
export interface Report {
  requests: number;
  allowed: number;
  refused: number;
  unreadable: number;
  /** Lines that start with two addresses, in a log that does not show which is the peer. */
  ambiguous: number;
  /** Lines too far out of order to be put in their place. They are replayed at the time that the clock had reached. */
  late: number;
  /** Requests from a trusted proxy whose line does not name the client, and which count as the proxy's own. */
  fromProxies: number;
  bans: number;
  /** ISO 8601; null if there was no request. */
  from: string | null;
  to: string | null;
  refusedByReason: Partial<Record<PolicyRefusalReason, number>>;
  logs: { name: string; requests: number; unreadable: number }[];
  firstUnreadable: Unreadable[];
  rules: (ReplayedRule | UnreplayableRule)[];
  timeline: Timeline;
}

/** The line itself is left out: it may hold a secret, and reports get passed around. */
export interface Unreadable {
  log: string;
  line: number;
  reason: string;
}

/** Requests in steps of `stepMs` from the epoch time `startMs`. */
export interface Timeline {
  startMs: number;
  stepMs: number;
  requests: number[];
  refused: number[];
}

export interface UnreplayableRule {
  name: string;
  replayable: false;
  reason: string;
}

/** For a shadow rule, the refusals are those that it would make. */
export interface ReplayedRule {
  name: string;
  replayable: true;
  shadow: boolean;
  key: string;
  /** The requests that it applied to. */
  requests: number;
  /** `limited`, `banned` and `invalidKey` together. */
  refused: number;
  limited: number;
  /** Of the requests that it applied to, those refused under one of its own bans. */
  banned: number;
  invalidKey: number;
  /** Lines of the logs that lack what the rule needs, and to which it was not applied. */
  linesLacking: number;
  bans: number;
  clients: number;
  clientsRefused: number;
  /** There were too many clients to keep, so their numbers and their peaks' distribution come from a sample. */
  estimated: boolean;
  limits: LimitReport[];
  hardestHit: ClientReport[];
  /** The first 1,000 of its bans, in order. */
  firstBans: BanReport[];
  timeline: Timeline;
}

/** A client's peak is the smallest count, or for a token bucket the smallest burst, that refuses it nothing. */
export interface LimitReport {
  name: string;
  algorithm: AlgorithmName;
  /** Such as `1m`, or `month` for a calendar. */
  window: string;
  count: number;
  /** For a token bucket only. */
  burst?: number;
  /** `p99` and `p999` are the limits that spare 99% and 99.9% of the clients. */
  peak: { median: number; p90: number; p99: number; p999: number; max: number };
  /** By rising peak. */
  distribution: { peak: number; clients: number }[];
}

export interface BanReport {
  /** An address, a network, or a key as the rule stores it. */
  key: string;
  /** ISO 8601. */
  at: string;
  forMs: number;
  reason: string;
}

export interface ClientReport {
  /** As the rule stores it, so a credential is a digest. */
  key: string;
  requests: number;
  refused: number;
  bans: number;
  /** One for each of the rule's limits. */
  peaks: number[];
}
