import { type IncomingMessage, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { upTo } from '../../common/text.ts';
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

const NEVER_TRAILERS = /^(host|authorization|cookie|content-(length|type|encoding))$|method/;

/** Tells which headers of a message end at this hop, given its `Connection` header. */
function hopByHop(connection: string | undefined): ReadonlySet<string> {
  if (connection === undefined || connection === 'keep-alive' || connection === 'close') return HOP_BY_HOP;
  const named = connection.toLowerCase().split(',');
  return new Set([...HOP_BY_HOP, ...named.map((name) => name.trim())]);
}

export const VIA_NAME = 'weirgate';

/** The `Max-Forwards` of the two methods that it binds. */
export function forwardsLeft({ method, headers }: IncomingMessage): number | undefined {
  const value = method === 'OPTIONS' || method === 'TRACE' ? headers['max-forwards'] : undefined;
  return typeof value === 'string' && /^\d{1,9}$/.test(value) ? Number(value) : undefined;
}

/** A request's trailers as lines. They come too late for the rules, so none may stand for a header. */
export function trailersForUpstream({ headers, rawTrailers }: IncomingMessage): string {
  let lines = '';
  for (let index = 0; index < rawTrailers.length; index += 2) {
    const name = rawTrailers[index].toLowerCase().replaceAll('_', '-');
    const isBarred = HOP_BY_HOP.has(name) || FORWARDING.test(name) || NEVER_TRAILERS.test(name) || name in headers;
    if (!isBarred) lines += `${rawTrailers[index]}: ${rawTrailers[index + 1]}\r\n`;
  }
  return lines;
}

const schemeOf = (socket: Socket): string => ('encrypted' in socket ? 'https' : 'http');

/** As a client writes it, such as `https://api.example.com`. */
export function publicOrigin({ headers, socket }: IncomingMessage, isTrusted: boolean): string | undefined {
  const told = (name: string): string => (isTrusted ? upTo(String(headers[name] ?? ''), ',').trim() : '');
  const host = told('x-forwarded-host') || headers.host;
  return host && `${/^(https|wss)$/i.test(told('x-forwarded-proto') || schemeOf(socket)) ? 'https' : 'http'}://${host}`;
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
export function headersForUpstream(request: IncomingMessage, { peer, isTrusted, host }: Hop): string[] {
  const { headers, rawHeaders, httpVersion } = request;
  const forwards = forwardsLeft(request);
  const dropped = hopByHop(headers.connection);
  const passed = ['host', host];
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const name = rawHeaders[index].toLowerCase();
    if (dropped.has(name) || name === 'host' || name === 'x-forwarded-for' || name === 'via') continue;
    if (forwards !== undefined && name === 'max-forwards') continue;
    if (name.includes('_')) {
      // CGI and WSGI read X_Api_Key as X-Api-Key, so it could replace the value that the rules have seen.
      const twin = name.replaceAll('_', '-');
      if (headers[twin] !== undefined || FORWARDING.test(twin)) continue;
    }
    if (isTrusted || !FORWARDING.test(name)) passed.push(rawHeaders[index], rawHeaders[index + 1]);
  }
  passed.push('via', `${headers.via ? `${headers.via}, ` : ''}${httpVersion} ${VIA_NAME}`);
  if (forwards !== undefined) passed.push('max-forwards', `${forwards - 1}`);
  if (headers.trailer && headers['transfer-encoding']) passed.push('trailer', headers.trailer);
  const told = isTrusted ? headers : {};
  passed.push('x-forwarded-for', told['x-forwarded-for'] ? `${String(told['x-forwarded-for'])}, ${peer}` : peer);
  if (!told['x-forwarded-proto']) passed.push('x-forwarded-proto', schemeOf(request.socket));
  if (!told['x-forwarded-host'] && headers.host) passed.push('x-forwarded-host', headers.host);
  return passed;
}

/** A response's head, for where Node does not write it. `headers` are names and values in turn. */
export function headOf(status: number, headers: readonly string[]): string {
  const lines = headers.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`)).join('');
  return `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}\r\n${lines}\r\n`;
}

const plainHost = (url: URL | null): string | undefined =>
  url?.host.replace(/^(localhost|\[::1\]|0\.0\.0\.0):/, '127.0.0.1:');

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

  all(name: string): string[] {
    return this.pairs().flatMap(([each, value]) => (each === name ? [value] : []));
  }

  replace(name: string, values: readonly string[]): void {
    this.delete(name);
    for (const value of values) {
      this.names.push(name);
      this.fields.push(name, value);
    }
  }

  delete(name: string): void {
    for (let at; (at = this.names.indexOf(name)) >= 0;) {
      this.names.splice(at, 1);
      this.fields.splice(2 * at, 2);
    }
  }

  pairs(): [string, string][] {
    return this.names.map((name, at) => [name, this.fields[2 * at + 1]]);
  }

  /** Has the URLs that lead to the upstream itself lead to `origin()`. */
  relocate(upstream: URL, origin: () => string | undefined): void {
    for (let at = 0; at < this.names.length; at++) {
      if (this.names[at] !== 'location' && this.names[at] !== 'content-location') continue;
      const [, scheme = upstream.protocol, host, rest] =
        /^(https?:)?\/\/([^/?#]+)(.*)$/i.exec(this.fields[2 * at + 1]) ?? [];
      // An application that heeds X-Forwarded-Proto puts its own host under the client's scheme.
      const isOwn = host !== undefined && plainHost(URL.parse(`${scheme}//${host}`)) === plainHost(upstream);
      const replacement = isOwn && origin();
      if (replacement) this.fields[2 * at + 1] = replacement + rest;
    }
  }

  /** Those for the client, as names and values in turn, with the gateway's quota headers merged in. */
  forClient(quota: HeaderFields, mayHaveLength = true): string[] {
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
    if (length !== undefined && mayHaveLength) passed.push('Content-Length', length);
    return passed;
  }
}
