import { formatRange, parseRange } from '../core/address.ts';
import { show, WeirgateError } from '../core/errors.ts';
import { digest, isDigest, readKey } from '../core/keys.ts';
import type { Identity } from '../core/rule.ts';
import { type Client, parseClient } from './client.ts';
import { invalid, readBoolean, readHeaderName, readOptional, readSome } from './fields.ts';
import {
  AMBIGUOUS,
  bearerToken,
  canonicalAuthorization,
  canonicalCookie,
  canonicalToken,
  cookieValue,
  type KeyValue,
  paramValue,
  queryReader,
} from './key-values.ts';
import { after, inTurn } from './maybe.ts';
import type { KeyFunction, MaybePromise, PolicyRuleOptions } from './options.ts';
import type { RequestReader } from './reader.ts';
import type { Fit } from './router.ts';
import { detach } from './text.ts';

/** A request, with what the policy has found out about it. */
export interface Visit<Req> {
  readonly request: Req;
  readonly reader: RequestReader<Req>;
  readonly client: Client | undefined;
}

interface Part<Req> {
  /** Such as `ip`, `header:x-api-key` or `function`. */
  readonly name: string;
  readonly isCredential: boolean;
  read(visit: Visit<Req>, fits: readonly Fit[]): MaybePromise<KeyValue>;
  /** The one spelling of a value. */
  readonly canonical?: (value: string) => string;
}

const SEPARATOR = '|';

function soleHeader<Req>({ request, reader }: Visit<Req>, name: string, cut?: typeof bearerToken): KeyValue {
  if (reader.repeats?.(request, name)) return AMBIGUOUS;
  const value = reader.header(request, name)?.trim();
  return cut ? cut(value) : value;
}

/** A list or an object is what a query parser makes of a repeated field. */
function returnedValue(value: unknown): KeyValue {
  if (typeof value === 'string') return value;
  if (typeof value === 'bigint' || Number.isFinite(value)) return String(value);
  return value ? AMBIGUOUS : undefined;
}

function readPart<Req>(key: unknown): Part<Req> {
  if (typeof key === 'function') {
    const read = ({ request }: Visit<Req>): MaybePromise<KeyValue> =>
      after((key as KeyFunction<Req>)(request), returnedValue);
    return { name: 'function', isCredential: false, read };
  }
  if (key === 'ip') return { name: key, isCredential: false, read: ({ client }) => client?.key };
  if (key === 'global') return { name: key, isCredential: false, read: () => key };
  if (key === 'bearer') {
    const read = (visit: Visit<Req>): KeyValue => soleHeader(visit, 'authorization', bearerToken);
    return { name: key, isCredential: true, read, canonical: canonicalToken };
  }
  const [, place, field] = /^(\w+): ?(\S{1,100})$/.exec(typeof key === 'string' ? key : '') ?? [];
  const name = `${place}:${field}`;
  switch (place) {
    case 'header': {
      const header = readHeaderName(field);
      const canonical = header.endsWith('authorization') ? canonicalAuthorization : canonicalToken;
      return { name: name.toLowerCase(), isCredential: true, read: (visit) => soleHeader(visit, header), canonical };
    }
    case 'cookie':
      return {
        name,
        isCredential: true,
        read: ({ request, reader }) => cookieValue(reader.header(request, 'cookie'), field),
        canonical: (value) => canonicalToken(canonicalCookie(value)),
      };
    case 'query': {
      const valueIn = queryReader(field);
      return { name, isCredential: false, read: ({ request, reader }) => valueIn(reader.target(request)) };
    }
    case 'param':
      return { name, isCredential: false, read: (_, fits) => paramValue(fits, field) };
    default:
      throw invalid(
        `'ip', 'global', 'bearer', 'header:NAME', 'query:NAME', 'cookie:NAME', 'param:NAME' or a function`,
        key,
      );
  }
}

/** The key under which an address is counted, from an address or from that key itself. */
export function addressKey(text: string, ipv6Prefix: number): string | undefined {
  if (!text.includes('/')) return parseClient(text.trim(), ipv6Prefix)?.key;
  const range = parseRange(text.trim());
  return typeof range?.base === 'bigint' && range.bits === ipv6Prefix ? formatRange(range) : undefined;
}

/** Where a rule finds its key, and the form in which that key is stored. */
export class KeySource<Req> {
  /** Such as `['ip']` or `['query:user_id', 'function']`. */
  readonly parts: readonly string[];
  /** The parts, joined by `+`. */
  readonly name: string;
  readonly identity: Identity;
  /** Whether any part is stored as a digest. */
  readonly isSecret: boolean;
  private readonly readers: readonly Part<Req>[];
  private readonly isPublic: boolean | undefined;
  private readonly ipv6Prefix: number;

  constructor({ key, publicKey }: Pick<PolicyRuleOptions<Req>, 'key' | 'publicKey'>, ipv6Prefix: number) {
    this.readers = readSome('key', key === undefined ? 'ip' : key, readPart<Req>);
    this.isPublic = readOptional('publicKey', publicKey, readBoolean);
    this.ipv6Prefix = ipv6Prefix;
    this.parts = this.readers.map(({ name }) => name);
    this.name = this.parts.join('+');
    this.identity = this.name === 'ip' ? 'address' : this.name === 'global' ? 'global' : { source: this.name };
    this.isSecret = this.readers.some((part) => this.hides(part));
  }

  /** The request's key as it is stored. */
  read(visit: Visit<Req>, fits: readonly Fit[]): MaybePromise<KeyValue> {
    if (this.identity === 'address') return visit.client?.key;
    if (this.readers.length === 1) return after(this.readers[0].read(visit, fits), this.storeSole);
    return after(
      inTurn(this.readers, (part) => part.read(visit, fits)),
      (values) => {
        if (values.includes(AMBIGUOUS)) return AMBIGUOUS;
        if (!values.every(Boolean)) return undefined;
        return this.join(this.readers.map((part, index) => this.store(part, values[index] as string)));
      },
    );
  }

  /** The stored key for a value as a client sends it, or as it is shown. The parts of a list are joined by `|`. */
  fromText(text: string): string {
    if (this.identity === 'global') return 'global';
    const whole = readKey(text);
    if (isDigest(text) && !text.includes(SEPARATOR)) return whole;
    const values = this.readers.length === 1 ? [text] : text.split(SEPARATOR).map(unescapePart);
    if (values.length !== this.readers.length || values.includes('')) {
      throw new WeirgateError(
        'INVALID_KEY',
        `this rule's key has several parts. Write it as ${this.parts.join(SEPARATOR)}.`,
      );
    }
    return this.join(
      this.readers.map((part, index) => {
        const value = values[index];
        if (part.name !== 'ip') return isDigest(value) ? value : this.store(part, value);
        const key = addressKey(value, this.ipv6Prefix);
        if (key !== undefined) return key;
        throw new WeirgateError('INVALID_KEY', `this rule counts by address, such as '192.0.2.1'; got ${show(value)}`);
      }),
    );
  }

  private readonly storeSole = (value: KeyValue): KeyValue => {
    if (value === AMBIGUOUS) return value;
    return value ? detach(readKey(this.store(this.readers[0], value))) : undefined;
  };

  private hides({ name, isCredential }: Part<Req>): boolean {
    return name !== 'ip' && name !== 'global' && (this.isPublic === undefined ? isCredential : !this.isPublic);
  }

  /** A value that poses as a digest is hashed too, or a client could use another's key by its published form. */
  private store(part: Part<Req>, value: string): string {
    const canonical = part.canonical?.(value) || value;
    return this.hides(part) || isDigest(canonical) ? digest(canonical) : canonical;
  }

  private join(stored: string[]): string {
    return stored.length === 1 ? detach(readKey(stored[0])) : readKey(joinParts(stored));
  }
}

/** A key of several parts as one text, which `fromText` reads. */
export function joinParts(parts: readonly string[]): string {
  return parts.map((part) => part.replace(/[%|]/g, encodeURIComponent)).join(SEPARATOR);
}

function unescapePart(part: string): string {
  return part.replace(/%25|%7C/g, decodeURIComponent);
}
