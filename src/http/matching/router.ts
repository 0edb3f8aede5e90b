import { canonicalHost, percentDecode, upTo } from '../../common/text.ts';
import { EVERY_REQUEST, type Pattern } from '../../options/match.ts';
import type { PolicyRule } from '../../policy/rule.ts';
import type { RequestReader } from '../request.ts';
import { authorityOf, isPlain, pathOf, readingsOf } from './target.ts';

/** One way in which a path fits a rule. */
export interface Fit {
  readonly pattern: Pattern;
  /** The path's leading segments, decoded, in the case in which they came. */
  readonly segments: readonly string[];
}

/** The rules that a request meets, in the order in which they were written, and for each the ways in which it fits. */
export interface Matched {
  readonly rules: readonly PolicyRule[];
  readonly fits: readonly (readonly Fit[])[];
}

/** Routes are chained, and empty parts are left out, so that a walk through a large tree touches little memory. */
interface Route {
  readonly rule: PolicyRule;
  readonly pattern: Pattern;
  readonly methods: ReadonlySet<string> | undefined;
  readonly next: Route | undefined;
}

class Branch {
  named: Map<string, Branch> | undefined = undefined;
  any: Branch | undefined = undefined;
  /** The routes that end here, and those that take in everything below as well. */
  exact: Route | undefined = undefined;
  open: Route | undefined = undefined;
}

function branchAt(branches: Map<string, Branch>, name: string): Branch {
  if (!branches.has(name)) branches.set(name, new Branch());
  return branches.get(name)!;
}

/** One request's way through the tree. */
class Search implements Matched {
  rules: PolicyRule[] = [];
  fits: Fit[][] = [];

  constructor(
    private readonly method: string,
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
  }

  private add({ rule, pattern, methods }: Route, segments: readonly string[]): void {
    if (methods ? !methods.has(this.method) : this.isPreflight) return;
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

const MAX_HOST_LENGTH = 255;
const NO_SEGMENTS: readonly string[] = [];

/** Finds a request's rules in a tree of hosts and path segments, so that the cost follows the path, not the rules. */
export class Router<Req> {
  private readonly reader: RequestReader<Req>;
  private readonly anyHost = new Branch();
  private readonly onlyAnyHost = [this.anyHost];
  private readonly byHost = new Map<string, Branch>();
  /** How many segments of a path can matter; 0 if no rule names a path. */
  private depth = 0;
  /** What every request but a preflight meets, if no rule looks at the request. */
  private readonly always: Matched | undefined;

  constructor(rules: readonly PolicyRule[], reader: RequestReader<Req>) {
    this.reader = reader;
    for (const rule of rules) {
      const { hosts, patterns } = rule.definition.match;
      const roots = hosts.length > 0 ? hosts.map((host) => branchAt(this.byHost, host)) : this.onlyAnyHost;
      for (const root of roots) for (const pattern of patterns) this.insert(root, rule, pattern);
    }
    const isUniform = rules.every(({ definition }) => definition.match === EVERY_REQUEST);
    if (isUniform) this.always = { rules: rules.toSorted((a, b) => a.index - b.index), fits: rules.map(() => []) };
  }

  /** Undefined if the path can be read in too many ways. */
  match(request: Req): Matched | undefined {
    const { reader } = this;
    const method = reader.method(request);
    const isPreflight =
      method === 'OPTIONS' &&
      reader.header(request, 'origin') !== undefined &&
      reader.header(request, 'access-control-request-method') !== undefined;
    if (this.always && !isPreflight) return this.always;
    const search = new Search(method, isPreflight);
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

  private insert(root: Branch, rule: PolicyRule, pattern: Pattern): void {
    const { segments, isOpen } = pattern;
    let branch = root;
    for (const segment of segments) {
      branch = segment === undefined ? (branch.any ??= new Branch()) : branchAt((branch.named ??= new Map()), segment);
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

  /** The application may route by any of three hosts. Forging one can only bring more rules upon a request. */
  private rootsFor(request: Req): Branch[] {
    const { reader } = this;
    const forwarded = reader.header(request, 'x-forwarded-host');
    const roots = [this.anyHost];
    for (const authority of [
      reader.header(request, 'host'),
      authorityOf(reader.target(request)),
      forwarded && upTo(forwarded, ','),
    ]) {
      if (!authority) continue;
      const host = canonicalHost(authority).slice(-MAX_HOST_LENGTH);
      for (let start = 0; start >= 0; start = host.indexOf('.', start + 1)) {
        const root = this.byHost.get(host.slice(start));
        if (root && !roots.includes(root)) roots.push(root);
      }
    }
    return roots;
  }
}
