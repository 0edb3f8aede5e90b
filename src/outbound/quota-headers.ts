// Reads how long another service asks its callers to wait. A value that makes no sense counts as absent.
import { durationFromText } from '../options/duration.ts';

/** A longer wait is cut to this, so that one wrong header cannot stop a fleet for good. The next answer can renew it. */
const LONGEST_WAIT_MS = 3_600_000;

/** A number from here on is a time since the epoch and not a delay: in seconds, and then in milliseconds. */
const EPOCH_SECONDS = 1e9;
const EPOCH_MS = 1e12;

/** `Date` is in whole seconds and takes time to arrive, so a smaller difference shows no skew between the clocks. */
const SKEW_MS = 2000;

/** Such as `ratelimit-reset`, `x-rate-limit-reset`, `x-ratelimit-reset-tokens` or `anthropic-ratelimit-tokens-reset`. */
const RESET_HEADER = /^(?:x-|anthropic-)?rate-?limit-(?:[a-z-]+-)?reset(?:-[a-z-]+)?$/;

/** One of the other side's limits. NaN stands for what it did not say. */
interface Quota {
  readonly remaining: number;
  readonly resetMs: number;
}

function readNumber(text: string | null | undefined): number {
  return text && /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : NaN;
}

/** Repeated headers arrive joined by commas. A date has a comma of its own, after the name of its day. */
function valuesOf(headers: Headers, name: string): string[] {
  return headers.get(name)?.split(/(?<!^[a-z]+|\s[a-z]+day|, [a-z]{3}),\s*/i) ?? [];
}

/** NaN unless it is an HTTP date or an RFC 3339 time. `Date.parse` alone finds a date in almost any text. */
function readDate(text: string): number {
  if (!/\d\d:\d\d:\d\d/.test(text)) return NaN;
  // The asctime form names no zone, and means GMT.
  return Date.parse(/:\d\d \d{4}$/.test(text) ? `${text} GMT` : text);
}

/** The time on the sender's clock, by which its dates are meant. */
function senderTime(headers: Headers, now: number): number {
  const sent = readDate(headers.get('date') ?? '');
  return Math.abs(sent - now) > SKEW_MS ? sent : now;
}

/** From seconds, epoch seconds, epoch milliseconds, a duration such as `6m0s`, or a date. */
function readReset(text: string, now: number): number {
  const number = readNumber(text);
  if (number >= EPOCH_SECONDS) return (number >= EPOCH_MS ? number : number * 1000) - now;
  if (!Number.isNaN(number)) return number * 1000;
  const durationMs = durationFromText(text);
  return Number.isNaN(durationMs) ? readDate(text) - now : durationMs;
}

function longest(waits: number[]): number | undefined {
  const valid = waits.filter((ms) => ms >= 0);
  return valid.length > 0 ? Math.min(Math.ceil(Math.max(...valid)), LONGEST_WAIT_MS) : undefined;
}

/** The IETF `RateLimit` header: items with `r` and `t` or `a` and `w`, or draft 7's `remaining` and `reset`. */
function ietfQuotas(headers: Headers): Quota[] {
  const field = headers.get('ratelimit')?.replace(/"(?:[^"\\]|\\.)*"/g, '""') ?? '';
  const items = /(?:^|,)\s*remaining=/.test(field) ? [field] : field.split(',');
  return items.map((item) => ({
    remaining: readNumber(/(?:^|[;,])\s*(?:r|a|remaining)=([^;,\s]*)/.exec(item)?.[1]),
    resetMs: readNumber(/(?:^|[;,])\s*(?:t|w|reset)=([^;,\s]*)/.exec(item)?.[1]) * 1000,
  }));
}

/** The dialects with one header for what remains, and one for the reset. */
function pairedQuotas(headers: Headers, now: number): Quota[] {
  // Discord sends a time and also a delay, which needs no clock.
  const names = [...headers.keys()].filter((name) => RESET_HEADER.test(name) && !headers.has(`${name}-after`));
  return names.flatMap((name) => {
    const remaining = valuesOf(headers, name.replace(/reset(-after)?/, 'remaining'));
    return valuesOf(headers, name).map((reset, index) => ({
      remaining: readNumber(remaining[index]),
      resetMs: readReset(reset, now),
    }));
  });
}

/** The wait in `retry-after-ms` or `Retry-After`. */
export function retryAfterMs(headers: Headers, now: number): number | undefined {
  const waitOf = (text: string): number =>
    Number.isNaN(readNumber(text)) ? readDate(text) - senderTime(headers, now) : readNumber(text) * 1000;
  return (
    longest(valuesOf(headers, 'retry-after-ms').map(readNumber)) ??
    longest(valuesOf(headers, 'retry-after').map(waitOf))
  );
}

/** The time until every spent quota has room again. On a refusal, one that does not say what remains counts as spent. */
export function spentQuotaMs(headers: Headers, now: number, isRefusal: boolean): number | undefined {
  const quotas = [...ietfQuotas(headers), ...pairedQuotas(headers, senderTime(headers, now))];
  const spent = quotas.filter(({ remaining }) => remaining === 0 || (isRefusal && Number.isNaN(remaining)));
  return longest(spent.map(({ resetMs }) => resetMs));
}
