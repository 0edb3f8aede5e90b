import { type Algorithm, type Counters, EXPIRES, timingAsWait, paceByWindows, USED } from './algorithm.ts';
import { HitList } from './hit-list.ts';

/** The time of the oldest hit. The newest is at `EXPIRES - window`, with the units that the `HitList` does not hold. */
const OLDEST = 3;
const WIDTH = 4;

function keepOlder({ cells, extras }: Counters<HitList>, slot: number, older: HitList, windowMs: number): void {
  if (older.total === 0) extras[slot] = undefined;
  cells[slot * WIDTH + OLDEST] = older.total > 0 ? older.oldest : cells[slot * WIDTH + EXPIRES] - windowMs;
}

/**
 * Hits that each count for one window. Those in the same group share an entry and are released with the latest.
 * A key with a single entry needs no object of its own.
 */
export function sliding(code: string, groupOf: (time: number, windowMs: number) => number): Algorithm<HitList> {
  return {
    code,
    width: WIDTH,

    usage(counters, slot, { limit: { windowMs } }, now) {
      const { cells } = counters;
      const at = slot * WIDTH;
      if (cells[at + EXPIRES] <= now) return 0;
      if (cells[at + OLDEST] <= now - windowMs) {
        const older = counters.extras[slot]!;
        cells[at + USED] -= older.dropUntil(now - windowMs);
        keepOlder(counters, slot, older, windowMs);
      }
      return cells[at + USED];
    },

    add({ cells, extras }, slot, { limit: { windowMs } }, amount, now) {
      const at = slot * WIDTH;
      const newest = cells[at + EXPIRES] - windowMs;
      if (cells[at + EXPIRES] <= now || cells[at + USED] === 0) {
        extras[slot] = undefined;
        cells[at + USED] = 0;
        cells[at + OLDEST] = now;
        cells[at + EXPIRES] = now + windowMs;
      } else if (now > newest) {
        if (groupOf(now, windowMs) !== groupOf(newest, windowMs)) {
          const older = extras[slot];
          const units = cells[at + USED] - (older?.total ?? 0);
          if (!older) extras[slot] = new HitList(newest, units);
          else if (units > 0) older.push(newest, units);
        } else if (cells[at + OLDEST] === newest) {
          cells[at + OLDEST] = now;
        }
        cells[at + EXPIRES] = now + windowMs;
      }
      cells[at + USED] += amount;
    },

    refund(counters, slot, { limit: { windowMs } }, amount, chargeId) {
      const { cells } = counters;
      const at = slot * WIDTH;
      const older = counters.extras[slot];
      if (groupOf(chargeId, windowMs) === groupOf(cells[at + EXPIRES] - windowMs, windowMs)) {
        cells[at + USED] = Math.max(older?.total ?? 0, cells[at + USED] - amount);
      } else if (older) {
        cells[at + USED] -= older.takeBack(chargeId, amount, (time) => groupOf(time, windowMs));
        keepOlder(counters, slot, older, windowMs);
      }
    },

    timing({ cells, extras }, slot, { limit: { windowMs } }, units, now) {
      if (units === 1) return cells[slot * WIDTH + OLDEST] + windowMs - now;
      const older = extras[slot];
      return (older && units <= older.total ? older.timeOfUnit(units) + windowMs : cells[slot * WIDTH + EXPIRES]) - now;
    },

    waitMs: timingAsWait,
    chargeId: (_terms, _used, _timing, now) => now,
    paceMs: paceByWindows,
  };
}
