import type { Check } from '../core/check.ts';
import { readChoice } from '../core/options.ts';
import type { Limit } from '../core/rule.ts';
import type { Engine } from '../core/store.ts';
import { readEach } from './fields.ts';
import type { HeaderDialect } from './options.ts';

/** By name in lower case. */
export type HeaderFields = Record<string, string>;

const EXPOSED = 'access-control-expose-headers';
const LARGEST_INTEGER = 999_999_999_999_999;

export function readDialects(option: unknown = 'ietf'): HeaderDialect[] {
  if (option === false) return [];
  const choices = ['ietf', 'draft-6', 'x-ratelimit', 'none'] as const;
  return readEach('headers', option, (name) => readChoice(name, choices)).filter((name) => name !== 'none');
}

export function toSeconds(ms: number): number {
  return Math.ceil(ms / 1000);
}

function tighterFirst(a: Check, b: Check): number {
  return b.retryAfterMs - a.retryAfterMs || a.remaining - b.remaining || b.resetMs - a.resetMs;
}

/** The parts of a limit's items that are the same for most requests. */
interface Wording {
  readonly name: string;
  readonly count: number;
  readonly policy: string | undefined;
}

/** Writes the quota headers of one policy. */
export class QuotaHeaders {
  private readonly dialects: readonly HeaderDialect[];
  private readonly engine: Engine;
  private readonly wordings = new Map<Limit, Wording>();

  constructor(dialects: readonly HeaderDialect[], engine: Engine) {
    this.dialects = dialects;
    this.engine = engine;
  }

  /** Describes `checks`, the tightest first, because simple parsers read no further. */
  write(fields: HeaderFields, checks: readonly Check[]): void {
    if (checks.length === 0) return;
    const sorted = checks.length === 1 ? checks : checks.toSorted(tighterFirst);
    const { capacity, remaining, resetMs } = sorted[0];
    for (const dialect of this.dialects) {
      if (dialect === 'ietf') {
        this.writeLists(fields, sorted);
      } else if (dialect === 'draft-6') {
        fields['ratelimit-limit'] = `${capacity}`;
        fields['ratelimit-remaining'] = `${remaining}`;
        fields['ratelimit-reset'] = `${toSeconds(resetMs)}`;
      } else {
        fields['x-ratelimit-limit'] = `${capacity}`;
        fields['x-ratelimit-remaining'] = `${remaining}`;
        fields['x-ratelimit-reset'] = `${toSeconds(this.engine.now() + resetMs)}`;
      }
    }
  }

  private writeLists(fields: HeaderFields, checks: readonly Check[]): void {
    let policies = '';
    let states = '';
    for (const check of checks) {
      const { name, count, policy } = this.wordings.get(check.limit) ?? this.word(check);
      const comma = policies === '' ? '' : ', ';
      const reset = check.lease ? '' : `;t=${toSeconds(check.resetMs)}`;
      policies += comma + (policy !== undefined && count === check.count ? policy : this.policyItem(name, check));
      states += `${comma}${name};r=${Math.min(check.remaining, LARGEST_INTEGER)}${reset}`;
    }
    fields['ratelimit-policy'] = policies;
    fields.ratelimit = states;
  }

  private word(check: Check): Wording {
    const name = JSON.stringify(check.limit.label.replace(/[^ -~]+/g, encodeURIComponent));
    const wording = { name, count: check.count, policy: check.periods ? undefined : this.policyItem(name, check) };
    this.wordings.set(check.limit, wording);
    return wording;
  }

  /** A token bucket is told as its burst, and the time in which that refills. */
  private policyItem(name: string, { limit, count, capacity, lease, periods }: Check): string {
    const quota = `${name};q=${Math.min(capacity, LARGEST_INTEGER)}`;
    if (lease) return `${quota};qu="concurrent-requests"`;
    const period = periods?.around(this.engine.now());
    const windowMs = period ? period[1] - period[0] : limit.windowMs * (capacity / count || 1);
    return `${quota};w=${Math.min(toSeconds(windowMs), LARGEST_INTEGER)}`;
  }
}

/** Lets a page on another origin read the fields, if the application's CORS headers let it read the response. */
export function expose(fields: HeaderFields): void {
  const names = Object.keys(fields).join(', ');
  if (names !== '') fields[EXPOSED] = names;
}

function firstRemaining(list: string): number {
  return Number(/;\s*r=(\d+)/.exec(list)?.[1] ?? Infinity);
}

/**
 * The fields to set on a response that may already carry another limiter's, or an upstream's: lists are joined with the
 * tighter first, and of single values the tighter stay. A refusal's own values always win.
 */
export function mergeHeaders(
  fields: HeaderFields,
  isRefusal: boolean,
  existing: (name: string) => string | number | string[] | null | undefined,
): HeaderFields {
  let merged = fields;
  for (const name in fields) {
    const other = existing(name)?.toString();
    if (!other) continue;
    if (merged === fields) merged = { ...fields };
    const family = /^(x-)?ratelimit-(?=limit|remaining|reset)/.exec(name)?.[0];
    if (name === EXPOSED) {
      merged[name] = [...new Set(`${other},${fields[name]}`.split(',').map((field) => field.trim()))].join(', ');
    } else if (isRefusal) {
      continue;
    } else if (family) {
      if (Number(existing(`${family}remaining`) ?? NaN) < Number(fields[`${family}remaining`])) delete merged[name];
    } else {
      const isTighter = firstRemaining(fields.ratelimit) < firstRemaining(existing('ratelimit')?.toString() ?? '');
      merged[name] = isTighter ? `${fields[name]}, ${other}` : `${other}, ${fields[name]}`;
    }
  }
  return merged;
}
