import { expected } from '../common/values.ts';
import * as s from './schema.ts';

/** One part of a rule's key. */
export interface KeyPart {
  readonly source: 'ip' | 'global' | 'bearer' | 'header' | 'query' | 'cookie' | 'param' | 'jwt' | 'body' | 'function';
  /** Such as `ip`, `header:x-api-key` or `function`. */
  readonly name: string;
  /** The header, parameter, cookie, claim or field that is read; otherwise empty. */
  readonly field: string;
  readonly compute: ((request: never) => unknown) | undefined;
}

export function readHeaderName(value: unknown): string {
  if (typeof value === 'string' && /^[\w!#$%&'*+.^`|~-]+$/.test(value)) return value.toLowerCase();
  throw expected(`a header name such as 'X-Api-Key'`, value);
}

export function readKeyPart(key: unknown): KeyPart {
  if (typeof key === 'function')
    return { source: 'function', name: 'function', field: '', compute: key as () => unknown };
  if (key === 'ip' || key === 'global' || key === 'bearer')
    return { source: key, name: key, field: '', compute: undefined };
  const [, source, written] =
    /^(header|query|cookie|param|jwt|body): ?(\S{1,100})$/.exec(typeof key === 'string' ? key : '') ?? [];
  if (!source) {
    throw expected(
      `'ip', 'global', 'bearer', 'header:NAME', 'query:NAME', 'cookie:NAME', 'param:NAME', 'jwt:CLAIM', 'body:FIELD' or a function`,
      key,
    );
  }
  const field = source === 'header' ? readHeaderName(written) : written;
  return { source: source as KeyPart['source'], name: `${source}:${field}`, field, compute: undefined };
}

export const BY_ADDRESS = [readKeyPart('ip')];

export const keySchema = s.oneOrMore(
  s.parsed(readKeyPart, {
    type: 'string',
    pattern: '^(ip|global|bearer|(header|query|cookie|param|jwt|body): ?\\S+)$',
    examples: [
      'ip',
      'global',
      'bearer',
      'header:X-Api-Key',
      'query:user_id',
      'cookie:session',
      'param:id',
      'jwt:sub',
      'body:email',
    ],
  }),
);
