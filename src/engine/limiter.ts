import { ENGINE_KEY } from '../common/engine-key.ts';
import { inField } from '../common/errors.ts';
import type { MaybePromise } from '../common/maybe-promise.ts';
import { checkOptions, checkSignal } from '../common/values.ts';
import { type Duration, parseDuration } from '../options/duration.ts';
import { CALL_OPTIONS, type PerLimit, type TakeOptions } from '../options/take.ts';
import { resetDistinctOnUnban } from './bans/unbanning.ts';
import { type Checks, checksFor, requireValue } from './check.ts';
import { decide, type Mode } from './decide.ts';
import type { Engine } from './engine.ts';
import { notify } from './limiter-observers.ts';
import { ListEditor, type Listing, type ListingOptions, readSubject } from './lists/list-editor.ts';
import { clearQuota, type QuotaOptions, setQuota } from './lists/quotas.ts';
import { clearPlan, setPlan, type StoredPlanOptions } from './lists/stored-plans.ts';
import { oneUnitTaker } from './one-unit.ts';
import { pause } from './pauses.ts';
import type { Rule } from './rule.ts';
import { resetUsage } from './settlement.ts';
import type { Decision, Verdict } from './verdict.ts';
import { spacedCalls } from './waiting/spacing.ts';
import type { WaitingCall } from './waiting/wait-queue.ts';
import { MAX_WAIT_MS, Waiters } from './waiting/waiters.ts';

/** One key for every limit, or a key for each by its name. */
export type Key<Name extends string = string> = string | { readonly [N in Name]: string };

export interface WaitOptions<Name extends string = string> extends TakeOptions<Name> {
  /** The longest to wait, up to 24 days. Default: as long as it takes. */
  timeout?: Duration;
  signal?: AbortSignal;
}

/** A refusal is a value. Methods reject only on wrong use, or when the store cannot make an operator's change. */
export interface Limiter<Name extends string = string> {
  /** Charges every limit if all have room, and none otherwise. */
  take: (key: Key<Name>, options?: TakeOptions<Name>) => Promise<Decision<Name>>;
  /** Whether `take` would be allowed, and what remains now. Changes nothing. */
  peek: (key: Key<Name>, options?: TakeOptions<Name>) => Promise<Decision<Name>>;
  /** Takes as soon as there is room, first come first served. Refuses at once if that cannot be before `timeout`. */
  wait: (key: Key<Name>, options?: WaitOptions<Name>) => Promise<Decision<Name>>;
  /** @internal For `limitedFetch`: a `wait` that spaces calls evenly, and does not wait for a ban to end. */
  waitSpaced: (key: Key<Name>, options?: WaitOptions<Name>) => Promise<Verdict>;
  /** Refuses the key's calls for `duration`, in every process. A pause that ends later stays as it is. */
  pause: (key: Key<Name>, duration: Duration) => Promise<void>;
  /** Forgets a key's usage. Its ban and its quota stay. */
  reset: (key: Key<Name>) => Promise<void>;
  /** Puts a key, an address or a CIDR range on the blacklist. */
  ban: (key: string, options?: ListingOptions) => Promise<void>;
  /** Resolves to whether a ban was in force. */
  unban: (key: string) => Promise<boolean>;
  bans: () => AsyncIterable<Listing>;
  /** Puts a key, an address or a CIDR range on the allowlist: it is never limited or banned. */
  allow: (key: string, options?: ListingOptions) => Promise<void>;
  /** Takes an entry off the allowlist, and resolves to whether it was there. */
  disallow: (key: string) => Promise<boolean>;
  allowlist: () => AsyncIterable<Listing>;
  /** Stores a count for one key that replaces the limit's own, its plan's and any per-call `quota`. */
  setQuota: (key: Key<Name>, quota: PerLimit<number, Name>, options?: QuotaOptions) => Promise<void>;
  clearQuota: (key: Key<Name>) => Promise<void>;
  /** Stores which of the `plans` a key has. It wins over a per-call `plan` or `quota`, and usage carries over. */
  setPlan: (key: Key<Name>, plan: string, options?: StoredPlanOptions) => Promise<void>;
  /** Resolves to whether the key had a stored plan. */
  clearPlan: (key: Key<Name>) => Promise<boolean>;
}

/** A limiter on a memory store. */
export interface MemoryLimiter<Name extends string = string> extends Limiter<Name> {
  /** `take` without a promise. */
  takeSync: (key: Key<Name>, options?: TakeOptions<Name>) => Decision<Name>;
}

const WAIT_FIELDS = ['timeout', 'signal', ...CALL_OPTIONS];

export function limiterFor(engine: Engine, rule: Rule): Limiter | MemoryLimiter {
  const blacklist = new ListEditor(
    resetDistinctOnUnban(engine, () => [rule]),
    'ban',
    rule.scope,
  );
  const allowlist = new ListEditor(engine, 'allow', rule.scope);
  const waiters = new Waiters(engine);
  engine.ruleNames.claim([rule]);
  const observers = engine.limiterObservers.of(rule);
  const takeOneUnit = oneUnitTaker(engine, rule);
  const retry = (checks: Checks): MaybePromise<Verdict> => decide(engine, checks, 'retry');
  const plainCall = (checks: Checks): WaitingCall => ({ checks, decide: retry, waitsOut: () => true });
  const spacedCall = spacedCalls(engine, rule);

  function call(key: Key, options: TakeOptions | undefined, mode: Mode): MaybePromise<Decision> {
    if (options !== undefined) checkOptions(options, CALL_OPTIONS);
    const checks = checksFor(rule, key, options);
    if (mode === 'take') requireValue(checks);
    return decide(engine, checks, mode);
  }

  function take(key: Key, options?: TakeOptions): MaybePromise<Decision> {
    const decision = options === undefined && takeOneUnit?.(key as string);
    // The pipeline tells the observers of what it decides.
    return decision ? notify(observers, decision, key as string) : call(key, options, 'take');
  }

  async function wait(key: Key, options: WaitOptions = {}, callFor: typeof plainCall): Promise<Verdict> {
    checkOptions(options, WAIT_FIELDS);
    const { timeout, signal, ...rest } = options;
    const timeoutMs =
      timeout === undefined ? Infinity : inField('timeout', () => parseDuration(timeout, 0, MAX_WAIT_MS));
    checkSignal(signal);
    const checks = checksFor(rule, key, rest);
    requireValue(checks);
    return notify(observers, await waiters.wait(callFor(checks), timeoutMs, signal), checks[0].key);
  }

  const limiter: Limiter = {
    // An async function would wrap the store's promise in another.
    take(key, options) {
      try {
        return Promise.resolve(take(key, options));
      } catch (error) {
        return Promise.reject(error);
      }
    },
    peek: async (key, options) => call(key, options, 'peek'),
    wait: (key, options) => wait(key, options, plainCall),
    waitSpaced: (key, options) => wait(key, options, spacedCall),
    async pause(key, duration) {
      await pause(engine, checksFor(rule, key), parseDuration(duration, 0));
    },
    reset: (key) => resetUsage(engine, rule, key),
    ban: async (key, options) => blacklist.add([[readSubject(key), options]]),
    unban: (key) => blacklist.remove(key),
    bans: () => blacklist.listings(),
    allow: async (key, options) => allowlist.add([[readSubject(key), options]]),
    disallow: (key) => allowlist.remove(key),
    allowlist: () => allowlist.listings(),
    setQuota: (key, quota, options) => setQuota(engine, rule, key, quota, options),
    clearQuota: (key) => clearQuota(engine, rule, key),
    setPlan: async (key, plan, options) => setPlan(engine, checksFor(rule, key), 'rule', plan, options),
    clearPlan: async (key) => clearPlan(engine, checksFor(rule, key), 'rule'),
  };
  const made = engine.remote ? limiter : { ...limiter, takeSync: take as MemoryLimiter['takeSync'] };
  Object.defineProperty(made, ENGINE_KEY, { value: engine });
  return made;
}
