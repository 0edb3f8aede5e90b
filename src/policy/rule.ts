import { isRecord } from '../common/values.ts';
import { type Check, type Checks, checksFor } from '../engine/check.ts';
import { BY_ADDRESS, BY_DEVICE, BY_EMBEDDED, createRule, type Rule } from '../engine/rule.ts';
import type { ModelCall } from '../llm/model-call.ts';
import type { PolicyRuleDefinition } from '../options/policy-rule.ts';
import { type TakeOptions, valueFor } from '../options/take.ts';
import { addressKey } from './client.ts';
import { fold } from './fold.ts';
import { joinParts, KeyFormat } from './key-format.ts';

/** Whom one rule charges for one request, and what. */
export interface RuleKey {
  /** One for each of the rule's limits, all with the same key. */
  readonly checks: Checks;
  /** The `cost` that applied, which tells the checks that are estimates. */
  readonly cost: TakeOptions['cost'];
  /** Set if the request runs a model, and the rule counts its tokens. */
  readonly call?: ModelCall;
  /** Set if the rule has `knownDevices`, and the request names an account. */
  readonly login?: Login;
}

export interface Login {
  /** The key of its counter, if the browser has logged in to this account before. */
  readonly device: string | undefined;
  /** `cookies` are the response's `Set-Cookie` values. */
  hasSucceeded(status: number, cookies: readonly string[]): boolean;
  /** Gives those that are to be sent after a success. */
  withCookie(cookies: readonly string[]): readonly string[];
}

/**
 * What can correct a charge while other requests wait for it: the handler or the response, only the response (at the
 * gateway), or nothing (in replay, whose requests take no time).
 */
export type SettledBy = 'handler' | 'response' | 'nobody';

/** One rule of a policy. Like the engine's rules, it is tied to no store. */
export class PolicyRule {
  readonly name: string;
  readonly key: KeyFormat;
  readonly isShadow: boolean;
  /** Counts by the rule's key. */
  readonly byKey: Rule;
  /** Counts requests without a key under `onMissingKey: 'ip'`, apart, so that no client can send an address as its key. */
  readonly byAddress: Rule | undefined;
  /** Counts the browsers that `knownDevices` knows. */
  readonly byDevice: Rule | undefined;
  /** Whether it counts the different paths that get certain statuses, as a rule against scanners does. */
  readonly countsPaths: boolean;
  /** For such a rule: counts apart what pages make browsers ask for, and never bans. Any site can embed missing images. */
  readonly byEmbedded: Rule | undefined;
  /** Whether a request has more to tell it than its key. */
  readonly readsMoreThanKey: boolean;
  /** Whether what it charges is an estimate, which a real cost can replace. */
  readonly hasCost: boolean;
  /** The longest lease among its concurrency limits; 0 if it has none. */
  readonly leaseMs: number;
  /** Whether it has to hear how a request ended. */
  readonly needsResponse: boolean;
  /** Whether it holds a request that will soon fit. */
  readonly waits: boolean;
  /** How many successful responses have lacked the `costHeader`. Undefined once one has had it, or that has been said. */
  lackedCostHeader: number | undefined = 0;
  /** Whether its charges are reservations, for which other requests wait. */
  private readonly reserves: boolean;

  constructor(
    readonly definition: PolicyRuleDefinition,
    /** Its place among the policy's rules. Routes that declare one name share it. */
    readonly index: number,
    readonly ipv6Prefix: number,
    settledBy: SettledBy = 'nobody',
  ) {
    const { name, limits, countStatuses, costHeader } = definition;
    this.name = name;
    this.key = new KeyFormat(definition, ipv6Prefix);
    this.isShadow = definition.isShadow;
    this.byKey = createRule(definition, this.key.kind);
    const fallsBack = definition.onMissingKey === 'ip' && typeof this.key.kind === 'object';
    this.byAddress = fallsBack ? createRule(definition, 'address', name + BY_ADDRESS) : undefined;
    const { knownDevices, distinct, plan, computed } = definition;
    this.byDevice = knownDevices && createRule(definition, { source: 'device' }, name + BY_DEVICE);
    this.countsPaths = countStatuses !== undefined && distinct?.every(({ source }) => source === 'path') === true;
    const withoutBan = { ...definition, ban: undefined };
    this.byEmbedded = this.countsPaths ? createRule(withoutBan, this.key.kind, name + BY_EMBEDDED) : undefined;
    this.readsMoreThanKey = Boolean(knownDevices ?? distinct ?? plan) || computed.length > 0;
    this.hasCost = definition.written.cost !== undefined || costHeader !== undefined;
    this.leaseMs = Math.max(...limits.map((limit) => (limit.algorithm === 'concurrency' ? limit.windowMs : 0)));
    const readsResponse = countStatuses !== undefined || costHeader !== undefined || definition.tokenLimits.length > 0;
    this.reserves =
      !this.isShadow && settledBy !== 'nobody' && (readsResponse || (this.hasCost && settledBy === 'handler'));
    this.waits = definition.waitMs > 0 && settledBy !== 'nobody';
    this.needsResponse = this.leaseMs > 0 || readsResponse || this.reserves;
  }

  get engineRules(): Rule[] {
    return [this.byKey, this.byAddress, this.byDevice, this.byEmbedded].filter((rule) => rule !== undefined);
  }

  /** Where the counters are for a key that an operator wrote. Throws if it can be no key of this rule. */
  locate(text: string): { counting: Rule; key: string } {
    const address = this.byAddress && typeof text === 'string' ? addressKey(text, this.ipv6Prefix) : undefined;
    return address
      ? { counting: this.byAddress!, key: address }
      : { counting: this.byKey, key: this.key.fromText(text) };
  }

  /** `key` is as it is stored. The rule's own `cost`, `quota` and `anchor` values apply unless `options` has others. */
  keyFor(counting: Rule, key: string, options?: TakeOptions): RuleKey {
    const { fixed } = this.definition;
    const merged = options && fixed ? { ...fixed, ...options } : (options ?? fixed);
    return { checks: checksFor(counting, key, merged, options?.quota !== undefined), cost: merged?.cost };
  }

  /** What is counted for a request's values of `distinct`. */
  distinctValue(values: readonly string[]): string {
    return joinParts(this.definition.fold ? values.map(fold) : values);
  }

  /** The key for a request whose end will be heard of. */
  reserving(key: RuleKey): RuleKey {
    if (!this.reserves) return key;
    const mayBeRefunded = (check: Check): boolean =>
      this.definition.countStatuses !== undefined || this.isEstimate(key, check);
    return {
      checks: key.checks.map((check) => (mayBeRefunded(check) ? { ...check, isReservation: true } : check)),
      cost: key.cost,
    };
  }

  /** A cost by limit name is an estimate for the limits that it names, and any other for all. */
  isEstimate({ cost }: RuleKey, { limit }: Check): boolean {
    return this.hasCost && (!isRecord(cost) || valueFor(cost, limit.name) !== undefined);
  }
}
