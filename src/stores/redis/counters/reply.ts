import { algorithms } from '../../../algorithms/index.ts';
import type { Check, CheckResult } from '../../../engine/check.ts';
import { type Adjustment, chargedResult, unchargedResult } from '../../../engine/counter-store.ts';
import { TAKE } from './batch.ts';
import type { Job } from './job.ts';

/** Is told every answer, in the order in which Redis gave them. */
export interface ReplyObserver {
  noteResults(results: readonly CheckResult[], isCharging: boolean): void;
  noteAdjustment(adjustment: Adjustment, usedBefore: number, at: number): void;
  endReply(): void;
}

export function timeOf(reply: Buffer): number {
  return Math.abs(reply.readDoubleLE());
}

/** Gives each job its part of counters.lua's reply, and returns how many it has answered. */
export function answerJobs(jobs: readonly Job[], reply: Buffer, observer: ReplyObserver): number {
  const view = new DataView(reply.buffer, reply.byteOffset, reply.length);
  const now = timeOf(reply);
  const isLate = view.getFloat64(0, true) < 0;
  let answered = 0;
  let at = 8;
  let isCharged = false;

  function readResult(check: Check): CheckResult {
    const algorithm = algorithms[check.limit.algorithm];
    const used = view.getFloat64(at, true);
    const timing = view.getFloat64(at + 8, true);
    const hasRoom = used + check.cost <= check.capacity;
    at += hasRoom ? 16 : 24;
    if (isCharged) return chargedResult(algorithm, check, used + check.cost, timing, now);
    return unchargedResult(algorithm, check, used, timing, hasRoom ? 0 : view.getFloat64(at - 8, true), now);
  }

  for (let next = 0; at < reply.length; next++) {
    const job = jobs[next];
    const { verb, checks, adjustment } = job;
    if (adjustment) {
      const { check, amount } = adjustment;
      const usedBefore = view.getFloat64(at, true);
      const chargeId = algorithms[check.limit.algorithm].chargeId(
        check,
        usedBefore + amount,
        view.getFloat64(at + 8, true),
        now,
      );
      job.answer = { status: 'adjusted', usedBefore, chargeId };
      observer.noteAdjustment(adjustment, usedBefore, now);
      answered++;
      at += 16;
      continue;
    }
    isCharged = verb === TAKE && !isLate;
    for (let index = 0; isCharged && index < checks.length; index++) {
      isCharged = view.getFloat64(at + 16 * index, true) + checks[index].cost <= checks[index].capacity;
    }
    const results = checks.length === 1 ? [readResult(checks[0])] : checks.map(readResult);
    if (isLate && verb === TAKE) continue;
    job.answer = results;
    observer.noteResults(results, verb === TAKE);
    answered++;
  }
  observer.endReply();
  return answered;
}
