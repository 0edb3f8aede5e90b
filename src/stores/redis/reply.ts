import { type Job, TAKE } from './job.ts';

/** Hands each job its part of decide.lua's reply, and returns how many jobs the reply covers. */
export function deliver(jobs: readonly Job[], reply: Buffer): number {
  const now = reply.readDoubleLE(0);
  let count = 0;
  for (let at = 8; at < reply.length; count++) {
    const job = jobs[count];
    if (job.change) {
      job.answered(now, reply.readDoubleLE(at), reply.readDoubleLE(at + 8));
      at += 16;
    } else {
      at = readDecision(job, reply, at, now);
      job.answered(now, 0, 0);
    }
  }
  return count;
}

/** Fills in a job's checks from the reply at `at`, and returns where the next job's part starts. */
function readDecision({ checks, verb }: Job, reply: Buffer, at: number, now: number): number {
  let isCharged = verb === TAKE;
  for (const check of checks) {
    check.used = reply.readDoubleLE(at);
    check.mark = reply.readDoubleLE(at + 8);
    at += 16;
    if (check.shortfall <= 0) continue;
    check.noteRefusal(reply.readDoubleLE(at));
    at += 8;
    isCharged = false;
  }
  for (const check of checks) {
    if (isCharged) check.noteCharge('store', now);
    check.noteReset(check.mark);
  }
  return at;
}
