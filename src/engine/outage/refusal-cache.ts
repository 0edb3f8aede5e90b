import { after, appended, type Awaitable, type MaybePromise } from '../../common/maybe-promise.ts';
import { type Check, type CheckResult, type Checks, createResult, detached, isRefused } from '../check.ts';
import { CounterMap } from '../counter-map.ts';
import type { Adjusted, Adjustment, Counted, CounterStore, Failed } from '../counter-store.ts';
import type { Remote } from './remote.ts';

/** How long a refusal is repeated without asking the store, which may have had a refund or a reset meanwhile. */
const FRESH_MS = 250;
const MAX_REMEMBERED = 20_000;

/** What the store last said of a counter. */
interface Remembered {
  readonly result: CheckResult;
  /** On the clock of `performance.now()`, which runs even if the store's is injected. */
  readonly heardAt: number;
}

/** Wraps a store with its recent refusals: they answer a flood without a trip. */
export class RefusalCache implements CounterStore {
  private readonly remembered = new CounterMap<Remembered>();

  constructor(
    private readonly store: CounterStore,
    private readonly remote: Remote,
  ) {}

  take(checks: Checks, isCharging: boolean, startedAt?: number, listsVersion?: string): Counted | Awaitable<Counted> {
    const repeated = this.remembered.size > 0 && this.remote.outageReason === undefined && this.repeat(checks);
    return repeated || this.store.take(checks, isCharging, startedAt, listsVersion);
  }

  adjust(adjustment: Adjustment): MaybePromise<Adjusted | Failed> {
    this.remembered.delete(adjustment.check);
    return after(this.store.adjust(adjustment), (outcome) => {
      // A refusal may have been on its way back when this was sent.
      this.remembered.delete(adjustment.check);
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
      remembered.set(result.check, {
        result: { ...result, check: detached(result.check) },
        heardAt: performance.now(),
      });
    }
  }

  sweep(): void {
    const realNow = performance.now();
    this.remembered.sweep(5000, ({ heardAt }) => realNow - heardAt >= FRESH_MS);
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
      results = appended(results, aged(remembered.result, check, now));
    }
    return results!.some(isRefused) ? results : undefined;
  }
}

function isUnchanged(
  { check: last, used, resetMs, retryAfterMs, at }: CheckResult,
  check: Check,
  now: number,
): boolean {
  const isSameCall =
    last.cost === check.cost &&
    last.count === check.count &&
    last.capacity === check.capacity &&
    last.calendar === check.calendar &&
    last.value === check.value &&
    last.limit === check.limit;
  // An admitted check may have taken the last of the room.
  const isSameAnswer = retryAfterMs > 0 ? now < at + retryAfterMs : used + check.cost <= check.capacity;
  const isSameUsage = used === 0 || now < at + resetMs;
  return isSameCall && isSameAnswer && isSameUsage && now - at < FRESH_MS && now >= at - 1;
}

/** An earlier result as it stands `now`. */
function aged({ used, resetMs, retryAfterMs, at }: CheckResult, check: Check, now: number): CheckResult {
  const elapsed = Math.max(0, now - at);
  return createResult(
    check,
    used,
    Math.max(0, resetMs - elapsed),
    Math.max(0, retryAfterMs - elapsed),
    now,
    undefined,
    'cache',
  );
}
