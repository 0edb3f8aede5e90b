import { type AlgorithmName, algorithms } from '../algorithms/index.ts';
import { MAX_COUNT } from '../common/values.ts';
import type { BanTerms } from '../options/ban.ts';
import { formatDuration } from '../options/duration.ts';
import { defineLimit, type LimitDefinition, SOLE_LIMIT } from '../options/limit.ts';
import { DEFAULT_NETWORK_PREFIX, type NetworkPrefix } from '../options/network.ts';
import type { Plan } from '../options/plans.ts';
import type { OnStoreError, RuleDefinition } from '../options/rule.ts';

/** The scope of the bans and allowances that hold in every policy on a store. */
export const POLICY_SCOPE = 'http';

const LIMITER_SCOPE = 'limiter:';

/** The name of the limiter whose scope this is, if it is a limiter's. */
export function limiterOfScope(scope: string): string | undefined {
  return scope.startsWith(LIMITER_SCOPE) ? decodeURIComponent(scope.slice(LIMITER_SCOPE.length)) : undefined;
}

/**
 * What a rule's keys stand for, which decides the lists that bind them: a limiter's own keys, client addresses, no
 * client at all, or keys read from a request at `source`. Rules with the same source share their automatic bans.
 */
export type KeyKind = 'limiter' | 'address' | 'global' | { readonly source: string };

/**
 * Where quotas or plans are listed. One that expires is kept apart, so that the lasting one applies again afterwards,
 * and so that a version which cannot expire quotas never finds it.
 */
export type ScopePair = readonly [timed: string, lasting: string];

function scopePair(scope: string): ScopePair {
  return [[scope, 'timed'].join('#'), scope];
}

/** A limit, with the names under which it is stored and shown. */
export interface Limit extends LimitDefinition {
  /** Its entry in `decision.limits`. */
  readonly label: string;
  /** Names its counters: by rule, limit, algorithm and window, but not by count, so that usage outlasts a new count. */
  readonly id: string;
  /** Where the quotas of single keys are listed. */
  readonly quotaScopes: ScopePair;
  /** Where its quota for all keys is listed. */
  readonly quotaForAllScopes: ScopePair;
  /** Counts those of its units that are reserved and not yet settled. Undefined for slots. */
  readonly unsettled: Limit | undefined;
}

/** A reservation that is never settled, as when its process dies, counts as final after this long. */
const LONGEST_UNSETTLED_MS = 300_000;

export interface Ban extends BanTerms {
  /** Counts refusals or, for a network, the different addresses that have been banned. */
  readonly strikes: Limit;
  /** `rule` is the one under which networks are banned. */
  readonly network?: { readonly rule: Rule; readonly prefix: NetworkPrefix };
}

/** Limits with their ban and outage settings: all of a limiter, or one rule of a policy. It is data, tied to no store. */
export interface Rule {
  readonly name: string;
  readonly keyKind: KeyKind;
  readonly limits: readonly Limit[];
  readonly plans: readonly Plan[];
  /** Where the stored plans of its keys are listed: those for it alone, and those for all rules with its kind of key. */
  readonly ownPlanScopes: ScopePair;
  readonly sharedPlanScopes: ScopePair;
  /** Both, in the order in which they apply. */
  readonly planScopes: readonly string[];
  readonly onStoreError: OnStoreError;
  /** Global rules never ban. */
  readonly ban: Ban | undefined;
  /** Where the bans and allowances that operators make for this rule's keys are listed. */
  readonly scope: string;
  /** Where its automatic bans are listed. */
  readonly banScope: string;
  /** The scopes in which its keys are looked up. An address is looked up once for a whole call instead. */
  readonly keyScopes: readonly string[];
}

/** These end the stored names of a rule's counters for requests with no key, known devices, and a page's own requests. */
export const BY_ADDRESS = ' (ip)';
export const BY_DEVICE = ' (device)';
export const BY_EMBEDDED = ' (embedded)';

/** The name that a rule was given, from the one that is stored. */
export function writtenName(stored: string): string {
  const ending = [BY_ADDRESS, BY_DEVICE, BY_EMBEDDED].find((suffix) => stored.endsWith(suffix));
  return ending ? stored.slice(0, -ending.length) : stored;
}

function quotaScopesOf(path: string): Pick<Limit, 'quotaScopes' | 'quotaForAllScopes'> {
  return { quotaScopes: scopePair(path), quotaForAllScopes: scopePair([path, 'all'].join('#')) };
}

function namedLimit(definition: LimitDefinition, path: string, label: string): Limit {
  const { name, algorithm, count, windowMs, burst, calendar, maxHoldMs } = definition;
  const window = algorithm === 'concurrency' ? '' : (calendar?.unit ?? formatDuration(windowMs));
  // Joined rather than added, which leaves a flat string that is quicker to look up.
  const id = [path, algorithms[algorithm].code + window].join(':');
  const unsettled = algorithm === 'concurrency' ? undefined : unsettledLimit(id, windowMs);
  return { name, algorithm, count, windowMs, burst, calendar, maxHoldMs, label, id, ...quotaScopesOf(path), unsettled };
}

function unsettledLimit(limitId: string, windowMs: number): Limit {
  const definition = defineLimit({ count: 4 * MAX_COUNT, windowMs: Math.min(windowMs, LONGEST_UNSETTLED_MS) });
  return limitWithId(definition, [limitId, 'unsettled'].join('#'));
}

/** A limit that is none of a rule's own. */
export function limitWithId(definition: LimitDefinition, id: string): Limit {
  return { ...definition, label: id, id, ...quotaScopesOf(id), unsettled: undefined };
}

function banWith(terms: BanTerms, algorithm: AlgorithmName, path: string, label: string): Ban {
  const { after, withinMs, forMs, escalate, maxMs } = terms;
  const strikes = namedLimit(defineLimit({ algorithm, count: after, windowMs: withinMs }), path, label);
  return { after, withinMs, forMs, escalate, maxMs, strikes };
}

/** `name` is the one that is stored. Clients and handlers see the definition's own. */
export function createRule(definition: RuleDefinition, keyKind: KeyKind, name = definition.name): Rule {
  const { ban, onStoreError, plans = [], networkPrefix = DEFAULT_NETWORK_PREFIX } = definition;
  const path = encodeURIComponent(name);
  const limits = definition.limits.map((limit) => {
    const isSole = limit.name === SOLE_LIMIT;
    const label = keyKind === 'limiter' ? limit.name : isSole ? definition.name : `${definition.name}.${limit.name}`;
    return namedLimit(limit, isSole ? path : `${path}/${encodeURIComponent(limit.name)}`, label);
  });
  const scope = keyKind === 'limiter' ? LIMITER_SCOPE + path : POLICY_SCOPE;
  const banScope = typeof keyKind === 'object' ? `${POLICY_SCOPE}/${keyKind.source}` : scope;
  const ownPlanScopes = scopePair(keyKind === 'limiter' ? scope : ['rule', path].join(':'));
  const source = typeof keyKind === 'object' ? keyKind.source : keyKind;
  const sharedPlanScopes =
    keyKind === 'limiter' ? ownPlanScopes : scopePair([POLICY_SCOPE, encodeURIComponent(source)].join('/'));
  const rule: Rule = {
    name,
    keyKind,
    limits,
    plans,
    ownPlanScopes,
    sharedPlanScopes,
    planScopes: [...new Set([...ownPlanScopes, ...sharedPlanScopes])],
    onStoreError,
    ban: ban && keyKind !== 'global' ? banWith(ban, 'sliding-window', `${path}#strikes`, name) : undefined,
    scope,
    banScope,
    keyScopes: keyKind === 'address' || keyKind === 'global' ? [] : [...new Set([scope, banScope])],
  };
  if (!ban?.network || (keyKind !== 'address' && keyKind !== 'limiter')) return rule;
  const forNetworks: Rule = {
    ...rule,
    keyKind: 'address',
    ban: banWith(ban.network, 'distinct', `${path}#network`, name),
  };
  return { ...rule, ban: { ...rule.ban!, network: { rule: forNetworks, prefix: networkPrefix } } };
}
