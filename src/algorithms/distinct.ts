import { type Algorithm, type Counters, EXPIRES, MAX_SKEW_MS, timingAsWait, USED } from './algorithm.ts';

/** When the value that was seen longest ago ends. */
const FIRST_END = 3;
/** How many more values other processes are known to have counted, and when those end. */
const OTHERS = 4;
const OTHERS_END = 5;
const WIDTH = 6;

/** A refund of this many takes a value away for all the calls that have brought it. */
export const EVERY_CALL = 1024;

/**
 * When each value was last seen, the oldest first. The fraction of that time says how many more calls than one have
 * brought it, so that it goes only when all are refunded. Once the fraction is full, it stays.
 */
type Values = Map<number, number>;

const ONE_CALL = 1 / EVERY_CALL;
const FULL = 1 - ONE_CALL;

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
    const seenAt = terms.isReservation ? counters.extras[slot]?.get(terms.value) : undefined;
    this.restore(counters, slot, terms, 1, seenAt === undefined ? now : Math.floor(seenAt), now);
  },

  refund(counters, slot, { limit: { windowMs }, value }, amount, chargeId, now) {
    const values = counters.extras[slot];
    const seenAt = values?.get(value);
    if (seenAt === undefined || chargeId <= now - windowMs) return;
    if (seenAt % 1 < amount * ONE_CALL) values!.delete(value);
    else if (seenAt % 1 < FULL) values!.set(value, seenAt - ONE_CALL);
    trim(counters, slot, windowMs, now);
  },

  restore(counters, slot, { limit: { windowMs }, value, count }, _amount, chargeId, now) {
    const { cells, extras } = counters;
    const values = (extras[slot] ??= new Map<number, number>());
    const seenAt = values.get(value);
    const time = Math.max(chargeId, Math.floor(seenAt ?? 0));
    if (seenAt !== undefined && time > seenAt) values.delete(value);
    values.set(value, seenAt === undefined ? time : time + Math.min(FULL, (seenAt % 1) + ONE_CALL));
    cells[slot * WIDTH + EXPIRES] = Math.max(cells[slot * WIDTH + EXPIRES], time + windowMs);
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

  charges: ({ extras }, slot) => Array.from(extras[slot] ?? [], ([value, seenAt]) => [Math.floor(seenAt), 1, value]),
  groupOf: (chargeId) => chargeId,
  windowsAfterId: 0,
  copy: (values) => new Map(values),
  pack: (values) => [...values].flat(),
  unpack: (pairs) => new Map(Array.from({ length: pairs.length / 2 }, (_, at) => [pairs[2 * at], pairs[2 * at + 1]])),
  waitMs: timingAsWait,
  chargeId: (_terms, _used, _timing, now) => now,
  paceMs: () => 0,
};
