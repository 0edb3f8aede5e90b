import type { Check } from '../../core/check.ts';
import { CheckMap } from './check-map.ts';
import type { StoreClock } from './clock.ts';

/** How long a refusal is repeated without asking Redis, which may have had a refund or a reset meanwhile. */
const FRESH_MS = 250;
const MAX_REMEMBERED = 200_000;

/** What Redis last said of a counter. Times are on the store's clock, but for `heardAt`. */
interface Status {
  readonly check: Check;
  readonly at: number;
  heardAt: number;
}

/** Recent refusals: they answer a flood without Redis, and keep a client refused through an outage. */
export class Refusals {
  private readonly statuses = new CheckMap<Status>();
  private readonly clock: StoreClock;

  constructor(clock: StoreClock) {
    this.clock = clock;
  }

  get isEmpty(): boolean {
    return this.statuses.size === 0;
  }

  /** Keeps all the checks of a refused call. An admitted one only updates what is already kept. */
  remember(checks: readonly Check[], isRefused: boolean, at: number): void {
    for (const check of checks) {
      const hasRoom = isRefused && this.statuses.size < MAX_REMEMBERED;
      if (check.lease || !(hasRoom || this.statuses.get(check))) continue;
      this.statuses.set(check, { check, at, heardAt: performance.now() });
    }
  }

  /** Has the next call ask Redis again. */
  doubt(check: Check): void {
    const status = this.statuses.get(check);
    if (status) status.heardAt = -Infinity;
  }

  forget(check: Check): void {
    this.statuses.delete(check);
  }

  /** Fills in the checks and returns true, if Redis has just refused the same call and would say the same now. */
  repeat(checks: readonly Check[]): boolean {
    if (!this.statuses.get(checks[0])) return false;
    const realNow = performance.now();
    const now = this.clock.at(realNow);
    let isRefused = false;
    for (const check of checks) {
      const status = this.statuses.get(check);
      if (!status || realNow - status.heardAt >= FRESH_MS || !isUnchanged(status, check, now)) return false;
      isRefused ||= status.check.retryAfterMs > 0;
    }
    if (isRefused) for (const check of checks) copy(this.statuses.get(check)!, check, now);
    return isRefused;
  }

  /** Fills in the check and returns true, if by what Redis last said it cannot have room yet. */
  uphold(check: Check, now: number): boolean {
    const status = this.statuses.get(check);
    if (!status || check.cost > check.capacity) return false;
    const last = status.check;
    const isNoEasier = check.cost >= last.cost && check.count <= last.count && last.retryAfterMs !== Infinity;
    const waitMs = Math.max(
      isNoEasier ? last.retryAfterMs : 0,
      last.used + check.cost > check.capacity ? last.resetMs : 0,
    );
    if (now >= status.at + waitMs) return false;
    copy(status, check, now);
    check.retryAfterMs = status.at + waitMs - now;
    return true;
  }

  sweep(): void {
    const now = this.clock.now();
    this.statuses.sweep(5000, ({ at, check: { retryAfterMs, resetMs } }) => {
      return now >= at + Math.max(FRESH_MS, retryAfterMs === Infinity || retryAfterMs === 0 ? resetMs : retryAfterMs);
    });
  }
}

function isUnchanged({ check: last, at }: Status, check: Check, now: number): boolean {
  const isSameCall = last.cost === check.cost && last.count === check.count && last.limit === check.limit;
  // An admitted check may have taken the last of the room.
  const isSameAnswer = last.retryAfterMs > 0 ? now < at + last.retryAfterMs : last.shortfall <= 0;
  const isSameUsage = last.used === 0 || now < at + last.resetMs;
  return isSameCall && isSameAnswer && isSameUsage && now - at < FRESH_MS && now >= at - 1;
}

function copy({ check: last, at }: Status, check: Check, now: number): void {
  const elapsed = Math.max(0, now - at);
  check.used = last.used;
  check.resetMs = Math.max(0, last.resetMs - elapsed);
  check.retryAfterMs = Math.max(0, last.retryAfterMs - elapsed);
}
