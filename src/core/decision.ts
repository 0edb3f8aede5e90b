import { inspect } from 'node:util';
import { checkNames, type PerLimit, readAmount, valueFor } from './call.ts';
import type { Check } from './check.ts';
import { isRecord } from './options.ts';
import { releaseChecks, settleChecks } from './settlement.ts';
import type { Engine } from './store.ts';

export type RefusalReason = 'limited' | 'banned' | 'too-costly' | 'unavailable';

export interface LimitStatus {
  limit: number;
  remaining: number;
  /** How long until `remaining` next grows; 0 if nothing is in use. */
  resetMs: number;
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

/** What a caller is told to wait when the store cannot decide. */
export const UNAVAILABLE_RETRY_MS = 1000;

/** The check with the longest wait, or else the least room. */
export function bindingCheck(checks: readonly Check[]): Check | undefined {
  let binding = checks[0];
  for (let index = 1; index < checks.length; index++) {
    const check = checks[index];
    const tighter =
      check.retryAfterMs - binding.retryAfterMs ||
      binding.remaining - check.remaining ||
      check.resetMs - binding.resetMs;
    if (tighter > 0) binding = check;
  }
  return binding;
}

/** A decision, with the checks behind it. */
export class Verdict implements Decision {
  allowed: boolean;
  reason: RefusalReason | undefined;
  limit: number;
  remaining: number;
  resetMs: number;
  retryAfterMs: number;
  degraded: boolean;
  readonly #engine: Engine;
  readonly #checks: readonly Check[];

  constructor(engine: Engine, checks: readonly Check[], degraded: boolean) {
    const binding = bindingCheck(checks);
    const retryAfterMs = binding ? binding.retryAfterMs : 0;
    this.allowed = retryAfterMs === 0;
    this.reason = retryAfterMs === 0 ? undefined : retryAfterMs === Infinity ? 'too-costly' : 'limited';
    this.limit = binding ? binding.capacity : Infinity;
    this.remaining = binding ? binding.remaining : Infinity;
    this.resetMs = binding ? binding.resetMs : 0;
    this.retryAfterMs = retryAfterMs;
    this.degraded = degraded;
    this.#engine = engine;
    this.#checks = checks;
  }

  get checks(): readonly Check[] {
    return this.#checks;
  }

  get limits(): Record<string, LimitStatus> {
    const isShut = this.reason === 'banned' || this.reason === 'unavailable';
    return Object.fromEntries(
      this.#checks.map(({ limit, capacity, remaining, resetMs }) => [
        limit.label,
        { limit: capacity, remaining: isShut ? 0 : remaining, resetMs: isShut ? this.resetMs : resetMs },
      ]),
    );
  }

  /** Turns this into a refusal that does not come from a limit. */
  shut(reason: 'banned' | 'unavailable', retryAfterMs: number): this {
    this.allowed = false;
    this.reason = reason;
    this.remaining = 0;
    this.resetMs = this.retryAfterMs = retryAfterMs;
    return this;
  }

  async settle(actualCost: PerLimit<number>): Promise<void> {
    const checks = this.#checks;
    checkNames(actualCost, () => checks.map(({ limit }) => limit.label), 'INVALID_COST');
    for (const cost of isRecord(actualCost) ? Object.values(actualCost) : [actualCost])
      readAmount(cost, 'INVALID_COST');
    await settleChecks(
      this.#engine,
      checks,
      ({ limit, cost }) => (valueFor(actualCost, limit.label) as number) ?? cost,
    );
  }

  async release(): Promise<void> {
    await releaseChecks(this.#engine, this.#checks);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  toJSON(): object {
    const { allowed, reason, limit, remaining, resetMs, retryAfterMs, limits, degraded } = this;
    return { allowed, ...(reason && { reason }), limit, remaining, resetMs, retryAfterMs, limits, degraded };
  }

  [inspect.custom](): object {
    return this.toJSON();
  }
}
