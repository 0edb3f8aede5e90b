import { invalidOption } from '../common/errors.ts';
import { readKey } from '../common/keys.ts';
import { isRecord, MAX_COUNT, readInteger } from '../common/values.ts';
import type { Key, Limiter } from '../engine/limiter.ts';
import * as s from '../options/schema.ts';
import type { PerLimit } from '../options/take.ts';

/** A value, or a function that finds it from a request's URL, method and headers. That request has no body. */
type FromRequest<T> = T | ((request: Request) => T | Promise<T>);

export interface LimitedFetchOptions<Name extends string = string> {
  /** Whose limit a call counts against. Default: the URL's origin. */
  key?: FromRequest<Key<Name>>;
  /** The units that each attempt is charged. Default: 1. */
  cost?: FromRequest<PerLimit<number, Name>>;
  /** How often a call may be sent again. Default: 2. */
  retries?: number;
  /** Default: the global `fetch`. */
  fetch?: typeof fetch;
}

const MAX_RETRIES = 1000;

/** A function's result, and a record by limit name, are checked by the limiter at each call. */
function fromRequest<T>(check: (value: unknown) => unknown): s.Schema<(request: Request) => T | Promise<T>> {
  return s.parsed((value) => {
    if (typeof value === 'function') return value as (request: Request) => T;
    if (!isRecord(value)) check(value);
    return () => value as T;
  });
}

export const limitedFetchSchema = s.objectOf({
  key: s.option('Whose limit a call counts against.', fromRequest<Key>(readKey)),
  cost: s.option(
    'The units that each attempt is charged.',
    fromRequest<PerLimit<number>>((cost) => readInteger(cost, 0, MAX_COUNT, 'INVALID_COST')),
  ),
  retries: s.option('How often a call may be sent again.', s.integer(0, MAX_RETRIES), 2),
  fetch: s.option('Sends the calls.', s.callback<typeof fetch>()),
});

export function checkLimiter(limiter: unknown): asserts limiter is Limiter {
  if (isRecord(limiter) && typeof limiter.waitSpaced === 'function') return;
  throw invalidOption(`the first argument must be a limiter, such as createLimiter({ limit: '50/s' })`);
}
