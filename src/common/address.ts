import ipaddr from 'ipaddr.js';
import { show, WeirgateError } from './errors.ts';

/** An IPv4 address as an unsigned number, or an IPv6 address as a bigint. A mapped IPv4 address is IPv4. */
export type Address = number | bigint;

/** The addresses that share the first `bits` bits of `base`, whose other bits are zero. */
export interface AddressRange {
  readonly base: Address;
  readonly bits: number;
}

const MAX_ADDRESS_LENGTH = 64;
const DOT = 46;
const ZERO = 48;

/** Turns the groups of an address into a bigint and back, far quicker than arithmetic on bigints does. */
const IPV6_BYTES = new DataView(new ArrayBuffer(16));

/** Dotted decimal only: programs disagree on whether `010` is octal. Read by hand, as every request passes here. */
function parseIPv4(text: string): number | undefined {
  let address = 0;
  let octet = -1;
  let dots = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === DOT && octet >= 0 && dots++ < 3) {
      address = address * 256 + octet;
      octet = -1;
    } else if (code >= ZERO && code <= ZERO + 9 && octet !== 0) {
      octet = Math.max(octet, 0) * 10 + code - ZERO;
      if (octet > 255) return undefined;
    } else {
      return undefined;
    }
  }
  return dots === 3 && octet >= 0 ? address * 256 + octet : undefined;
}

function parseIPv6(text: string): Address | undefined {
  const mapped = text.startsWith('::ffff:') ? parseIPv4(text.slice(7)) : undefined;
  if (mapped !== undefined) return mapped;
  if (text.length > MAX_ADDRESS_LENGTH || !/^[\da-f]{0,4}:[\da-f]{0,4}:/i.test(text)) return undefined;
  let parts: number[];
  try {
    ({ parts } = ipaddr.IPv6.parse(text));
  } catch {
    return undefined;
  }
  parts.forEach((part, index) => IPV6_BYTES.setUint16(2 * index, part));
  const address = (IPV6_BYTES.getBigUint64(0) << 64n) | IPV6_BYTES.getBigUint64(8);
  return address >> 32n === 0xffffn ? Number(address & 0xffffffffn) : address;
}

export function parseAddress(text: string): Address | undefined {
  return parseIPv4(text) ?? parseIPv6(text);
}

export function widthOf(address: Address): number {
  return typeof address === 'number' ? 32 : 128;
}

/** The range of `bits` bits that holds `address`. */
export function rangeAround(address: Address, bits: number): AddressRange {
  if (typeof address === 'number') return { base: address - (address % 2 ** (32 - bits)), bits };
  const hostBits = BigInt(128 - bits);
  return { base: (address >> hostBits) << hostBits, bits };
}

/** An address or a CIDR range; undefined if the text is neither. */
export function parseRange(text: string): AddressRange | undefined {
  const [host, length, surplus] = text.split('/', 3);
  const address = parseAddress(host);
  if (address === undefined || surplus !== undefined) return undefined;
  if (length === undefined) return { base: address, bits: widthOf(address) };
  const isMapped = typeof address === 'number' && host.includes(':');
  const bits = /^\d{1,3}$/.test(length) ? Number(length) - (isMapped ? 96 : 0) : -1;
  return bits >= 0 && bits <= widthOf(address) ? rangeAround(address, bits) : undefined;
}

const ADDRESS_START = /^\s*(\d+\.\d|[\da-f]{0,4}:[\da-f]{0,4}:)/i;

/** The range that a key spells, as `readRange` would read it. Most keys are ruled out without being split. */
export function rangeOfKey(key: string): AddressRange | undefined {
  return ADDRESS_START.test(key) ? parseRange(key.trim()) : undefined;
}

export function readRange(text: unknown): AddressRange {
  const range = typeof text === 'string' ? parseRange(text.trim()) : undefined;
  if (range) return range;
  const fix = `Write it like '192.0.2.1', '192.0.2.0/24' (at most /32) or '2001:db8::/32' (at most /128).`;
  throw new WeirgateError('INVALID_ADDRESS', `${show(text)} is not an address or a CIDR range. ${fix}`);
}

/** Whether a writer evidently meant an address or a range, well formed or not. */
export function looksLikeRange(text: string): boolean {
  const [host, length] = text.trim().split('/', 2);
  const ipv6 = /^[\da-f]*(:[\da-f.]*){2,}$/i.test(host) && (host.includes('::') || host.split(':').length >= 8);
  const ipv4 = /^\d+(\.(\d+|\*)){3,}$/.test(host) || (length !== undefined && /^\d+(\.\d+)+$/.test(host));
  return (ipv4 || ipv6) && /^[\s\d./+-]*$|^[a-z]{1,3}$/i.test(length ?? '');
}

export function formatAddress(address: Address): string {
  if (typeof address === 'number') {
    return `${address >>> 24}.${(address >>> 16) & 255}.${(address >>> 8) & 255}.${address & 255}`;
  }
  IPV6_BYTES.setBigUint64(0, address >> 64n);
  IPV6_BYTES.setBigUint64(8, address);
  const parts = [0, 2, 4, 6, 8, 10, 12, 14].map((at) => IPV6_BYTES.getUint16(at));
  return new ipaddr.IPv6(parts).toRFC5952String();
}

/** The one spelling of a range; a single address has no length. */
export function formatRange({ base, bits }: AddressRange): string {
  return bits === widthOf(base) ? formatAddress(base) : `${formatAddress(base)}/${bits}`;
}

/** For a stored key whose kind is not stored with it. IPv6 is counted by prefix, but IPv4 never by range. */
export function kindOfText(key: string): 'address' | 'key' {
  const range = parseRange(key);
  return range && (typeof range.base === 'bigint' || range.bits === 32) ? 'address' : 'key';
}
