import { all, type MaybePromise } from '../common/maybe-promise.ts';
import { type CheckResult, type Checks, inOrderOf, isRefused, withoutCharge } from './check.ts';
import type { Engine } from './engine.ts';
import { Settlement } from './settlement.ts';

/** Gives a group's results, or undefined if nobody can decide it. */
type TakeGroup = (group: Checks, isCharging: boolean) => MaybePromise<CheckResult[] | undefined>;

/**
 * Decides a call whose checks cannot be charged atomically, such as keys on different shards. It charges the first
 * group while it peeks at the others, and charges those only if all have room. So a client who is over its own limit
 * never takes, even for a moment, from one that it shares. A refused call ends with nothing charged.
 */
export async function takeInGroups(
  engine: Engine,
  checks: Checks,
  [first, ...others]: readonly Checks[],
  isCharging: boolean,
  take: TakeGroup,
): Promise<CheckResult[] | undefined> {
  const haveRoom = (): boolean => answers.every((results) => results && !results.some(isRefused));
  let answers = await all([take(first, isCharging), ...others.map((group) => take(group, false))]);
  if (isCharging && haveRoom()) answers = [answers[0], ...(await all(others.map((group) => take(group, true))))];
  const results = inOrderOf(
    checks,
    answers.flatMap((answer) => answer ?? []),
  );
  if (haveRoom()) return results;

  // The counters are read again behind the refunds, since other calls may be giving their charges back as well.
  const charged = results.filter(({ chargeId }) => chargeId !== undefined);
  const refunds = new Settlement(engine).cancel(results);
  const [rereads] = await Promise.all([all(charged.map(({ check }) => take([check], false))), refunds]);
  if (answers.includes(undefined)) return undefined;
  return results.map((result) => {
    const reread = rereads[charged.indexOf(result)]?.[0];
    return reread && !isRefused(reread) ? reread : withoutCharge(result);
  });
}
