// What an operator has to know before trusting a new ban or allowance.
import { type AddressRange, formatRange, parseRange, widthOf } from '../common/address.ts';
import { WeirgateError } from '../common/errors.ts';
import { listNames } from '../common/values.ts';
import type { Entry } from '../engine/lists/lists.ts';
import { limiterOfScope } from '../engine/rule.ts';
import { ownNetworks } from '../list-files/own-networks.ts';
import type { KnownRule } from './fleet.ts';
import { holds } from './ranges.ts';
import type { IdentifiedClient } from './secrecy.ts';
import { locate, policyRules } from './targets.ts';
import { count } from './wording.ts';

/** The shortest prefixes that are listed without asking, by the width of an address. */
const USUAL_BITS = { 32: 16, 128: 32 };
/** The widest private networks are fc00::/7 and, one bit longer, 10.0.0.0/8. */
const PRIVATE_BITS = 7;

const PROXY_WARNING =
  'It covers a trusted proxy. It bans what the proxy itself sends, such as health checks, and not what it forwards.';

/** A digit that is missing from a prefix length reaches a large part of the internet. */
export function checkNotTooWide(list: 'ban' | 'allow', range: AddressRange): void {
  const width = widthOf(range.base) as 32 | 128;
  if (range.bits >= USUAL_BITS[width]) return;
  const isOwn = range.bits >= PRIVATE_BITS + Number(width === 32) && ownNetworks([])([{ ...range, bits: width }]);
  if (list === 'allow' && isOwn) return;
  const size = width === 32 ? `${count(2 ** (32 - range.bits))} addresses` : 'the networks of many providers';
  throw new WeirgateError('WIDE_RANGE', `${formatRange(range)} is a very wide range: it holds ${size}.`);
}

const namesOf = (rules: readonly KnownRule[]): string => listNames(rules.map(({ rule }) => rule.name));
const areShadows = (rules: readonly KnownRule[]): boolean =>
  rules.length > 0 && rules.every(({ rule }) => rule.isShadow);

/** Why no policy would refuse the client as things stand. */
function whyNoPolicyRefuses(client: IdentifiedClient): string | undefined {
  const rules = policyRules(client.known);
  if (client.kind === 'address' || client.known.length === 0) return undefined;
  const counting = policyRules(client.countedBy);
  const possible = locate({ ...client, rules, isRuleNamed: false })
    .map(({ known }) => known)
    .filter((known) => typeof known.rule.key.kind === 'object' || counting.includes(known));
  if (possible.length === 0) return 'no rule of a policy counts by such a key';
  const shadows = [counting, possible].find(areShadows);
  return shadows && `only a shadow rule counts this key (${namesOf(shadows)}), and a shadow rule refuses nobody`;
}

/** The policies' own `allow` and `trustedProxies`. */
export interface PolicyRanges {
  readonly allowed: readonly AddressRange[];
  readonly proxies: readonly AddressRange[];
}

/** Only a limiter has lists of its own. */
export function scopeWarnings({ isRuleNamed, rules }: IdentifiedClient): string[] {
  const isPolicyRule = isRuleNamed && policyRules(rules).length > 0;
  return isPolicyRule ? [`It holds under every rule of every policy, and not only under ${namesOf(rules)}.`] : [];
}

/** `allowances` are the allowlist's entries that hold the client. */
export function banWarnings(
  client: IdentifiedClient,
  ban: Entry,
  allowances: readonly Entry[],
  { allowed, proxies }: PolicyRanges,
): string[] {
  const isForPolicies = limiterOfScope(ban.scope) === undefined;
  const range = isForPolicies && ban.kind === 'address' ? parseRange(client.text) : undefined;
  const overriding = allowances.filter(
    ({ scope, kind }) => limiterOfScope(scope) === limiterOfScope(ban.scope) && (!isForPolicies || kind === ban.kind),
  );
  const configured = range && allowed.find((outer) => holds(outer, range));
  const causes = [
    ...overriding.map(({ subject }) => `the allowlist entry for ${subject} overrides this ban`),
    configured && `${formatRange(configured)} is in a policy's allow option, which overrides this ban there`,
    isForPolicies && whyNoPolicyRefuses(client),
  ];
  const reachesProxy = range && proxies.some((proxy) => holds(proxy, range) || holds(range, proxy));
  return [
    ...causes.filter((cause) => typeof cause === 'string').map((cause) => `It has no effect for now: ${cause}.`),
    ...(reachesProxy ? [PROXY_WARNING] : []),
  ];
}
