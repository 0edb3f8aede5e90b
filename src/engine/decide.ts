import type { Address } from '../common/address.ts';
import { after, type MaybePromise } from '../common/maybe-promise.ts';
import type { AutoBan } from './bans/auto-ban-counter.ts';
import { isStrike } from './bans/strike.ts';
import { type Check, type CheckResult, inOrderOf, unreadResult } from './check.ts';
import type { NotCounted } from './counter-store.ts';
import type { Engine } from './engine.ts';
import { applyLists, type ListedChecks } from './lists/apply-lists.ts';
import { takeInGroups } from './split-call.ts';
import { type Ruling, Verdict } from './verdict.ts';

/**
 * The one way to a decision, for every store and every caller. A call is a list of checks, and it passes five steps:
 *
 *   1. lists            a ban refuses it, an allowance exempts checks, and a key's own quota replaces a count
 *   2. counters         the store charges every check or none
 *   3. outage fallback  if the store did not answer, this process does
 *   4. bans             a refusal counts towards an automatic ban
 *   5. decision         the results become a verdict
 *
 * No step changes its input, so any of them can be run again. A promise is made only where the store has to be waited
 * for, and it never rejects. one-unit.ts goes straight to step 2 for a call that leaves the others nothing to do.
 */

/**
 * - `take` charges.
 * - `retry` charges, but its refusal does not count towards a ban.
 * - `peek` charges nothing.
 * - `inspect` is a peek that reads the counters of banned and allowed keys too.
 */
export type Mode = 'take' | 'retry' | 'peek' | 'inspect';

interface Call {
  readonly engine: Engine;
  readonly checks: readonly Check[];
  readonly mode: Mode;
  /** The client's address, if the policies' lists apply. */
  readonly address: Address | undefined;
}

/** What a caller is told to wait when nobody can decide. */
const UNAVAILABLE_RETRY_MS = 1000;

export function decide(engine: Engine, checks: readonly Check[], mode: Mode, address?: Address): MaybePromise<Verdict> {
  const call = { engine, checks, mode, address };
  const starting = engine.remote?.whenReady();
  return starting ? countAfter(starting, call, true) : count(call, engine.listStore.version);
}

function countAfter(trip: Promise<void>, call: Call, checksVersion: boolean): Promise<Verdict> {
  const start = (): MaybePromise<Verdict> => count(call, checksVersion ? call.engine.listStore.version : undefined);
  return trip.then(start, start);
}

/** With `listsVersion`, the store declines the call if the lists have changed since that version. */
function count(call: Call, listsVersion: string | undefined): MaybePromise<Verdict> {
  const { engine, checks, mode } = call;

  // 1. Lists
  let listed: ListedChecks | undefined;
  if (engine.lists.entries.size > 0) {
    const now = engine.lists.haveTimedEntries ? engine.now() : 0;
    listed = applyLists(engine.lists, checks, call.address, mode === 'inspect', now);
    if (listed?.ban) return refuse(engine, listed.checks, 'banned', listed.ban.until - now);
  }

  // 2. Counters
  const counted = listed ? listed.counted : checks;
  const answer = counted.length > 0 ? engine.counters.take(counted, isCharging(mode), listsVersion) : [];
  return Array.isArray(answer) ? conclude(call, listed, answer) : resume(call, listed, answer);
}

/** Goes on from anything but results that were at hand. */
function resume(
  call: Call,
  listed: ListedChecks | undefined,
  answer: MaybePromise<CheckResult[] | NotCounted>,
): MaybePromise<Verdict> {
  if (answer instanceof Promise) return answer.then((given) => resume(call, listed, given));
  const { engine, checks, mode } = call;
  if (Array.isArray(answer)) {
    if (isCharging(mode)) engine.fallback?.noteResults(answer);
    return conclude(call, listed, answer);
  }
  // Back to the lists, but only once, so that the call keeps its deadline.
  if (answer.status === 'stale') return countAfter(engine.listStore.sync('one trip'), call, false);
  return after(recover(engine, listed?.counted ?? checks, isCharging(mode), answer), (results) =>
    results
      ? resume(call, listed, results)
      : refuse(engine, listed?.checks ?? checks, 'unavailable', UNAVAILABLE_RETRY_MS),
  );
}

// 3. Outage fallback, and the other reasons for which a store gives no results. Undefined if nobody can decide.
function recover(
  engine: Engine,
  checks: readonly Check[],
  charges: boolean,
  cause: NotCounted,
): MaybePromise<CheckResult[] | undefined> {
  switch (cause.status) {
    case 'failed':
      return engine.fallback!.takeLocally(checks, charges, cause.mayHaveRun);
    case 'split':
      return takeInGroups(engine, checks, cause.groups, charges, (group, chargesGroup) =>
        after(engine.counters.take(group, chargesGroup), (answer) =>
          Array.isArray(answer) ? answer : recover(engine, group, chargesGroup, answer),
        ),
      );
    case 'full':
      return checks.every(({ rule }) => rule.onStoreError === 'allow') ? inOrderOf(checks, []) : undefined;
    default:
      return undefined;
  }
}

function conclude(
  { engine, mode }: Call,
  listed: ListedChecks | undefined,
  counted: CheckResult[],
): MaybePromise<Verdict> {
  const results =
    listed && counted.length < listed.checks.length ? inOrderOf(listed.checks, counted, 'allowlist') : counted;

  // 4. Bans
  const ban = mode === 'take' && results.some(isStrike) ? engine.autoBans.count(results) : undefined;

  // 5. Decision
  const verdict = new Verdict(engine, results);
  return ban === undefined ? verdict : underBan(engine, verdict, ban);
}

/** The refusal that brings a ban keeps its reason, but must not promise admission before the ban ends. */
function underBan(engine: Engine, verdict: Verdict, ban: MaybePromise<AutoBan | undefined>): MaybePromise<Verdict> {
  if (ban instanceof Promise)
    return engine.remote?.isSlow ? verdict : ban.then((given) => underBan(engine, verdict, given));
  if (!ban) return verdict;
  const { until, isBroughtByCall } = ban;
  const { reason, retryAfterMs, degraded, results } = verdict;
  const banMs = Math.max(1, until - engine.now());
  const ruling: Ruling = isBroughtByCall
    ? { reason, retryAfterMs: Math.max(retryAfterMs, banMs), degraded }
    : { reason: 'banned', retryAfterMs: banMs, degraded };
  return new Verdict(engine, results, ruling);
}

/** A refusal for which no counter was read. */
function refuse(
  engine: Engine,
  checks: readonly Check[],
  reason: 'banned' | 'unavailable',
  retryAfterMs: number,
): Verdict {
  const degraded = reason === 'banned' ? engine.outageReason !== undefined : engine.remote !== undefined;
  const results = checks.map((check) => unreadResult(check));
  return new Verdict(engine, results, { reason, retryAfterMs, degraded });
}

function isCharging(mode: Mode): boolean {
  return mode === 'take' || mode === 'retry';
}
