import { hash } from 'node:crypto';
import { WeirgateError } from '../common/errors.ts';
import { expected, isRecord } from '../common/values.ts';
import { addressListSchema, proxiesSchema } from './addresses.ts';
import { policyHints } from './hints.ts';
import { readHeaderName } from './key.ts';
import { SOLE_LIMIT } from './limit.ts';
import {
  definePolicyRule,
  policyRuleChecks,
  type PolicyRuleDefinition,
  policyRuleEntries,
  type PolicyRuleFields,
} from './policy-rule.ts';
import { checkHasLimits, nameRequired, storeSchema } from './rule.ts';
import {
  byShape,
  choiceSchema,
  converted,
  type CrossCheck,
  type Entries,
  type Fields,
  functionSchema,
  integerSchema,
  invalidOption,
  listOf,
  MAX_MISTAKES,
  objectOf,
  oneOrList,
  option,
  parsed,
  readOptions,
  type Schema,
  type Written,
} from './schema.ts';

export type HeaderDialect = 'ietf' | 'draft-6' | 'x-ratelimit';

export const DEFAULT_IPV6_PREFIX = 56;

const RULE_FIELDS = Object.keys(policyRuleEntries);

const dialects = converted(oneOrList(choiceSchema(['ietf', 'draft-6', 'x-ratelimit', 'none'])), (names) =>
  names.filter((name) => name !== 'none'),
);
const noDialects = parsed((): HeaderDialect[] => [], { const: false });

function readBody(body: unknown): unknown {
  if (typeof body === 'string' || typeof body === 'function' || isRecord(body)) return body;
  throw expected('text, an object or a function', body);
}

/** The settings of a policy that a config file can hold. */
export const policyEntries = {
  allow: option('Addresses and CIDR ranges that are never limited, denied or banned.', addressListSchema),
  deny: option('Addresses and CIDR ranges that get 403.', addressListSchema),
  headers: option(
    'The quota headers to send.',
    byShape([dialects, noDialects], (input) => (input === false ? noDialects : dialects)),
    'ietf',
  ),
  trustedProxies: option('The proxies whose account of the client is believed.', proxiesSchema, []),
  addressHeader: option('Where trusted proxies name the client. Default: X-Forwarded-For.', parsed(readHeaderName)),
  ipv6Prefix: option(
    'IPv6 addresses that share this many bits are one client.',
    integerSchema(16, 128),
    DEFAULT_IPV6_PREFIX,
  ),
  body: option(`Replaces a refusal's body.`, parsed(readBody, { type: ['string', 'object'] })),
};

/** Those that only code can give. */
const codeEntries = {
  store: option('Where counters and lists live.', storeSchema),
  address: option(`Replaces the socket's address.`, functionSchema<(request: never) => string | null | undefined>()),
  onRefused: option('Called before a refusal is sent.', functionSchema<(refusal: never) => unknown>()),
  onShadowRefused: option('Called for what a shadow rule would refuse.', functionSchema<(refusal: never) => unknown>()),
};

export type PolicyDefinition = Fields<typeof policyEntries & typeof codeEntries> & { rules: PolicyRuleDefinition[] };

export const addressHeaderCheck: CrossCheck<Fields<typeof policyEntries>> = {
  needs: ['trustedProxies', 'addressHeader'],
  check({ trustedProxies, addressHeader }) {
    if (addressHeader === undefined || trustedProxies) return;
    const problem = `any client can send this header, so it is read only from trusted proxies. Set trustedProxies too.`;
    throw invalidOption(problem, 'addressHeader');
  },
};

/** Where a set of rules is written. */
interface RuleSite<T> {
  /** Whether the options may hold no rule at all. */
  readonly mayBeEmpty: (written: Written) => boolean;
  /** Whether other policies or processes may use the same store. */
  readonly isShared: (written: Written) => boolean;
  /** The name of an inline rule that has none. */
  readonly inlineName?: string;
  /** A route or the like, which goes into the names that are made up for a list of rules. */
  readonly place?: string;
  readonly hints?: Record<string, string>;
  readonly ruleChecks?: readonly CrossCheck<PolicyRuleFields>[];
  readonly crossChecks?: readonly CrossCheck<T>[];
}

/** The same in every process that runs the same definition. It names stored counters, so it never changes. */
function derivedName(definition: Written): string {
  const text = JSON.stringify(definition, (_, value: unknown) => {
    if (typeof value === 'function') return value.toString();
    return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  });
  return `${SOLE_LIMIT}-${hash('sha256', text).slice(0, 8)}`;
}

/** Beside `rules`, `onStoreError` is the default of them all and so makes no inline rule. */
function inlineFields(written: Written): string[] {
  return RULE_FIELDS.filter((field) => written[field] !== undefined && field !== 'onStoreError');
}

/** An object with `entries` and either `rules` or the fields of one rule, written inline. */
export function withRules<E extends Entries>(
  entries: E,
  site: RuleSite<NoInfer<Fields<E>>>,
): Schema<Fields<E> & { rules: PolicyRuleDefinition[] }> {
  const ruleChecks = [...policyRuleChecks, ...(site.ruleChecks ?? [])];
  const listedRule = objectOf(policyRuleEntries, {
    hints: policyHints,
    crossChecks: [{ needs: [], check: (_, written) => checkHasLimits(written) }, ...ruleChecks],
  });
  const rules = option(
    'Every rule that matches a request applies.',
    listOf(listedRule, `such as [{ name: 'api', limit: '100/1m' }]`),
  );
  const nameOf = ({ name }: Written, index: number): unknown => name ?? `${site.place ?? 'rule'}-${index + 1}`;

  function* checkArrangement(_: unknown, written: Written): Generator<WeirgateError> {
    const inline = inlineFields(written);
    if (written.rules === undefined)
      return inline.length === 0 && site.mayBeEmpty(written) ? undefined : checkHasLimits(written);
    for (const field of inline) yield invalidOption('this belongs to one rule. Move it into rules.', field);
    if (Array.isArray(written.rules))
      yield* wrongNames(written.rules, site.place === undefined && site.isShared(written));
  }

  function wrongNames(listed: unknown[], needsNames: boolean): WeirgateError[] {
    const names = new Set<unknown>();
    const mistakes: WeirgateError[] = [];
    for (const [index, rule] of listed.entries()) {
      if (!isRecord(rule) || mistakes.length === MAX_MISTAKES) continue;
      const [name, path] = [nameOf(rule, index), ['rules', index, 'name']];
      if (needsNames && name !== rule.name) mistakes.push(nameRequired('rule', ...path));
      else if (names.has(name))
        mistakes.push(new WeirgateError('NAME_CONFLICT', 'an earlier rule has the same name', path));
      names.add(name);
    }
    return mistakes;
  }

  function define(
    fields: PolicyRuleFields & Fields<{ rules: typeof rules }>,
    written: Written,
  ): PolicyRuleDefinition[] {
    if (fields.rules) {
      return fields.rules.map((rule, index) => {
        const onStoreError = rule.onStoreError ?? fields.onStoreError;
        return definePolicyRule(rule, { ...rule.written, name: nameOf(rule.written, index), onStoreError });
      });
    }
    if (inlineFields(written).length === 0) return [];
    const rule = Object.fromEntries(
      RULE_FIELDS.flatMap((field) => (written[field] === undefined ? [] : [[field, written[field]]])),
    );
    const name = fields.name ?? site.inlineName ?? (site.isShared(written) ? derivedName(rule) : SOLE_LIMIT);
    return [definePolicyRule(fields, { ...rule, name })];
  }

  const whole = objectOf({ ...entries, rules, ...policyRuleEntries } as Entries, {
    hints: (written) => ({ ...policyHints(written), ...site.hints }),
    crossChecks: [
      { needs: [], check: checkArrangement },
      ...ruleChecks,
      ...(site.crossChecks ?? []),
    ] as CrossCheck<unknown>[],
  });
  return converted(whole, (fields) => ({ ...(fields as Fields<E>), rules: define(fields as never, fields.written) }));
}

interface PolicySite {
  /** Set for frameworks whose routes can declare rules, so that the policy itself needs none. */
  readonly hasRoutes?: boolean;
  readonly ruleChecks?: readonly CrossCheck<PolicyRuleFields>[];
}

export function readPolicy(options: unknown, { hasRoutes = false, ruleChecks }: PolicySite = {}): PolicyDefinition {
  const schema = withRules(
    { ...policyEntries, ...codeEntries },
    {
      mayBeEmpty: ({ deny }) => hasRoutes || deny !== undefined,
      isShared: ({ store }) => store !== undefined,
      ruleChecks,
      crossChecks: [addressHeaderCheck],
    },
  );
  return readOptions(schema, options);
}

/** The rules that a route declares, or that another process has described. `place` names those without a name. */
export function readRules(options: unknown, place: string): PolicyRuleDefinition[] {
  return readOptions(
    withRules({}, { mayBeEmpty: () => false, isShared: () => true, inlineName: place, place }),
    options,
  ).rules;
}
