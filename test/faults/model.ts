// What the promises say of a recorded history. It shares no code with the product.
import type { Call } from './fleet.ts';

/** The most admitted calls that lie wholly within one window. */
export function mostInWindow(calls: Call[], windowMs: number) {
  const admitted = calls.filter(({ allowed }) => allowed).toSorted((a, b) => a.start - b.start);
  const from = ({ start }: Call, index: number) =>
    admitted.slice(index, index + 1000).filter(({ end }) => end < start + windowMs - 2).length;
  return Math.max(0, ...admitted.map(from));
}

/** The stretches of a history that begin at least `quietMs` after any fault has ended, and end before the next. */
export function healthyStretches(calls: Call[], faults: [start: number, end: number][], quietMs: number) {
  const starts = [-Infinity, ...faults.map(([, end]) => end + quietMs)];
  return starts.map((from, index) =>
    calls.filter(({ start, end }) => start > from && end < (faults[index]?.[0] ?? Infinity)),
  );
}

/** The refusals of calls that came with fewer than `limit` others in the window before them. */
export function wrongRefusals(calls: Call[], limit: number, windowMs: number) {
  const before = (call: Call) =>
    calls.filter(({ start, end }) => start <= call.end && end > call.start - windowMs * 1.02);
  return calls.filter((call) => !call.allowed && before(call).length <= limit);
}

/** Of a client that waits as it is told: how often it did, and how often it was refused again. */
export function retries(calls: Call[]) {
  const afterWaiting = calls.filter((_, index) => index > 0 && !calls[index - 1].allowed);
  return { all: afterWaiting.length, refused: afterWaiting.filter(({ allowed }) => !allowed) };
}

export function longestDecisionMs(calls: Call[]) {
  return calls.reduce((longest, { start, end, stalledMs }) => Math.max(longest, end - start - stalledMs), 0);
}
