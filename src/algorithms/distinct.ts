import { type Algorithm, type Counters, EXPIRES, MAX_SKEW_MS, timingAsWait, USED } from './algorithm.ts';

/** When the value that was seen longest ago ends. */
const FIRST_END = 3;
/** How many more values other processes are known to have counted, and when those end. */
const OTHERS = 4;
const OTHERS_END = 5;
const WIDTH = 6;

/** Added to the time of a value that has been seen again, so that the refund of its first call no longer finds it. */
const REPEATED = 0.5;

/** When each value was last seen, the oldest first. */
type Values = Map<number, number>;

/** Drops the values that have ended, and the oldest beyond `most`. */
function trim({ cells, extras }: Counters<Values>, slot: number, windowMs: number, now: number, most = Infinity): void {
  const at = slot * WIDTH;
  const values = extras[slot]!;
  cells[at + FIRST_END] = Infinity;
  for (const [value, seenAt] of values) {
    const ends = Math.floor(seenAt) + windowMs;
    if (ends > now && values.size <= most) {
      cells[at + FIRST_END] = ends;
      break;
    }
    values.delete(value);
  }
  if (cells[at + OTHERS_END] <= now) cells[at + OTHERS] = 0;
  cells[at + USED] = values.size + cells[at + OTHERS];
  if (cells[at + USED] === 0) cells[at + EXPIRES] = 0;
}

/**
 * Counts the different values that a key has brought within the window. A call's own value is left out of its usage, so
 * a repeat always has room.
 */
export const distinct: Algorithm<Values> = {
  code: 'd',
  width: WIDTH,

  usage(counters, slot, { limit: { windowMs }, value, capacity }, now) {
    const { cells, extras } = counters;
    const at = slot * WIDTH;
    const values = extras[slot];
    if (!values) return 0;
    const hasSteppedBack = cells[at + EXPIRES] > now + windowMs + MAX_SKEW_MS;
    if (hasSteppedBack) {
      for (const [each, seenAt] of values) if (seenAt > now + MAX_SKEW_MS) values.set(each, now);
      cells[at + EXPIRES] = now + windowMs;
    }
    if (hasSteppedBack || cells[at + FIRST_END] <= now || cells[at + OTHERS] > 0) trim(counters, slot, windowMs, now);
    return values.has(value) ? Math.max(0, Math.min(cells[at + USED], capacity) - 1) : cells[at + USED];
  },

  /** A reservation does not renew a value, as its request may turn out not to count. */
  add(counters, slot, terms, _amount, now) {
    const isRepeat = counters.extras[slot]?.has(terms.value);
    if (!isRepeat || !terms.isReservation) this.restore(counters, slot, terms, 1, isRepeat ? now + REPEATED : now, now);
  },

  refund(counters, slot, { limit, value }, _amount, chargeId, now) {
    if (counters.extras[slot]?.get(value) !== chargeId) return;
    counters.extras[slot].delete(value);
    trim(counters, slot, limit.windowMs, now);
  },

  restore(counters, slot, { limit: { windowMs }, value, count }, _amount, chargeId, now) {
    const { cells, extras } = counters;
    const values = (extras[slot] ??= new Map());
    if ((values.get(value) ?? -Infinity) >= chargeId) return;
    values.delete(value);
    values.set(value, chargeId);
    cells[slot * WIDTH + EXPIRES] = Math.max(cells[slot * WIDTH + EXPIRES], Math.floor(chargeId) + windowMs);
    trim(counters, slot, windowMs, now, Math.max(1, count));
  },

  timing({ cells, extras }, slot, { limit }, units, now) {
    const at = slot * WIDTH;
    const values = extras[slot];
    if (!values || units > values.size) return Math.max(0, cells[at + OTHERS_END] - now);
    if (units <= 1) return cells[at + FIRST_END] - now;
    return Math.floor([...values.values()][units - 1]) + limit.windowMs - now;
  },

  follow(counters, slot, terms, { used, at: now }, own) {
    const { cells, extras } = counters;
    const { windowMs } = terms.limit;
    const at = slot * WIDTH;
    const values = (extras[slot] ??= new Map());
    if (own > 0) this.add(counters, slot, terms, own, now);
    // A call that was not charged has had its own value left out.
    const total = used + Number(own === 0 && values.has(terms.value));
    trim(counters, slot, windowMs, now, total);
    const added = Math.max(0, total - cells[at + USED]);
    if (added > 0) cells[at + EXPIRES] = cells[at + OTHERS_END] = now + windowMs;
    cells[at + OTHERS] = total - values.size;
    cells[at + USED] = total;
    return added;
  },

  charges: () => [],
  groupOf: (chargeId) => chargeId,
  windowsAfterId: 0,
  copy: (values) => new Map(values),
  pack: (values) => [...values].flat(),
  unpack: (pairs) => new Map(Array.from({ length: pairs.length / 2 }, (_, at) => [pairs[2 * at], pairs[2 * at + 1]])),
  waitMs: timingAsWait,
  chargeId: (_terms, _used, _timing, now) => now,
  paceMs: () => 0,
};
