import type { Store } from './engine/engine.ts';
import { type Limiter, limiterFor, type MemoryLimiter } from './engine/limiter.ts';
import { createRule } from './engine/rule.ts';
import { type LimitOptions, SOLE_LIMIT } from './options/limit.ts';
import { limiterSchema, type RuleOptions } from './options/rule.ts';
import { readOptions } from './options/schema.ts';
import { type MemoryStore, memoryStore } from './stores/memory/store.ts';
import { reporterOf } from './telemetry/statistics/reporter.ts';
import { publishLimiter } from './telemetry/statistics/limiter-rules.ts';
import { watchLimiters } from './telemetry/limiters.ts';

export { type ErrorCode, WeirgateError } from './common/errors.ts';
export type { Priority } from './common/priorities.ts';
export type { LoadStatus } from './overload/admission-control.ts';
export { createShedder, type EnterOptions, type Pass, type Shedder, type ShedderOptions } from './overload/shedder.ts';
export type { Store } from './engine/engine.ts';
export type { Actor, EventType, StoreEvent } from './engine/events/event.ts';
export type { Key, Limiter, MemoryLimiter, WaitOptions } from './engine/limiter.ts';
export type { Listing, ListingOptions } from './engine/lists/list-editor.ts';
export type { QuotaOptions } from './engine/lists/quotas.ts';
export type { StoredPlanOptions } from './engine/lists/stored-plans.ts';
export type { Decision, LimitStatus, RefusalReason } from './engine/verdict.ts';
export type { Anchor } from './options/anchor.ts';
export type { BanOptions } from './options/ban.ts';
export type { Duration } from './options/duration.ts';
export type { LimitOptions } from './options/limit.ts';
export type { PlanOptions } from './options/plans.ts';
export type { MemoryStoreOptions } from './options/store.ts';
export type { OnStoreError } from './options/rule.ts';
export type { PerLimit, TakeOptions } from './options/take.ts';
export type { TelemetryOptions } from './options/telemetry.ts';
export { type MemoryStore, memoryStore } from './stores/memory/store.ts';

export interface LimiterOptions<Name extends string = string> extends RuleOptions {
  /** Limiters with the same name on the same store share their counters. Required with `store`. */
  name?: string;
  /** Default: a memory store of this limiter's own. */
  store?: Store;
  limits?: Record<Name, LimitOptions>;
  /** Counts the different values that calls give as `distinct`, instead of calls. */
  distinct?: boolean;
}

export function createLimiter<Name extends string = typeof SOLE_LIMIT>(
  options: LimiterOptions<Name> & { store?: MemoryStore },
): MemoryLimiter<Name>;
export function createLimiter<Name extends string = typeof SOLE_LIMIT>(options: LimiterOptions<Name>): Limiter<Name>;
export function createLimiter(options: LimiterOptions): Limiter {
  const rule = createRule(readOptions(limiterSchema, options), 'limiter');
  const { engine } = options.store ?? memoryStore();
  const limiter = limiterFor(engine, rule);
  watchLimiters(engine);
  const reporter = engine.remote && reporterOf(engine);
  if (reporter) publishLimiter(reporter.ruleSet, rule.name, options);
  return limiter;
}
