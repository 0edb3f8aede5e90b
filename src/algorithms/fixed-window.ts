import { type Algorithm, EXPIRES, MAX_SKEW_MS, paceByWindows, type Terms, timingAsWait, USED } from './algorithm.ts';
import { periodAround } from './calendar.ts';

const WIDTH = 3;

export function windowEnd({ calendar, limit }: Terms, now: number): number {
  return calendar ? periodAround(calendar, now)[1] : (Math.floor(now / limit.windowMs) + 1) * limit.windowMs;
}

/** One count, which holds until its window ends. A clock that steps back therefore opens no new window. */
export const fixedWindow: Algorithm = {
  code: 'f',
  width: WIDTH,

  usage({ cells }, slot, terms, now) {
    const at = slot * WIDTH;
    if (cells[at + EXPIRES] <= now) return 0;
    const hasSteppedBack = cells[at + EXPIRES] - now > 2 * terms.limit.windowMs + MAX_SKEW_MS && !terms.calendar;
    if (hasSteppedBack) cells[at + EXPIRES] = windowEnd(terms, now);
    return cells[at + USED];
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

  restore({ cells }, slot, _terms, amount, chargeId, now) {
    const at = slot * WIDTH;
    if (chargeId <= now) return;
    if (cells[at + EXPIRES] <= now) [cells[at + EXPIRES], cells[at + USED]] = [chargeId, 0];
    if (cells[at + EXPIRES] === chargeId) cells[at + USED] += amount;
  },

  follow({ cells }, slot, _terms, { used, resetMs, at: now }, own) {
    const at = slot * WIDTH;
    const held = cells[at + EXPIRES] > now ? cells[at + USED] : 0;
    cells[at + EXPIRES] = now + resetMs;
    cells[at + USED] = used;
    return Math.max(0, used - own - held);
  },

  charges: ({ cells }, slot) => [[cells[slot * WIDTH + EXPIRES], cells[slot * WIDTH + USED]]],
  groupOf: (chargeId) => chargeId,
  windowsAfterId: 0,
  timing: ({ cells }, slot, _terms, _units, now) => cells[slot * WIDTH + EXPIRES] - now,
  waitMs: timingAsWait,
  chargeId: (_terms, _used, timing, now) => now + timing,
  paceMs: paceByWindows,
};
