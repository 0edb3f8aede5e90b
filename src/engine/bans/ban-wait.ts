import { after, all } from '../../common/maybe-promise.ts';
import { type Check, type CheckResult, type Checks, detached } from '../check.ts';
import type { CounterStore } from '../counter-store.ts';
import type { Entry } from '../lists/lists.ts';
import type { KnownUsage } from '../outage/known-usage.ts';

/** A banned client's counters are read from a shared store at most this often. */
const REREAD_MS = 10_000;
/** Or this often, for a call with another limit, key, cost or count than the last. */
const OTHER_CALL_MS = 250;

/** Finds how long a banned client has to wait: its limits may refuse it for longer than the ban does. */
export class BanWait {
  private readonly readings = new WeakMap<Entry, { at: number; asked: Check; trip: Promise<unknown> | undefined }>();

  /** Without `known`, the counters are in this process. */
  constructor(
    private readonly counters: CounterStore,
    private readonly known: KnownUsage | undefined,
  ) {}

  /** Gives a promise while what is known of the counters is being brought up to date. */
  prepare(ban: Entry, checks: Checks, now: number): Promise<unknown> | undefined {
    const { known } = this;
    const last = this.readings.get(ban);
    if (!known || ban.until === Infinity || checks.length === 0) return undefined;
    const [{ limit, key, cost, count }] = checks;
    const isSame =
      last?.asked.limit === limit && last.asked.key === key && last.asked.cost === cost && last.asked.count === count;
    if (last && now - last.at < (isSame ? REREAD_MS : OTHER_CALL_MS)) return last.trip;
    const trips = all(checks.map((check) => after(this.counters.take([check], false), () => {})));
    const reading = { at: now, asked: detached(checks[0]), trip: undefined as Promise<unknown> | undefined };
    if (trips instanceof Promise) reading.trip = trips.then(() => (reading.trip = undefined));
    this.readings.set(ban, reading);
    return reading.trip;
  }

  waitMs(ban: Entry, checks: Checks, now: number): number {
    let waitMs = ban.until - now;
    if (waitMs === Infinity) return waitMs;
    for (const { retryAfterMs } of this.known?.peek(checks) ?? (this.counters.take(checks, false) as CheckResult[])) {
      if (retryAfterMs > waitMs && retryAfterMs < Infinity) waitMs = retryAfterMs;
    }
    return waitMs;
  }
}
