import * as s from './schema.ts';
import { invalidOption } from '../common/errors.ts';
import { isRecord } from '../common/values.ts';
import { addressListSchema, proxiesSchema } from './addresses.ts';
import { feedsSchema } from './feeds.ts';
import { checkClaimsAreVerified, jwtSchema } from './jwt.ts';
import { readHeaderName } from './key.ts';
import { overloadSchema } from './overload.ts';
import { planHeaderCheck } from './plan-source.ts';
import type { PolicyRuleDefinition } from './policy-rule.ts';
import { type RuleSetDefinition, type RuleSite, withRules } from './rule-set.ts';
import { storeOption } from './rule.ts';

export type HeaderDialect = 'ietf' | 'draft-6' | 'x-ratelimit';

export const DEFAULT_IPV6_PREFIX = 56;

const dialects = s.oneOrList(s.choice(['ietf', 'draft-6', 'x-ratelimit', 'none']), s.COMMAS);
const noDialects = s.parsed((): 'none'[] => [], { const: false });
const headersSchema = s.byShape([dialects, noDialects], (input) => (input === false ? noDialects : dialects));

/** The settings of a policy that a config file can hold. */
export const policyEntries = {
  allow: s.option('Addresses and CIDR ranges that are never limited, denied or banned.', addressListSchema),
  deny: s.option('Addresses and CIDR ranges that get 403.', addressListSchema),
  feeds: s.option('Block lists and allow lists that are kept current from a URL or a file.', feedsSchema),
  headers: s.withDefault('The quota headers to send.', headersSchema, 'ietf'),
  trustedProxies: s.option('The proxies whose account of the client is believed.', proxiesSchema, []),
  addressHeader: s.option('Where trusted proxies name the client. Default: X-Forwarded-For.', s.parsed(readHeaderName)),
  ipv6Prefix: s.withDefault('The bits that make an IPv6 client.', s.integer(16, 128), DEFAULT_IPV6_PREFIX),
  overload: s.option('Sheds what the service has no capacity for. true, or settings.', overloadSchema),
  jwt: s.option('How tokens are verified for jwt:CLAIM.', jwtSchema),
};

/** Those that only code can give. */
const codeEntries = {
  store: storeOption,
  address: s.option(`Replaces the socket's address.`, s.callback<(request: never) => string | null | undefined>()),
  onRefused: s.option('Called before a refusal is sent.', s.callback<(refusal: never) => unknown>()),
  onShadowRefused: s.option('Called for what a shadow rule would refuse.', s.callback<(refusal: never) => unknown>()),
};

export type PolicyDefinition = s.Fields<typeof policyEntries & typeof codeEntries> & RuleSetDefinition;

export function checkAddressHeader({ trustedProxies, addressHeader }: s.Fields<typeof policyEntries>): void {
  if (addressHeader === undefined || trustedProxies) return;
  const problem = `any client can send this header, so it is read only from trusted proxies. Set trustedProxies too.`;
  throw invalidOption(problem, 'addressHeader');
}

/** `hasRoutes` is for frameworks whose routes can declare rules, so that the policy itself needs none. */
export function readPolicy(
  options: unknown,
  site: Pick<RuleSite, 'ruleChecks'> & { hasRoutes?: boolean } = {},
): PolicyDefinition {
  const { store, deny, overload, feeds } = isRecord(options) ? options : {};
  const needs = {
    mayBeEmpty: site.hasRoutes || deny !== undefined || overload !== undefined || feeds !== undefined,
    isShared: store !== undefined,
  };
  const schema = withRules(
    { ...policyEntries, ...codeEntries },
    { ...site, ...needs },
    [['trustedProxies'], checkAddressHeader],
    [[], checkClaimsAreVerified],
    planHeaderCheck,
  );
  return s.readOptions(schema, options);
}

/** The rules that a route declares, or that another process has described. `place` names those without a name. */
export function readRules(options: unknown, place: string): PolicyRuleDefinition[] {
  return s.readOptions(withRules({}, { isShared: true, inlineName: place, place }), options).rules;
}
