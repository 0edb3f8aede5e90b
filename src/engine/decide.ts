import type { Address } from '../common/address.ts';
import { after, type Awaitable, type MaybePromise } from '../common/maybe-promise.ts';
import type { AutoBan } from './bans/auto-ban-counter.ts';
import { isStrike } from './bans/strike.ts';
import { type CheckResult, type Checks, inOrderOf } from './check.ts';
import type { Counted, NotCounted } from './counter-store.ts';
import type { Engine } from './engine.ts';
import { applyLists, type ListedChecks } from './lists/apply-lists.ts';
import { takeInGroups } from './split-call.ts';
import { type RefusalReason, Verdict } from './verdict.ts';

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

/** A call that has passed the lists. */
interface Call {
  readonly engine: Engine;
  readonly mode: Mode;
  /** As the caller gave them. */
  readonly checks: Checks;
  readonly address: Address | undefined;
  /** Undefined if the lists leave the call as it is. */
  readonly listed: ListedChecks | undefined;
}

/** What a caller is told to wait when nobody can decide. */
const UNAVAILABLE_RETRY_MS = 1000;

/** `address` is the client's, where the policies' lists apply. */
export function decide(engine: Engine, checks: Checks, mode: Mode, address?: Address): MaybePromise<Verdict> {
  const starting = engine.remote?.whenReady();
  if (starting) return startAfter(starting, { engine, mode, checks, address, listed: undefined }, true);
  return start(engine, checks, mode, address, true);
}

function start(
  engine: Engine,
  checks: Checks,
  mode: Mode,
  address: Address | undefined,
  isFirstTry: boolean,
): MaybePromise<Verdict> {
  // 1. Lists
  let listed: ListedChecks | undefined;
  if (engine.lists.entries.size > 0) {
    const now = engine.lists.haveTimedEntries ? engine.now() : 0;
    listed = applyLists(engine.lists, checks, address, mode === 'inspect', now);
    if (listed?.ban) return refuse(engine, listed.checks, 'banned', listed.ban.until - now);
  }
  const call = { engine, mode, checks, address, listed };

  // 2. Counters. The store may find that the lists have changed, but only once, so that the call keeps its deadline.
  const counted = listed ? listed.counted : checks;
  const listsVersion = isFirstTry ? engine.listStore.version : undefined;
  const answer = counted.length > 0 ? engine.counters.take(counted, isCharging(mode), listsVersion) : [];
  return Array.isArray(answer) ? conclude(call, answer) : awaitStore(call, answer);
}

function startAfter(
  trip: Promise<void>,
  { engine, checks, mode, address }: Call,
  isFirstTry: boolean,
): Promise<Verdict> {
  const run = (): MaybePromise<Verdict> => start(engine, checks, mode, address, isFirstTry);
  return trip.then(run, run);
}

function awaitStore(call: Call, answer: NotCounted | Awaitable<Counted>): MaybePromise<Verdict> {
  if (!('then' in answer)) return recover(call, answer);
  return answer.then((given) => (Array.isArray(given) ? receive(call, given) : recover(call, given)));
}

function receive(call: Call, results: CheckResult[]): MaybePromise<Verdict> {
  if (isCharging(call.mode)) call.engine.fallback?.noteResults(results);
  return conclude(call, results);
}

// 3. Outage fallback, and the other reasons for which a store gives no results
function recover(call: Call, cause: NotCounted): MaybePromise<Verdict> {
  const { engine, mode, checks, listed } = call;
  if (cause.status === 'stale') return startAfter(engine.listStore.sync('one trip'), call, false);
  return after(countOtherwise(engine, listed?.counted ?? checks, isCharging(mode), cause), (results) =>
    results ? receive(call, results) : refuse(engine, listed?.checks ?? checks, 'unavailable', UNAVAILABLE_RETRY_MS),
  );
}

/** Undefined if nobody can decide. */
function countOtherwise(
  engine: Engine,
  checks: Checks,
  charges: boolean,
  cause: NotCounted,
): MaybePromise<CheckResult[] | undefined> {
  if (cause.status === 'failed') return engine.fallback!.takeLocally(checks, charges, cause.mayHaveRun);
  if (cause.status === 'split') {
    return takeInGroups(engine, checks, cause.groups, charges, (group, chargesGroup) =>
      after(engine.counters.take(group, chargesGroup), (answer: Counted) =>
        Array.isArray(answer) ? answer : countOtherwise(engine, group, chargesGroup, answer),
      ),
    );
  }
  const isWaived = cause.status === 'full' && checks.every(({ rule }) => rule.onStoreError === 'allow');
  return isWaived ? inOrderOf(checks, []) : undefined;
}

function conclude({ engine, mode, listed }: Call, counted: CheckResult[]): MaybePromise<Verdict> {
  const hasExempt = listed !== undefined && counted.length < listed.checks.length;
  const results = hasExempt ? inOrderOf(listed.checks, counted, 'allowlist') : counted;

  // 4. Bans
  const ban = mode === 'take' && results.some(isStrike) ? engine.autoBans.count(results) : undefined;

  // 5. Decision
  const verdict = new Verdict(engine, results);
  return ban === undefined ? verdict : underBan(engine, verdict, ban);
}

/** The refusal that brings a ban keeps its reason, but must not promise admission before the ban ends. */
function underBan(engine: Engine, verdict: Verdict, pending: MaybePromise<AutoBan | undefined>): MaybePromise<Verdict> {
  // A slow store leaves no time to hear the count.
  if (engine.remote?.isSlow && pending instanceof Promise) return verdict;
  return after(pending, (ban) => {
    if (!ban) return verdict;
    const { reason, retryAfterMs, degraded, results } = verdict;
    const banMs = Math.max(1, ban.until - engine.now());
    if (!ban.isBroughtByCall) return new Verdict(engine, results, { reason: 'banned', retryAfterMs: banMs, degraded });
    return new Verdict(engine, results, { reason, retryAfterMs: Math.max(retryAfterMs, banMs), degraded });
  });
}

/** A refusal for which no counter was read. */
function refuse(engine: Engine, checks: Checks, reason: RefusalReason, retryAfterMs: number): Verdict {
  const degraded = reason === 'banned' ? engine.outageReason !== undefined : engine.remote !== undefined;
  return new Verdict(engine, inOrderOf(checks, []), { reason, retryAfterMs, degraded });
}

function isCharging(mode: Mode): boolean {
  return mode === 'take' || mode === 'retry';
}
