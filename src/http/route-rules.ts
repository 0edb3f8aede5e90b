import { inField, WeirgateError } from '../common/errors.ts';
import { digest } from '../common/keys.ts';
import { isRecord } from '../common/values.ts';
import { checkClaimsAreVerified } from '../options/jwt.ts';
import { untrustedPlanHeaders } from '../options/plan-source.ts';
import { readRules } from '../options/policy.ts';
import type { RuleOptions } from '../options/rule.ts';
import type { PolicyRule } from '../policy/rule.ts';
import { Router } from './matching/router.ts';
import type { RulesOptions } from './options.ts';
import type { HttpPolicy } from './policy.ts';

/** Rules that apply beside those around them, or `false`, which switches those off. Bans and lists hold either way. */
export type RouteOptions<Req> = RulesOptions<Req> | false;

/** Options as a route, or a group of routes, has them. `place` names their rules where they have no name. */
export type Layer<Req> = readonly [place: string, options: RouteOptions<Req> | undefined];

/** Undefined for a route to which just the policy's own rules apply. */
export type RouteRouter<Req> = Router<Req> | undefined;

const MAX_PLACE_LENGTH = 80;

/** Adds the rules that routes declare to a policy, so that they are decided together with its own. */
export class RouteRules<Req> {
  private readonly shared: readonly PolicyRule[];
  private readonly byPlace = new Map<string, Map<object, PolicyRule[]>>();

  constructor(
    private readonly policy: HttpPolicy<Req>,
    /** The policy's settings that its routes' rules have too. */
    private readonly inherited: Pick<RuleOptions, 'onStoreError' | 'networkPrefix'>,
  ) {
    this.shared = [...policy.rules];
  }

  /** The policy's rules and those of the layers, the outermost first. */
  routerFor(layers: readonly Layer<Req>[]): RouteRouter<Req> {
    let rules = this.shared;
    for (const [place, options] of layers) {
      if (options === undefined) continue;
      const outer = rules;
      rules = options === false ? [] : [...outer, ...inField(place, () => this.read(place, options, outer))];
    }
    const isOff = layers.some(([, options]) => options === false);
    return rules === this.shared ? undefined : new Router(rules, this.policy.reader, isOff);
  }

  private read(place: string, options: RulesOptions<Req>, outer: readonly PolicyRule[]): PolicyRule[] {
    const known = this.byPlace.get(place) ?? new Map<object, PolicyRule[]>();
    if (known.has(options)) return checkNewNames(known.get(options)!, outer);
    if (isRecord(options) && !this.policy.verifier) checkClaimsAreVerified(undefined, options);
    const short = place.length > MAX_PLACE_LENGTH ? `${place.slice(0, 50)} ${digest(place)}` : place;
    // Routes can share a method and a path, and differ in a host or a version.
    const name = known.size === 0 ? short : `${short} #${known.size + 1}`;
    const definitions = readRules(isRecord(options) ? { ...this.inherited, ...options } : options, name);
    const [mistake] = this.policy.clients.hasTrustedProxies ? [] : untrustedPlanHeaders({ ...options });
    if (mistake) throw mistake;
    const rules = this.policy.addRules(checkNewNames(definitions, outer));
    this.byPlace.set(place, known.set(options, rules));
    return rules;
  }
}

/** Returns `rules`, or throws if one of them has the name of a rule around it. */
function checkNewNames<T extends { name: string }>(rules: T[], outer: readonly PolicyRule[]): T[] {
  const clash = rules.find((rule) => outer.some(({ name }) => name === rule.name));
  if (clash) throw new WeirgateError('NAME_CONFLICT', `a rule named '${clash.name}' already applies here`, ['name']);
  return rules;
}
