import { type ErrorCode, show, WeirgateError } from './errors.ts';

/** The largest count, cost or quota. Sums of a few of them are still exact. */
export const MAX_COUNT = 1e15;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Throws unless `options` is an object with none but the `known` fields. `hints` explain fields of other libraries. */
export function checkOptions(options: unknown, known: readonly string[], hints: Record<string, string> = {}): void {
  if (!isRecord(options)) {
    throw new WeirgateError(
      'INVALID_OPTION',
      `expected an object with any of ${known.join(', ')}; got ${show(options)}`,
    );
  }
  for (const field in options) {
    if (known.includes(field)) continue;
    const fix = Object.hasOwn(hints, field) ? hints[field] : `The options are ${known.join(', ')}.`;
    throw new WeirgateError('UNKNOWN_OPTION', `unknown option. ${fix}`, [field]);
  }
}

export function readChoice<T extends string>(value: unknown, choices: readonly T[]): T {
  if (choices.includes(value as T)) return value as T;
  throw new WeirgateError('INVALID_OPTION', `expected one of ${choices.map(show).join(', ')}; got ${show(value)}`);
}

export function readInteger(value: unknown, min: number, max: number, code: ErrorCode = 'INVALID_OPTION'): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value;
  const range = `${min} to ${max.toLocaleString('en-US')}`;
  throw new WeirgateError(code, `expected a whole number from ${range}; got ${show(value)}`);
}

export function readText(value: unknown, maxLength: number): string {
  if (typeof value === 'string' && value !== '' && value.length <= maxLength && value.isWellFormed()) return value;
  throw new WeirgateError('INVALID_OPTION', `expected text of 1 to ${maxLength} characters; got ${show(value)}`);
}

export type Clock = () => number;

/** An injected clock, checked at every reading and cut to whole milliseconds. */
export function readClock(clock: unknown): Clock | undefined {
  if (clock === undefined) return undefined;
  const fail = (value: unknown): never => {
    const problem = `expected a function that returns epoch milliseconds, such as Date.now; got ${show(value)}`;
    throw new WeirgateError('INVALID_OPTION', problem, ['clock']);
  };
  if (typeof clock !== 'function') return fail(clock);
  return () => {
    const now: unknown = clock();
    return typeof now === 'number' && now >= 0 && now < 2 ** 46 ? Math.floor(now) : fail(now);
  };
}
