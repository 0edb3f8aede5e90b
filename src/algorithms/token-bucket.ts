import { type Algorithm, EXPIRES, MAX_SKEW_MS, type Terms, USED } from './algorithm.ts';

/**
 * `USED` whole tokens were out of the bucket at time `AS_OF`. Every millisecond adds `count` to `PROGRESS`, and each
 * `windowMs` of progress returns a token. All are integers, and none depends on the count, which may change.
 */
const AS_OF = 3;
const PROGRESS = 4;
const WIDTH = 5;

/** Products below this divide exactly in floating point. */
const EXACT = 2 ** 52;
const LONGEST_KEPT_MS = 2 ** 42;

/** The result of the last `load`, kept here to spare each decision an object. */
const bucket = { used: 0, progress: 0 };

function refill(elapsed: number, { count, limit: { windowMs } }: Terms): void {
  const gained = bucket.progress + elapsed * count;
  if (gained < EXACT) {
    const tokens = Math.floor(gained / windowMs);
    bucket.used -= tokens;
    bucket.progress = gained - tokens * windowMs;
  } else {
    const exactly = BigInt(bucket.progress) + BigInt(elapsed) * BigInt(count);
    bucket.used -= Number(exactly / BigInt(windowMs));
    bucket.progress = Number(exactly % BigInt(windowMs));
  }
  if (bucket.used <= 0) bucket.used = bucket.progress = 0;
}

function load(cells: Float64Array, at: number, terms: Terms, now: number): void {
  bucket.used = cells[at + EXPIRES] > now ? cells[at + USED] : 0;
  bucket.progress = bucket.used > 0 ? cells[at + PROGRESS] : 0;
  if (bucket.used > 0 && now > cells[at + AS_OF]) refill(now - cells[at + AS_OF], terms);
}

function save(cells: Float64Array, at: number, { count, limit: { windowMs } }: Terms, now: number): void {
  const asOf = Math.max(now, cells[at + AS_OF]);
  const fullAt = asOf + Math.min(Math.ceil((bucket.used * windowMs) / Math.max(count, 1)), LONGEST_KEPT_MS);
  if (fullAt > cells[at + EXPIRES]) cells[at + EXPIRES] = fullAt + windowMs;
  cells[at + USED] = bucket.used;
  cells[at + PROGRESS] = bucket.progress;
  cells[at + AS_OF] = asOf;
}

function waitMs({ count, limit: { windowMs } }: Terms, units: number, progress: number): number {
  if (count === 0) return Infinity;
  if (units * windowMs < EXACT) return Math.ceil((units * windowMs - progress) / count);
  return Number((BigInt(units) * BigInt(windowMs) - BigInt(progress) + BigInt(count - 1)) / BigInt(count));
}

export const tokenBucket: Algorithm = {
  code: 't',
  width: WIDTH,

  usage({ cells }, slot, terms, now) {
    const at = slot * WIDTH;
    if (cells[at + AS_OF] > now + MAX_SKEW_MS) {
      cells[at + EXPIRES] -= cells[at + AS_OF] - now;
      cells[at + AS_OF] = now;
    }
    load(cells, at, terms, now);
    return bucket.used;
  },

  add({ cells }, slot, terms, amount, now) {
    load(cells, slot * WIDTH, terms, now);
    bucket.used += amount;
    save(cells, slot * WIDTH, terms, now);
  },

  /** A charge's id is the time by which refill alone makes up for the charge. Only the refill still to come is given. */
  refund({ cells }, slot, terms, amount, chargeId, now) {
    if (chargeId <= now) return;
    load(cells, slot * WIDTH, terms, now);
    if ((chargeId - now) * terms.count < amount * terms.limit.windowMs) refill(chargeId - now, terms);
    else if ((bucket.used -= amount) <= 0) bucket.used = bucket.progress = 0;
    save(cells, slot * WIDTH, terms, now);
  },

  restore({ cells }, slot, terms, amount, chargeId, now) {
    const { windowMs } = terms.limit;
    const toCome = Math.min((chargeId - now) * terms.count, amount * windowMs);
    if (toCome <= 0) return;
    load(cells, slot * WIDTH, terms, now);
    const tokens = Math.ceil(toCome / windowMs);
    if (bucket.used === 0) bucket.progress = Math.max(0, tokens * windowMs - toCome);
    bucket.used += tokens;
    save(cells, slot * WIDTH, terms, now);
  },

  follow(counters, slot, terms, { used, resetMs, retryAfterMs, at: now }, own) {
    const { count, capacity, limit } = terms;
    const others = used - own - this.usage(counters, slot, terms, now);
    bucket.used = used;
    const isRefused = retryAfterMs > 0 && retryAfterMs < Infinity;
    const units = isRefused ? used + terms.cost - capacity : Math.max(1, used - capacity + 1);
    const toldMs = isRefused ? retryAfterMs : resetMs;
    const ownMs = waitMs(terms, units, bucket.progress);
    // Past its capacity, after a cut in its count, a bucket's wait may end at its expiry and tell nothing of its progress.
    const endsAtExpiry = units > 1 && used > capacity && toldMs < ownMs;
    // The wait is rounded up to a millisecond, so the progress that is known is kept if it gives the same wait.
    if (ownMs !== toldMs && count > 0 && !endsAtExpiry) {
      bucket.progress = Math.min(limit.windowMs - 1, Math.max(0, units * limit.windowMs - toldMs * count));
    }
    save(counters.cells, slot * WIDTH, terms, now);
    if (endsAtExpiry) counters.cells[slot * WIDTH + EXPIRES] = now + toldMs;
    return Math.max(0, others);
  },

  charges(counters, slot, terms, now) {
    const used = this.usage(counters, slot, terms, now);
    return [[this.chargeId(terms, used, bucket.progress, now), used]];
  },

  /**
   * The progress, less what is lost while a clock that stepped back catches up. A bucket that was last charged at a
   * higher count is full at its expiry, so no wait goes past that.
   */
  timing({ cells }, slot, terms, units, now) {
    const at = slot * WIDTH;
    load(cells, at, terms, now);
    const progress = bucket.progress - Math.max(0, cells[at + AS_OF] - now) * terms.count;
    return Math.max(progress, units * terms.limit.windowMs - (cells[at + EXPIRES] - now) * terms.count);
  },

  groupOf: () => 0,
  windowsAfterId: 0,
  waitMs,
  chargeId: (terms, used, timing, now) => now + Math.min(waitMs(terms, used, timing), LONGEST_KEPT_MS),
  paceMs: (terms, units) => Math.floor((units * terms.limit.windowMs) / terms.count),
};
