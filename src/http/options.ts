import type { MaybePromise } from '../common/maybe-promise.ts';
import type { Priority } from '../common/priorities.ts';
import type { Store } from '../engine/engine.ts';
import type { Decision } from '../engine/verdict.ts';
import type { Anchor } from '../options/anchor.ts';
import type { Duration } from '../options/duration.ts';
import type { FeedOptions } from '../options/feeds.ts';
import type { JwtOptions } from '../options/jwt.ts';
import type { HeaderDialect } from '../options/policy.ts';
import type { RuleOptions } from '../options/rule.ts';
import type { PerLimit } from '../options/take.ts';
import type { PolicyRefusalReason } from '../policy/decision.ts';

/** The client as `key: 'ip'` counts it, after `trustedProxies`: an IPv4 address or an IPv6 prefix. */
export type ClientAddress = string | undefined;

/** A value, or a function of the framework's request that gives it. */
export type FromRequest<T, Req> = T | ((request: Req, address: ClientAddress) => MaybePromise<T | undefined>);

export type FieldName = `${'header' | 'query' | 'cookie' | 'param' | 'jwt' | 'body'}:${string}`;
export type KeyName = 'ip' | 'network' | 'global' | 'bearer' | FieldName;

type Counted<Req> = 'path' | Exclude<KeyName, 'global'> | KeyFunction<Req>;

/** Gives nothing if the request has no key. */
export type KeyFunction<Req> = (
  request: Req,
  address: ClientAddress,
) => MaybePromise<string | number | bigint | null | undefined>;

export interface Match {
  /** Such as `'/login'`, `'/users/:id'`, `'/reports/*'` or, with any format, `'/sessions.*'`. */
  path?: string | readonly string[];
  /** GET includes HEAD. */
  methods?: string | readonly string[];
  /** Such as `'api.example.com'` or `'*.example.com'`. */
  host?: string | readonly string[];
}

export interface PolicyRuleOptions<Req> extends RuleOptions {
  /** Rules with the same name on the same store share their counters. */
  name?: string;
  /** Default: every request. */
  match?: Match;
  /** Requests that are exempt, such as health checks, if every reading of them fits. On a policy, from all its rules. */
  except?: Match | readonly Match[];
  /** Whom to count. Default: `'ip'`. */
  key?: KeyName | KeyFunction<Req> | readonly (KeyName | KeyFunction<Req>)[];
  /** Case, accents, Unicode width and spaces around make no difference to the key, or to a `distinct` value. */
  fold?: boolean;
  /** Counts different values of this instead of requests. Repeating a value is free. */
  distinct?: Counted<Req> | readonly Counted<Req>[];
  /** Where a login names its account. A browser that has logged in to it before gets a counter of its own. */
  knownDevices?: FieldName | KeyFunction<Req>;
  /** Whether the key may be stored and shown as it is. Default: not a bearer token, a header, a cookie or a secret field of the body. */
  publicKey?: boolean;
  /** Default: `'reject'`, which answers 400, or 401 for a missing token. */
  onMissingKey?: 'reject' | 'ip' | 'skip';
  /** `'llm'` reserves a model call's tokens from its request, and settles them from its response. */
  cost?: FromRequest<PerLimit<number>, Req> | PerLimit<number | 'llm'>;
  /** A response header that holds the real cost. */
  costHeader?: string;
  /** Which of the `plans` a request has: a claim of its verified token, a trusted proxy's header, or a function. */
  plan?: `${'jwt' | 'header'}:${string}` | KeyFunction<Req>;
  /** Replaces the limit's count. */
  quota?: FromRequest<PerLimit<number>, Req>;
  /** The client's billing date, for calendar limits. */
  anchor?: FromRequest<Anchor, Req>;
  skip?: FromRequest<boolean, Req>;
  /** The charge is refunded unless the response has one of these statuses, such as `401` or `'5xx'`. */
  countStatuses?: readonly (number | `${1 | 2 | 3 | 4 | 5}xx`)[];
  /** Holds a request that will fit within this time, rather than refuse it. */
  wait?: Duration;
  /** Replaces a refusal's body: text is sent as `text/plain`, an object as JSON, and undefined keeps the default. */
  body?: string | Record<string, unknown> | ((refusal: Refusal<Req>) => MaybePromise<string | object | undefined>);
  /** A shadow rule counts and reports, but never refuses, bans or sends headers. */
  mode?: 'enforce' | 'shadow';
}

/** An RFC 9457 problem. */
export interface Problem {
  type: string;
  title: string;
  status: number;
  detail: string;
  'violated-policies'?: string[];
}

export interface Refusal<Req> {
  request: Req;
  reason: PolicyRefusalReason;
  status: number;
  /** The rule that refused. Absent for a ban or the deny list. */
  rule?: string;
  /** That rule's key as it is stored, so a credential is a digest. */
  key?: string;
  /** The client's address, if it is known. */
  address?: string;
  /** Infinity if waiting cannot help. */
  retryAfterMs: number;
  /** Absent if no limit was consulted. */
  decision?: Decision;
  /** The default body. */
  problem: Problem;
}

export interface ClientOptions<Req> {
  /** Addresses, CIDR ranges, `'loopback'`, `'private'`, `'unix'` or `'platform'`. Default: none. */
  trustedProxies?: string | readonly string[];
  /** Where trusted proxies name the client. Default: `'X-Forwarded-For'`. */
  addressHeader?: string;
  /** Replaces the socket's address, for runtimes that have none. */
  address?: (request: Req) => string | null | undefined;
  /** IPv6 addresses that share this many bits are one client. Default: 56. */
  ipv6Prefix?: number;
}

/** A list of `rules`, or the fields of one rule written inline. */
export interface RulesOptions<Req> extends PolicyRuleOptions<Req> {
  rules?: readonly PolicyRuleOptions<Req>[];
}

export interface OverloadOptions<Req> {
  /** Whom to be fair between. Default, and where it is missing: the address. */
  key?: PolicyRuleOptions<Req>['key'];
  /** Which requests go first. The rest are `'normal'`. */
  priority?:
    Partial<Record<Priority, Match | readonly Match[]>> | ((request: Req) => MaybePromise<Priority | undefined>);
  /** The longest that a request waits for its turn. Default: `'250ms'`. */
  maxWait?: Duration;
  /** A shadow holds nothing back, and reports what it would shed. Default: the policy's `mode`. */
  mode?: 'enforce' | 'shadow';
}

export interface PolicyOptions<Req> extends ClientOptions<Req>, RulesOptions<Req> {
  /** Default: a memory store of this policy's own. */
  store?: Store;
  /** Addresses and CIDR ranges that are never limited, denied or banned. */
  allow?: string | readonly string[];
  /** Addresses and CIDR ranges that get 403. */
  deny?: string | readonly string[];
  /** Block lists and allow lists that are kept current from a URL or a file. They bind every policy on the store. */
  feeds?: readonly FeedOptions[];
  /** Finds how many requests the service can take at once, and sheds the rest with 503. */
  overload?: boolean | OverloadOptions<Req>;
  /** How tokens are verified for `'jwt:CLAIM'`. */
  jwt?: JwtOptions;
  /** The quota headers to send. Default: `'ietf'`. */
  headers?: HeaderDialect | readonly HeaderDialect[] | 'none' | false;
  /** Called before a refusal is sent. A promise is awaited. */
  onRefused?: (refusal: Refusal<Req>) => unknown;
  /** Called for each shadow rule that would have refused a request. A promise is awaited. */
  onShadowRefused?: (refusal: Refusal<Req>) => unknown;
}
