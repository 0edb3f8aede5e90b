import { formatAddress } from '../../common/address.ts';
import { type CheckResult, isRefused, tighterFirst } from '../../engine/check.ts';
import type { Verdict } from '../../engine/verdict.ts';
import { providerError, retryHeaders } from '../../llm/refusals.ts';
import { isSpelt } from '../../options/key.ts';
import { retryAfterShedding } from '../../overload/admission-control.ts';
import { bearerToken } from '../../policy/credentials.ts';
import type { PolicyDecision, PolicyRefusalReason } from '../../policy/decision.ts';
import type { PolicyRule } from '../../policy/rule.ts';
import type { RequestContext } from '../keys/context.ts';
import { providerOf } from '../keys/model-calls.ts';
import type { Problem, Refusal } from '../options.ts';
import { expose, type HeaderFields, type QuotaHeaders, toSeconds } from './headers.ts';
import { needsBearerToken, problemFor, statusFor } from './problems.ts';

/** A request that is to be answered with a refusal. Its headers and body are made only when they are asked for. */
export class Rejection<Req> {
  readonly allowed = false;
  readonly needsFinish = false;
  readonly reason: PolicyRefusalReason;
  readonly status: number;
  /** Undefined if no limit was consulted. */
  readonly decision: Verdict | undefined;
  /** Infinity if waiting cannot help. */
  readonly retryAfterMs: number;
  private own: { type: string; text: string } | undefined = undefined;

  constructor(
    private readonly quotaHeaders: QuotaHeaders,
    private readonly context: RequestContext<Req>,
    private readonly decided: PolicyDecision,
  ) {
    this.reason = decided.reason!;
    this.status = statusFor(this.reason, this.missingParts());
    this.decision = this.reason === 'denied' || this.reason === 'overloaded' ? undefined : decided.verdict;
    this.retryAfterMs =
      this.reason === 'overloaded' || this.reason === 'unverifiable-token'
        ? retryAfterShedding()
        : (this.decision?.retryAfterMs ?? Infinity);
  }

  /** A new object at each call, with `content-type`. The quota headers describe the limits that refused. */
  headers(): HeaderFields {
    const fields: HeaderFields = {};
    if (this.retryAfterMs !== Infinity) fields['retry-after'] = `${toSeconds(this.retryAfterMs)}`;
    if (this.status === 429) this.quotaHeaders.write(fields, this.violated());
    if (this.status === 401)
      fields['www-authenticate'] = this.reason === 'invalid-token' ? 'Bearer error="invalid_token"' : 'Bearer';
    if (this.context.hasTokenRule) Object.assign(fields, retryHeaders(this.retryAfterMs));
    if (this.context.reader.header(this.context.request, 'origin') !== undefined) expose(fields);
    fields['content-type'] =
      this.own?.type ?? (this.context.hasTokenRule ? 'application/json' : 'application/problem+json');
    fields['cache-control'] = 'no-store';
    return fields;
  }

  body(): string {
    if (this.own) return this.own.text;
    const { context, status, retryAfterMs } = this;
    const problem = this.problem();
    return JSON.stringify(
      context.hasTokenRule ? providerError(providerOf(context), status, problem.detail, retryAfterMs) : problem,
    );
  }

  replaceBody(body: string | object | undefined): void {
    if (typeof body === 'string') this.own = { type: 'text/plain; charset=utf-8', text: body };
    else if (body) this.own = { type: 'application/json', text: JSON.stringify(body) };
  }

  problem(): Problem {
    const violated = this.violated().map(({ check }) => check.limit.label);
    return problemFor(this.reason, this.retryAfterMs, violated, this.missingParts());
  }

  /** The rule that refused. Undefined for a ban, the deny list and overload. */
  get rule(): PolicyRule | undefined {
    const tightest = this.tightestViolated();
    const applied = tightest && this.decided.applied.find(({ results }) => results.includes(tightest));
    return applied?.rule ?? this.decided.keyless;
  }

  /** What hooks are told. */
  refusal(): Refusal<Req> {
    const { reason, status, retryAfterMs, decision } = this;
    const { request, client } = this.context;
    const rule = this.rule?.name;
    const address = client && formatAddress(client.address);
    return {
      request,
      reason,
      status,
      rule,
      key: this.tightestViolated()?.check.key,
      address,
      retryAfterMs,
      decision,
      problem: this.problem(),
    };
  }

  /** A key of several parts may have its token and lack another part. */
  private missingParts(): readonly string[] {
    const { key = [], distinct = [] } = this.decided.keyless?.definition ?? {};
    const counted = distinct.filter(({ source }) => source !== 'path');
    const parts = [...(counted.length > 0 ? key.filter(isSpelt) : key), ...counted].map(({ name }) => name);
    const hasToken =
      parts.length > 1 && bearerToken(this.context.reader.header(this.context.request, 'authorization')?.trim());
    return hasToken && this.reason === 'missing-key' ? parts.filter((part) => !needsBearerToken(part)) : parts;
  }

  private tightestViolated(): CheckResult | undefined {
    return this.violated().sort(tighterFirst).at(0);
  }

  private violated(): CheckResult[] {
    const results = this.decision?.results ?? [];
    return results.filter(
      this.reason === 'unavailable' ? ({ check }) => check.rule.onStoreError === 'deny' : isRefused,
    );
  }
}
