// The ways in which lists write one address or range.
import { type Address, looksLikeRange, parseAddress, parseRange, rangeAround, widthOf } from '../common/address.ts';
import { type Span, spanOf } from './spans.ts';

/** Two IPv6 addresses and a dash fit in this. */
const MAX_NOTATION_LENGTH = 100;

/** Every octet has three digits, as in DShield's older files. Any other leading zero might mean octal. */
const FIXED_WIDTH = /^\d{3}\.\d{3}\.\d{3}\.\d{3}$/;
const SPACED_JOINER = /^([\da-f]*[.:][\da-f.:]+)\s*([-–—/])\s*(?=\d|[\da-f]*:)/i;
/** Four numbers that are not the start of a host name, or an IPv6 address in brackets. */
const ADDRESS_START = /^(?:\d{1,3}(?:\.\d{1,3}){3}(?!\d|[.-][a-z])|\[[\da-f]*:[\da-f]*:)/i;

/** CrowdSec writes the scope before the value, as in `Range:192.0.2.0/24`. */
export const SCOPE_PREFIX = /^(?:ip|range):/i;

function readAddress(text: string): Address | undefined {
  return parseAddress(FIXED_WIDTH.test(text) ? text.split('.').map(Number).join('.') : text);
}

/** The prefix length that `24`, `/24` or `255.255.255.0` stands for. */
export function prefixLength(text: string): number | undefined {
  if (/^\/?\d{1,3}$/.test(text)) return Number(text.replace('/', ''));
  const mask = text.startsWith('255.') ? readAddress(text) : undefined;
  if (typeof mask !== 'number') return undefined;
  const bits = Math.clz32(~mask);
  return rangeAround(mask, bits).base === mask ? bits : undefined;
}

/** The network of `address` under a prefix length or a netmask. */
export function networkOf(address: Address, mask: string): Span | undefined {
  const bits = prefixLength(mask);
  const fits = bits !== undefined && bits <= widthOf(address) && (typeof address === 'number' || !mask.includes('.'));
  return fits ? spanOf(rangeAround(address, bits)) : undefined;
}

export function spanBetween(first: Address | undefined, last: Address | undefined): Span | undefined {
  if (first === undefined || last === undefined) return undefined;
  return typeof first === typeof last && first <= last ? { first, last } : undefined;
}

/** Takes the spaces out of a leading `192.0.2.1 - 192.0.2.9` or `192.0.2.0 / 24`, so that it is one word. */
export function joinRange(text: string): string {
  return text.replace(SPACED_JOINER, '$1$2');
}

/** Reads an address, a CIDR range, `address/netmask` or `first-last`. */
export function parseSpan(text: string): Span | undefined {
  if (text.length > MAX_NOTATION_LENGTH || !/^[\da-f]*[.:]/i.test(text)) return undefined;
  const range = parseRange(text);
  if (range) return spanOf(range);
  const [start, joiner, end, surplus] = joinRange(text).split(/([-–—/])/, 4);
  const first = readAddress(start);
  if (first === undefined || surplus !== undefined) return undefined;
  if (joiner === undefined) return { first, last: first };
  return joiner === '/' ? networkOf(first, end) : spanBetween(first, readAddress(end));
}

/** Whether a field was evidently meant as an address, well formed or not. A date or a time of day is not. */
export function resemblesAddress(text: string): boolean {
  const start = text.slice(0, MAX_NOTATION_LENGTH);
  return /^[[\da-f]*[.:]/i.test(start) && (ADDRESS_START.test(start) || looksLikeRange(start));
}
