import { inspect } from 'node:util';
import type { Algorithm } from '../algorithms/algorithm.ts';
import { algorithms } from '../algorithms/index.ts';
import type { Plan } from '../options/plans.ts';
import type { PerLimit } from '../options/take.ts';
import { type Check, createCheck, withCount } from './check.ts';
import { type ChargeAnswer, chargedResult } from './counter-store.ts';
import type { Engine } from './engine.ts';
import { limitUnder, storedPlan } from './lists/overrides.ts';
import type { Rule } from './rule.ts';
import { type Decision, type LimitStatus, Verdict } from './verdict.ts';

type Taker = (key: string) => Decision | undefined;

/**
 * The commonest call of all, in memory: one unit of a rule's only limit, for a known key that has room, while the lists
 * hold nothing but lasting plans, or other limiters' pauses. Of the pipeline only the counter has work to do then, and
 * making a check for it would double the time. Gives a function that returns undefined, with nothing changed, for any
 * other call.
 */
export function oneUnitTaker(engine: Engine, rule: Rule): Taker | undefined {
  const check = createCheck(rule, rule.limits[0], '');
  const isPlain = rule.limits.length === 1 && !check.lease && check.limit.algorithm !== 'distinct';
  const charge = isPlain ? chargerFor(engine, check) : undefined;
  if (!charge) return undefined;
  const byPlan = new Map(rule.plans.map((plan) => [plan.name, chargerFor(engine, underPlan(check, plan))]));
  const { lists } = engine;
  const { entries } = lists;
  function takeUnderPlans(key: string): Decision | undefined {
    if (typeof key !== 'string' || !lists.havePlansOnly || lists.haveTimedEntries) return undefined;
    const stored = storedPlan(lists, rule, key, 0);
    if (!stored) return charge!(key);
    return stored.anchor === undefined ? byPlan.get(stored.plan!)?.(key) : undefined;
  }
  return (key) => (entries.size === 0 || lists.haveOnlyOthersPauses(rule.scope) ? charge(key) : takeUnderPlans(key));
}

function underPlan(check: Check, plan: Plan): Check {
  const planned = limitUnder(plan, check.limit);
  return withCount(check, planned?.count ?? check.count, planned?.burst, plan);
}

function chargerFor(engine: Engine, shared: Check): Taker | undefined {
  const source = { engine, shared, algorithm: algorithms[shared.limit.algorithm] };
  const answer: ChargeAnswer<Decision> = (key, used, timing, now) =>
    new OneUnitDecision(source, key, used, timing, now);
  return shared.count < Infinity ? engine.counters.charger?.(shared, answer) : undefined;
}

type LimitOnStore = { readonly engine: Engine; readonly shared: Check; readonly algorithm: Algorithm };

/** Becomes a `Verdict` only for a caller who wants more than its figures. */
class OneUnitDecision implements Decision {
  allowed = true;
  reason = undefined;
  limit: number;
  remaining: number;
  resetMs: number;
  retryAfterMs = 0;
  degraded = false;
  #source: LimitOnStore | Verdict;
  readonly #key: string;
  readonly #timing: number;
  readonly #at: number;
  readonly #resetsThen: number;

  constructor(source: LimitOnStore, key: string, used: number, timing: number, at: number) {
    this.limit = source.shared.capacity;
    this.remaining = this.limit - used;
    this.resetMs = source.algorithm.waitMs(source.shared, 1, timing);
    this.#source = source;
    this.#key = key;
    this.#timing = timing;
    this.#at = at;
    this.#resetsThen = source.engine.resets.count;
  }

  get limits(): Record<string, LimitStatus> {
    return this.verdict().limits;
  }

  get plan(): string | undefined {
    return this.verdict().plan;
  }

  settle(actualCost: PerLimit<number>): Promise<void> {
    return this.verdict().settle(actualCost);
  }

  async release(): Promise<void> {}

  async [Symbol.asyncDispose](): Promise<void> {}

  toJSON(): object {
    return this.verdict().toJSON();
  }

  [inspect.custom](): object {
    return this.toJSON();
  }

  private verdict(): Verdict {
    if (this.#source instanceof Verdict) return this.#source;
    const { engine, shared, algorithm } = this.#source;
    const check = { ...shared, key: this.#key };
    const result = chargedResult(algorithm, check, this.limit - this.remaining, this.#timing, this.#at);
    return (this.#source = new Verdict(engine, [result], undefined, this.#resetsThen));
  }
}
