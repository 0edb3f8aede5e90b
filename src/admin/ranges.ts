import { type AddressRange, rangeAround } from '../common/address.ts';

/** Whether every address of `inner` is in `outer`. */
export function holds(outer: AddressRange, inner: AddressRange): boolean {
  const isNarrower = typeof outer.base === typeof inner.base && outer.bits <= inner.bits;
  return isNarrower && rangeAround(inner.base, outer.bits).base === outer.base;
}
