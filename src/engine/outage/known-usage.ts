import type { Charge } from '../../algorithms/algorithm.ts';
import type { Check, CheckResult, Checks } from '../check.ts';
import { withUnsettled } from '../waiting/reservations.ts';

/** A client counts as busy for a window after it was seen to use this much of its limit. */
export const BUSY_SHARE = 1 / 3;

/** The fleet may admit this many times a busy client's limit, which leaves room for uneven routing. */
const SLACK = 1.35;
/** A client that was over its limit gets less, because processes that still reach the store may give it all of it. */
const OVER_LIMIT_SLACK = 0.45;
/** It counts as over its limit for one window after its wait has ended, or for this long if that is shorter. */
const LONGEST_OVER_MS = 60_000;

/** A process that has had more of a client's calls than this has the client to itself. */
const ALONE_SHARE = 0.95;
/** However few it has had, it may admit this much of an even share. */
const LEAST_SHARE = 0.25;
const LEAST_OVER_LIMIT_SHARE = 0.1;

/** What this process has seen of one counter in the shared store. */
export interface History {
  readonly reportedAt: number;
  /** The units charged through this process, and through others, since it first saw the counter. */
  readonly own: number;
  readonly others: number;
  /** The units that were in use when it first saw it. */
  readonly backlog: number;
  readonly busyUntil: number;
  /** The end of the last wait that the store gave. */
  readonly refusedUntil: number;
}

/** What the shared store has last said of its counters. */
export interface KnownUsage {
  /** The results that the store would give if nobody had been charged since. */
  peek(checks: Checks): CheckResult[];
  historyOf(check: Check): History | undefined;
  /** Has the stand-in's counter go on from what is known. */
  copyToStandIn(check: Check): void;
  busyCounters(): Iterable<[Check, Charge[]]>;
}

/** How a client is counted in one process during an outage. */
export interface Share {
  /** How many units each of its units counts as. */
  readonly weight: number;
  /** While it calls no faster than this part of its limit's rate, its units count as one each. */
  readonly pace: number;
}

/** For a client that is taken to call this process alone. */
export const WHOLE: Share = { weight: 1, pace: 0 };

/**
 * The other processes admit the same client meanwhile, unseen. So a busy client's units are weighted by the share of
 * its calls that used to come here.
 */
export function shareOf(history: History, windowMs: number, fleetSize: number, now: number): Share {
  const { own, others, backlog, busyUntil, refusedUntil } = history;
  const share = own / (own + others + backlog || 1);
  const processes = Math.max(fleetSize, others > 0 ? 2 : 1);
  const isOver = refusedUntil + Math.min(windowMs, LONGEST_OVER_MS) > now;
  if (processes === 1 || share > ALONE_SHARE || (busyUntil <= now && !isOver)) return WHOLE;
  if (isOver) return { weight: 1 / (OVER_LIMIT_SLACK * Math.max(share, LEAST_OVER_LIMIT_SHARE / processes)), pace: 0 };

  // A share below the even one may be chance.
  const even = (own + others) / processes;
  const mayBeEven = processes === fleetSize && own > 0 && own >= even - 3 * Math.sqrt(even);
  const given = Math.max(share, (mayBeEven ? 1 : LEAST_SHARE) / processes);
  // If it has hardly called here, its calls may just have been moved here.
  return { weight: Math.max(1, 1 / (SLACK * given)), pace: given > share && !mayBeEven ? 1 : Math.min(1, 2 * given) };
}

/** How many of a counter's known units are reservations, which may have been refunded since. */
export function reservedUnits(known: KnownUsage, check: Check): number {
  const [, unsettled] = known.peek(withUnsettled([{ ...check, cost: 1, isReservation: true }]));
  return unsettled?.used ?? 0;
}

/** The charges, with `dropped` units taken off the latest ones. */
export function withoutLatest(charges: readonly Charge[], dropped: number): Charge[] {
  let left = Math.max(0, charges.reduce((sum, [, units]) => sum + units, 0) - dropped);
  return charges.map(([chargeId, units, value]) => {
    const amount = Math.min(units, left);
    left -= amount;
    return [chargeId, amount, value];
  });
}
