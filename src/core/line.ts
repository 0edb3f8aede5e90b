import type { Check } from './check.ts';
import { Verdict } from './decision.ts';
import type { Engine } from './store.ts';

/** A full concurrency limit is asked again after 10 ms, then twice as long each time, up to 250 ms. */
const FIRST_POLL_MS = 10;
const LONGEST_POLL_MS = 250;

/** The longest that the head of a line sleeps, so that a refund or a higher quota is noticed. */
const LONGEST_SLEEP_MS = 1000;

/** What a caller is told to wait when nothing says how long the line will take. */
const UNKNOWN_WAIT_MS = 1000;

export interface Waiter {
  /** What the waiter asks for. Each attempt gets its own copy from `renew`. */
  readonly checks: Check[];
  readonly renew: () => Check[];
  /** On the clock of `performance.now()`. */
  readonly deadline: number;
  /** Removes the waiter from its line, and answers it. */
  readonly leave: (outcome: Verdict | { error: unknown }) => void;
}

/** The callers that wait for one key, served in order. Only those at the front ask the store. */
export class Line {
  readonly waiters = new Set<Waiter>();
  private readonly engine: Engine;
  /** The costs of all waiters, for each limit. */
  private readonly units: number[] = [];
  /** Those whose time ran out while the store was being asked. */
  private readonly overdue = new Set<Waiter>();
  /** The latest refusal, while its caller is asleep. */
  private refusal: { verdict: Verdict; at: number; of: Waiter } | undefined;
  private lastRefusal: Verdict | undefined;
  private isVetted = false;
  private pollMs = FIRST_POLL_MS;
  private endSleep: (() => void) | undefined;

  constructor(engine: Engine) {
    this.engine = engine;
  }

  join(waiter: Waiter): void {
    this.waiters.add(waiter);
    waiter.checks.forEach(({ cost }, index) => (this.units[index] = (this.units[index] ?? 0) + cost));
    if (this.refusal) this.turnAwayIfLate(waiter, this.units);
    else this.isVetted = false;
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

  /** While the line moves there may be room, so a waiter whose time is up is kept until the store has refused one. */
  expire(waiter: Waiter): void {
    if (this.refusal) waiter.leave(this.refusalOf(waiter.checks));
    else this.overdue.add(waiter);
  }

  /** The answer for a caller that does not get to ask the store, from what the first waiter was last told. */
  refusalOf(checks: Check[], waitMs = this.earliest(this.units)): Verdict {
    for (const [index, check] of checks.entries()) {
      const told = this.lastRefusal?.checks[index];
      check.count = told?.count ?? check.count;
      check.used = told?.used ?? check.capacity;
      const isBlocking = !told || told.retryAfterMs > 0 || this.lastRefusal!.reason !== 'limited';
      if (isBlocking) check.retryAfterMs = waitMs > 0 ? Math.ceil(waitMs) : UNKNOWN_WAIT_MS;
      check.resetMs = isBlocking ? check.retryAfterMs : told.resetMs;
    }
    return new Verdict(this.engine, checks, this.lastRefusal?.degraded ?? false);
  }

  /** Serves the waiters until there are none. */
  async serve(): Promise<void> {
    let room: number[] = [];
    while (this.waiters.size > 0) {
      const front = this.front(room);
      const verdicts = await Promise.all(front.map((waiter) => this.ask(waiter)));
      const refused = front.findIndex((waiter) => this.waiters.has(waiter));
      room = verdicts.at(-1)?.allowed ? verdicts.at(-1)!.checks.map((check) => check.remaining) : [];
      if (refused >= 0) await this.rest(front[refused], verdicts[refused]!);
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
      const verdict = await this.engine.decide(waiter.renew(), 'retry');
      if (!this.waiters.has(waiter)) await Promise.all([verdict.settle(0), verdict.release()]);
      else if (verdict.allowed || performance.now() + certainWaitMs(verdict) >= waiter.deadline) waiter.leave(verdict);
      return verdict;
    } catch (error) {
      waiter.leave({ error });
      return undefined;
    }
  }

  private async rest(head: Waiter, verdict: Verdict): Promise<void> {
    this.lastRefusal = verdict;
    this.refusal = { verdict, at: performance.now(), of: head };
    for (const waiter of this.overdue) this.expire(waiter);
    if (!this.isVetted) this.vet(head);
    if (this.waiters.has(head)) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, Math.min(certainWaitMs(verdict) || this.pollMs, LONGEST_SLEEP_MS));
        this.endSleep = () => resolve(clearTimeout(timer));
      });
    }
    this.pollMs = Math.min(this.pollMs * 2, LONGEST_POLL_MS);
    this.refusal = undefined;
  }

  /** Turns away those who joined while the store was being asked and cannot be served in time. */
  private vet(head: Waiter): void {
    let ahead = this.units.map(() => 0);
    for (const waiter of this.waiters) {
      const including = ahead.map((units, index) => units + waiter.checks[index].cost);
      if (waiter === head || !this.turnAwayIfLate(waiter, including)) ahead = including;
    }
    this.isVetted = true;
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
    const waits = this.refusal.verdict.checks.map((check, index) =>
      check.retryAfterMs > 0 && !check.lease
        ? check.retryAfterMs + check.limit.algorithm.paceMs(check, units[index] - check.cost)
        : 0,
    );
    return Math.max(...waits) - (performance.now() - this.refusal.at);
  }
}

/** A slot may be released at any moment, so a full concurrency limit adds nothing. */
function certainWaitMs({ reason, retryAfterMs, checks }: Verdict): number {
  if (reason !== 'limited') return retryAfterMs;
  return Math.max(0, ...checks.map((check) => (check.lease ? 0 : check.retryAfterMs)));
}
