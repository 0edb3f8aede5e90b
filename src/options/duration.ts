import { show, WeirgateError } from '../common/errors.ts';
import * as s from './schema.ts';

/** Milliseconds, or text such as `'90s'`, `'15 minutes'` or `'1h 30m'`. */
export type Duration = number | string;

export const DAY_MS = 86_400_000;
export const MAX_DURATION_MS = 3660 * DAY_MS;

const UNITS: [spelling: RegExp, symbol: string, ms: number][] = [
  [/^(w|wks?|weeks?)$/, 'w', 7 * DAY_MS],
  [/^(d|days?)$/, 'd', DAY_MS],
  [/^(h|hrs?|hours?)$/, 'h', 3_600_000],
  [/^(m|mins?|minutes?)$/, 'm', 60_000],
  [/^(s|secs?|seconds?)$/, 's', 1000],
  [/^(ms|msecs?|millis|milliseconds?)$/, 'ms', 1],
];

/** NaN if the text is no duration. */
export function durationFromText(text: string): number {
  const compact = text.trim().toLowerCase();
  if (compact.length > 100 || !/^(\d+(\.\d+)?\s*[a-z]+\s*)+$/.test(compact)) return NaN;
  let total = 0;
  for (const [, amount, unit] of compact.matchAll(/([\d.]+)\s*([a-z]+)/g)) {
    total += Number(amount) * (UNITS.find(([spelling]) => spelling.test(unit))?.[2] ?? NaN);
  }
  return Math.round(total * 1000) / 1000;
}

export function parseDuration(value: unknown, minMs = 1, maxMs = MAX_DURATION_MS): number {
  const ms = typeof value === 'string' ? durationFromText(value) : value;
  if (typeof ms !== 'number' || !Number.isInteger(ms)) {
    const fix = `Use whole milliseconds as a number, or text with a unit (ms, s, m, h, d, w) such as '90s' or '30 days'.`;
    throw new WeirgateError('INVALID_DURATION', `${show(value)} is not a duration. ${fix}`);
  }
  if (ms >= minMs && ms <= maxMs) return ms;
  const range = `${formatDuration(minMs)} to ${formatDuration(maxMs)}`;
  throw new WeirgateError('INVALID_DURATION', `expected a duration from ${range}; got ${show(value)}`);
}

/** The shortest exact spelling in one unit, up to days. Stored keys hold it, so it never changes. */
export function formatDuration(ms: number): string {
  const [, symbol, size] = UNITS.slice(1).find(([, , unit]) => ms >= unit && ms % unit === 0) ?? UNITS.at(-1)!;
  return `${ms / size}${symbol}`;
}

export function durationSchema(minMs?: number, maxMs?: number): s.Schema<number> {
  return s.parsed((value) => parseDuration(s.unquoted(value), minMs, maxMs), {
    type: ['string', 'integer'],
    examples: ['90s', '10m'],
  });
}
