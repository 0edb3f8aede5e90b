import { inField } from '../../common/errors.ts';
import { after, inTurn, type MaybePromise } from '../../common/maybe-promise.ts';
import type { KeyPart } from '../../options/key.ts';
import { bearerToken } from '../../policy/credentials.ts';
import type { FoundKey } from '../../policy/policy.ts';
import type { PolicyRule } from '../../policy/rule.ts';
import type { Fit } from '../matching/router.ts';
import { queryOf } from '../matching/target.ts';
import { bodyValue } from './body.ts';
import { claimValue } from './claims.ts';
import type { RequestContext } from './context.ts';
import { AMBIGUOUS, Fault } from './faults.ts';
import { withTokens } from './tokens.ts';
import { cookieValue, fieldValue, type KeyValue, paramValue } from './values.ts';

type Context = RequestContext<unknown>;

/** A list or an object is what a query parser makes of a repeated field. */
function returnedValue(value: unknown): KeyValue {
  if (typeof value === 'string') return value;
  if (typeof value === 'bigint' || Number.isFinite(value)) return String(value);
  return value ? AMBIGUOUS : undefined;
}

export function readPart(part: KeyPart, context: Context, fits: readonly Fit[]): MaybePromise<KeyValue> {
  const { request, reader, client } = context;
  switch (part.source) {
    case 'ip':
      return client?.key;
    case 'global':
      return 'global';
    case 'header':
      return reader.repeats?.(request, part.field) ? AMBIGUOUS : reader.header(request, part.field)?.trim();
    case 'bearer':
    case 'jwt': {
      if (reader.repeats?.(request, 'authorization')) return AMBIGUOUS;
      const token = bearerToken(reader.header(request, 'authorization')?.trim());
      return token && part.source === 'jwt' ? claimValue(context, token, part.field) : token;
    }
    case 'body':
      return bodyValue(context, part.field);
    case 'cookie':
      return cookieValue(reader.header(request, 'cookie'), part.field);
    case 'query':
      return fieldValue(queryOf(reader.target(request)), part.field);
    case 'param':
      return paramValue(fits, part.field);
    case 'function':
      return after(part.compute!(request as never), returnedValue);
  }
}

/** Reads whom a rule is to charge for a request, and what. Throws what a user's function throws. */
export function findKey(rule: PolicyRule, context: Context, fits: readonly Fit[]): MaybePromise<FoundKey> {
  const found = findUnlessSkipped(rule, context, fits);
  if (rule.definition.tokenLimits.length === 0) return found;
  context.speaksToModel ||= !rule.isShadow;
  return after(found, (key) => (typeof key === 'object' ? withTokens(rule, context, key) : key));
}

function findUnlessSkipped(rule: PolicyRule, context: Context, fits: readonly Fit[]): MaybePromise<FoundKey> {
  const { skip } = rule.definition;
  if (typeof skip !== 'function') return skip ? undefined : readParts(rule, context, fits);
  return after(skip(context.request as never), (isSkipped) => (isSkipped ? undefined : readParts(rule, context, fits)));
}

function readParts(rule: PolicyRule, context: Context, fits: readonly Fit[]): MaybePromise<FoundKey> {
  if (rule.key.kind === 'address') return withOptions(rule, context, context.client?.key);
  const parts = rule.definition.key;
  const values = inTurn(parts, (part) => readPart(part, context, fits));
  return values instanceof Promise
    ? values.then((given) => withValues(rule, context, given))
    : withValues(rule, context, values);
}

function withValues(rule: PolicyRule, context: Context, values: readonly KeyValue[]): MaybePromise<FoundKey> {
  let isWhole = true;
  for (const value of values) {
    if (value instanceof Fault) return value.reason;
    if (!value) isWhole = false;
  }
  return withOptions(rule, context, isWhole ? rule.key.fromValues(values as string[]) : undefined);
}

/** Any client can send a header, so a plan in one counts only if the request came from a trusted proxy. */
function readPlan(source: KeyPart, context: Context): MaybePromise<string | undefined> {
  if (source.source === 'header' && !context.clients?.isFromTrustedProxy(context.request)) return undefined;
  return after(readPart(source, context, []), (name) => (typeof name === 'string' ? name : undefined));
}

/** Adds the request's plan, and what the rule's functions give. `found` is undefined if the key is missing. */
function withOptions(rule: PolicyRule, context: Context, found: string | undefined): MaybePromise<FoundKey> {
  const { request, client } = context;
  const { onMissingKey, computed, plan } = rule.definition;
  const counting = found === undefined ? rule.byAddress : rule.byKey;
  const key = found ?? client?.key;
  if (!counting || key === undefined) return onMissingKey === 'skip' ? undefined : 'missing-key';
  if (computed.length === 0 && !plan) return rule.reserving(rule.keyFor(counting, key));
  return after(
    inTurn(computed, ([, compute]) => compute(request as never)),
    (values) => {
      const options: Record<string, unknown> = {};
      computed.forEach(([field], at) => (options[field] = values[at] ?? undefined));
      return after(plan && readPlan(plan, context), (name) => {
        options.plan = name;
        return inField(rule.name, () => rule.reserving(rule.keyFor(counting, key, options)));
      });
    },
  );
}
