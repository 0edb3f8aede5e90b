import type { Address, AddressRange } from './address.ts';

/** The ranges of one prefix length, by their leading bits. */
interface Level<T> {
  readonly bits: number;
  readonly values: Map<number | string, T>;
}

/** The ranges of IPv4 or of IPv6. */
interface Family<T> {
  readonly levels: Level<T>[];
  /** For each block of addresses, a bit for every prefix length that a range in that block has had. */
  lengthsByBlock: Int32Array | undefined;
}

/** IPv6 prefixes are text because a Map hashes only the low bits of a bigint. */
function prefixOf(address: Address, bits: number): number | string {
  if (typeof address === 'number') return bits === 0 ? 0 : address >> (32 - bits);
  return (address >> BigInt(128 - bits)).toString(16);
}

/** A block is named by the 16 bits that end at this prefix length. The first 16 bits of IPv6 vary too little. */
function blockLength(address: Address): number {
  return typeof address === 'number' ? 16 : 32;
}

function blockOf(address: Address): number {
  return typeof address === 'number' ? address >>> 16 : Number((address >> 96n) & 0xffffn);
}

/** Values by address range. A look-up probes only the prefix lengths that occur near the address. */
export class RangeMap<T = true> {
  size = 0;
  private readonly ipv4: Family<T> = { levels: [], lengthsByBlock: undefined };
  private readonly ipv6: Family<T> = { levels: [], lengthsByBlock: undefined };

  static of(ranges: readonly AddressRange[]): RangeMap {
    const map = new RangeMap();
    for (const range of ranges) map.set(range, true);
    return map;
  }

  set({ base, bits }: AddressRange, value: T): void {
    const family = typeof base === 'number' ? this.ipv4 : this.ipv6;
    let level = family.levels.find((candidate) => candidate.bits === bits);
    if (!level) family.levels.push((level = { bits, values: new Map() }));
    this.size -= level.values.size;
    this.size += level.values.set(prefixOf(base, bits), value).size;
    if (bits >= blockLength(base))
      (family.lengthsByBlock ??= new Int32Array(2 ** 16))[blockOf(base)] |= 1 << (bits % 32);
  }

  delete({ base, bits }: AddressRange): void {
    const { levels } = typeof base === 'number' ? this.ipv4 : this.ipv6;
    const index = levels.findIndex((level) => level.bits === bits);
    if (index < 0 || !levels[index].values.delete(prefixOf(base, bits))) return;
    this.size--;
    if (levels[index].values.size === 0) levels.splice(index, 1);
  }

  /** Of the values whose range holds `address`, the one that `prefer` ends up with; without `prefer`, any. */
  find(address: Address, prefer?: (kept: T | undefined, found: T) => T): T | undefined {
    const { levels, lengthsByBlock } = typeof address === 'number' ? this.ipv4 : this.ipv6;
    const lengths = lengthsByBlock ? lengthsByBlock[blockOf(address)] : 0;
    let kept: T | undefined;
    for (const { bits, values } of levels) {
      if (bits >= blockLength(address) && (lengths & (1 << (bits % 32))) === 0) continue;
      const found = values.get(prefixOf(address, bits));
      if (found === undefined) continue;
      if (!prefer) return found;
      kept = prefer(kept, found);
    }
    return kept;
  }
}
