import { type AddressRange, readRange } from '../common/address.ts';
import { PRIVATE_RANGES } from './own-networks.ts';
import { SpanIndex, spanOf } from './spans.ts';

/** No client has these addresses, and lists of bogons hold them all: multicast, reserved, and IPv6 outside 2000::/3. */
const UNUSED = [...PRIVATE_RANGES, ...['224.0.0.0/3', '::/3', '4000::/2', '8000::/1'].map(readRange)].map(spanOf);

/** The registries give out IPv6 from about eight blocks of /12, which together are as large as a /9. */
const FAMILIES = [
  { all: spanOf(readRange('0.0.0.0/0')), size: 2 ** 32 },
  { all: spanOf(readRange('::/0')), size: 2 ** (128 - 9) },
];

/** The part of public IPv4 or of public IPv6, whichever is greater, that the ranges cover. From 0 to 1. */
export function internetShare(ranges: readonly AddressRange[]): number {
  const inUse = ranges
    .map(spanOf)
    .filter(
      ({ first, last }) =>
        !UNUSED.some((unused) => typeof unused.first === typeof first && unused.first <= first && last <= unused.last),
    );
  const index = new SpanIndex(inUse);
  const shares = FAMILIES.map(({ all, size }) => {
    let [covered, next] = [0n, 0n];
    for (const span of index.startingIn(all)) {
      const [first, end] = [BigInt(span.first), BigInt(span.last) + 1n];
      if (end <= next) continue;
      covered += end - (first > next ? first : next);
      next = end;
    }
    return Number(covered) / size;
  });
  return Math.min(1, Math.max(...shares));
}
