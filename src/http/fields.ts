import { inField, show, WeirgateError } from '../core/errors.ts';

export function invalid(expected: string, value: unknown): WeirgateError {
  return new WeirgateError('INVALID_OPTION', `expected ${expected}; got ${show(value)}`);
}

/** Reads an option that is absent, one value or a list of values. */
export function readEach<T>(field: string, value: unknown, read: (item: unknown) => T): T[] {
  if (value === undefined) return [];
  return inField(field, () =>
    Array.isArray(value) ? value.map((item, index) => inField(index, () => read(item))) : [read(value)],
  );
}

/** Like `readEach`, where an empty list would silently switch something off. */
export function readSome<T>(field: string, value: unknown, read: (item: unknown) => T): T[] {
  if (!Array.isArray(value) || value.length > 0) return readEach(field, value, read);
  throw new WeirgateError('INVALID_OPTION', 'the list is empty. Add an entry, or leave the option out.', [field]);
}

export function readOptional<T>(field: string, value: unknown, read: (value: unknown) => T): T | undefined {
  return value === undefined ? undefined : inField(field, () => read(value));
}

export function readHeaderName(value: unknown): string {
  if (typeof value === 'string' && /^[\w!#$%&'*+.^`|~-]+$/.test(value)) return value.toLowerCase();
  throw invalid(`a header name such as 'X-Api-Key'`, value);
}

export function readBoolean(value: unknown): boolean {
  if (typeof value === 'boolean') return value;
  throw invalid('true or false', value);
}

export function readFunction<T>(field: string, value: T | undefined): T | undefined {
  if (value === undefined || typeof value === 'function') return value;
  throw new WeirgateError('INVALID_OPTION', `expected a function; got ${show(value)}`, [field]);
}

const MAX_NAMES_SHOWN = 20;

/** The choices, for a message. */
export function listNames(names: readonly string[]): string {
  const distinct = [...new Set(names)];
  return distinct.slice(0, MAX_NAMES_SHOWN).map(show).join(', ') + (distinct.length > MAX_NAMES_SHOWN ? ', …' : '');
}
