import { algorithms } from '../../algorithms/index.ts';
import type { MaybePromise } from '../../common/maybe-promise.ts';
import { type CheckResult, type Checks, createResult, isRefused, withNewLease } from '../check.ts';
import type { CounterMap } from '../counter-map.ts';
import type { Engine } from '../engine.ts';
import { Verdict } from '../verdict.ts';

/** A limit that is full of slots or reservations is asked again after 10 ms, then twice as long each time, up to 250 ms. */
const FIRST_POLL_MS = 10;
const LONGEST_POLL_MS = 250;

/** The longest that the first waiter sleeps, so that a refund or a higher quota is noticed. */
const LONGEST_SLEEP_MS = 1000;

/** What a caller is told to wait when nothing says how long the queue will take. */
const UNKNOWN_WAIT_MS = 1000;

/** A call that is to be made again until there is room for it. */
export interface WaitingCall {
  readonly checks: Checks;
  /** Makes one attempt. */
  readonly decide: (checks: Checks) => MaybePromise<Verdict>;
  /** Whether a refusal is one to wait out. */
  readonly waitsOut: (refusal: Verdict) => boolean;
}

export interface Waiter extends WaitingCall {
  /** On the clock of `performance.now()`. */
  readonly deadline: number;
  /** Removes the waiter from its queue, and answers it. */
  readonly leave: (answer: Verdict | { error: unknown }) => void;
}

/** The callers that wait for one key, served in order. Only those at the front ask the store. */
export class WaitQueue {
  readonly waiters = new Set<Waiter>();
  /** The costs of all waiters, for each limit. */
  private readonly units: number[] = [];
  /** Those whose time ran out while the store was being asked. */
  private readonly overdue = new Set<Waiter>();
  /** The latest refusal, while its caller is asleep. */
  private refusal: { verdict: Verdict; at: number; of: Waiter } | undefined;
  /** The same, kept after its caller has woken. */
  private lastRefusal: Verdict | undefined;
  private areDeadlinesChecked = false;
  private pollMs = FIRST_POLL_MS;
  private endSleep: (() => void) | undefined;

  /** While it sleeps, a queue is listed in `sleepers` under the counters that have refused it. */
  constructor(
    private readonly engine: Engine,
    private readonly sleepers: CounterMap<Set<WaitQueue>>,
  ) {}

  join(waiter: Waiter): void {
    this.waiters.add(waiter);
    waiter.checks.forEach(({ cost }, index) => (this.units[index] = (this.units[index] ?? 0) + cost));
    if (this.refusal) this.turnAwayIfLate(waiter, this.units);
    else this.areDeadlinesChecked = false;
  }

  remove(waiter: Waiter): void {
    waiter.checks.forEach(({ cost }, index) => (this.units[index] -= cost));
    this.waiters.delete(waiter);
    this.overdue.delete(waiter);
    if (waiter === this.refusal?.of) this.wake();
  }

  wake(): void {
    this.endSleep?.();
  }

  /** While the queue moves there may be room, so a waiter whose time is up is kept until the store has refused one. */
  expire(waiter: Waiter): void {
    if (this.refusal) waiter.leave(this.refusalOf(waiter.checks));
    else this.overdue.add(waiter);
  }

  /** The answer for a caller that does not get to ask the store, from what the first waiter was last told. */
  refusalOf(checks: Checks, waitMs = this.earliest(this.units)): Verdict {
    const last = this.lastRefusal;
    const retryAfterMs = waitMs > 0 ? Math.ceil(waitMs) : UNKNOWN_WAIT_MS;
    const results = checks.map((check, index) => {
      const told = last?.results[index];
      if (!told) return createResult(check, check.capacity, retryAfterMs, retryAfterMs);
      return isRefused(told) || last.reason !== 'limited'
        ? createResult(told.check, told.used, retryAfterMs, retryAfterMs)
        : told;
    });
    const { reason = 'limited', ban } = this.refusal?.verdict ?? {};
    return new Verdict(this.engine, results, { reason, retryAfterMs, degraded: last?.degraded ?? false, ban });
  }

  /** Serves the waiters until there are none. */
  async serve(): Promise<void> {
    let room: number[] = [];
    while (this.waiters.size > 0) {
      const front = this.front(room);
      const verdicts = await Promise.all(front.map((waiter) => this.ask(waiter)));
      const refused = front.findIndex((waiter) => this.waiters.has(waiter));
      room = verdicts.at(-1)?.allowed ? verdicts.at(-1)!.results.map(({ remaining }) => remaining) : [];
      if (refused >= 0) await this.sleep(front[refused], verdicts[refused]!);
      else this.pollMs = FIRST_POLL_MS;
    }
  }

  /** The first waiter, and with it as many as fit in `room`. */
  private front(room: number[]): Waiter[] {
    const front: Waiter[] = [];
    for (const waiter of this.waiters) {
      room = waiter.checks.map(({ cost }, index) => room[index] - cost);
      if (front.length > 0 && !room.every((left) => left >= 0)) break;
      front.push(waiter);
    }
    return front;
  }

  /** Answers the waiter unless waiting can help. If it has left meanwhile, gives back what it was charged. */
  private async ask(waiter: Waiter): Promise<Verdict | undefined> {
    try {
      const verdict = await waiter.decide(waiter.checks.map(withNewLease));
      const isFinal = verdict.allowed || !waiter.waitsOut(verdict);
      if (!this.waiters.has(waiter)) await verdict.settlement.cancel(verdict.results);
      else if (isFinal || performance.now() + certainWaitMs(verdict) >= waiter.deadline) waiter.leave(verdict);
      return verdict;
    } catch (error) {
      waiter.leave({ error });
      return undefined;
    }
  }

  private async sleep(head: Waiter, verdict: Verdict): Promise<void> {
    this.lastRefusal = verdict;
    this.refusal = { verdict, at: performance.now(), of: head };
    for (const waiter of this.overdue) this.expire(waiter);
    if (!this.areDeadlinesChecked) this.turnAwayLatecomers(head);
    if (this.waiters.has(head)) {
      const full = verdict.results.filter(isRefused).map(({ check }) => check);
      for (const check of full) this.sleepers.set(check, (this.sleepers.get(check) ?? new Set<WaitQueue>()).add(this));
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, Math.min(certainWaitMs(verdict) || this.pollMs, LONGEST_SLEEP_MS));
        this.endSleep = () => resolve(clearTimeout(timer));
      });
      for (const check of full) {
        this.sleepers.get(check)?.delete(this);
        if (this.sleepers.get(check)?.size === 0) this.sleepers.delete(check);
      }
    }
    this.pollMs = Math.min(this.pollMs * 2, LONGEST_POLL_MS);
    this.refusal = undefined;
  }

  /** Turns away those who joined while the store was being asked and cannot be served in time. */
  private turnAwayLatecomers(head: Waiter): void {
    let ahead = this.units.map(() => 0);
    for (const waiter of this.waiters) {
      const including = ahead.map((units, index) => units + waiter.checks[index].cost);
      if (waiter === head || !this.turnAwayIfLate(waiter, including)) ahead = including;
    }
    this.areDeadlinesChecked = true;
  }

  private turnAwayIfLate(waiter: Waiter, units: number[]): boolean {
    const waitMs = this.earliest(units);
    const isLate = performance.now() + waitMs > waiter.deadline;
    if (isLate) waiter.leave(this.refusalOf(waiter.checks, waitMs));
    return isLate;
  }

  /** The least time until `units` of each limit, those of the first waiter included, can have been admitted. */
  private earliest(units: number[]): number {
    if (!this.refusal) return 0;
    const waits = this.refusal.verdict.results.map((result, index) => {
      const { check, retryAfterMs } = result;
      if (retryAfterMs === 0 || mayFreeUp(result)) return 0;
      return retryAfterMs + algorithms[check.limit.algorithm].paceMs(check, units[index] - check.cost);
    });
    // The wait of a ban or an outage is in none of the results.
    return Math.max(certainWaitMs(this.refusal.verdict), ...waits) - (performance.now() - this.refusal.at);
  }
}

/** A slot may be released at any moment, and a reservation refunded. A pause never ends early. */
function mayFreeUp({ check, doubt, answeredBy }: CheckResult): boolean {
  return answeredBy !== 'pause' && (check.lease !== undefined || doubt === 'unsettled');
}

/** The part of a refusal's wait that no release or settlement can shorten. */
function certainWaitMs({ reason, retryAfterMs, results }: Verdict): number {
  if (reason !== 'limited') return retryAfterMs;
  return Math.max(0, ...results.map((result) => (mayFreeUp(result) ? 0 : result.retryAfterMs)));
}
