import { checksFor, type TakeOptions, valueFor } from '../core/call.ts';
import type { Check } from '../core/check.ts';
import { parseBanTerms } from '../core/ban-terms.ts';
import { inField, show, WeirgateError } from '../core/errors.ts';
import { isRecord, readChoice, readText } from '../core/options.ts';
import { Rule, RULE_FIELDS } from '../core/rule.ts';
import type { Engine } from '../core/store.ts';
import { invalid, readBoolean, readHeaderName, readOptional, readSome } from './fields.ts';
import { addressKey, KeySource, type Visit } from './key-source.ts';
import { AMBIGUOUS, type KeyValue } from './key-values.ts';
import { readMatch, type Scope } from './match.ts';
import { after, inTurn } from './maybe.ts';
import type { MaybePromise, PolicyRuleOptions } from './options.ts';
import type { Fit } from './router.ts';

export const POLICY_RULE_FIELDS = [
  'name',
  'match',
  'key',
  'publicKey',
  'onMissingKey',
  ...RULE_FIELDS,
  'cost',
  'costHeader',
  'quota',
  'anchor',
  'skip',
  'countStatuses',
  'mode',
];

/** What one rule asks of the store for one request. */
export interface Charge<Req = never> {
  readonly rule: PolicyRule<Req>;
  readonly key: string;
  readonly checks: Check[];
  /** The checks whose cost is an estimate, to which a real cost applies. */
  readonly estimated: readonly Check[];
}

/** Why a rule cannot tell whom to charge. */
export interface KeyFault<Req = never> {
  readonly rule: PolicyRule<Req>;
  readonly reason: 'missing-key' | 'ambiguous-key';
}

/** Undefined if the rule skips the request. */
export type Reading<Req> = Charge<Req> | KeyFault<Req> | undefined;

/** Leaves room for the suffixes under which a rule keeps other things. */
const MAX_NAME_LENGTH = 90;
const NO_CHECKS: readonly Check[] = [];
const TERMS = ['cost', 'quota', 'anchor'] as const;

function readStatuses(status: unknown): number[] {
  if (Number.isInteger(status) && (status as number) >= 100 && (status as number) <= 599) return [status as number];
  if (typeof status !== 'string' || !/^[1-5]xx$/i.test(status)) throw invalid(`a status such as 401 or '5xx'`, status);
  return Array.from({ length: 100 }, (_, index) => Number(status[0]) * 100 + index);
}

/** A cost by limit name is an estimate for the limits that it names, and any other for all. */
export function appliesTo(cost: unknown, { limit }: Check): boolean {
  return !isRecord(cost) || valueFor(cost, limit.name) !== undefined;
}

/** One rule of a policy, checked and ready to read requests. */
export class PolicyRule<Req = never> {
  readonly name: string;
  readonly index: number;
  /** As they were written. */
  readonly options: PolicyRuleOptions<Req>;
  readonly scope: Scope;
  readonly key: KeySource<Req>;
  readonly ipv6Prefix: number;
  readonly core: Rule;
  /** Counts requests without a key under `onMissingKey: 'ip'`, apart, so that no client can send an address as its key. */
  readonly byAddress: Rule | undefined;
  readonly onMissingKey: 'reject' | 'ip' | 'skip';
  readonly isShadow: boolean;
  readonly countStatuses: ReadonlySet<number> | undefined;
  /** In lower case. */
  readonly costHeader: string | undefined;
  /** Whether what it charges is an estimate, which a real cost can replace. */
  readonly hasCost: boolean;
  /** The longest lease among its concurrency limits; 0 if it has none. */
  readonly leaseMs: number;
  /** Whether it has to hear how a request ended. */
  readonly needsResponse: boolean;
  /** `cost`, `quota` and `anchor`, as far as they are values; undefined if there are none. */
  private readonly fixedTerms: TakeOptions | undefined;
  /** Those that are functions; undefined if none is. */
  private readonly computedTerms: readonly (typeof TERMS)[number][] | undefined;
  private readonly skip: PolicyRuleOptions<Req>['skip'];

  /** The caller checks `options` for unknown fields. */
  constructor(engine: Engine, options: PolicyRuleOptions<Req>, index: number, ipv6Prefix: number) {
    const name = (this.name = inField('name', () => readText(options.name, MAX_NAME_LENGTH)));
    this.index = index;
    this.options = options;
    this.ipv6Prefix = ipv6Prefix;
    this.scope = inField('match', () => readMatch(options.match));
    this.key = new KeySource(options, ipv6Prefix);
    this.checkParams();
    this.onMissingKey = inField('onMissingKey', () =>
      readChoice(options.onMissingKey ?? 'reject', ['reject', 'ip', 'skip']),
    );
    this.isShadow = inField('mode', () => readChoice(options.mode ?? 'enforce', ['enforce', 'shadow'])) === 'shadow';
    const statuses = readSome('countStatuses', options.countStatuses, readStatuses).flat();
    this.countStatuses = statuses.length > 0 ? new Set(statuses) : undefined;
    this.costHeader = readOptional('costHeader', options.costHeader, readHeaderName);
    if (typeof options.skip !== 'function') readOptional('skip', options.skip, readBoolean);

    if (options.ban !== undefined) inField('ban', () => parseBanTerms(options.ban!));
    const limits = this.isShadow ? { ...options, ban: undefined } : options;
    this.core = new Rule(engine, name, limits, this.key.identity);
    engine.registry.claim(`${name} (key)`, this.key.name);
    const fallsBack = this.onMissingKey === 'ip' && typeof this.key.identity === 'object';
    this.byAddress = fallsBack ? new Rule(engine, `${name} (ip)`, limits, 'address') : undefined;
    // To clients and handlers, the two are one rule.
    this.byAddress?.limits.forEach((limit, at) => Object.assign(limit, { label: this.core.limits[at].label }));

    this.leaseMs = Math.max(...this.core.limits.map((limit) => (limit.maxHoldMs === undefined ? 0 : limit.windowMs)));
    this.needsResponse = this.leaseMs > 0 || this.countStatuses !== undefined || this.costHeader !== undefined;
    this.skip = options.skip;
    this.hasCost = options.cost !== undefined || this.costHeader !== undefined;
    const computed = TERMS.filter((term) => typeof options[term] === 'function');
    this.computedTerms = computed.length > 0 ? computed : undefined;
    const fixed = TERMS.filter((term) => options[term] !== undefined && !computed.includes(term));
    this.fixedTerms = fixed.length > 0 ? Object.fromEntries(fixed.map((term) => [term, options[term]])) : undefined;
    this.checkTerms();
  }

  /** Whether it can count a request by its address. */
  get readsAddress(): boolean {
    return this.byAddress !== undefined || this.key.parts.includes('ip');
  }

  /** Reads what the request is to be charged. Throws what a user's function throws. */
  read(visit: Visit<Req>, fits: readonly Fit[]): MaybePromise<Reading<Req>> {
    const { skip } = this;
    if (typeof skip !== 'function') return skip ? undefined : this.readKey(visit, fits);
    return after(skip(visit.request), (isSkipped) => (isSkipped ? undefined : this.readKey(visit, fits)));
  }

  /** Where the counters are for a key that an operator or an API caller wrote. Throws if it can be no key of this rule. */
  locate(text: string): { core: Rule; key: string } {
    const address = this.byAddress && typeof text === 'string' ? addressKey(text, this.ipv6Prefix) : undefined;
    return address ? { core: this.byAddress!, key: address } : { core: this.core, key: this.key.fromText(text) };
  }

  /** Checks for a located key, with the rule's own `cost`, `quota` and `anchor` values unless `terms` has others. */
  checksFor(core: Rule, key: string, terms?: TakeOptions): Check[] {
    return checksFor(core, key, terms ? { ...this.fixedTerms, ...terms } : this.fixedTerms);
  }

  private readKey(visit: Visit<Req>, fits: readonly Fit[]): MaybePromise<Reading<Req>> {
    const key = this.key.read(visit, fits);
    return key instanceof Promise ? key.then((value) => this.readTerms(visit, value)) : this.readTerms(visit, key);
  }

  private readTerms({ request, client }: Visit<Req>, value: KeyValue): MaybePromise<Reading<Req>> {
    if (value === AMBIGUOUS) return { rule: this, reason: 'ambiguous-key' };
    const core = value === undefined ? this.byAddress : this.core;
    const key = value ?? client?.key;
    if (!core || key === undefined) {
      return this.onMissingKey === 'skip' ? undefined : { rule: this, reason: 'missing-key' };
    }
    const { computedTerms, options } = this;
    if (!computedTerms) return this.charge(core, key, undefined);
    return after(
      inTurn(computedTerms, (term) => (options[term] as (request: Req) => unknown)(request)),
      (values) => {
        const terms = Object.fromEntries(computedTerms.map((term, at) => [term, values[at] ?? undefined]));
        return inField(this.name, () => this.charge(core, key, terms));
      },
    );
  }

  private charge(core: Rule, key: string, terms: TakeOptions | undefined): Charge<Req> {
    const checks = this.checksFor(core, key, terms);
    if (!this.hasCost) return { rule: this, key, checks, estimated: NO_CHECKS };
    const cost = terms?.cost ?? this.fixedTerms?.cost;
    const named = isRecord(cost) ? checks.filter((check) => appliesTo(cost, check)) : checks;
    return { rule: this, key, checks, estimated: named };
  }

  private checkParams(): void {
    for (const part of this.key.parts.filter((name) => name.startsWith('param:'))) {
      const param = part.slice('param:'.length);
      if (this.scope.patterns.every(({ params }) => params.has(param))) continue;
      const problem = `${show(part)} needs :${param} in every match.path, as in '/users/:${param}'`;
      throw new WeirgateError('INVALID_OPTION', problem, ['key']);
    }
  }

  /** Tries each term alone, so that an error names its field. */
  private checkTerms(): void {
    for (const term of TERMS) {
      const value = term === 'anchor' && this.computedTerms?.includes(term) ? new Date() : this.fixedTerms?.[term];
      try {
        if (value !== undefined) checksFor(this.core, 'key', { [term]: value });
      } catch (error) {
        throw error instanceof WeirgateError ? new WeirgateError(error.code, error.problem, [term]) : error;
      }
    }
  }
}
