import { inspect } from 'node:util';
import { recognizeAcrossCopies } from './copies.ts';

export type ErrorCode =
  | 'INVALID_OPTION'
  | 'UNKNOWN_OPTION'
  | 'INVALID_RATE'
  | 'INVALID_DURATION'
  | 'INVALID_TIME_ZONE'
  | 'INVALID_ANCHOR'
  | 'INVALID_KEY'
  | 'INVALID_COST'
  | 'INVALID_QUOTA'
  | 'INVALID_PLAN'
  | 'INVALID_ADDRESS'
  | 'NAME_REQUIRED'
  | 'NAME_CONFLICT'
  | 'LIST_FULL'
  | 'WIDE_RANGE'
  | 'IMPORT_STOPPED'
  | 'ENTRY_CHANGED'
  | 'NOT_SENT'
  | 'STATE_FILE_IN_USE'
  | 'STORE_CLOSED'
  | 'STORE_UNAVAILABLE'
  | 'STORE_AUTH'
  | 'STORE_PERMISSION';

/** Wrong use, a change that the store could not make, or a call that `limitedFetch` could not send. */
export class WeirgateError extends Error {
  static {
    recognizeAcrossCopies(this, 'WeirgateError');
  }

  override readonly name = 'WeirgateError';
  readonly code: ErrorCode;
  /** Where the mistake is in an options object, such as `['limits', 'day', 'rate']`. */
  readonly path: readonly (string | number)[];
  /** The message without the path. */
  readonly problem: string;

  constructor(code: ErrorCode, problem: string, path: readonly (string | number)[] = []) {
    super(path.length > 0 ? `${path.join('.')}: ${problem}` : problem);
    this.code = code;
    this.path = path;
    this.problem = problem;
  }
}

/** Runs `read`, and places any `WeirgateError` that it throws under `field`. */
export function inField<T>(field: string | number, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof WeirgateError ? new WeirgateError(error.code, error.problem, [field, ...error.path]) : error;
  }
}

/** A value as it may stand in a message: short, on one line, with control characters escaped. */
export function show(value: unknown): string {
  return inspect(value, { depth: 0, maxStringLength: 60, maxArrayLength: 3, breakLength: Infinity });
}

export function invalidOption(problem: string, ...path: (string | number)[]): WeirgateError {
  return new WeirgateError('INVALID_OPTION', problem, path);
}
