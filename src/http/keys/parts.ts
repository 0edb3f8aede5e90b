import { after, type MaybePromise } from '../../common/maybe-promise.ts';
import type { KeyPart } from '../../options/key.ts';
import { DEFAULT_NETWORK_PREFIX, networkOf } from '../../options/network.ts';
import { bearerToken } from '../../policy/credentials.ts';
import type { Fit } from '../matching/router.ts';
import { pathOf, queryOf } from '../matching/target.ts';
import { bodyValue } from './body.ts';
import { claimValue } from './claims.ts';
import type { RequestContext } from './context.ts';
import { AMBIGUOUS } from './faults.ts';
import { cookieValue, fieldValue, type KeyValue, paramValue } from './values.ts';

/** A list or an object is what a query parser makes of a repeated field. */
function returnedValue(value: unknown): KeyValue {
  if (typeof value === 'string') return value;
  if (typeof value === 'bigint' || Number.isFinite(value)) return String(value);
  return value ? AMBIGUOUS : undefined;
}

/** A request's value for one part of a key. */
export function readPart(
  part: KeyPart,
  context: RequestContext<unknown>,
  fits: readonly Fit[],
  networkPrefix = DEFAULT_NETWORK_PREFIX,
): MaybePromise<KeyValue> {
  const { request, reader, client } = context;
  switch (part.source) {
    case 'ip':
      return client?.key;
    case 'network':
      return client && networkOf(client.address, networkPrefix);
    case 'global':
      return 'global';
    case 'path':
      return pathOf(reader.target(request));
    case 'header':
      return reader.repeats?.(request, part.field) ? AMBIGUOUS : reader.header(request, part.field)?.trim();
    case 'bearer':
    case 'jwt': {
      if (reader.repeats?.(request, 'authorization')) return AMBIGUOUS;
      const token = bearerToken(reader.header(request, 'authorization')?.trim());
      return token && part.source === 'jwt' ? claimValue(context, token, part.field) : token;
    }
    case 'body':
      return bodyValue(context, part.field);
    case 'cookie':
      return cookieValue(reader.header(request, 'cookie'), part.field);
    case 'query':
      return fieldValue(queryOf(reader.target(request)), part.field);
    case 'param':
      return paramValue(fits, part.field);
    case 'function':
      return after(part.compute!(request as never, client?.key), returnedValue);
  }
}
