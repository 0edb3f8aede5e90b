import type { Address } from '../core/address.ts';
import type { Check } from '../core/check.ts';
import type { Verdict } from '../core/decision.ts';
import { POLICY_SCOPE } from '../core/lists.ts';
import { checkOptions } from '../core/options.ts';
import { type Engine, engineOf, type Store } from '../core/store.ts';
import { readAddressList } from './address-list.ts';
import type { AddressSet } from './address-set.ts';
import { Admission, cancel, type Setting } from './admission.ts';
import { CLIENT_FIELDS, ClientResolver } from './client.ts';
import { controlsFor, type PolicyControls } from './controls.ts';
import { QuotaHeaders, readDialects } from './headers.ts';
import { HOOK_FIELDS, Hooks } from './hooks.ts';
import type { Visit } from './key-source.ts';
import { after, inTurn } from './maybe.ts';
import { type Observer, resultOf, type RuleResult } from './observers.ts';
import type { HttpRefusalReason, MaybePromise, PolicyOptions } from './options.ts';
import { LOST_PEER, type RequestReader } from './reader.ts';
import { type Grounds, Rejection } from './rejection.ts';
import { type Matched, Router } from './router.ts';
import { type Charge, type KeyFault, POLICY_RULE_FIELDS, type PolicyRule, type Reading } from './rule.ts';
import { hasRules, readRules } from './rules.ts';
import { settleCharges } from './settle.ts';
import { httpTranslations } from './translations.ts';

export type Outcome<Req> = Admission<Req> | Rejection<Req>;

export const POLICY_FIELDS = [
  'store',
  'rules',
  'allow',
  'deny',
  'headers',
  ...CLIENT_FIELDS,
  ...HOOK_FIELDS,
  ...POLICY_RULE_FIELDS,
];

/** The verdict of each charge's shadow rule, by the charge's place. */
type ShadowVerdicts = readonly (Verdict | undefined)[];

/** A visit, with the rules that match it once they are known. */
interface Passage<Req> extends Visit<Req> {
  matched: readonly Matched<PolicyRule<Req>>[];
}

const NONE: readonly never[] = [];

/** Rules and address lists, applied to the requests of one framework: who sent it, which rules match, what they say. */
export class Policy<Req> implements Setting {
  readonly store: Store;
  readonly engine: Engine;
  /** Grows when a route brings rules of its own. */
  readonly rules: PolicyRule<Req>[] = [];
  readonly ipv6Prefix: number;
  readonly controls: PolicyControls;
  readonly observers: Observer[] = [];
  /** Each is called once for every request, with no reason if it is admitted. */
  readonly requestObservers: ((reason: HttpRefusalReason | undefined) => void)[] = [];
  /** Each is called when `rules` may have grown. */
  readonly ruleObservers: (() => void)[] = [];
  readonly quotaHeaders: QuotaHeaders;
  readonly clients: ClientResolver<Req>;
  readonly reader: RequestReader<Req>;
  private readonly allowed: AddressSet;
  private readonly denied: AddressSet;
  private readonly router: Router<Req, PolicyRule<Req>>;
  private readonly hooks: Hooks<Req>;

  constructor(options: PolicyOptions<Req>, reader: RequestReader<Req>, defaultStore: () => Store) {
    checkOptions(options, POLICY_FIELDS, httpTranslations(options));
    this.store = options.store === undefined ? defaultStore() : options.store;
    this.engine = engineOf(this.store);
    this.reader = reader;
    this.clients = new ClientResolver(options, reader);
    this.ipv6Prefix = this.clients.ipv6Prefix;
    this.allowed = readAddressList('allow', options.allow);
    this.denied = readAddressList('deny', options.deny);
    this.quotaHeaders = new QuotaHeaders(readDialects(options.headers), this.engine);
    this.hooks = new Hooks(options);
    const site = { engine: this.engine, ipv6Prefix: this.ipv6Prefix, isShared: options.store !== undefined };
    const isListOnly = options.deny !== undefined && !hasRules(options);
    if (!isListOnly) readRules(options, { ...site, known: this.rules });
    this.router = new Router(this.rules, reader);
    this.controls = controlsFor(this.engine, () => this.rules, this.ipv6Prefix);
  }

  /**
   * Makes a promise only if the store or a user's function does, and throws or rejects only with a user's error.
   * A route that has rules of its own brings its own `router`.
   */
  evaluate(request: Req, router = this.router): MaybePromise<Outcome<Req>> {
    const { reader } = this;
    const client = this.clients.resolve(request);
    // Without its address the request could dodge a ban, and nobody is left to read the answer.
    if (client === LOST_PEER) return this.reject({ request, reader, client: undefined }, { reason: 'denied' });
    const visit: Passage<Req> = { request, reader, client, matched: NONE };
    const standing = client && this.standingOf(client.address);
    if (standing === 'allowed') return this.waive();
    if (standing === 'denied') {
      this.report(undefined, client!.key, 'denied');
      return this.reject(visit, { reason: 'denied' });
    }
    const matched = router.match(request);
    if (!matched && this.rules.some((rule) => !rule.isShadow)) return this.reject(visit, { reason: 'ambiguous-path' });
    visit.matched = matched ?? NONE;
    const readings = inTurn(visit.matched, ({ rule, fits }) => rule.read(visit, fits));
    return readings instanceof Promise ? readings.then((all) => this.decide(visit, all)) : this.decide(visit, readings);
  }

  /** What `allow` and `deny` say of an address. An allowance, also one made at run time, wins. */
  standingOf(address: Address): 'allowed' | 'denied' | undefined {
    if (this.allowed.has(address)) return 'allowed';
    if (!this.denied.has(address)) return undefined;
    return this.isOnAllowlist(address) ? 'allowed' : 'denied';
  }

  private decide(visit: Passage<Req>, readings: readonly Reading<Req>[]): MaybePromise<Outcome<Req>> {
    const charges: Charge<Req>[] = [];
    let checks: Check[] | undefined;
    let hasShadows = false;
    for (const reading of readings) {
      if (!reading) continue;
      if ('reason' in reading) {
        if (!reading.rule.isShadow) return this.rejectKey(visit, reading);
        this.report(reading.rule, '', 'invalid-key');
        continue;
      }
      charges.push(reading);
      if (reading.rule.isShadow) hasShadows = true;
      else checks = checks ? [...checks, ...reading.checks] : reading.checks;
    }
    const verdict = this.engine.decide(checks ?? [], 'take', visit.client?.address);
    if (hasShadows) return this.decideShadows(visit, charges, verdict);
    return verdict instanceof Promise
      ? verdict.then((given) => this.conclude(visit, charges, given, NONE))
      : this.conclude(visit, charges, verdict, NONE);
  }

  /** Each shadow rule is asked apart, but in the same turn, so that it shares the trip to the store. */
  private decideShadows(
    visit: Passage<Req>,
    charges: readonly Charge<Req>[],
    pending: MaybePromise<Verdict>,
  ): MaybePromise<Outcome<Req>> {
    if (!(pending instanceof Promise) && !pending.allowed) return this.conclude(visit, charges, pending, NONE);
    const asked = charges.map(({ rule, checks }) =>
      rule.isShadow ? this.engine.decide(checks, 'take', visit.client?.address) : undefined,
    );
    return after(pending, (verdict) =>
      after(
        inTurn(asked, (shadow) => shadow),
        (shadows) => {
          if (!verdict.allowed) for (const shadow of shadows) cancel(this.engine, shadow?.checks ?? NONE);
          return this.conclude(visit, charges, verdict, shadows);
        },
      ),
    );
  }

  private conclude(
    visit: Passage<Req>,
    charges: readonly Charge<Req>[],
    verdict: Verdict,
    shadows: ShadowVerdicts,
  ): MaybePromise<Outcome<Req>> {
    if (this.observers.length > 0) this.reportCharges(visit, charges, verdict, shadows);
    if (!verdict.allowed) return this.reject(visit, { reason: verdict.reason!, verdict, charges });
    for (const observe of this.requestObservers) observe(undefined);
    if (visit.matched.some(({ rule }) => rule.hasCost)) this.redirectSettle(verdict, visit, charges);
    const isCrossOrigin = this.reader.header(visit.request, 'origin') !== undefined;
    const admission = new Admission(this, charges, verdict, isCrossOrigin);
    if (!this.hooks.hearsShadows || shadows.every((shadow) => !shadow || shadow.allowed)) return admission;
    const rejections = shadows.flatMap((shadow) =>
      shadow?.reason ? [new Rejection(this, visit, { reason: shadow.reason, verdict: shadow, charges })] : [],
    );
    return this.tellShadows(rejections, admission);
  }

  private redirectSettle(verdict: Verdict, { matched }: Passage<Req>, charges: readonly Charge<Req>[]): void {
    const rules = matched.map(({ rule }) => rule);
    verdict.settle = (actual) => settleCharges(this.engine, rules, charges, actual);
  }

  /** If the hook fails the request goes no further, so its slots have to come back here. */
  private async tellShadows(rejections: readonly Rejection<Req>[], admission: Admission<Req>): Promise<Outcome<Req>> {
    try {
      await this.hooks.shadowRefused(rejections);
      return admission;
    } catch (error) {
      admission.finish({ status: 500, aborted: true });
      throw error;
    }
  }

  /** The lists come first: a banned address hears of its ban, and an allowed one needs no key. */
  private rejectKey(visit: Passage<Req>, { rule, reason }: KeyFault<Req>): MaybePromise<Outcome<Req>> {
    const { client } = visit;
    return after(this.engine.decide([], 'take', client?.address), (verdict) => {
      if (!verdict.allowed) return this.conclude(visit, NONE, verdict, NONE);
      if (client && this.isOnAllowlist(client.address)) return this.waive();
      if (!client && rule.readsAddress) this.clients.noticeUnknown();
      this.report(rule, '', 'invalid-key');
      return this.reject(visit, { reason, rule });
    });
  }

  private isOnAllowlist(address: Address): boolean {
    const entry = this.engine.lists.shelves(POLICY_SCOPE).allow.forAddress(address);
    return entry !== undefined && entry.until > this.engine.now();
  }

  private waive(): Admission<Req> {
    for (const observe of this.requestObservers) observe(undefined);
    return new Admission<Req>(this, NONE, undefined, false);
  }

  private reject(visit: Visit<Req>, grounds: Grounds<Req>): MaybePromise<Rejection<Req>> {
    for (const observe of this.requestObservers) observe(grounds.reason);
    return this.hooks.refused(new Rejection(this, visit, grounds));
  }

  private reportCharges(
    { client }: Visit<Req>,
    charges: readonly Charge<Req>[],
    verdict: Verdict,
    shadows: ShadowVerdicts,
  ): void {
    for (let index = 0; index < charges.length; index++) {
      const charge = charges[index];
      const own = shadows.length > 0 ? shadows[index] : undefined;
      this.report(charge.rule, charge.key, resultOf(charge, verdict, own), charge.checks, (own ?? verdict).degraded);
    }
    if (verdict.reason === 'banned' && verdict.checks.length === 0) this.report(undefined, client?.key ?? '', 'banned');
  }

  private report(
    rule: PolicyRule<Req> | undefined,
    key: string,
    result: RuleResult,
    checks: readonly Check[] = NONE,
    degraded = false,
  ): void {
    for (const observe of this.observers) observe(rule as PolicyRule | undefined, key, result, checks, degraded);
  }
}
