import * as s from './schema.ts';
import { type AddressRange, readRange, widthOf } from '../common/address.ts';
import { invalidOption, type WeirgateError } from '../common/errors.ts';

/** The peer of a request that came over a Unix socket. */
export const UNIX_PEER = 'unix';

/** Stands in `trustedProxies` for whatever is in front of a runtime that does not tell its peer. */
const PLATFORM = 'platform';

const LOOPBACK = ['127.0.0.0/8', '::1'];
const PRIVATE = [
  ...LOOPBACK,
  '10.0.0.0/8',
  '172.16.0.0/12',
  '192.168.0.0/16',
  '169.254.0.0/16',
  'fc00::/7',
  'fe80::/10',
];
const NAMED_RANGES = new Map<unknown, string[]>([
  ['loopback', LOOPBACK],
  ['private', PRIVATE],
]);

export function rangesOf(entry: unknown): AddressRange[] {
  return (NAMED_RANGES.get(entry) ?? [entry]).map(readRange);
}

export const addressListSchema = s.converted(s.oneOrList(s.parsed(rangesOf), s.COMMAS), (ranges) => ranges.flat());

export interface Proxies {
  readonly ranges: readonly AddressRange[];
  readonly overUnixSocket: boolean;
  readonly onPlatform: boolean;
}

/** No fleet of proxies comes near these shares of all addresses. Nearly all of IPv6 in use lies in 1/32 of it. */
const WIDEST_SHARE = { 32: 1 / 4, 128: 1 / 64 };

function trustsEveryone(): WeirgateError {
  const fix = `List the addresses or ranges of your own proxies, or use 'private'.`;
  return invalidOption(`this would let any client choose its own address. ${fix}`);
}

function readProxy(entry: unknown): { entry: unknown; ranges: AddressRange[] } {
  if (entry === true || entry === 'true' || entry === '*' || entry === 'all') throw trustsEveryone();
  return { entry, ranges: entry === UNIX_PEER || entry === PLATFORM ? [] : rangesOf(entry) };
}

/** Gives undefined if no proxy is trusted. */
export const proxiesSchema = s.converted(s.oneOrList(s.parsed(readProxy), s.COMMAS), (proxies): Proxies | undefined => {
  if (proxies.length === 0) return undefined;
  const ranges = proxies.flatMap((proxy) => proxy.ranges);
  for (const [width, widest] of Object.entries(WIDEST_SHARE)) {
    const family = ranges.filter(({ base }) => widthOf(base) === Number(width));
    const shares = new Map(family.map(({ base, bits }) => [`${base}/${bits}`, 2 ** -bits]));
    if ([...shares.values()].reduce((sum, share) => sum + share, 0) >= widest) throw trustsEveryone();
  }
  return {
    ranges,
    overUnixSocket: proxies.some(({ entry }) => entry === UNIX_PEER || NAMED_RANGES.has(entry)),
    onPlatform: proxies.some(({ entry }) => entry === PLATFORM),
  };
});
