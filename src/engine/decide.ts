import type { Address } from '../common/address.ts';
import { after, type Awaitable, type MaybePromise } from '../common/maybe-promise.ts';
import type { AutoBan } from './bans/auto-ban-counter.ts';
import { isStrike } from './bans/strike.ts';
import { type CheckResult, type Checks, inOrderOf } from './check.ts';
import type { Counted, NotCounted } from './counter-store.ts';
import type { Engine } from './engine.ts';
import { notify } from './limiter-observers.ts';
import { applyLists, type ListedChecks } from './lists/apply-lists.ts';
import type { Entry } from './lists/lists.ts';
import { placesFor } from './lists/places.ts';
import { pausedUntil, refusePaused } from './pauses.ts';
import { takeInGroups } from './split-call.ts';
import { type RefusalReason, Verdict } from './verdict.ts';
import { withoutUnsettled, withUnsettled } from './waiting/reservations.ts';

/**
 * The one way to a decision, for every store and every caller. A call is a list of checks, and it passes five steps:
 *
 *   1. lists            a ban refuses it, an allowance exempts checks, and a quota or a plan replaces a count;
 *                       a pause refuses it too, once its counters have been read for a longer wait
 *   2. counters         the store charges every check or none, and keeps count of the reservations among them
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

/** A call, as its caller gave it and as the lists leave it. */
interface Call {
  readonly engine: Engine;
  readonly mode: Mode;
  readonly checks: Checks;
  readonly address: Address | undefined;
  /** By `Remote.elapsedMs`. The deadline counts from then. */
  readonly startedAt: number;
  /** Undefined if the lists leave the call as it is. */
  readonly listed: ListedChecks | undefined;
  /** Set if a pause refuses the call. */
  readonly pauseEnd: number | undefined;
}

/** What a caller is told to wait when nobody can decide. */
const UNAVAILABLE_RETRY_MS = 1000;

/** The share of a call's time that may go on reading the lists. The rest is for its counters. */
const LISTS_SHARE = 0.6;

/** `address` is the client's, where the policies' lists apply. */
export function decide(engine: Engine, checks: Checks, mode: Mode, address?: Address): MaybePromise<Verdict> {
  const starting = engine.remote?.whenReady();
  return starting
    ? starting.then(begin.bind(undefined, engine, checks, mode, address))
    : begin(engine, checks, mode, address);
}

function begin(engine: Engine, checks: Checks, mode: Mode, address: Address | undefined): MaybePromise<Verdict> {
  const startedAt = engine.remote?.elapsedMs ?? 0;
  if (engine.listStore.isLoading) return catchUp({ engine, checks, mode, address, startedAt });
  return run(engine, checks, mode, address, startedAt, engine.listStore.version);
}

/** Reads the entries that the copy of the lists may lack. A call does so only once, so that it keeps its deadline. */
function catchUp(call: Pick<Call, 'engine' | 'checks' | 'mode' | 'address' | 'startedAt'>): MaybePromise<Verdict> {
  const { engine, checks, mode, address, startedAt } = call;
  const trip = engine.listStore.catchUp(placesFor(checks, address, engine.lists));
  return after(trip && engine.remote!.inTime(trip, startedAt, LISTS_SHARE), () =>
    run(engine, checks, mode, address, startedAt),
  );
}

function run(
  engine: Engine,
  checks: Checks,
  mode: Mode,
  address: Address | undefined,
  startedAt: number,
  listsVersion?: string,
): MaybePromise<Verdict> {
  // 1. Lists
  let listed: ListedChecks | undefined;
  let pauseEnd: number | undefined;
  let now = 0;
  if (engine.lists.entries.size > 0 || namesPlan(checks)) {
    if (engine.lists.haveTimedEntries) now = engine.now();
    listed = applyLists(engine.lists, checks, address, mode === 'inspect', now);
    if (engine.lists.pauseCount > 0) pauseEnd = pausedUntil(engine.lists, listed?.counted ?? checks, now);
  }
  const reachesCounters = !listed?.ban && (listed?.counted ?? checks).length > 0;
  if (listsVersion !== undefined && engine.listStore.mustCatchUp(reachesCounters))
    return catchUp({ engine, checks, mode, address, startedAt });
  if (listed?.ban) return observed({ engine, mode, checks }, refuseBanned(engine, listed, startedAt, now, pauseEnd));

  // 2. Counters
  const counted = withUnsettled(listed ? listed.counted : checks);
  const call = { engine, mode, checks, address, listed, pauseEnd, startedAt };
  const answer = counted.length > 0 ? engine.counters.take(counted, isCharging(call), startedAt, listsVersion) : [];
  return Array.isArray(answer) ? conclude(call, answer) : awaitStore(call, answer);
}

function awaitStore(call: Call, answer: NotCounted | Awaitable<Counted>): MaybePromise<Verdict> {
  if (!('then' in answer)) return recover(call, answer);
  return answer.then((given) => (Array.isArray(given) ? receive(call, given) : recover(call, given)));
}

function receive(call: Call, results: CheckResult[]): MaybePromise<Verdict> {
  if (isCharging(call)) call.engine.fallback?.noteResults(results);
  return conclude(call, results);
}

// 3. Outage fallback, and the other reasons for which a store gives no results
function recover(call: Call, cause: NotCounted): MaybePromise<Verdict> {
  const { engine, checks, listed, pauseEnd } = call;
  if (cause.status === 'stale') return catchUp(call);
  return after(countOtherwise(call, withUnsettled(listed?.counted ?? checks), isCharging(call), cause), (results) =>
    results
      ? receive(call, results)
      : observed(call, refuse(engine, listed?.checks ?? checks, 'unavailable', UNAVAILABLE_RETRY_MS, pauseEnd)),
  );
}

/** Undefined if nobody can decide. */
function countOtherwise(
  call: Call,
  checks: Checks,
  charges: boolean,
  cause: NotCounted,
): MaybePromise<CheckResult[] | undefined> {
  const { engine, startedAt } = call;
  if (cause.status === 'failed') return engine.fallback!.takeLocally(checks, charges, cause);
  if (cause.status === 'split') {
    return takeInGroups(engine, checks, cause.groups, charges, (group, chargesGroup) =>
      after(engine.counters.take(group, chargesGroup, startedAt), (answer: Counted) =>
        Array.isArray(answer) ? answer : countOtherwise(call, group, chargesGroup, answer),
      ),
    );
  }
  const isWaived = cause.status === 'full' && checks.every(({ rule }) => rule.onStoreError === 'allow');
  return isWaived ? inOrderOf(checks, []) : undefined;
}

function conclude(call: Call, answered: CheckResult[]): MaybePromise<Verdict> {
  const { engine, mode, checks, listed } = call;
  const { length } = listed ? listed.counted : checks;
  const counted = answered.length > length ? withoutUnsettled(answered, length) : answered;
  const results = length < checks.length ? inOrderOf(listed!.checks, counted, 'allowlist') : counted;
  if (call.pauseEnd !== undefined) return observed(call, refusePaused(engine, results, call.pauseEnd));

  // 4. Bans
  const ban = mode === 'take' && results.some(isStrike) ? engine.autoBans.count(results) : undefined;

  // 5. Decision
  const verdict = new Verdict(engine, results);
  return observed(call, ban === undefined ? verdict : underBan(call, verdict, ban));
}

/** Every verdict leaves through here. Telling a limiter's observers now spares `take` a second promise. */
function observed(
  call: Pick<Call, 'engine' | 'mode' | 'checks'>,
  verdict: MaybePromise<Verdict>,
): MaybePromise<Verdict> {
  const { engine, mode, checks } = call;
  if (mode !== 'take' || checks.length === 0 || checks[0].rule.keyKind !== 'limiter') return verdict;
  if (verdict instanceof Promise) return verdict.then(observed.bind(undefined, call));
  return notify(engine.limiterObservers.of(checks[0].rule), verdict, checks[0].key);
}

/** The refusal that brings a ban keeps its reason. None promises admission before both the ban and its wait are over. */
function underBan(
  { engine, startedAt }: Call,
  verdict: Verdict,
  pending: MaybePromise<AutoBan | undefined>,
): MaybePromise<Verdict> {
  return after(pending instanceof Promise ? engine.remote!.inTime(pending, startedAt) : pending, (ban) => {
    if (!ban) return verdict;
    const { degraded, results } = verdict;
    const reason = ban.isBroughtByCall ? verdict.reason : 'banned';
    const waitMs = reason === 'banned' && verdict.retryAfterMs === Infinity ? 1 : verdict.retryAfterMs;
    return new Verdict(engine, results, { reason, retryAfterMs: Math.max(waitMs, ban.until - engine.now()), degraded });
  });
}

function refuseBanned(
  engine: Engine,
  listed: ListedChecks,
  startedAt: number,
  now: number,
  pauseEnd?: number,
): MaybePromise<Verdict> {
  const [ban, { checks, counted }] = [listed.ban!, listed];
  const reading = engine.banWait.prepare(ban, counted, now);
  const answer = (): Verdict =>
    refuse(engine, checks, 'banned', engine.banWait.waitMs(ban, counted, now), pauseEnd, ban);
  return reading ? engine.remote!.inTime(reading, startedAt).then(answer) : answer();
}

/** A refusal that holds for all of the call's limits, whatever their counters say. */
function refuse(
  engine: Engine,
  checks: Checks,
  reason: RefusalReason,
  waitMs: number,
  pauseEnd?: number,
  ban?: Entry,
): Verdict {
  const retryAfterMs = pauseEnd === undefined ? waitMs : Math.max(waitMs, pauseEnd - engine.now());
  const degraded = reason === 'banned' ? engine.outageReason !== undefined : engine.remote !== undefined;
  return new Verdict(engine, inOrderOf(checks, []), { reason, retryAfterMs, degraded, ban });
}

function namesPlan(checks: Checks): boolean {
  for (let index = 0; index < checks.length; index++) if (checks[index].plan) return true;
  return false;
}

function isCharging({ mode, pauseEnd }: Call): boolean {
  return (mode === 'take' || mode === 'retry') && pauseEnd === undefined;
}
