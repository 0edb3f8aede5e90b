import { algorithms } from '../../../algorithms/index.ts';
import type { Check, CheckResult } from '../../../engine/check.ts';
import { chargedResult, unchargedResult } from '../../../engine/counter-store.ts';
import { TAKE } from './batch.ts';
import type { Job } from './job.ts';

/** Gives each job its part of counters.lua's reply, and returns how many jobs the reply covers. */
export function answerJobs(jobs: readonly Job[], reply: Buffer): number {
  const view = new DataView(reply.buffer, reply.byteOffset, reply.length);
  const now = view.getFloat64(0, true);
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

  while (at < reply.length) {
    const job = jobs[answered++];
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
      at += 16;
      continue;
    }
    isCharged = verb === TAKE;
    for (let index = 0; isCharged && index < checks.length; index++) {
      isCharged = view.getFloat64(at + 16 * index, true) + checks[index].cost <= checks[index].capacity;
    }
    job.answer = checks.length === 1 ? [readResult(checks[0])] : checks.map(readResult);
  }
  return answered;
}
