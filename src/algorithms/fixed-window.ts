import { type Algorithm, EXPIRES, paceByWindows, type Terms, timingAsWait, USED } from './algorithm.ts';
import { periodAround } from './calendar.ts';

const WIDTH = 3;

function windowEnd({ calendar, limit }: Terms, now: number): number {
  return calendar ? periodAround(calendar, now)[1] : (Math.floor(now / limit.windowMs) + 1) * limit.windowMs;
}

/** One count, which holds until its window ends. A clock that steps back therefore opens no new window. */
export const fixedWindow: Algorithm = {
  code: 'f',
  width: WIDTH,

  usage({ cells }, slot, _terms, now) {
    return cells[slot * WIDTH + EXPIRES] > now ? cells[slot * WIDTH + USED] : 0;
  },

  add({ cells }, slot, terms, amount, now) {
    const at = slot * WIDTH;
    if (cells[at + EXPIRES] > now) {
      cells[at + USED] += amount;
    } else {
      cells[at + EXPIRES] = windowEnd(terms, now);
      cells[at + USED] = amount;
    }
  },

  refund({ cells }, slot, _terms, amount, chargeId) {
    const at = slot * WIDTH;
    if (cells[at + EXPIRES] === chargeId) cells[at + USED] = Math.max(0, cells[at + USED] - amount);
  },

  timing: ({ cells }, slot, _terms, _units, now) => cells[slot * WIDTH + EXPIRES] - now,
  waitMs: timingAsWait,
  chargeId: (_terms, _used, timing, now) => now + timing,
  paceMs: paceByWindows,
};
