import { inspect } from 'node:util';
import type { PerLimit } from '../../core/call.ts';
import { Check } from '../../core/check.ts';
import { type Decision, type LimitStatus, Verdict } from '../../core/decision.ts';
import type { Limit } from '../../core/rule.ts';
import type { Engine, ShortCut } from '../../core/store.ts';
import type { Table } from './table.ts';

/**
 * The commonest call of all: one unit of one limit, for a known key that has room. It takes the algorithm's usual steps,
 * but makes no checks, which would cost more than the steps do.
 */
export class TableShortCut implements ShortCut {
  readonly engine: Engine;
  readonly terms: Check;
  private readonly table: Table;

  constructor(engine: Engine, table: Table, limit: Limit) {
    this.engine = engine;
    this.terms = new Check(limit, '', 1, limit.count);
    this.table = table;
  }

  take(key: string): Decision | undefined {
    const { engine, table, terms } = this;
    const slot = engine.lists.entries.size === 0 ? table.slots.get(key) : undefined;
    if (slot === undefined) return undefined;
    const { algorithm } = terms.limit;
    const { capacity } = terms;
    const now = engine.now();
    const remaining = capacity - algorithm.usage(table, slot, terms, now) - 1;
    if (remaining < 0) return undefined;
    algorithm.add(table, slot, terms, 1, now);
    const mark = algorithm.mark(table, slot, terms, 1, now);
    return new PlainAdmission(this, key, capacity, remaining, algorithm.waitMs(terms, 1, mark), mark, now);
  }
}

/** Becomes a whole `Verdict` only for a caller who wants more than its figures. */
class PlainAdmission implements Decision {
  allowed: boolean;
  reason: undefined;
  limit: number;
  remaining: number;
  resetMs: number;
  retryAfterMs: number;
  degraded: boolean;
  #source: TableShortCut | Verdict;
  readonly #key: string;
  readonly #mark: number;
  readonly #chargedAt: number;

  constructor(
    source: TableShortCut,
    key: string,
    limit: number,
    remaining: number,
    resetMs: number,
    mark: number,
    now: number,
  ) {
    this.allowed = true;
    this.reason = undefined;
    this.limit = limit;
    this.remaining = remaining;
    this.resetMs = resetMs;
    this.retryAfterMs = 0;
    this.degraded = false;
    this.#source = source;
    this.#key = key;
    this.#mark = mark;
    this.#chargedAt = now;
  }

  get limits(): Record<string, LimitStatus> {
    return this.#whole().limits;
  }

  settle(actualCost: PerLimit<number>): Promise<void> {
    return this.#whole().settle(actualCost);
  }

  async release(): Promise<void> {}

  async [Symbol.asyncDispose](): Promise<void> {}

  toJSON(): object {
    return this.#whole().toJSON();
  }

  [inspect.custom](): object {
    return this.toJSON();
  }

  #whole(): Verdict {
    if (this.#source instanceof Verdict) return this.#source;
    const { engine, terms } = this.#source;
    const check = new Check(terms.limit, this.#key, 1, terms.count);
    check.used = this.limit - this.remaining - 1;
    check.noteCharge('local', this.#chargedAt);
    check.noteReset(this.#mark);
    return (this.#source = new Verdict(engine, [check], false));
  }
}
