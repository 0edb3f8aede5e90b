import { expected } from '../common/values.ts';
import * as s from './schema.ts';

/** A function of the framework's request and the client's address. */
export type Computed = (request: never, address: string | undefined) => unknown;

/** One part of a rule's key. */
export interface KeyPart {
  readonly source:
    | 'ip'
    | 'network'
    | 'global'
    | 'path'
    | 'bearer'
    | 'header'
    | 'query'
    | 'cookie'
    | 'param'
    | 'jwt'
    | 'body'
    | 'function';
  /** Such as `ip`, `header:x-api-key` or `function`. */
  readonly name: string;
  /** The header, parameter, cookie, claim or field that is read; otherwise empty. */
  readonly field: string;
  readonly compute: Computed | undefined;
}

export function readHeaderName(value: unknown): string {
  if (typeof value === 'string' && /^[\w!#$%&'*+.^`|~-]+$/.test(value)) return value.toLowerCase();
  throw expected(`a header name such as 'X-Api-Key'`, value);
}

export function readKeyPart(key: unknown): KeyPart {
  if (typeof key === 'function')
    return { source: 'function', name: 'function', field: '', compute: key as () => unknown };
  if (key === 'ip' || key === 'network' || key === 'global' || key === 'bearer')
    return { source: key, name: key, field: '', compute: undefined };
  const [, source, written] =
    /^(header|query|cookie|param|jwt|body): ?(\S{1,100})$/.exec(typeof key === 'string' ? key : '') ?? [];
  if (!source) {
    throw expected(
      `'ip', 'network', 'global', 'bearer', 'header:NAME', 'query:NAME', 'cookie:NAME', 'param:NAME', 'jwt:CLAIM', 'body:FIELD' or a function`,
      key,
    );
  }
  const field = source === 'header' ? readHeaderName(written) : written;
  return { source: source as KeyPart['source'], name: `${source}:${field}`, field, compute: undefined };
}

export const BY_ADDRESS = [readKeyPart('ip')];

const FIELD = '(header|query|cookie|param|jwt|body): ?\\S+';
const FIELD_EXAMPLES = ['header:X-Api-Key', 'query:user_id', 'cookie:session', 'param:id', 'jwt:sub', 'body:email'];

function sourceSchema(read: (written: unknown) => KeyPart, ...words: string[]): s.Schema<KeyPart> {
  const pattern = `^(${[...words, FIELD].join('|')})$`;
  return s.parsed(read, { type: 'string', pattern, examples: [...words, ...FIELD_EXAMPLES] });
}

function readCounted(written: unknown): KeyPart {
  if (written === 'path') return { source: written, name: written, field: '', compute: undefined };
  if (typeof written === 'function' || (typeof written === 'string' && /^(ip|network|bearer)$|:/.test(written)))
    return readKeyPart(written);
  throw expected(`what to count: 'path', or a key's source such as 'body:email' or 'param:id'`, written);
}

function readAccount(written: unknown): KeyPart {
  if (typeof written === 'function' || (typeof written === 'string' && written.includes(':')))
    return readKeyPart(written);
  throw expected(`where a login names its account, such as 'body:email'`, written);
}

export const keySchema = s.oneOrMore(sourceSchema(readKeyPart, 'ip', 'network', 'global', 'bearer'));
export const distinctSchema = s.oneOrMore(sourceSchema(readCounted, 'path', 'ip', 'network', 'bearer'));
export const accountSchema = sourceSchema(readAccount);

/** Whether a client chooses how its value is spelt. */
export function isSpelt({ source }: KeyPart): boolean {
  return source !== 'ip' && source !== 'network' && source !== 'global';
}
