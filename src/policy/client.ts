import { type Address, formatAddress, formatRange, parseAddress, parseRange, rangeAround } from '../common/address.ts';
import { upTo } from '../common/text.ts';
import { bitsFor, networkOf, type NetworkPrefix } from '../options/network.ts';

export interface Client {
  readonly address: Address;
  /** What is counted: an IPv4 address or an IPv6 prefix, in its one spelling. */
  readonly key: string;
}

/** No spelling of an address, with its zone and port, is longer. */
export const LONGEST_PEER = 100;

/** The first 96 bits of an IPv4 client behind NAT64 (RFC 6052). By prefix, all of them would be one client. */
const NAT64 = 0x64ff9bn << 64n;

function withoutPort(peer: string): string {
  if (peer.startsWith('[')) return upTo(peer.slice(1), ']');
  const groups = peer.split(':');
  // An IPv6 address has eight groups at most, so a ninth is its port.
  const hasPort = groups.length === 2 || (groups.length === 9 && !peer.includes('::'));
  return hasPort ? groups.slice(0, -1).join(':') : peer;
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
  return peer.length <= LONGEST_PEER && PEER.test(peer) ? parseClient(peer, ipv6Prefix) : undefined;
}

/** The key under which an address is counted, from an address or from that key itself. */
export function addressKey(text: string, ipv6Prefix: number): string | undefined {
  if (!text.includes('/')) return parseClient(text.trim(), ipv6Prefix)?.key;
  const range = parseRange(text.trim());
  return typeof range?.base === 'bigint' && range.bits === ipv6Prefix ? formatRange(range) : undefined;
}

/** The key under which a network is counted, from that key itself or from any address or range within it. */
export function networkKey(text: string, prefix: NetworkPrefix): string | undefined {
  const range = parseRange(text.includes('/') ? text.trim() : (addressKey(text, 128) ?? ''));
  return range && range.bits >= bitsFor(range.base, prefix) ? networkOf(range.base, prefix) : undefined;
}
