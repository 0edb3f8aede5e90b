import { type Address, formatRange, rangeAround } from '../common/address.ts';
import * as s from './schema.ts';

/** How many leading bits the addresses of one network share. */
export interface NetworkPrefix {
  readonly ipv4: number;
  readonly ipv6: number;
}

export const DEFAULT_NETWORK_PREFIX: NetworkPrefix = { ipv4: 24, ipv6: 48 };

export const networkPrefixSchema = s.objectOf({
  ipv4: s.withDefault('The bits of an IPv4 network.', s.integer(8, 32), DEFAULT_NETWORK_PREFIX.ipv4),
  ipv6: s.withDefault('The bits of an IPv6 network.', s.integer(16, 128), DEFAULT_NETWORK_PREFIX.ipv6),
});

export function bitsFor(address: Address, { ipv4, ipv6 }: NetworkPrefix): number {
  return typeof address === 'number' ? ipv4 : ipv6;
}

/** The network of an address, such as `192.0.2.0/24`. */
export function networkOf(address: Address, prefix: NetworkPrefix): string {
  return formatRange(rangeAround(address, bitsFor(address, prefix)));
}
