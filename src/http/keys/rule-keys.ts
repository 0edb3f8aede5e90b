import { inField } from '../../common/errors.ts';
import { after, inTurn, type MaybePromise } from '../../common/maybe-promise.ts';
import { isListedByOperator } from '../../engine/lists/operator-entries.ts';
import type { KeyPart } from '../../options/key.ts';
import type { TakeOptions } from '../../options/take.ts';
import type { FoundKey } from '../../policy/policy.ts';
import type { Login, PolicyRule } from '../../policy/rule.ts';
import type { Fit } from '../matching/router.ts';
import type { RequestContext } from './context.ts';
import { readLogin } from './devices.ts';
import { Fault } from './faults.ts';
import { withTokens } from './model-calls.ts';
import { readExactly, readPart } from './parts.ts';
import type { KeyValue } from './values.ts';

type Context = RequestContext<unknown>;
type Fits = readonly Fit[];

/** Reads whom a rule is to charge for a request, and what. Throws what a user's function throws. */
export function findKey(rule: PolicyRule, context: Context, fits: Fits): MaybePromise<FoundKey> {
  const found = findUnlessSkipped(rule, context, fits);
  if (rule.definition.tokenLimits.length === 0) return found;
  context.hasTokenRule ||= !rule.isShadow;
  return after(found, (key) => (typeof key === 'object' ? withTokens(rule, context, key) : key));
}

function findUnlessSkipped(rule: PolicyRule, context: Context, fits: Fits): MaybePromise<FoundKey> {
  const { skip } = rule.definition;
  if (typeof skip !== 'function') return skip ? undefined : readKey(rule, context, fits);
  return after(skip(context.request as never, context.client?.key), (isSkipped) =>
    isSkipped ? undefined : readKey(rule, context, fits),
  );
}

function readKey(rule: PolicyRule, context: Context, fits: Fits): MaybePromise<FoundKey> {
  if (rule.key.kind === 'address') return withKey(rule, context, fits, context.client?.key);
  const values = readParts(rule.definition.key, rule, context, fits);
  return values instanceof Promise
    ? values.then((given) => withValues(rule, context, fits, given))
    : withValues(rule, context, fits, values);
}

function readParts(
  parts: readonly KeyPart[],
  rule: PolicyRule,
  context: Context,
  fits: Fits,
): MaybePromise<KeyValue[]> {
  return inTurn(parts, (part) => readPart(part, context, fits, rule.definition.networkPrefix));
}

function withValues(
  rule: PolicyRule,
  context: Context,
  fits: Fits,
  values: readonly KeyValue[],
): MaybePromise<FoundKey> {
  let isWhole = true;
  for (const value of values) {
    if (value instanceof Fault) return value.reason;
    if (!value) isWhole = false;
  }
  return withKey(rule, context, fits, isWhole ? rule.key.fromValues(values as string[]) : undefined);
}

/** `found` is undefined if the key is missing. */
function withKey(rule: PolicyRule, context: Context, fits: Fits, found: string | undefined): MaybePromise<FoundKey> {
  const counting =
    found === undefined ? rule.byAddress : rule.byEmbedded && isEmbedded(context) ? rule.byEmbedded : rule.byKey;
  const key = found ?? context.client?.key;
  if (!counting || key === undefined) return withoutKey(rule);
  if (!rule.readsMoreThanKey) return rule.reserving(rule.keyFor(counting, key));
  return after(readOptions(rule, context, fits), (options) => {
    if (typeof options !== 'object') return options;
    return after(loginOf(rule, context, fits), (login) => {
      // What an operator has decided for the account holds for its devices too.
      const isDevice = login?.device !== undefined && !isListedByOperator(context.engine, counting, key);
      const charged = inField(rule.name, () =>
        isDevice ? rule.keyFor(rule.byDevice!, login.device!, options) : rule.keyFor(counting, key, options),
      );
      return login ? { ...rule.reserving(charged), login } : rule.reserving(charged);
    });
  });
}

/** Whether a page has made the browser ask, for one of its parts or from another site, rather than its user. */
function isEmbedded({ request, reader }: Context): boolean {
  const destination = reader.header(request, 'sec-fetch-dest') ?? 'document';
  return (
    destination !== 'document' && (destination !== 'empty' || reader.header(request, 'sec-fetch-site') === 'cross-site')
  );
}

function withoutKey({ definition }: PolicyRule): 'missing-key' | undefined {
  return definition.onMissingKey === 'skip' ? undefined : 'missing-key';
}

/** The request's plan, its value for `distinct`, and what the rule's functions give. */
function readOptions(
  rule: PolicyRule,
  context: Context,
  fits: Fits,
): MaybePromise<TakeOptions | Exclude<FoundKey, object>> {
  const { computed, plan, distinct = [], onMissingKey } = rule.definition;
  return after(readParts(distinct, rule, context, fits), (values) => {
    const fault = values.find((value) => value instanceof Fault);
    if (fault) return fault.reason;
    if (!values.every(Boolean) && onMissingKey !== 'ip') return withoutKey(rule);
    const options: Record<string, unknown> = {};
    if (values.length > 0) options.distinct = rule.distinctValue(values.map((value) => (value as string) || ' '));
    const amounts = inTurn(computed, ([, compute]) => compute(context.request as never, context.client?.key));
    return after(amounts, (given) => {
      computed.forEach(([field], at) => (options[field] = given[at] ?? undefined));
      return plan ? after(readPlan(plan, context), (name) => ({ ...options, plan: name })) : options;
    });
  });
}

/** Any client can send a header, so a plan in one counts only if the request came from a trusted proxy. */
function readPlan(source: KeyPart, context: Context): MaybePromise<string | undefined> {
  if (source.source === 'header' && !context.clients?.isFromTrustedProxy(context.request)) return undefined;
  return after(readPart(source, context, []), (name) => (typeof name === 'string' ? name : undefined));
}

/** Undefined unless the rule has `knownDevices`, and the request names one account. */
function loginOf(rule: PolicyRule, context: Context, fits: Fits): MaybePromise<Login | undefined> {
  const { knownDevices } = rule.definition;
  if (!knownDevices || !rule.byDevice) return undefined;
  return after(readExactly(knownDevices, context, fits), (account) =>
    typeof account === 'string' && account !== '' ? readLogin(rule, context, account) : undefined,
  );
}
