import { inField, WeirgateError } from '../core/errors.ts';
import { digest } from '../core/keys.ts';
import { checkOptions } from '../core/options.ts';
import type { OnStoreError } from '../core/rule.ts';
import type { RulesOptions } from './options.ts';
import type { Policy } from './policy.ts';
import { Router } from './router.ts';
import { POLICY_RULE_FIELDS, type PolicyRule } from './rule.ts';
import { readRules } from './rules.ts';
import { httpTranslations } from './translations.ts';

/** Rules that apply beside those around them, or `false`, which switches those off. Bans and lists hold either way. */
export type RouteOptions<Req> = RulesOptions<Req> | false;

/** Options as a route, or a group of routes, has them. `place` names their rules where they have no name. */
export type Layer<Req> = readonly [place: string, options: RouteOptions<Req> | undefined];

/** Undefined for a route to which just the policy's own rules apply. */
export type RouteRouter<Req> = Router<Req, PolicyRule<Req>> | undefined;

const MAX_PLACE_LENGTH = 80;

/** Adds the rules that routes declare to a policy, so that they are decided together with its own. */
export class RouteRules<Req> {
  private readonly policy: Policy<Req>;
  private readonly shared: readonly PolicyRule<Req>[];
  private readonly onStoreError: OnStoreError | undefined;
  private readonly byPlace = new Map<string, Map<object, PolicyRule<Req>[]>>();

  constructor(policy: Policy<Req>, onStoreError: OnStoreError | undefined) {
    this.policy = policy;
    this.shared = [...policy.rules];
    this.onStoreError = onStoreError;
  }

  /** The policy's rules and those of the layers, the outermost first. */
  routerFor(layers: readonly Layer<Req>[]): RouteRouter<Req> {
    let rules = this.shared;
    for (const [place, options] of layers) {
      if (options === undefined) continue;
      const outer = rules;
      rules = options === false ? [] : inField(place, () => joined(outer, this.read(place, options)));
    }
    return rules === this.shared ? undefined : new Router(rules, this.policy.reader);
  }

  private read(place: string, options: RulesOptions<Req>): PolicyRule<Req>[] {
    checkOptions(options, ['rules', ...POLICY_RULE_FIELDS], httpTranslations(options));
    const known = this.byPlace.get(place) ?? new Map<object, PolicyRule<Req>[]>();
    if (known.has(options)) return known.get(options)!;
    const { engine, ipv6Prefix, rules: all } = this.policy;
    const short = place.length > MAX_PLACE_LENGTH ? `${place.slice(0, 50)} ${digest(place)}` : place;
    // Routes can share a method and a path, and differ in a host or a version.
    const name = known.size === 0 ? short : `${short} #${known.size + 1}`;
    const site = { engine, ipv6Prefix, isShared: true, place: name, known: all };
    const rules = readRules({ onStoreError: this.onStoreError, ...options }, site);
    for (const notify of this.policy.ruleObservers) notify();
    this.byPlace.set(place, known.set(options, rules));
    return rules;
  }
}

function joined<Req>(outer: readonly PolicyRule<Req>[], inner: readonly PolicyRule<Req>[]): PolicyRule<Req>[] {
  const twin = inner.find((rule) => outer.some(({ name }) => name === rule.name));
  if (twin) throw new WeirgateError('NAME_CONFLICT', `a rule named '${twin.name}' already applies here`, ['name']);
  return [...outer, ...inner];
}
