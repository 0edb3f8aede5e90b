import type { Algorithm } from '../algorithms/algorithm.ts';
import { algorithms } from '../algorithms/index.ts';
import { type BanOptions, type BanTerms, parseBanTerms } from './ban-terms.ts';
import { formatDuration } from './duration.ts';
import { inField, show, WeirgateError } from './errors.ts';
import { type LimitDefinition, type LimitOptions, parseLimit } from './limit.ts';
import { POLICY_SCOPE, type Shelves } from './lists.ts';
import { isRecord, readChoice, readText } from './options.ts';
import type { Engine } from './store.ts';

/** While the store is down: enforce the limits in this process, admit everything, or refuse everything. */
export type OnStoreError = 'local' | 'allow' | 'deny';

/** The options that a limiter and a policy's rule have in common. */
export interface RuleOptions {
  limit?: LimitOptions;
  /** Several limits by name, charged all together or not at all. */
  limits?: Record<string, LimitOptions>;
  ban?: BanOptions;
  /** Default: `'local'`. */
  onStoreError?: OnStoreError;
}

export const RULE_FIELDS = ['limit', 'limits', 'ban', 'onStoreError'];

/** The name of a limit that was given as `limit`. */
export const SOLE_LIMIT = 'default';

const MAX_NAME_LENGTH = 100;
const MAX_LIMITS = 32;

/**
 * What a rule's keys stand for, which decides the lists that bind them: a limiter's own keys, client addresses, no
 * client at all, or keys read from a request at `source`. Rules with the same source share their automatic bans.
 */
export type Identity = 'limiter' | 'address' | 'global' | { readonly source: string };

/** A limit in its place on a store. */
export interface Limit extends LimitDefinition {
  readonly rule: Rule;
  readonly name: string;
  /** Its entry in `decision.limits`. */
  readonly label: string;
  readonly algorithm: Algorithm;
  /** Names its counters: by rule, limit, algorithm and window, but not by count, so that usage outlasts a new count. */
  readonly id: string;
  readonly index: number;
  /** Where its quota overrides are. */
  readonly quotaScope: string;
  readonly overrides: Shelves['quota'];
}

function parseLimits({ limit, limits }: RuleOptions): [name: string, LimitDefinition][] {
  if ((limit === undefined) === (limits === undefined)) {
    const examples = `limit: '100/1m', or limits: { second: '10/s', day: '1000/day' }`;
    throw new WeirgateError('INVALID_OPTION', `give exactly one of limit and limits, such as ${examples}`);
  }
  if (limit !== undefined) return [[SOLE_LIMIT, inField('limit', () => parseLimit(limit))]];
  const named = isRecord(limits) ? Object.entries(limits) : [];
  if (named.length === 0 || named.length > MAX_LIMITS) {
    const problem = `expected 1 to ${MAX_LIMITS} limits by name, such as { day: '1000/day' }; got ${show(limits)}`;
    throw new WeirgateError('INVALID_OPTION', problem, ['limits']);
  }
  return named.map(([name, options]) =>
    inField('limits', () => inField(name, () => [readText(name, MAX_NAME_LENGTH), parseLimit(options)])),
  );
}

/** Named limits with their ban and outage settings: all of a limiter, or one rule of a policy. */
export class Rule {
  readonly name: string;
  readonly identity: Identity;
  readonly limits: readonly Limit[];
  readonly onStoreError: OnStoreError;
  /** `strikes` counts refusals. Global rules never ban. */
  readonly ban: (BanTerms & { readonly strikes: Limit }) | undefined;
  /** Where the bans and allowances that operators make for this rule's keys are. */
  readonly scope: string;
  /** Where its automatic bans go. */
  readonly banScope: string;
  /** The shelves on which its keys are looked up. Addresses are screened once for a whole call instead. */
  readonly shelves: readonly Shelves[];

  /** `options` may hold other fields as well: the caller checks for unknown ones. */
  constructor(engine: Engine, name: string, options: RuleOptions, identity: Identity) {
    this.name = inField('name', () => readText(name, MAX_NAME_LENGTH));
    this.identity = identity;
    const definitions = parseLimits(options);
    const ban = options.ban === undefined ? undefined : inField('ban', () => parseBanTerms(options.ban!));
    this.onStoreError = inField('onStoreError', () =>
      readChoice(options.onStoreError ?? 'local', ['local', 'allow', 'deny']),
    );
    const sorted = definitions.toSorted(([a], [b]) => (a < b ? -1 : 1));
    engine.registry.claim(name, JSON.stringify([sorted, ban, this.onStoreError]));

    this.scope = identity === 'limiter' ? `limiter:${encodeURIComponent(name)}` : POLICY_SCOPE;
    this.banScope = typeof identity === 'object' ? `${POLICY_SCOPE}/${identity.source}` : this.scope;
    const scopes = identity === 'address' || identity === 'global' ? [] : [...new Set([this.scope, this.banScope])];
    this.shelves = scopes.map((scope) => engine.lists.shelves(scope));

    this.limits = definitions.map(([limitName, definition]) => this.place(engine, limitName, definition));
    if (ban && identity !== 'global') {
      const counted = parseLimit(`${ban.after}/${ban.withinMs}ms`);
      this.ban = { ...ban, strikes: this.place(engine, 'strikes', counted, `${encodeURIComponent(name)}#strikes`) };
    } else {
      this.ban = undefined;
    }
  }

  private place(engine: Engine, name: string, definition: LimitDefinition, ownPath?: string): Limit {
    const names = name === SOLE_LIMIT ? [this.name] : [this.name, name];
    const path = ownPath ?? names.map(encodeURIComponent).join('/');
    const { algorithmName, count, windowMs, burst, billing, maxHoldMs } = definition;
    const algorithm = algorithms[algorithmName];
    const window = algorithmName === 'concurrency' ? '' : (billing?.unit ?? formatDuration(windowMs));
    const id = `${path}:${algorithm.code}${window}`;
    return {
      rule: this,
      name,
      label: this.identity === 'limiter' ? name : names.join('.'),
      algorithmName,
      algorithm,
      count,
      windowMs,
      burst,
      billing,
      maxHoldMs,
      id,
      index: engine.registry.indexOf(id),
      quotaScope: path,
      overrides: engine.lists.shelves(path).quota,
    };
  }
}
