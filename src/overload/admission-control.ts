import type { MaybePromise } from '../common/maybe-promise.ts';
import type { Priority } from '../common/priorities.ts';
import { CapacityEstimate, LONG_LIVED_MS } from './estimate.ts';
import { EventLoopPacer } from './event-loop.ts';
import { FairQueue, type Queued, type Usage } from './fair-queue.ts';
import { Slot, Slots, type WorkOutcome } from './slots.ts';

const TICK_MS = 25;
/** With many requests running, ticks are this much further apart for each, as a tick looks at them all. */
const TICK_MS_PER_SLOT = 0.005;
/** A request whose body is still on its way after this long waits for its client, not for the service. */
const SLOW_UPLOAD_MS = 100;
const MAX_WAITING = 10_000;
const SHORTEST_QUEUE = 8;

/** Urgent requests may go this share, and one more, beyond the limit. Where requests are long, few slots come free. */
const HEADROOM: Partial<Record<Priority, number>> = { critical: 0.25, high: 0.1 };

export interface ShedderSettings {
  readonly name: string;
  readonly maxWaitMs: number;
  /** Everything runs at once, and the queue only finds out what it would have shed. */
  readonly isShadow: boolean;
}

/** The process's time, or a simulated one. */
export interface Runtime {
  /** Milliseconds since 1970, which never step. */
  now(): number;
  idleMs(): number;
  after(ms: number, run: () => void): void;
}

const { timeOrigin } = performance;
const THIS_PROCESS: Runtime = {
  now: () => timeOrigin + performance.now(),
  idleMs: () => performance.nodeTiming.idleTime,
  after: (ms, run) => void setTimeout(run, ms),
};

export interface LoadStatus {
  /** How many may run at once. Infinity while the service is healthy. */
  limit: number;
  running: number;
  waiting: number;
  isEventLoopSaturated: boolean;
  /** Since the start. In shadow mode, what would have been shed. */
  shed: Record<Priority, number>;
}

/** Spread out, so that those who were shed together do not come back together. */
export function retryAfterShedding(): number {
  return 1000 * (1 + Math.floor(3 * Math.random()));
}

export interface Claim {
  readonly key: string;
  readonly priority: Priority;
  isGone(): boolean;
}

export interface Applicant extends Claim {
  /** Called once. In shadow mode, and for an applicant that is gone, there is never a slot. */
  onAnswer(answer: Slot | 'shed' | 'gone' | 'would-run'): void;
}

interface Waiter extends Queued {
  readonly applicant: Applicant;
  readonly since: number;
  readonly isShadow: boolean;
}

/** Lets requests run up to the estimated capacity, has the excess wait briefly, and sheds what is left. */
export class AdmissionControl {
  readonly estimate = new CapacityEstimate();
  /** By priority, since the start. */
  readonly shed: Record<Priority, number> = { critical: 0, high: 0, normal: 0, low: 0 };
  /** Each is told the priority of a request that has been shed. */
  readonly shedObservers = new Set<(priority: Priority) => void>();
  private readonly slots = new Slots();
  private readonly queue = new FairQueue<Waiter>();
  private readonly pacer: EventLoopPacer;
  private admitted = 0;
  /** The requests that have joined the queue since the last tick. */
  private arrivals = 0;
  /** A moving average. */
  private latencyMs = 0;
  private tickAt = 0;
  private isTimerSet = false;
  private isServing = false;
  /** How many may wait. It is less once the queue has not been empty for a while, so that a refusal comes at once. */
  private room = MAX_WAITING;
  /** How many the queue has served since it was last empty, or since `room` was last set. */
  private queueProgress = { since: 0, served: 0 };

  constructor(
    public settings: ShedderSettings,
    private readonly runtime = THIS_PROCESS,
  ) {
    this.pacer = new EventLoopPacer(() => runtime.idleMs());
  }

  get isHealthy(): boolean {
    return this.estimate.limit === Infinity && !this.pacer.isSaturated && this.queue.size === 0;
  }

  get mayShed(): boolean {
    return !this.isHealthy && !this.settings.isShadow;
  }

  status(): LoadStatus {
    const now = this.runtime.now();
    if (now >= this.tickAt) this.tick(now);
    const { estimate, slots, queue, pacer, shed } = this;
    return {
      limit: estimate.limit,
      running: slots.size,
      waiting: queue.size,
      isEventLoopSaturated: pacer.isSaturated,
      shed: { ...shed },
    };
  }

  /** Gives a slot while the service is healthy. Otherwise the request has to `wait`. */
  tryEnter(): Slot | undefined {
    const now = this.runtime.now();
    if (now >= this.tickAt) this.tick(now);
    return this.isHealthy ? this.begin(now, undefined) : undefined;
  }

  /** For a request that runs in any case. */
  force(): Slot {
    return this.begin(this.runtime.now(), undefined);
  }

  /** Gives a slot, or undefined if the request is shed or gone. A shadow gives one at once, and may call `onWouldShed` later. */
  wait(claim: Claim, onWouldShed?: () => void): MaybePromise<Slot | undefined> {
    if (this.settings.isShadow) {
      this.apply({ ...claim, isGone: () => false, onAnswer: (answer) => answer === 'shed' && onWouldShed?.() });
      return this.force();
    }
    return new Promise((resolve) => {
      const onAnswer: Applicant['onAnswer'] = (answer) => resolve(answer instanceof Slot ? answer : undefined);
      this.apply({ ...claim, onAnswer });
    });
  }

  /** Answers within `maxWaitMs`, and maybe before it returns. */
  apply(applicant: Applicant): void {
    const { queue } = this;
    const now = this.runtime.now();
    const waiter = {
      applicant,
      priority: applicant.priority,
      usage: queue.usageOf(applicant.key),
      since: now,
      isShadow: this.settings.isShadow,
    };
    if (queue.size === 0) this.queueProgress = { since: now, served: 0 };
    queue.add(waiter, now);
    this.arrivals++;
    this.pacer.onArrival();
    this.serve();
    if (queue.size > this.room) this.refuse(queue.nextToShed(waiter), now);
    this.setTimer();
  }

  release(slot: Slot, outcome: WorkOutcome): void {
    const now = this.runtime.now();
    const latencyMs = now - slot.startedAt;
    this.slots.delete(slot);
    if (outcome !== 'unknown') {
      this.latencyMs += (latencyMs - this.latencyMs) / Math.min(this.admitted - this.slots.size, 50);
      this.estimate.onSample(now, latencyMs, slot.concurrency, this.slots.size, outcome === 'failed');
      if (this.latencyMs > 0) slot.usage?.add(now, latencyMs / this.latencyMs - 1);
    }
    if (this.queue.size === 0) return;
    // In a shadow, the slot that came free is the only sign of what the service can take.
    if (this.settings.isShadow) this.admit(this.queue.first!, now);
    else this.serve();
  }

  private begin(now: number, usage: Usage | undefined): Slot {
    this.admitted++;
    return this.slots.add(new Slot(this, now, this.slots.size + 1, usage));
  }

  private serve(): void {
    if (this.isServing) return;
    if (this.pacer.isSaturated && !this.settings.isShadow) return void this.pacer.pace(this.serveNext);
    this.isServing = true;
    while (this.serveNext());
    this.isServing = false;
  }

  private readonly serveNext = (): boolean => {
    const waiter = this.queue.first;
    if (!waiter) return false;
    const { limit, isLimitHard } = this.estimate;
    const headroom = isLimitHard ? undefined : HEADROOM[waiter.priority];
    if (this.slots.size >= (headroom ? limit * (1 + headroom) + 1 : limit)) return false;
    this.admit(waiter, this.runtime.now());
    return true;
  };

  private admit(waiter: Waiter, now: number): void {
    if (waiter.applicant.isGone()) return this.answer(waiter, 'gone');
    waiter.usage.add(now, 1);
    this.queueProgress.served++;
    this.answer(waiter, waiter.isShadow ? 'would-run' : this.begin(now, waiter.usage));
  }

  private refuse(waiter: Waiter, now: number): void {
    this.shed[waiter.priority]++;
    this.estimate.onShed(now);
    for (const observe of this.shedObservers) observe(waiter.priority);
    this.answer(waiter, 'shed');
  }

  private answer(waiter: Waiter, answer: Parameters<Applicant['onAnswer']>[0]): void {
    if (this.queue.delete(waiter)) waiter.applicant.onAnswer(answer);
    if (this.queue.size === 0) this.room = MAX_WAITING;
  }

  private tick(now: number): void {
    const { slots, estimate } = this;
    this.tickAt = now + TICK_MS + TICK_MS_PER_SLOT * (slots.size + this.queue.size);
    for (const slot of slots.filter(({ progress }) => progress?.isAnswering)) slot.release('succeeded');
    const uploadingSince = now - SLOW_UPLOAD_MS;
    for (const slot of slots.filter(({ progress, startedAt }) => startedAt < uploadingSince && progress?.isUploading))
      slot.release('unknown');
    // In a shadow the backlog goes on growing, so a long-lived request may only be waiting in it.
    const longLivedSince = now - (this.settings.isShadow ? LONG_LIVED_MS : estimate.longLivedMs);
    for (const slot of slots.filter(({ startedAt }) => startedAt < longLivedSince)) {
      estimate.onLongLived(now, slot.startedAt);
      slot.release('unknown');
    }
    this.pacer.onTick(now, this.admitted);
    if (estimate.limit < Infinity) estimate.onTick(now, this.arrivals);
    this.arrivals = 0;
    for (const waiter of this.queue) if (waiter.applicant.isGone()) this.answer(waiter, 'gone');

    const { since, served } = this.queueProgress;
    const { maxWaitMs } = this.settings;
    if (this.queue.size === 0 || now - since < 2 * maxWaitMs) return;
    this.room = Math.min(MAX_WAITING, Math.max(SHORTEST_QUEUE, (served * maxWaitMs) / (now - since)));
    this.queueProgress = { since: now, served: 0 };
  }

  /** No timer runs while nothing waits. */
  private setTimer(): void {
    if (this.isTimerSet || this.queue.size === 0) return;
    const [oldest] = this.queue;
    this.isTimerSet = true;
    const dueAt = Math.min(this.tickAt, oldest.since + this.settings.maxWaitMs);
    this.runtime.after(Math.max(1, dueAt - this.runtime.now()), () => {
      const now = this.runtime.now();
      if (now >= this.tickAt) this.tick(now);
      this.serve();
      for (const waiter of this.queue) {
        if (now - waiter.since < this.settings.maxWaitMs) break;
        this.refuse(waiter, now);
      }
      this.isTimerSet = false;
      this.setTimer();
    });
  }
}
