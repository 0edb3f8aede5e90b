import type { AddressRange } from '../common/address.ts';
import { after, all, appended, type MaybePromise } from '../common/maybe-promise.ts';
import { type Checks, inOrderOf } from '../engine/check.ts';
import { decide, type Mode } from '../engine/decide.ts';
import type { Engine } from '../engine/engine.ts';
import { type VerdictOverride, Verdict } from '../engine/verdict.ts';
import { isHeldUp } from '../engine/waiting/reservations.ts';
import type { PolicyRuleDefinition } from '../options/policy-rule.ts';
import type { PolicyDefinition } from '../options/policy.ts';
import { AdmissionControl, type Claim } from '../overload/admission-control.ts';
import { AddressLists, type Listed } from './address-lists.ts';
import type { Client } from './client.ts';
import { controlsFor, type PolicyControls } from './controls.ts';
import {
  type AppliedRule,
  type KeyFault,
  type Observer,
  type PolicyDecision,
  type PolicyRefusalReason,
  resultOf,
  type RuleResult,
} from './decision.ts';
import { cancelRequest, confirmAdmission } from './ending.ts';
import { HandlerVerdict } from './handler-verdict.ts';
import { Patience } from './patience.ts';
import { PolicyRule, type RuleKey, type SettledBy } from './rule.ts';

/** What a rule makes of a request. Undefined if it skips it. */
export type FoundKey = RuleKey | KeyFault | undefined;

/** A request that overload protection may hold back. It is asked nothing while the service is healthy. */
export interface Entrant {
  claim(): Promise<Claim>;
  /** In shadow mode, some time after the request has gone on. */
  onWouldShed(): void;
}

interface Question {
  readonly entrant: Entrant | undefined;
  readonly isGone: (() => boolean) | undefined;
  readonly rules: readonly PolicyRule[];
  readonly keys: readonly FoundKey[];
  readonly client: Client | undefined;
  readonly mode: 'take' | 'peek';
  readonly listed: Listed;
}

const NONE: readonly never[] = [];
const HUNG_UP: VerdictOverride = { reason: 'limited', retryAfterMs: 1, degraded: false };
const DENIED: VerdictOverride = { reason: 'banned', retryAfterMs: Infinity, degraded: false };

/**
 * Rules and address lists on one store. It knows no transport: the adapters, the gateway, forward-auth, the JSON API
 * and replay each find the rules and keys of a request in their own way, and all call `decide`.
 */
export class Policy {
  readonly engine: Engine;
  /** One for each name. Grows when a route brings rules of its own. */
  readonly rules: PolicyRule[] = [];
  readonly ipv6Prefix: number;
  readonly trustedProxies: readonly AddressRange[];
  /** The `allow` option. */
  readonly allowedRanges: readonly AddressRange[];
  readonly addressLists: AddressLists;
  readonly controls: PolicyControls;
  /** Set if the policy has `overload`. */
  readonly admissionControl: AdmissionControl | undefined;
  readonly observers: Observer[] = [];
  /** Each is called once for every request. */
  readonly requestObservers: ((decision: PolicyDecision, client: Client | undefined) => void)[] = [];
  /** Each is called when `rules` may have grown. */
  readonly ruleObservers: (() => void)[] = [];
  private readonly byName = new Map<unknown, PolicyRule>();
  private readonly settledBy: SettledBy;
  private readonly patience: Patience;

  constructor(definition: PolicyDefinition, engine: Engine, settledBy: SettledBy, inherited?: AdmissionControl) {
    const { rules, allow = [], ipv6Prefix, trustedProxies, overload, mode } = definition;
    if (overload) {
      const settings = {
        name: 'requests',
        maxWaitMs: overload.maxWaitMs,
        isShadow: (overload.mode ?? mode) === 'shadow',
      };
      this.admissionControl = Object.assign(inherited ?? new AdmissionControl(settings), { settings });
    }
    this.engine = engine;
    this.settledBy = settledBy;
    this.patience = new Patience(engine);
    this.ipv6Prefix = ipv6Prefix;
    this.trustedProxies = trustedProxies?.ranges ?? [];
    this.allowedRanges = allow;
    this.addressLists = new AddressLists(definition, engine);
    this.controls = controlsFor(engine, this.rules, ipv6Prefix);
    this.addRules(rules);
  }

  /** Adds all of them or, if a name is taken on the store, none. */
  addRules(definitions: readonly PolicyRuleDefinition[]): PolicyRule[] {
    let nextIndex = this.rules.length;
    const indexOf = (name: string): number => this.byName.get(name)?.index ?? nextIndex++;
    const added = definitions.map((rule) => new PolicyRule(rule, indexOf(rule.name), this.ipv6Prefix, this.settledBy));
    this.engine.ruleNames.claim(added.flatMap((rule) => rule.engineRules));
    for (const rule of added) this.byName.set(rule.name, (this.rules[rule.index] ??= rule));
    for (const notify of this.ruleObservers) notify();
    return added;
  }

  ruleNamed(name: unknown): PolicyRule | undefined {
    return this.byName.get(name);
  }

  /**
   * Charges the enforcing rules all together or not at all, and each shadow rule apart. `keys` has an entry for each of
   * the `rules`. A promise is made only if the store has to be waited for.
   */
  decide(
    rules: readonly PolicyRule[],
    keys: readonly FoundKey[],
    client: Client | undefined,
    mode: Question['mode'] = 'take',
    entrant?: Entrant,
    isGone?: () => boolean,
  ): MaybePromise<PolicyDecision> {
    const question = { entrant, isGone, rules, keys, client, mode, listed: this.addressLists.listed(client) };
    let checks: Checks = NONE;
    let hasShadows = false;
    let mayWait = false;
    for (let index = 0; index < rules.length; index++) {
      const key = keys[index];
      if (key === undefined) continue;
      if (typeof key === 'string') {
        if (!rules[index].isShadow) return this.decideWithoutKey(question, rules[index], key);
        this.report(rules[index], '', 'invalid-key');
      } else if (rules[index].isShadow) {
        hasShadows = true;
      } else {
        checks = checks === NONE ? key.checks : checks.concat(key.checks);
        mayWait ||= rules[index].needsResponse || rules[index].waits;
      }
    }
    // A request that has to queue may yet be shed, so nobody is to be refused or banned for its charges meanwhile.
    if (entrant && this.admissionControl!.mayShed) checks = checks.map((check) => ({ ...check, isReservation: true }));
    const verdict = mayWait && mode === 'take' ? this.askPatiently(question, checks) : this.ask(question, checks);
    if (hasShadows) return this.decideShadows(question, verdict);
    if (verdict instanceof Promise) return verdict.then((given) => this.conclude(question, given, NONE));
    return this.conclude(question, verdict, NONE);
  }

  /** Refuses a request that no rule could be found for. */
  refuse(reason: PolicyRefusalReason, client?: Client, keyless?: PolicyRule): PolicyDecision {
    const decision = { reason, verdict: undefined, applied: NONE, keyless };
    for (const observe of this.requestObservers) observe(decision, client);
    return decision;
  }

  private ask(question: Question, checks: Checks, mode: Mode = question.mode): MaybePromise<Verdict> {
    const { client, listed } = question;
    if (!listed) return decide(this.engine, checks, mode, client && this.addressLists.addressForStoredLists(client));
    return new Verdict(this.engine, inOrderOf(checks, NONE, 'allowlist'), listed === 'denied' ? DENIED : undefined);
  }

  private askPatiently(question: Question, checks: Checks): MaybePromise<Verdict> {
    const { rules, keys, isGone } = question;
    const asked = rules.filter((rule, index) => !rule.isShadow && keys[index]);
    const pending = this.patience.ask(checks, asked, (tried, mode) => this.ask(question, tried, mode), isGone);
    if (!asked.some((rule) => rule.waits)) return pending;
    return after(pending, (verdict) => {
      if (!verdict.allowed || !isGone?.()) return verdict;
      void verdict.settlement.cancel(verdict.results);
      return new Verdict(this.engine, inOrderOf(checks, NONE), HUNG_UP);
    });
  }

  /** Shadow rules are asked in the same turn as the others, so that they share the trip to the store. */
  private decideShadows(question: Question, pending: MaybePromise<Verdict>): MaybePromise<PolicyDecision> {
    if (!(pending instanceof Promise) && !pending.allowed) return this.conclude(question, pending, NONE);
    const asked = question.keys.map((key, index) =>
      typeof key === 'object' && question.rules[index].isShadow ? this.ask(question, key.checks) : undefined,
    );
    return after(all([pending, ...asked]), ([verdict, ...shadows]) => {
      if (!verdict!.allowed) for (const shadow of shadows) void shadow?.settlement.cancel(shadow.results);
      return this.conclude(question, verdict!, shadows);
    });
  }

  /** The lists come first: a banned address hears of its ban, and an allowed one needs no key. */
  private decideWithoutKey(question: Question, rule: PolicyRule, fault: KeyFault): MaybePromise<PolicyDecision> {
    return after(this.ask(question, NONE), (verdict) => {
      const { client, listed } = question;
      if (!verdict.allowed || listed || (client && this.addressLists.hasStoredAllowance(client))) {
        return this.conclude({ ...question, rules: NONE, keys: NONE }, verdict, NONE);
      }
      this.report(rule, '', 'invalid-key');
      return this.refuse(fault, client, rule);
    });
  }

  /** `shadows` are by the place of their rule. */
  private conclude(
    question: Question,
    verdict: Verdict,
    shadows: readonly (Verdict | undefined)[],
  ): MaybePromise<PolicyDecision> {
    const { rules, keys } = question;
    let found: AppliedRule[] | undefined;
    // Whether a handler's settlement means more than correcting each of the verdict's results.
    let settlesByRule = false;
    let start = 0;
    for (let index = 0; index < rules.length; index++) {
      const rule = rules[index];
      const key = keys[index];
      settlesByRule ||= rule.hasCost || rule.isShadow;
      if (typeof key !== 'object') continue;
      if (rule.isShadow) {
        const shadow = shadows.at(index);
        found = appended(found, { rule, key, results: shadow?.results ?? inOrderOf(key.checks, NONE), shadow });
      } else {
        const results =
          rules.length === 1 ? verdict.results : verdict.results.slice(start, (start += key.checks.length));
        found = appended(found, { rule, key, results, shadow: undefined });
      }
    }
    const applied = found ?? NONE;
    const isBehindQueued = question.entrant && isHeldUp(verdict) && this.admissionControl!.mayShed;
    const reason = question.listed === 'denied' ? 'denied' : isBehindQueued ? 'overloaded' : verdict.reason;
    const handed =
      settlesByRule && verdict.allowed ? new HandlerVerdict(this.engine, verdict, rules, applied) : verdict;
    const decision: PolicyDecision = { reason, verdict: handed, applied, slot: undefined, keyless: undefined };
    if (question.entrant && reason === undefined) {
      decision.slot = this.admissionControl!.tryEnter();
      if (!decision.slot) return this.awaitTurn(question, decision);
      confirmAdmission(decision);
    }
    if (question.mode === 'take') this.reportRequest(decision, question.client);
    return decision;
  }

  /** Only what the limits have admitted gets here. What is shed gets its charges back, and was never a strike. */
  private async awaitTurn({ entrant, client, listed }: Question, admitted: PolicyDecision): Promise<PolicyDecision> {
    const control = this.admissionControl!;
    const isAllowed = listed === 'allowed' || (client !== undefined && this.addressLists.hasStoredAllowance(client));
    const slot = isAllowed ? control.force() : await control.wait(await entrant!.claim(), () => entrant!.onWouldShed());
    if (slot) confirmAdmission(admitted);
    else cancelRequest(admitted);
    const decision: PolicyDecision = slot ? { ...admitted, slot } : { ...admitted, reason: 'overloaded' };
    this.reportRequest(decision, client);
    return decision;
  }

  private reportRequest(decision: PolicyDecision, client: Client | undefined): void {
    const { reason, verdict, applied } = decision;
    for (const observe of this.observers) {
      for (const each of applied) {
        observe(
          each.rule,
          each.key.checks[0].key,
          resultOf(each, reason),
          each.key,
          (each.shadow ?? verdict!).degraded,
        );
      }
    }
    const isBlocked = reason === 'banned' || reason === 'denied';
    if (isBlocked && verdict!.results.length === 0) this.report(undefined, client?.key ?? '', reason);
    if (reason === 'overloaded') this.report(undefined, client?.key ?? '', 'shed');
    for (const observe of this.requestObservers) observe(decision, client);
  }

  private report(rule: PolicyRule | undefined, key: string, result: RuleResult): void {
    for (const observe of this.observers) observe(rule, key, result, undefined, false);
  }
}
