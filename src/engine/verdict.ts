import { inspect } from 'node:util';
import { recognizeAcrossCopies } from '../common/copies.ts';
import { type PerLimit, valueFor } from '../options/take.ts';
import { type CheckResult, tighterFirst } from './check.ts';
import type { Engine } from './engine.ts';
import type { Entry } from './lists/lists.ts';
import type { RefusalReason } from './refusal-reason.ts';
import { checkActualCost, Settlement } from './settlement.ts';

export type { RefusalReason };

export interface LimitStatus {
  limit: number;
  remaining: number;
  /** How long until `remaining` next grows; 0 if nothing is in use. */
  resetMs: number;
  /** The plan in force, if the key or the call has one. Where it is unlimited, `limit` and `remaining` are Infinity. */
  plan?: string;
}

/** The answer to a call. `limit`, `remaining` and `resetMs` are those of the limit that binds most. */
export interface Decision<Name extends string = string> extends LimitStatus {
  allowed: boolean;
  reason?: RefusalReason;
  /** 0 if allowed; Infinity if waiting cannot help. */
  retryAfterMs: number;
  readonly limits: Record<Name, LimitStatus>;
  /** Decided without the shared store. */
  degraded: boolean;
  /** Corrects the charge, once. 0 refunds it; more than was taken is charged even past the limit. */
  settle(actualCost: PerLimit<number, Name>): Promise<void>;
  /** Ends a concurrency lease. Further calls do nothing. */
  release(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** An answer that overrides what the limits say, such as a ban. */
export type VerdictOverride = Pick<Decision, 'reason' | 'retryAfterMs' | 'degraded'> & { readonly ban?: Entry };

/** A decision, with the results behind it. */
export class Verdict implements Decision {
  static {
    recognizeAcrossCopies(this, 'Verdict');
  }

  allowed: boolean;
  reason: RefusalReason | undefined;
  limit: number;
  remaining: number;
  resetMs: number;
  retryAfterMs: number;
  degraded: boolean;
  readonly #engine: Engine;
  readonly #results: readonly CheckResult[];
  readonly #resetsThen: number;
  readonly #ban: Entry | undefined;
  #settlement: Settlement | undefined;

  constructor(
    engine: Engine,
    results: readonly CheckResult[],
    override?: VerdictOverride,
    resetsThen = engine.resets.count,
  ) {
    let tightest: CheckResult | undefined;
    let degraded = false;
    for (let index = 0; index < results.length; index++) {
      const result = results[index];
      if (!tightest || tighterFirst(result, tightest) < 0) tightest = result;
      degraded ||= result.answeredBy === 'fallback';
    }
    const retryAfterMs = (override ?? tightest)?.retryAfterMs ?? 0;
    const reason = override
      ? override.reason
      : retryAfterMs === 0
        ? undefined
        : retryAfterMs === Infinity
          ? 'too-costly'
          : 'limited';
    const isBlocked = override !== undefined && blocksEveryLimit(reason);
    this.allowed = reason === undefined;
    this.reason = reason;
    this.limit = tightest ? tightest.check.capacity : Infinity;
    this.remaining = isBlocked ? 0 : tightest ? tightest.remaining : Infinity;
    this.resetMs = isBlocked ? retryAfterMs : tightest ? tightest.resetMs : 0;
    this.retryAfterMs = retryAfterMs;
    this.degraded = override ? override.degraded : degraded;
    this.#engine = engine;
    this.#results = results;
    this.#resetsThen = resetsThen;
    this.#ban = override?.ban;
  }

  get results(): readonly CheckResult[] {
    return this.#results;
  }

  /** The entry that refused the call, if one was on the lists when it began. */
  get ban(): Entry | undefined {
    return this.#ban;
  }

  get plan(): string | undefined {
    return this.#results.toSorted(tighterFirst).find(({ check }) => check.plan)?.check.plan?.name;
  }

  get settlement(): Settlement {
    return (this.#settlement ??= new Settlement(this.#engine, this.#resetsThen));
  }

  get limits(): Record<string, LimitStatus> {
    return this.limitsBy('label');
  }

  async settle(actualCost: PerLimit<number>): Promise<void> {
    checkActualCost(actualCost, () => this.#results.map(({ check }) => check.limit.label));
    const trip = this.settlement.settle(
      this.#results,
      ({ limit, cost }) => (valueFor(actualCost, limit.label) as number) ?? cost,
    );
    if (trip instanceof Promise) await trip;
  }

  async release(): Promise<void> {
    const trip = this.settlement.release(this.#results);
    if (trip instanceof Promise) await trip;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** The decision as data, with its limits under their labels or under their short names. */
  render(naming: 'label' | 'name'): Omit<Decision, 'settle' | 'release' | typeof Symbol.asyncDispose> {
    const { allowed, reason, limit, remaining, resetMs, retryAfterMs, degraded } = this;
    const limits = this.limitsBy(naming);
    const rendered = reason
      ? { allowed, reason, limit, remaining, resetMs, retryAfterMs, limits, degraded }
      : { allowed, limit, remaining, resetMs, retryAfterMs, limits, degraded };
    return this.#results.some(({ check }) => check.plan) ? { ...rendered, plan: this.plan } : rendered;
  }

  toJSON(): object {
    return this.render('label');
  }

  [inspect.custom](): object {
    return this.toJSON();
  }

  private limitsBy(naming: 'label' | 'name'): Record<string, LimitStatus> {
    const limits: Record<string, LimitStatus> = {};
    for (const result of this.#results) {
      const { remaining, resetMs } = blocksEveryLimit(this.reason) ? this : result;
      const { limit, capacity, plan } = result.check;
      const status = { limit: capacity, remaining, resetMs };
      limits[limit[naming]] = plan ? { ...status, plan: plan.name } : status;
    }
    return limits;
  }
}

function blocksEveryLimit(reason: RefusalReason | undefined): boolean {
  return reason === 'banned' || reason === 'unavailable';
}
