import { periodAround } from '../../algorithms/calendar.ts';
import { type Check, type CheckResult, tighterFirst } from '../../engine/check.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Limit } from '../../engine/rule.ts';
import type { HeaderDialect } from '../../options/policy.ts';

/** By name in lower case. */
export type HeaderFields = Record<string, string>;

const EXPOSED = 'access-control-expose-headers';
const LARGEST_INTEGER = 999_999_999_999_999;

export function toSeconds(ms: number): number {
  return Math.ceil(ms / 1000);
}

/** The parts of a limit's items that are the same for most requests. */
interface Wording {
  readonly name: string;
  readonly count: number;
  readonly capacity: number;
  readonly policy: string | undefined;
}

/** Writes the quota headers of one policy. */
export class QuotaHeaders {
  private readonly dialects: readonly (HeaderDialect | 'none')[];
  private readonly engine: Engine;
  private readonly wordings = new Map<Limit, Wording>();

  constructor(dialects: readonly (HeaderDialect | 'none')[], engine: Engine) {
    this.dialects = dialects;
    this.engine = engine;
  }

  /** Describes the results that are not exempt, the tightest first, because simple parsers read no further. */
  write(fields: HeaderFields, results: readonly CheckResult[]): void {
    const isAlone = results.length === 1 && results[0].answeredBy !== 'allowlist';
    const sorted = isAlone
      ? results
      : results.filter(({ answeredBy }) => answeredBy !== 'allowlist').sort(tighterFirst);
    if (sorted.length === 0) return;
    const {
      check: { capacity, plan },
      remaining,
      resetMs,
    } = sorted[0];
    for (const dialect of this.dialects) {
      if (plan && dialect !== 'none') fields['ratelimit-plan'] = encodeURIComponent(plan.name);
      if (dialect === 'ietf') {
        this.writeLists(fields, sorted);
      } else if (dialect === 'draft-6') {
        fields['ratelimit-limit'] = `${capacity}`;
        fields['ratelimit-remaining'] = `${remaining}`;
        fields['ratelimit-reset'] = `${toSeconds(resetMs)}`;
      } else if (dialect === 'x-ratelimit') {
        fields['x-ratelimit-limit'] = `${capacity}`;
        fields['x-ratelimit-remaining'] = `${remaining}`;
        fields['x-ratelimit-reset'] = `${toSeconds(this.engine.now() + resetMs)}`;
      }
    }
  }

  private writeLists(fields: HeaderFields, results: readonly CheckResult[]): void {
    let policies = '';
    let states = '';
    for (const { check, remaining, resetMs } of results) {
      const { name, count, capacity, policy } = this.wordings.get(check.limit) ?? this.word(check);
      const comma = policies === '' ? '' : ', ';
      const reset = check.lease ? '' : `;t=${toSeconds(resetMs)}`;
      const isUsual = policy !== undefined && count === check.count && capacity === check.capacity;
      policies += comma + (isUsual ? policy : this.policyItem(name, check));
      states += `${comma}${name};r=${Math.min(remaining, LARGEST_INTEGER)}${reset}`;
    }
    fields['ratelimit-policy'] = policies;
    fields.ratelimit = states;
  }

  private word(check: Check): Wording {
    const name = JSON.stringify(check.limit.label.replace(/[^ -~]+/g, encodeURIComponent));
    const { count, capacity } = check;
    const wording = { name, count, capacity, policy: check.calendar ? undefined : this.policyItem(name, check) };
    this.wordings.set(check.limit, wording);
    return wording;
  }

  /** A token bucket is told as its burst, and the time in which that refills. */
  private policyItem(name: string, { limit, count, capacity, lease, calendar }: Check): string {
    const quota = `${name};q=${Math.min(capacity, LARGEST_INTEGER)}`;
    if (lease) return `${quota};qu="concurrent-requests"`;
    const period = calendar && periodAround(calendar, this.engine.now());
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
    } else if (isRefusal || name === 'ratelimit-plan') {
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
