import { algorithms } from '../../../algorithms/index.ts';
import type { Check, CheckResult } from '../../../engine/check.ts';
import { type Adjusted, type Adjustment, chargedResult, unchargedResult } from '../../../engine/counter-store.ts';
import { TAKE } from './batch.ts';
import type { Job } from './job.ts';

/** Is told every answer, in the order in which Redis gave them. */
export interface ReplyObserver {
  noteResults(results: readonly CheckResult[], isCharging: boolean): void;
  noteAdjustment(adjustment: Adjustment, usedBefore: number, at: number): void;
  /** Is called once the calls that followed from a reply are on their way. */
  catchUp(): void;
}

export function timeOf(reply: Buffer): number {
  return Math.abs(reply.readDoubleLE());
}

/** Whether the batch came too late, or found that the lists had changed. */
export function hasTakenNothing(reply: Buffer): boolean {
  return reply.readDoubleLE() < 0 || reply.length === 8;
}

/** Where each check's figures are, by its place among the batch's checks. A reply that stops short has none for the last. */
function offsetsOf(view: DataView, order: readonly number[]): number[] {
  const offsets = order.slice();
  let at = 8;
  for (const place of order) {
    offsets[place] = at;
    if (at < view.byteLength) at += view.getFloat64(at, true) < 0 ? 24 : 16;
  }
  return offsets;
}

function resultAt(view: DataView, at: number, check: Check, isCharged: boolean, now: number): CheckResult {
  const algorithm = algorithms[check.limit.algorithm];
  const used = view.getFloat64(at, true);
  const timing = view.getFloat64(at + 8, true);
  if (isCharged) return chargedResult(algorithm, check, used + check.cost, timing, now);
  if (used >= 0) return unchargedResult(algorithm, check, used, timing, 0, now);
  return unchargedResult(algorithm, check, -1 - used, timing, view.getFloat64(at + 16, true), now);
}

function adjustedAt(view: DataView, at: number, { check, amount }: Adjustment, now: number): Adjusted {
  const usedBefore = view.getFloat64(at, true);
  const timing = view.getFloat64(at + 8, true);
  const chargeId = algorithms[check.limit.algorithm].chargeId(check, usedBefore + amount, timing, now);
  return { status: 'adjusted', usedBefore, chargeId };
}

/** Gives each job its part of counters.lua's reply, and returns how many it has answered. `order` is that of `Runs`. */
export function answerJobs(
  jobs: readonly Job[],
  order: readonly number[],
  reply: Buffer,
  observer: ReplyObserver,
): number {
  const view = new DataView(reply.buffer, reply.byteOffset, reply.length);
  const offsets = offsetsOf(view, order);
  const now = timeOf(reply);
  const isLate = view.getFloat64(0, true) < 0;
  let answered = 0;
  let next = 0;
  for (const job of jobs) {
    const { verb, checks, adjustment } = job;
    const first = next;
    next += checks.length;
    if (offsets[first] === reply.length) break;
    if (isLate && verb === TAKE) continue;
    answered++;
    if (adjustment) {
      const adjusted = (job.answer = adjustedAt(view, offsets[first], adjustment, now));
      observer.noteAdjustment(adjustment, adjusted.usedBefore, now);
      continue;
    }
    let isCharged = verb === TAKE;
    for (let place = first; isCharged && place < next; place++) isCharged = view.getFloat64(offsets[place], true) >= 0;
    const results = [resultAt(view, offsets[first], checks[0], isCharged, now)];
    for (let index = 1; index < checks.length; index++)
      results.push(resultAt(view, offsets[first + index], checks[index], isCharged, now));
    job.answer = results;
    observer.noteResults(results, verb === TAKE);
  }
  return answered;
}
