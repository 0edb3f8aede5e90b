import { WeirgateError } from './core/errors.ts';
import type { LimitOptions } from './core/limit.ts';
import { type Limiter, limiterFor, type MemoryLimiter } from './core/limiter.ts';
import { checkOptions } from './core/options.ts';
import { Rule, RULE_FIELDS, type RuleOptions, SOLE_LIMIT } from './core/rule.ts';
import { engineOf, type Store } from './core/store.ts';
import { translations } from './core/translations.ts';
import { type MemoryStore, memoryStore } from './stores/memory/store.ts';

export type { BanOptions } from './core/ban-terms.ts';
export type { Anchor } from './core/billing-periods.ts';
export type { PerLimit, TakeOptions } from './core/call.ts';
export type { Decision, LimitStatus, RefusalReason } from './core/decision.ts';
export type { Duration } from './core/duration.ts';
export { type ErrorCode, WeirgateError } from './core/errors.ts';
export type { LimitOptions } from './core/limit.ts';
export type { Key, Limiter, MemoryLimiter, WaitOptions } from './core/limiter.ts';
export type { Listing, ListingOptions } from './core/roster.ts';
export type { OnStoreError } from './core/rule.ts';
export type { Store } from './core/store.ts';
export { type MemoryStore, memoryStore, type MemoryStoreOptions } from './stores/memory/store.ts';

export interface LimiterOptions<Name extends string = string> extends RuleOptions {
  /** Limiters with the same name on the same store share their counters. Required with `store`. */
  name?: string;
  /** Default: a memory store of this limiter's own. */
  store?: Store;
  limits?: Record<Name, LimitOptions>;
}

export function createLimiter<Name extends string = typeof SOLE_LIMIT>(
  options: LimiterOptions<Name> & { store?: MemoryStore },
): MemoryLimiter<Name>;
export function createLimiter<Name extends string = typeof SOLE_LIMIT>(options: LimiterOptions<Name>): Limiter<Name>;
export function createLimiter(options: LimiterOptions): Limiter {
  checkOptions(options, ['name', 'store', ...RULE_FIELDS], translations(options));
  const engine = engineOf(options.store === undefined ? memoryStore() : options.store);
  if (options.store !== undefined && options.name === undefined) {
    const problem = `a limiter on a store needs a name, such as name: 'api'. It is what makes processes share counters.`;
    throw new WeirgateError('NAME_REQUIRED', problem);
  }
  return limiterFor(engine, new Rule(engine, options.name ?? SOLE_LIMIT, options, 'limiter'));
}
