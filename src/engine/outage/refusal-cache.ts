import { after, appended, type Awaitable, type MaybePromise } from '../../common/maybe-promise.ts';
import { type Check, type CheckResult, type Checks, createResult, isRefused } from '../check.ts';
import { CounterMap } from '../counter-map.ts';
import type { Adjusted, Adjustment, Counted, CounterStore, Failed } from '../counter-store.ts';
import type { Remote } from './remote.ts';

/** How long a refusal is repeated without asking the store, which may have had a refund or a reset meanwhile. */
const FRESH_MS = 250;
const MAX_REMEMBERED = 200_000;

/** What the store last said of a counter. */
interface Remembered {
  readonly result: CheckResult;
  /** On the clock of `performance.now()`, which runs even if the store's is injected. */
  heardAt: number;
}

/** Wraps a store with its recent refusals: they answer a flood without a trip, and hold through an outage. */
export class RefusalCache implements CounterStore {
  private readonly remembered = new CounterMap<Remembered>();

  constructor(
    private readonly store: CounterStore,
    private readonly remote: Remote,
  ) {}

  take(checks: Checks, isCharging: boolean, listsVersion?: string): Counted | Awaitable<Counted> {
    const repeated = this.remembered.size > 0 && this.remote.outageReason === undefined && this.repeat(checks);
    return repeated || this.store.take(checks, isCharging, listsVersion);
  }

  adjust(adjustment: Adjustment): MaybePromise<Adjusted | Failed> {
    const { verb, check } = adjustment;
    this.invalidate(check);
    return after(this.store.adjust(adjustment), (outcome) => {
      // A refusal may have been on its way back when this was sent. It stands for an outage, unless room has been made.
      if (verb === 'charge' || outcome.status === 'failed') this.invalidate(check);
      else this.remembered.delete(check);
      return outcome;
    });
  }

  /** Keeps all the results of a refused call. An admitted one only updates what is already kept. */
  remember(results: readonly CheckResult[]): void {
    const { remembered } = this;
    const isKept = results.some(isRefused) && remembered.size < MAX_REMEMBERED;
    if (!isKept && remembered.size === 0) return;
    for (const result of results) {
      if (result.answeredBy || result.check.lease || !(isKept || remembered.get(result.check))) continue;
      remembered.set(result.check, { result, heardAt: performance.now() });
    }
  }

  /** Has the next call ask the store again. */
  invalidate(check: Check): void {
    const remembered = this.remembered.get(check);
    if (remembered) remembered.heardAt = -Infinity;
  }

  /** The check's refusal, if by what the store last said it cannot have room yet. */
  stillRefused(check: Check, now: number): CheckResult | undefined {
    const last = this.remembered.get(check)?.result;
    if (!last || check.cost > check.capacity) return undefined;
    const isNoEasier =
      check.cost >= last.check.cost && check.count <= last.check.count && last.retryAfterMs !== Infinity;
    const waitMs = Math.max(
      isNoEasier ? last.retryAfterMs : 0,
      last.used + check.cost > check.capacity ? last.resetMs : 0,
    );
    return now < last.at + waitMs ? aged(last, check, waitMs, now) : undefined;
  }

  sweep(now: number): void {
    this.remembered.sweep(5000, ({ result: { at, retryAfterMs, resetMs } }) => {
      return now >= at + Math.max(FRESH_MS, retryAfterMs === Infinity || retryAfterMs === 0 ? resetMs : retryAfterMs);
    });
  }

  /** The call's results, if the store has just refused the same call and would say the same now. */
  private repeat(checks: Checks): CheckResult[] | undefined {
    const first = this.remembered.get(checks[0]);
    if (!first) return undefined;
    const realNow = performance.now();
    const now = this.remote.timeAt(realNow);
    let results: CheckResult[] | undefined;
    for (const check of checks) {
      const remembered = results ? this.remembered.get(check) : first;
      if (!remembered || realNow - remembered.heardAt >= FRESH_MS || !isUnchanged(remembered.result, check, now))
        return undefined;
      results = appended(results, aged(remembered.result, check, remembered.result.retryAfterMs, now));
    }
    return results!.some(isRefused) ? results : undefined;
  }
}

function isUnchanged(
  { check: last, used, resetMs, retryAfterMs, at }: CheckResult,
  check: Check,
  now: number,
): boolean {
  const isSameCall = last.cost === check.cost && last.count === check.count && last.limit === check.limit;
  // An admitted check may have taken the last of the room.
  const isSameAnswer = retryAfterMs > 0 ? now < at + retryAfterMs : used + check.cost <= check.capacity;
  const isSameUsage = used === 0 || now < at + resetMs;
  return isSameCall && isSameAnswer && isSameUsage && now - at < FRESH_MS && now >= at - 1;
}

/** An earlier result, which had `waitMs` to wait, as it stands `now`. */
function aged({ used, resetMs, at }: CheckResult, check: Check, waitMs: number, now: number): CheckResult {
  const elapsed = Math.max(0, now - at);
  return createResult(
    check,
    used,
    Math.max(0, resetMs - elapsed),
    Math.max(0, waitMs - elapsed),
    now,
    undefined,
    'cache',
  );
}
