import { type Address, formatAddress, formatRange, parseAddress, rangeAround } from '../core/address.ts';
import { inField, WeirgateError } from '../core/errors.ts';
import { readInteger } from '../core/options.ts';
import { privateRanges, type Proxies, readProxies } from './address-list.ts';
import { readFunction, readHeaderName, readOptional } from './fields.ts';
import { walkHops } from './forwarded.ts';
import type { ClientOptions } from './options.ts';
import { LOST_PEER, type RequestReader, UNIX_PEER } from './reader.ts';
import { detach, upTo } from './text.ts';

export interface Client {
  readonly address: Address;
  /** What is counted: an IPv4 address or an IPv6 prefix, in its one spelling. */
  readonly key: string;
}

export const CLIENT_FIELDS = ['trustedProxies', 'addressHeader', 'address', 'ipv6Prefix'];

export const DEFAULT_IPV6_PREFIX = 56;
const LONGEST_HOP = 100;
const MAX_REMEMBERED = 20_000;

/** The first 96 bits of an IPv4 client behind NAT64 (RFC 6052). By prefix, all of them would be one client. */
const NAT64 = 0x64ff9bn << 64n;

const FORWARDING_HEADERS = ['x-forwarded-for', 'forwarded', 'x-real-ip'];

function readIpv6Prefix(value: unknown = DEFAULT_IPV6_PREFIX): number {
  return inField('ipv6Prefix', () => readInteger(value, 16, 128));
}

function withoutPort(hop: string): string {
  if (hop.startsWith('[')) return upTo(hop.slice(1), ']');
  return hop.indexOf(':') === hop.lastIndexOf(':') ? upTo(hop, ':') : hop;
}

/** Reads an address in any spelling, with or without brackets, zone and port. */
export function parseClient(text: string, ipv6Prefix: number): Client | undefined {
  const parsed = parseAddress(upTo(withoutPort(text), '%'));
  if (parsed === undefined) return undefined;
  const address = typeof parsed === 'bigint' && parsed >> 32n === NAT64 ? Number(parsed & 0xffffffffn) : parsed;
  const key = typeof address === 'number' ? formatAddress(address) : formatRange(rangeAround(address, ipv6Prefix));
  return { address, key };
}

/** An address, alone or as sockets spell their peer: with brackets, a zone or a port. */
const PEER = /^(?:[\d.]+(?::\d+)?|(?:[\da-f.]*:){2}[\da-f:.]*(?:%[\w.-]+)?|\[[^\]]+\](?::\d+)?)$/i;

/** For text that may be any key: `192.0.2.1:80` is a client, and `192.0.2.1:alice` is not. */
export function clientNamed(text: string, ipv6Prefix: number): Client | undefined {
  const peer = text.trim();
  return peer.length <= LONGEST_HOP && PEER.test(peer) ? parseClient(peer, ipv6Prefix) : undefined;
}

/** Tells who sent a request: the socket's peer or, behind trusted proxies, the nearest hop that is not one of them. */
export class ClientResolver<Req> {
  readonly ipv6Prefix: number;
  /** Where trusted proxies name the client, in lower case. */
  readonly header: string;
  private readonly reader: RequestReader<Req>;
  private readonly proxies: Proxies | undefined;
  private readonly ownAddress: ClientOptions<Req>['address'];
  /** IPv6 is slow to read and to write, and a dual-stack listener spells even IPv4 that way. */
  private readonly remembered = new Map<string, Client>();
  private hasWarned = false;
  private requests = 0;

  constructor(options: ClientOptions<Req>, reader: RequestReader<Req>) {
    this.reader = reader;
    this.ipv6Prefix = readIpv6Prefix(options.ipv6Prefix);
    this.proxies = readProxies(options.trustedProxies);
    this.header = readOptional('addressHeader', options.addressHeader, readHeaderName) ?? FORWARDING_HEADERS[0];
    this.ownAddress = readFunction('address', options.address);
    if (options.addressHeader !== undefined && !this.proxies) {
      const problem = `any client can send this header, so it is read only from trusted proxies. Set trustedProxies too.`;
      throw new WeirgateError('INVALID_OPTION', problem, ['addressHeader']);
    }
  }

  /** Undefined if there is no address, and `LOST_PEER` if there was one. */
  resolve(request: Req): Client | undefined | typeof LOST_PEER {
    const peer = this.ownAddress ? this.ownAddress(request)?.trim() || undefined : this.reader.peer(request);
    if (peer === LOST_PEER) return LOST_PEER;
    let client = peer === undefined ? undefined : this.parse(peer);
    const { proxies, header } = this;
    if (!proxies) {
      // Once a thousand requests have shown no proxy, a sample is enough.
      if (client && !this.hasWarned && (++this.requests < 1000 || this.requests % 100 === 0))
        this.noticeProxy(request, client);
    } else if (this.trusts(peer, client)) {
      // A hop that is no address ends the walk, and the proxy that reported it is counted.
      walkHops(header, this.reader.header(request, header) ?? '', (text) => {
        const hop = this.parse(text);
        client = hop ?? client;
        return hop !== undefined && proxies.ranges.has(hop.address);
      });
    }
    return client;
  }

  /** Whether a connection's peer is a trusted proxy. */
  trusts(peer: string | undefined, client = peer ? this.parse(peer) : undefined): boolean {
    const { proxies } = this;
    if (!proxies) return false;
    if (client) return proxies.ranges.has(client.address);
    return peer === UNIX_PEER ? proxies.overUnixSocket : peer === undefined && proxies.onPlatform;
  }

  /** Says once why requests are being refused for want of an address. */
  noticeUnknown(): void {
    const fix = `Behind a proxy on a Unix socket, set trustedProxies: ['unix']. Elsewhere set address, trustedProxies: ['platform'] or another key.`;
    this.warn('WEIRGATE_NO_ADDRESS', `A request has no client address, so rules that count by 'ip' refuse it. ${fix}`);
  }

  private parse(text: string): Client | undefined {
    if (text.length > LONGEST_HOP) return undefined;
    if (!text.includes(':')) {
      const address = parseAddress(text);
      return address === undefined ? undefined : { address, key: detach(text) };
    }
    let client = this.remembered.get(text);
    if (!client && (client = parseClient(text, this.ipv6Prefix))) {
      if (this.remembered.size === MAX_REMEMBERED) this.remembered.clear();
      this.remembered.set(detach(text), client);
    }
    return client;
  }

  private noticeProxy(request: Req, { address }: Client): void {
    const name = FORWARDING_HEADERS.find((header) => this.reader.header(request, header) !== undefined);
    if (name === undefined || !privateRanges.has(address)) return;
    const peer = formatAddress(address);
    const fix = `If that is your proxy, set trustedProxies: ['${peer}'] (or 'private'); until then all its clients count as one.`;
    this.warn('WEIRGATE_UNTRUSTED_PROXY', `${peer} sent the header ${name}, which is ignored. ${fix}`);
  }

  private warn(code: string, message: string): void {
    if (!this.hasWarned) process.emitWarning(message, { type: 'WeirgateWarning', code });
    this.hasWarned = true;
  }
}
