import { after, type MaybePromise } from '../../common/maybe-promise.ts';
import { percentDecode, upTo } from '../../common/text.ts';
import { EVERY_REQUEST, type RequestMatch } from '../../options/match.ts';
import { type Pattern, withoutFormat } from '../../options/pattern.ts';
import type { PolicyRule } from '../../policy/rule.ts';
import type { RequestReader } from '../request.ts';
import { everyReadingFits } from './exceptions.ts';
import { hostsOf } from './hosts.ts';
import { isPreflight, NO_OVERRIDES, type Overrides, overridesWithForm, statedOverrides } from './methods.ts';
import { isPlain, pathOf, readingsOf } from './target.ts';

/** One way in which a path fits a rule. */
export interface Fit {
  readonly pattern: Pattern;
  /** The path's leading segments, decoded, in the case in which they came. */
  readonly segments: readonly string[];
}

/** As much of a rule as matching needs. `index` is its place among the others. */
export interface Routable {
  readonly index: number;
  readonly definition: { readonly match: RequestMatch; readonly except: readonly RequestMatch[] };
}

/** The rules that a request meets, in the order in which they were written, and for each the ways in which it fits. */
export interface Matched<Rule = PolicyRule> {
  readonly rules: readonly Rule[];
  readonly fits: readonly (readonly Fit[])[];
  /** Whether other rules would apply if the request stood for another method. */
  readonly dependsOnMethod?: boolean;
}

/** Stands for the rules of a request whose body, on which they depend, there was no memory to read. */
export const UNREAD: Matched<never> = { rules: [], fits: [] };

/** Routes are chained, and empty parts are left out, so that a walk through a large tree touches little memory. */
interface Route {
  readonly rule: Routable;
  readonly pattern: Pattern;
  readonly methods: ReadonlySet<string> | undefined;
  readonly next: Route | undefined;
}

class Branch {
  named: Map<string, Branch> | undefined = undefined;
  any: Branch | undefined = undefined;
  /** The ends of patterns whose last segment may have a format. */
  formatted: Map<string, Branch> | undefined = undefined;
  /** The routes that end here, and those that take in everything below as well. */
  exact: Route | undefined = undefined;
  open: Route | undefined = undefined;
}

function branchAt(branches: Map<string, Branch>, name: string): Branch {
  if (!branches.has(name)) branches.set(name, new Branch());
  return branches.get(name)!;
}

/** One request's way through the tree. */
class Search implements Matched<Routable> {
  rules: Routable[] = [];
  fits: Fit[][] = [];
  dependsOnMethod = false;

  constructor(
    private readonly method: string,
    private readonly overrides: Overrides,
    private readonly isPreflight: boolean,
  ) {}

  walkAll(roots: readonly Branch[], segments: readonly string[]): void {
    for (const root of roots) this.walk(root, segments, 0);
  }

  private walk(branch: Branch, segments: readonly string[], depth: number): void {
    for (let route = branch.open; route; route = route.next) this.add(route, segments);
    if (depth === segments.length) {
      for (let route = branch.exact; route; route = route.next) this.add(route, segments);
      return;
    }
    const named = branch.named?.get(segments[depth].toLowerCase());
    if (named) this.walk(named, segments, depth + 1);
    if (branch.any) this.walk(branch.any, segments, depth + 1);
    if (!branch.formatted) return;
    const last = segments[depth].toLowerCase();
    for (const stem of new Set([last, withoutFormat(last), upTo(last, '.')])) {
      if (branch.formatted.has(stem)) this.walk(branch.formatted.get(stem)!, segments, depth + 1);
    }
  }

  /** A form that cannot be read counts under the rules for its very path. Wider ones would take in every upload. */
  private fitsMethod(methods: ReadonlySet<string>, pattern: Pattern): boolean {
    const { method, overrides } = this;
    if (methods.has(method)) return true;
    this.dependsOnMethod = true;
    return (overrides.hasUnreadForm && !pattern.isOpen) || overrides.methods.some((other) => methods.has(other));
  }

  private add({ rule, pattern, methods }: Route, segments: readonly string[]): void {
    if (methods ? !this.fitsMethod(methods, pattern) : this.isPreflight) return;
    const fit = { pattern, segments };
    let at = this.rules.length;
    while (at > 0 && this.rules[at - 1].index > rule.index) at--;
    if (this.rules.length === 0) {
      this.rules = [rule];
      this.fits = [[fit]];
    } else if (at > 0 && this.rules[at - 1] === rule) {
      this.fits[at - 1].push(fit);
    } else {
      this.rules.splice(at, 0, rule);
      this.fits.splice(at, 0, [fit]);
    }
  }
}

const NO_SEGMENTS: readonly string[] = [];

const hasMethods = ({ methods }: RequestMatch): boolean => methods.size > 0;

/** Finds a request's rules in a tree of hosts and path segments, so that the cost follows the path, not the rules. */
export class Router<Req, Rule extends Routable = PolicyRule> {
  private readonly reader: RequestReader<Req>;
  private readonly anyHost = new Branch();
  private readonly onlyAnyHost = [this.anyHost];
  private readonly byHost = new Map<string, Branch>();
  /** How many segments of a path can matter; 0 if no rule names a path. */
  private depth = 0;
  /** What every request but a preflight meets, if no rule looks at the request. */
  private readonly always: Matched<Rule> | undefined;
  private readonly namesMethods: boolean;
  private readonly hasExceptions: boolean;

  /** `exemptsFromOverload` is for a route that has switched its policy off. */
  constructor(
    rules: readonly Rule[],
    reader: RequestReader<Req>,
    readonly exemptsFromOverload = false,
  ) {
    this.reader = reader;
    for (const rule of rules) {
      const { hosts, patterns } = rule.definition.match;
      const roots = hosts.length > 0 ? hosts.map((host) => branchAt(this.byHost, host)) : this.onlyAnyHost;
      for (const root of roots) for (const pattern of patterns) this.insert(root, rule, pattern);
    }
    this.hasExceptions = rules.some(({ definition }) => definition.except.length > 0);
    this.namesMethods = rules.some(({ definition: { match, except } }) => [match, ...except].some(hasMethods));
    const isUniform = rules.every(({ definition }) => definition.match === EVERY_REQUEST);
    if (isUniform) this.always = { rules: rules.toSorted((a, b) => a.index - b.index), fits: rules.map(() => []) };
  }

  /** Undefined if the path can be read in too many ways. */
  match(request: Req): MaybePromise<Matched<Rule> | undefined> {
    const { reader } = this;
    const matched = this.matchHead(request);
    // The body is read only if it can make a difference.
    const overrides =
      matched?.dependsOnMethod && reader.method(request) === 'POST' ? overridesWithForm(request, reader) : undefined;
    return overrides ? after(overrides, (all) => (all.lackedMemory ? UNREAD : this.matchAs(request, all))) : matched;
  }

  /** The same, without regard to the body. */
  matchHead(request: Req): Matched<Rule> | undefined {
    const mayOverride = this.namesMethods && this.reader.method(request) === 'POST';
    return this.matchAs(request, mayOverride ? statedOverrides(request, this.reader) : NO_OVERRIDES);
  }

  private matchAs(request: Req, overrides: Overrides): Matched<Rule> | undefined {
    const matched = this.search(request, overrides) as Matched<Rule> | undefined;
    if (!matched || !this.hasExceptions) return matched;
    let { dependsOnMethod } = matched;
    const isKept = matched.rules.map(({ definition }) => {
      const exception = definition.except.find((each) => everyReadingFits(each, request, this.reader, overrides));
      dependsOnMethod ||= exception && hasMethods(exception);
      return !exception;
    });
    if (!isKept.includes(false)) return matched;
    const kept = <T>(items: readonly T[]): T[] => items.filter((_, index) => isKept[index]);
    return { rules: kept(matched.rules), fits: kept(matched.fits), dependsOnMethod };
  }

  private search(request: Req, overrides: Overrides): Matched<Routable> | undefined {
    const { reader } = this;
    const preflight = isPreflight(request, reader);
    if (this.always && !preflight) return this.always;
    const search = new Search(reader.method(request), overrides, preflight);
    const roots = this.byHost.size > 0 ? this.rootsFor(request) : this.onlyAnyHost;
    if (this.depth === 0) {
      search.walkAll(roots, NO_SEGMENTS);
      return search;
    }
    const target = reader.target(request);
    const inner = reader.innerTarget?.(request);
    if (!this.follow(search, roots, pathOf(target))) return undefined;
    return inner === undefined || inner === target || this.follow(search, roots, pathOf(inner)) ? search : undefined;
  }

  private insert(root: Branch, rule: Routable, pattern: Pattern): void {
    const { segments, isOpen, hasFormat } = pattern;
    let branch = root;
    for (const [index, segment] of segments.entries()) {
      const kind = hasFormat && index === segments.length - 1 ? 'formatted' : 'named';
      branch = segment === undefined ? (branch.any ??= new Branch()) : branchAt((branch[kind] ??= new Map()), segment);
    }
    const { methods } = rule.definition.match;
    const chain = isOpen ? 'open' : 'exact';
    branch[chain] = { rule, pattern, methods: methods.size > 0 ? methods : undefined, next: branch[chain] };
    this.depth = Math.max(this.depth, segments.length + (isOpen ? 0 : 1));
  }

  private follow(search: Search, roots: readonly Branch[], path: string): boolean {
    if (isPlain(path)) {
      search.walkAll(roots, this.split(path));
      return true;
    }
    const readings = readingsOf(path);
    readings?.forEach((reading) => search.walkAll(roots, this.split(reading).map(percentDecode)));
    return readings !== undefined;
  }

  /** A final slash adds no segment. */
  private split(path: string): string[] {
    const segments: string[] = [];
    for (let start = 1; start < path.length && segments.length < this.depth;) {
      const slash = path.indexOf('/', start);
      const end = slash < 0 ? path.length : slash;
      segments.push(path.slice(start, end));
      start = end + 1;
    }
    return segments;
  }

  /** Forging a host can only bring more rules upon a request. */
  private rootsFor(request: Req): Branch[] {
    const roots = [this.anyHost];
    for (const host of hostsOf(request, this.reader)) {
      for (let start = 0; start >= 0; start = host.indexOf('.', start + 1)) {
        const root = this.byHost.get(host.slice(start));
        if (root && !roots.includes(root)) roots.push(root);
      }
    }
    return roots;
  }
}
