import { formatAddress } from '../core/address.ts';
import type { Check } from '../core/check.ts';
import { bindingCheck, type Verdict } from '../core/decision.ts';
import type { Setting } from './admission.ts';
import { expose, type HeaderFields, toSeconds } from './headers.ts';
import type { Visit } from './key-source.ts';
import type { HttpRefusalReason, Problem, Refusal } from './options.ts';
import { problemFor, STATUSES } from './problems.ts';
import type { Charge, PolicyRule } from './rule.ts';

export interface Grounds<Req> {
  readonly reason: HttpRefusalReason;
  readonly verdict?: Verdict;
  readonly charges?: readonly Charge<Req>[];
  /** The rule that found no key. */
  readonly rule?: PolicyRule<Req>;
}

/** A request that is to be answered with a refusal. Its headers and body are made only when they are asked for. */
export class Rejection<Req> {
  readonly allowed = false;
  readonly needsFinish = false;
  readonly reason: HttpRefusalReason;
  readonly status: number;
  readonly decision: Verdict | undefined;
  /** Infinity if waiting cannot help. */
  readonly retryAfterMs: number;
  private own: { type: string; text: string } | undefined = undefined;
  private readonly setting: Setting;
  private readonly visit: Visit<Req>;
  private readonly grounds: Grounds<Req>;

  constructor(setting: Setting, visit: Visit<Req>, grounds: Grounds<Req>) {
    this.setting = setting;
    this.visit = visit;
    this.grounds = grounds;
    this.reason = grounds.reason;
    this.status = STATUSES[grounds.reason];
    this.decision = grounds.verdict;
    this.retryAfterMs = grounds.verdict?.retryAfterMs ?? Infinity;
  }

  /** A new object at each call, with `content-type`. The quota headers describe the limits that refused. */
  headers(): HeaderFields {
    const fields: HeaderFields = {};
    if (this.retryAfterMs !== Infinity) fields['retry-after'] = `${toSeconds(this.retryAfterMs)}`;
    if (this.status === 429) this.setting.quotaHeaders.write(fields, this.violated());
    if (this.visit.reader.header(this.visit.request, 'origin') !== undefined) expose(fields);
    fields['content-type'] = this.own?.type ?? 'application/problem+json';
    fields['cache-control'] = 'no-store';
    return fields;
  }

  body(): string {
    return this.own?.text ?? JSON.stringify(this.problem());
  }

  replaceBody(body: string | object | undefined): void {
    if (typeof body === 'string') this.own = { type: 'text/plain; charset=utf-8', text: body };
    else if (body) this.own = { type: 'application/json', text: JSON.stringify(body) };
  }

  problem(): Problem {
    const violated = this.violated().map(({ limit }) => limit.label);
    return problemFor(this.reason, this.retryAfterMs, violated, this.grounds.rule?.key.parts ?? []);
  }

  /** What hooks are told. */
  refusal(): Refusal<Req> {
    const { reason, status, retryAfterMs, decision } = this;
    const { request, client } = this.visit;
    const binding = bindingCheck(this.violated());
    const charge = binding && this.grounds.charges?.find(({ checks }) => checks.includes(binding));
    const rule = (charge?.rule ?? this.grounds.rule)?.name;
    const address = client && formatAddress(client.address);
    return {
      request,
      reason,
      status,
      rule,
      key: charge?.key,
      address,
      retryAfterMs,
      decision,
      problem: this.problem(),
    };
  }

  private violated(): Check[] {
    const checks = this.decision?.checks ?? [];
    if (this.reason === 'unavailable') return checks.filter(({ limit }) => limit.rule.onStoreError === 'deny');
    return checks.filter((check) => check.retryAfterMs > 0);
  }
}
