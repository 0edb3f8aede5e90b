import { inTurn, type MaybePromise } from '../common/maybe-promise.ts';
import type { Engine } from '../engine/engine.ts';
import type { PolicyRuleDefinition } from '../options/policy-rule.ts';
import type { PolicyDefinition } from '../options/policy.ts';
import type { AdmissionControl } from '../overload/admission-control.ts';
import type { PolicyDecision } from '../policy/decision.ts';
import { type Entrant, Policy } from '../policy/policy.ts';
import type { PolicyRule, SettledBy } from '../policy/rule.ts';
import { Admission } from './answers/admission.ts';
import { QuotaHeaders } from './answers/headers.ts';
import { type HookOptions, Hooks } from './answers/hooks.ts';
import { Rejection } from './answers/rejection.ts';
import { ClientResolver } from './client/resolver.ts';
import { EntrantReader } from './entrant.ts';
import type { RequestContext } from './keys/context.ts';
import { findKey } from './keys/rule-keys.ts';
import { TokenVerifier } from './keys/token-verifier.ts';
import { type Matched, Router, UNREAD } from './matching/router.ts';
import { LOST_PEER, type RequestReader } from './request.ts';

export type Answer<Req> = Admission | Rejection<Req>;

const NO_RULES: Matched = { rules: [], fits: [] };

const waits = (rule: PolicyRule): boolean => rule.waits;

/** Whether the rule can count a request by its address. */
export function readsAddress({ key, onMissingKey }: PolicyRuleDefinition): boolean {
  return key.some(
    ({ source }) => source === 'ip' || source === 'network' || (onMissingKey === 'ip' && source !== 'global'),
  );
}

/** A policy for the requests of one framework: it finds their client, rules and keys, and words the decision. */
export class HttpPolicy<Req> extends Policy {
  readonly clients: ClientResolver<Req>;
  readonly reader: RequestReader<Req>;
  readonly verifier: TokenVerifier | undefined;
  private readonly router: Router<Req>;
  private readonly quotaHeaders: QuotaHeaders;
  private readonly entrants: EntrantReader<Req> | undefined;
  private readonly hooks: Hooks<Req>;

  constructor(
    definition: PolicyDefinition,
    engine: Engine,
    reader: RequestReader<Req>,
    settledBy: SettledBy,
    inherited?: AdmissionControl,
  ) {
    super(definition, engine, settledBy, inherited);
    this.entrants = definition.overload && new EntrantReader(definition.overload, definition.except ?? [], reader);
    this.reader = reader;
    this.verifier = definition.jwt && new TokenVerifier(definition.jwt, () => engine.now());
    this.clients = new ClientResolver(definition, reader);
    this.router = new Router(this.rules, reader);
    this.quotaHeaders = new QuotaHeaders(definition.headers, engine);
    this.hooks = new Hooks(definition as HookOptions<Req>);
  }

  /**
   * Makes a promise only if the store or a user's function does, and throws or rejects only with a user's error.
   * A route that has rules of its own brings its own `router`.
   */
  evaluate(request: Req, router = this.router): MaybePromise<Answer<Req>> {
    const { reader, engine } = this;
    const client = this.clients.resolve(request);
    // Without its address the request could dodge a ban, and nobody is left to read the answer.
    if (client === LOST_PEER) return this.answer({ request, reader, client: undefined, engine }, this.refuse('denied'));
    const context = { request, reader, client, engine, clients: this.clients, verifier: this.verifier };
    // A listed address meets no rule, so none of the user's functions runs for it.
    const matched = this.addressLists.listed(client) ? NO_RULES : router.match(request);
    const mayBeShed = this.entrants && !router.exemptsFromOverload && !this.entrants.isExempt(request);
    const entrant = mayBeShed ? this.entrantFor(context) : undefined;
    if (matched instanceof Promise) return matched.then((given) => this.apply(context, given, entrant));
    return this.apply(context, matched, entrant);
  }

  private apply(
    context: RequestContext<Req>,
    matched: Matched | undefined,
    entrant: Entrant | undefined,
  ): MaybePromise<Answer<Req>> {
    const { client } = context;
    if ((!matched || matched === UNREAD) && this.rules.some((rule) => !rule.isShadow))
      return this.answer(context, this.refuse(matched ? 'overloaded' : 'ambiguous-path', client));
    const { rules, fits } = matched ?? NO_RULES;
    const isGone = rules.some(waits) ? (): boolean => this.reader.isGone?.(context.request) ?? false : undefined;
    const keys = inTurn(rules, (rule, index) => findKey(rule, context, fits[index]));
    if (keys instanceof Promise)
      return keys.then((found) => this.answer(context, this.decide(rules, found, client, 'take', entrant, isGone)));
    return this.answer(context, this.decide(rules, keys, client, 'take', entrant, isGone));
  }

  private entrantFor(context: RequestContext<Req>): Entrant {
    return {
      claim: async () => ({
        ...(await this.entrants!.identify(context)),
        isGone: () => this.reader.isGone?.(context.request) ?? false,
      }),
      onWouldShed: () => {
        if (!this.hooks.hasShadowHook) return;
        const rejection = new Rejection(this.quotaHeaders, context, {
          reason: 'overloaded',
          verdict: undefined,
          applied: [],
        });
        // The request has long gone on, so an error has nowhere else to go.
        Promise.resolve([rejection])
          .then((all) => this.hooks.shadowRefused(all))
          .catch((error) => process.emitWarning(String(error)));
      },
    };
  }

  private answer(context: RequestContext<Req>, decision: MaybePromise<PolicyDecision>): MaybePromise<Answer<Req>> {
    if (decision instanceof Promise) return decision.then((given) => this.answer(context, given));
    const { quotaHeaders, hooks } = this;
    if (decision.reason !== undefined) {
      if (
        !context.client &&
        decision.reason === 'missing-key' &&
        decision.keyless &&
        readsAddress(decision.keyless.definition)
      )
        this.clients.warnOfNoAddress();
      return hooks.refused(new Rejection(quotaHeaders, context, decision));
    }
    const isCrossOrigin = this.reader.header(context.request, 'origin') !== undefined;
    const admission = new Admission(quotaHeaders, decision, isCrossOrigin);
    if (!hooks.hasShadowHook) return admission;
    const rejections = decision.applied.flatMap(({ shadow: verdict }) =>
      verdict?.reason ? [new Rejection(quotaHeaders, context, { ...decision, reason: verdict.reason, verdict })] : [],
    );
    return rejections.length > 0 ? this.reportShadows(rejections, admission) : admission;
  }

  /** If the hook fails the request goes no further, so its slots have to come back here. */
  private async reportShadows(rejections: readonly Rejection<Req>[], admission: Admission): Promise<Admission> {
    try {
      await this.hooks.shadowRefused(rejections);
      return admission;
    } catch (error) {
      admission.finish({ status: 500, aborted: true });
      throw error;
    }
  }
}
