import { type Job, TAKE } from './job.ts';

/** Hands each job its part of decide.lua's reply, and returns how many jobs the reply covers. */
export function deliver(jobs: readonly Job[], reply: Buffer): number {
  const view = new DataView(reply.buffer, reply.byteOffset, reply.length);
  const now = view.getFloat64(0, true);
  let count = 0;
  for (let at = 8; at < reply.length; count++) {
    const job = jobs[count];
    if (job.change) {
      job.answered(now, view.getFloat64(at, true), view.getFloat64(at + 8, true));
      at += 16;
    } else {
      at = readDecision(job, view, at, now);
      job.answered(now, 0, 0);
    }
  }
  return count;
}

/** Fills in a job's checks from the reply at `at`, and returns where the next job's part starts. */
function readDecision({ checks, verb }: Job, view: DataView, at: number, now: number): number {
  let isCharged = verb === TAKE;
  for (const check of checks) {
    check.used = view.getFloat64(at, true);
    check.mark = view.getFloat64(at + 8, true);
    at += 16;
    if (check.shortfall <= 0) continue;
    check.noteRefusal(view.getFloat64(at, true));
    at += 8;
    isCharged = false;
  }
  for (const check of checks) {
    if (isCharged) check.noteCharge('store', now);
    check.noteReset(check.mark);
  }
  return at;
}
