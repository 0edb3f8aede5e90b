import { type Algorithm, type Counters, EXPIRES, MAX_SKEW_MS, timingAsWait, paceByWindows, USED } from './algorithm.ts';
import { HitList } from './hit-list.ts';

/** The time of the oldest hit. The newest is at `EXPIRES - window`, with the units that the `HitList` does not hold. */
const OLDEST = 3;
const WIDTH = 4;

function keepOlder({ cells, extras }: Counters<HitList>, slot: number, older: HitList, windowMs: number): void {
  if (older.total === 0) extras[slot] = undefined;
  cells[slot * WIDTH + OLDEST] = older.total > 0 ? older.oldest : cells[slot * WIDTH + EXPIRES] - windowMs;
}

function shift({ cells, extras }: Counters<HitList>, slot: number, ms: number): void {
  cells[slot * WIDTH + EXPIRES] += ms;
  cells[slot * WIDTH + OLDEST] += ms;
  extras[slot] = extras[slot]?.copy(ms);
}

function dropOldest(counters: Counters<HitList>, slot: number, units: number, windowMs: number): void {
  const older = counters.extras[slot];
  counters.cells[slot * WIDTH + USED] -= units;
  if (!older) return;
  older.dropUnits(units);
  keepOlder(counters, slot, older, windowMs);
}

/** Units that are known only to have come in some stretch of time are spread over it, so many steps to a window. */
const SPREAD_STEPS = 20;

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
      const ahead = cells[at + EXPIRES] - windowMs - now;
      if (ahead > MAX_SKEW_MS) shift(counters, slot, -ahead);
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

    restore(counters, slot, terms, amount, chargeId, now) {
      const { cells, extras } = counters;
      const { windowMs } = terms.limit;
      const at = slot * WIDTH;
      const time = Math.min(chargeId, now);
      if (time <= now - windowMs) return;
      if (cells[at + EXPIRES] <= now) cells[at + USED] = 0;
      if (cells[at + USED] === 0 || groupOf(time, windowMs) >= groupOf(cells[at + EXPIRES] - windowMs, windowMs)) {
        return this.add(counters, slot, terms, amount, time);
      }
      extras[slot]?.insert(time, amount, (each) => groupOf(each, windowMs));
      cells[at + USED] += amount;
      keepOlder(counters, slot, (extras[slot] ??= new HitList(time, amount)), windowMs);
    },

    follow(counters, slot, terms, { used, resetMs, retryAfterMs, at: now }, own, since) {
      const { windowMs } = terms.limit;
      const oldest = now + resetMs - windowMs;
      let held = this.usage(counters, slot, terms, now);
      const goneUntil = oldest - windowMs / 60 - 1;
      if (held > 0 && used <= terms.capacity && counters.cells[slot * WIDTH + OLDEST] <= goneUntil) {
        held = this.usage(counters, slot, terms, goneUntil + windowMs);
        if (held === 0) counters.cells[slot * WIDTH + EXPIRES] = 0;
      }

      const others = used - own - held;
      if (others < 0) dropOldest(counters, slot, -others, windowMs);
      if (others > 0) {
        const stretch = Math.max(0, now - Math.max(since, oldest));
        const steps = Math.min(others, Math.ceil((stretch * SPREAD_STEPS) / windowMs) || 1);
        for (let step = 1; step <= steps; step++) {
          const units = Math.floor((others * step) / steps) - Math.floor((others * (step - 1)) / steps);
          this.restore(counters, slot, terms, units, now - Math.floor((stretch * (steps - step)) / steps), now);
        }
      }
      if (own > 0) this.add(counters, slot, terms, own, now);

      // The wait that the client has been told has to hold here too.
      const lacking = retryAfterMs > 0 && retryAfterMs < Infinity ? used + terms.cost - terms.capacity : 0;
      if (lacking > 0 && this.timing(counters, slot, terms, lacking, now) !== retryAfterMs) {
        dropOldest(counters, slot, lacking, windowMs);
        this.restore(counters, slot, terms, lacking, now + retryAfterMs - windowMs, now);
      }
      return Math.max(0, others);
    },

    charges({ cells, extras }, slot, { limit: { windowMs } }) {
      const inNewest = cells[slot * WIDTH + USED] - (extras[slot]?.total ?? 0);
      return [...(extras[slot]?.hits() ?? []), [cells[slot * WIDTH + EXPIRES] - windowMs, inNewest]];
    },

    timing({ cells, extras }, slot, { limit: { windowMs } }, units, now) {
      if (units === 1) return cells[slot * WIDTH + OLDEST] + windowMs - now;
      const older = extras[slot];
      return (older && units <= older.total ? older.timeOfUnit(units) + windowMs : cells[slot * WIDTH + EXPIRES]) - now;
    },

    groupOf,
    windowsAfterId: 1,
    copy: (older) => older.copy(),
    pack: (older) => older.toPairs(),
    unpack: (pairs) => HitList.of(pairs),
    waitMs: timingAsWait,
    chargeId: (_terms, _used, _timing, now) => now,
    paceMs: paceByWindows,
  };
}
