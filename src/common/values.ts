// Checks by hand, for the arguments of calls, where a schema would cost more than the call itself.
import { type ErrorCode, show, WeirgateError } from './errors.ts';

/** The largest count, cost or quota. Sums of a few of them are still exact. */
export const MAX_COUNT = 1e15;

const MAX_NAMES_SHOWN = 20;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function expected(what: string, value: unknown, code: ErrorCode = 'INVALID_OPTION'): WeirgateError {
  return new WeirgateError(code, `expected ${what}; got ${show(value)}`);
}

export function unknownOption(field: string, known: readonly string[], fix?: string): WeirgateError {
  return new WeirgateError('UNKNOWN_OPTION', `unknown option. ${fix ?? `The options are ${known.join(', ')}.`}`, [
    field,
  ]);
}

/** Throws unless `options` is an object with none but the `known` fields. */
export function checkOptions(options: unknown, known: readonly string[]): void {
  if (!isRecord(options)) throw expected(`an object with any of ${known.join(', ')}`, options);
  for (const field in options) if (!known.includes(field)) throw unknownOption(field, known);
}

export function readChoice<T extends string>(value: unknown, choices: readonly T[]): T {
  if (choices.includes(value as T)) return value as T;
  throw expected(`one of ${listNames(choices)}`, value);
}

/** A field that is true, false or left out. */
export function readFlag<Field extends string>(options: { [F in Field]?: unknown }, field: Field): boolean {
  const value = options[field];
  if (value === undefined || typeof value === 'boolean') return value === true;
  throw new WeirgateError('INVALID_OPTION', `expected true or false; got ${show(value)}`, [field]);
}

/** Throws unless the option `signal` is an AbortSignal, or is left out. */
export function checkSignal(signal: unknown): void {
  if (signal === undefined || signal instanceof AbortSignal) return;
  throw new WeirgateError('INVALID_OPTION', `expected an AbortSignal; got ${show(signal)}`, ['signal']);
}

export function readInteger(value: unknown, min: number, max: number, code?: ErrorCode): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value;
  throw expected(`a whole number from ${min} to ${max.toLocaleString('en-US')}`, value, code);
}

export function readText(value: unknown, maxLength: number): string {
  if (typeof value === 'string' && value !== '' && value.length <= maxLength && value.isWellFormed()) return value;
  throw expected(`text of 1 to ${maxLength} characters`, value);
}

/** The choices, for a message. */
export function listNames(names: readonly string[]): string {
  const distinct = [...new Set(names)];
  return distinct.slice(0, MAX_NAMES_SHOWN).map(show).join(', ') + (distinct.length > MAX_NAMES_SHOWN ? ', …' : '');
}
