// A pause refuses a key's calls for a while, whatever its counters say. It is kept in the lists, like a ban, so it
// reaches every process and holds here while the store is down. Unlike a ban, it is nobody's fault.
import { WeirgateError } from '../common/errors.ts';
import { after, all, type MaybePromise } from '../common/maybe-promise.ts';
import { detach } from '../common/text.ts';
import { type Check, type CheckResult, type Checks, createResult } from './check.ts';
import type { Engine } from './engine.ts';
import type { Entry, Lists } from './lists/lists.ts';
import { Verdict } from './verdict.ts';

/** Leaves room in the lists for bans. */
const MAX_PAUSES = 100_000;

/** When the pause of the check's key ends or ended; 0 if it has none. */
function pauseEnd(lists: Lists, { rule, key }: Check): number {
  return lists.scoped('pause', rule.scope)?.named(key)?.until ?? 0;
}

/** The end of the longest pause among the checks' keys, if any is in force. */
export function pausedUntil(lists: Lists, checks: Checks, now: number): number | undefined {
  let until = 0;
  for (const check of checks) until = Math.max(until, pauseEnd(lists, check));
  return until > now ? until : undefined;
}

/** The refusal of a call that was found paused. `results` are uncharged, and their own waits stand where longer. */
export function refusePaused(engine: Engine, results: readonly CheckResult[], until: number): Verdict {
  const unpaused = new Verdict(engine, results);
  if (unpaused.reason === 'too-costly') return unpaused;
  const now = engine.now();
  const held = results.map((result) => {
    const { check, used, retryAfterMs, at, answeredBy } = result;
    const waitMs = pauseEnd(engine.lists, check) - now;
    if (waitMs <= retryAfterMs || answeredBy === 'allowlist') return result;
    return createResult(check, Math.max(used, check.capacity), waitMs, waitMs, at, undefined, 'pause');
  });
  // Nothing was charged, so the call is refused even if the pause has ended while the store was asked.
  const retryAfterMs = Math.max(1, until - now, ...held.map((result) => result.retryAfterMs));
  return new Verdict(engine, held, { reason: 'limited', retryAfterMs, degraded: unpaused.degraded });
}

/** Pauses the checks' keys here at once. Waits for the store no longer than a decision would. */
export function pause(engine: Engine, checks: Checks, durationMs: number): MaybePromise<unknown> {
  const { lists, listStore, remote } = engine;
  return after(remote?.whenReady(), () => {
    const now = engine.now();
    const until = now + durationMs;
    lists.sweep(now, lists.pauseCount < MAX_PAUSES ? undefined : 1000);
    const shorter = checks.filter((check) => Math.max(now, pauseEnd(lists, check)) < until);
    if (lists.pauseCount >= MAX_PAUSES && shorter.some((check) => pauseEnd(lists, check) === 0))
      throw new WeirgateError('LIST_FULL', 'a store holds at most 100,000 pauses. Pause fewer keys, or for less long.');

    const entries = [...new Set(shorter.map(({ key }) => detach(key)))].map((subject): Entry => {
      // After a failover the entry with the later `since` stands, and of two pauses that has to be the longer.
      return {
        list: 'pause',
        scope: checks[0].rule.scope,
        kind: 'key',
        subject,
        since: until,
        until,
        keepUntil: until,
      };
    });
    lists.checkRoomFor(entries);
    const trip = all(entries.map((entry) => listStore.putSoon(entry, 'shorter')));
    return trip instanceof Promise ? remote!.inTime(trip, remote!.elapsedMs) : trip;
  });
}
