import { type Range, readRange, widthOf } from '../core/address.ts';
import { WeirgateError } from '../core/errors.ts';
import { AddressSet } from './address-set.ts';
import { readEach } from './fields.ts';
import { PLATFORM, UNIX_PEER } from './reader.ts';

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

function rangesOf(entry: unknown): Range[] {
  return (NAMED_RANGES.get(entry) ?? [entry]).map(readRange);
}

export const privateRanges = new AddressSet(rangesOf('private'));

export function readAddressList(field: string, list: unknown): AddressSet {
  return new AddressSet(readEach(field, list, rangesOf).flat());
}

export interface Proxies {
  readonly ranges: AddressSet;
  readonly overUnixSocket: boolean;
  readonly onPlatform: boolean;
}

/** No fleet of proxies comes near these shares of all addresses. Nearly all of IPv6 in use lies in 1/32 of it. */
const WIDEST_SHARE = { 32: 1 / 4, 128: 1 / 64 };

function trustsEveryone(): WeirgateError {
  const fix = `List the addresses or ranges of your own proxies, or use 'private'.`;
  return new WeirgateError('INVALID_OPTION', `this would let any client choose its own address. ${fix}`, [
    'trustedProxies',
  ]);
}

/** Undefined if no proxy is trusted. */
export function readProxies(list: unknown): Proxies | undefined {
  const entries = [list ?? []].flat();
  if (entries.length === 0) return undefined;
  if (entries.some((entry) => entry === true || entry === '*' || entry === 'all')) throw trustsEveryone();
  const ranges = readEach('trustedProxies', list, (entry) =>
    entry === UNIX_PEER || entry === PLATFORM ? [] : rangesOf(entry),
  ).flat();
  for (const [width, widest] of Object.entries(WIDEST_SHARE)) {
    const family = ranges.filter(({ base }) => widthOf(base) === Number(width));
    const shares = new Map(family.map(({ base, bits }) => [`${base}/${bits}`, 2 ** -bits]));
    if ([...shares.values()].reduce((sum, share) => sum + share, 0) >= widest) throw trustsEveryone();
  }
  return {
    ranges: new AddressSet(ranges),
    overUnixSocket: entries.some((entry) => entry === UNIX_PEER || NAMED_RANGES.has(entry)),
    onPlatform: entries.includes(PLATFORM),
  };
}
