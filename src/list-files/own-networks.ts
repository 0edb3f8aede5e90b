import { type AddressRange, readRange } from '../common/address.ts';
import { RangeMap } from '../common/range-map.ts';
import { rangesOf } from '../options/addresses.ts';
import { SpanIndex, spanOf } from './spans.ts';

/** With `private` go "this network" and the shared address space, in which clouds and VPNs put their own hosts. */
export const PRIVATE_RANGES = [...rangesOf('private'), ...['0.0.0.0/8', '100.64.0.0/10', '::'].map(readRange)];

function overlapTest(ranges: readonly AddressRange[]): (range: AddressRange) => boolean {
  const [around, inside] = [RangeMap.of(ranges), new SpanIndex(ranges.map(spanOf))];
  return (range) => around.find(range.base) !== undefined || inside.startingIn(spanOf(range)).length > 0;
}

/**
 * Somebody else's list must not shut out the operator's own traffic. Returns a function that names what of the
 * operator's own a ban on `ranges` would reach, if anything.
 */
export function ownNetworks(proxies: readonly AddressRange[]): (ranges: readonly AddressRange[]) => string | undefined {
  const [isPrivate, isProxy] = [overlapTest(PRIVATE_RANGES), overlapTest(proxies)];
  return (ranges) => {
    if (ranges.some(isPrivate)) return 'a private or loopback network';
    return ranges.some(isProxy) ? 'a trusted proxy' : undefined;
  };
}
