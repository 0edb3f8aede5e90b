import fc from 'fast-check';
import { expect, it } from 'vitest';
import { type Address, rangeAround, widthOf } from '../../src/common/address.ts';
import { RangeMap } from '../../src/common/range-map.ts';

/** Few distinct bits, so that ranges often overlap. */
const address = fc.tuple(fc.boolean(), fc.array(fc.nat(127), { maxLength: 3 })).map(([isIpv4, bits]): Address => {
  const value = bits.reduce((sum, bit) => sum | (1n << BigInt(bit % (isIpv4 ? 32 : 128))), 0n);
  return isIpv4 ? Number(value) : value;
});
const range = fc.tuple(address, fc.nat(128)).map(([base, bits]) => rangeAround(base, bits % (widthOf(base) + 1)));

it('finds exactly the ranges that hold an address', () => {
  const property = fc.property(fc.array(fc.tuple(range, fc.boolean())), fc.array(address), (changes, addresses) => {
    const [map, kept] = [new RangeMap<string>(), new Map<string, (typeof changes)[0][0]>()];
    for (const [each, isSet] of changes) {
      const name = `${typeof each.base} ${each.base}/${each.bits}`;
      if (isSet) map.set(kept.set(name, each).get(name)!, name);
      else if (kept.delete(name)) map.delete(each);
    }
    for (const one of [...addresses, ...changes.map(([{ base }]) => base)]) {
      const found: string[] = [];
      map.find(one, (_, name) => (found.push(name), name));
      const holding = [...kept].filter(
        ([, { base, bits }]) => typeof base === typeof one && rangeAround(one, bits).base === base,
      );
      expect(found.sort()).toEqual(holding.map(([name]) => name).sort());
    }
    expect(map.size).toBe(kept.size);
  });
  fc.assert(property, { seed: 20_270_102, numRuns: 300 });
});
