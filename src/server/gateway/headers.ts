import type { IncomingMessage } from 'node:http';
import { type HeaderFields, mergeHeaders } from '../../http/answers/headers.ts';

/** Headers of one connection, which a proxy does not pass on. `Expect` is answered by the gateway itself. */
const HOP_BY_HOP = new Set([
  'connection',
  'expect',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
]);

/** Headers by which proxies tell an application who its client is. */
const FORWARDING = /^(x-forwarded-|(forwarded|x-real-ip|x-client-ip|true-client-ip|cf-connecting-ip)$)/;

/** Tells which headers of a message end at this hop, given its `Connection` header. */
function hopByHop(connection: string | undefined): ReadonlySet<string> {
  if (connection === undefined || connection === 'keep-alive' || connection === 'close') return HOP_BY_HOP;
  const named = connection.toLowerCase().split(',');
  return new Set([...HOP_BY_HOP, ...named.map((name) => name.trim())]);
}

export interface Hop {
  /** The address at the other end of the client's connection. */
  readonly peer: string;
  /** Whether that is a trusted proxy, whose account of the client is kept. */
  readonly isTrusted: boolean;
  /** The `Host` for the upstream. */
  readonly host: string;
}

/** The request's headers for the upstream, as names and values in turn, in the client's order and spelling. */
export function headersForUpstream({ headers, rawHeaders }: IncomingMessage, { peer, isTrusted, host }: Hop): string[] {
  const dropped = hopByHop(headers.connection);
  const passed = ['host', host];
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const name = rawHeaders[index].toLowerCase();
    if (dropped.has(name) || name === 'host' || name === 'x-forwarded-for') continue;
    if (name.includes('_')) {
      // CGI and WSGI read X_Api_Key as X-Api-Key, so it could replace the value that the rules have seen.
      const twin = name.replaceAll('_', '-');
      if (headers[twin] !== undefined || FORWARDING.test(twin)) continue;
    }
    if (isTrusted || !FORWARDING.test(name)) passed.push(rawHeaders[index], rawHeaders[index + 1]);
  }
  const told = isTrusted ? headers : {};
  passed.push('x-forwarded-for', told['x-forwarded-for'] ? `${String(told['x-forwarded-for'])}, ${peer}` : peer);
  if (!told['x-forwarded-proto']) passed.push('x-forwarded-proto', 'http');
  if (!told['x-forwarded-host'] && headers.host) passed.push('x-forwarded-host', headers.host);
  return passed;
}

/** The upstream's headers, as they came and by name. */
export class UpstreamHeaders {
  private readonly fields: string[];
  /** In lower case, one for each pair in `fields`. */
  private readonly names: string[] = [];

  constructor(raw: readonly (Buffer | string)[]) {
    this.fields = raw.map((part) => part.toString('latin1'));
    for (let index = 0; index < raw.length; index += 2) this.names.push(this.fields[index].toLowerCase());
  }

  readonly get = (name: string): string | undefined => {
    let value: string | undefined;
    for (let at = this.names.indexOf(name); at >= 0; at = this.names.indexOf(name, at + 1)) {
      value = value === undefined ? this.fields[2 * at + 1] : `${value}, ${this.fields[2 * at + 1]}`;
    }
    return value;
  };

  pairs(): [string, string][] {
    return this.names.map((name, at) => [name, this.fields[2 * at + 1]]);
  }

  /** Those for the client, as names and values in turn, with the gateway's quota headers merged in. */
  forClient(quota: HeaderFields): string[] {
    const dropped = hopByHop(this.get('connection'));
    const own = mergeHeaders(quota, false, this.get);
    const passed: string[] = [];
    for (const name in own) passed.push(name, own[name]);
    for (let at = 0; at < this.names.length; at++) {
      const name = this.names[at];
      if (dropped.has(name) || name === 'content-length' || Object.hasOwn(own, name)) continue;
      passed.push(this.fields[2 * at], this.fields[2 * at + 1]);
    }
    // Last, because once Node knows the length it re-encodes Content-Disposition, which garbles a file name in UTF-8.
    const length = this.get('content-length');
    if (length !== undefined) passed.push('Content-Length', length);
    return passed;
  }
}
