import type { Address, AddressRange } from './address.ts';
import { SegmentedMap } from './segmented-map.ts';

/** The ranges of IPv4 or of IPv6. */
interface Family<T> {
  /** By prefix length, and then by prefix. */
  readonly byLength: Map<number, SegmentedMap<number | string, T>>;
  /** A bit for each block of addresses that a range has touched. Most look-ups end here, after one read. */
  blocks: Int32Array | undefined;
}

const BLOCK_BITS = 21;

/** IPv6 prefixes are text because a Map hashes only the low bits of a bigint. */
function prefixOf(address: Address, bits: number): number | string {
  if (typeof address === 'number') return bits === 0 ? 0 : address >> (32 - bits);
  return (address >> BigInt(128 - bits)).toString(16);
}

/** An IPv4 block is a /21. An IPv6 block is a /32, named without its first bits, which hardly vary. */
function blockOf(address: Address): number {
  return typeof address === 'number' ? address >>> (32 - BLOCK_BITS) : Number(address >> 96n) % 2 ** BLOCK_BITS;
}

/** Values by address range. A look-up costs at most one probe for each prefix length, however many ranges there are. */
export class RangeMap<T = true> {
  size = 0;
  private readonly ipv4: Family<T> = { byLength: new Map(), blocks: undefined };
  private readonly ipv6: Family<T> = { byLength: new Map(), blocks: undefined };

  static of(ranges: readonly AddressRange[]): RangeMap {
    const map = new RangeMap();
    for (const range of ranges) map.set(range, true);
    return map;
  }

  set({ base, bits }: AddressRange, value: T): void {
    const family = typeof base === 'number' ? this.ipv4 : this.ipv6;
    const values = family.byLength.get(bits) ?? new SegmentedMap<number | string, T>();
    this.size -= values.size;
    family.byLength.set(bits, values.set(prefixOf(base, bits), value));
    this.size += values.size;

    const blocks = (family.blocks ??= new Int32Array(2 ** BLOCK_BITS / 32));
    const first = blockOf(base);
    const touched = 2 ** Math.max(0, (typeof base === 'number' ? BLOCK_BITS : 32) - bits);
    if (touched >= 32) blocks.fill(-1, first / 32, (first + touched) / 32);
    else blocks[first >>> 5] |= (2 ** touched - 1) << (first % 32);
  }

  delete({ base, bits }: AddressRange): void {
    const { byLength } = typeof base === 'number' ? this.ipv4 : this.ipv6;
    if (!byLength.get(bits)?.delete(prefixOf(base, bits))) return;
    this.size--;
    if (byLength.get(bits)!.size === 0) byLength.delete(bits);
  }

  /**
   * Of the values whose range holds `address`, the one that `prefer` ends up with; without `prefer`, any. Ranges with a
   * prefix longer than `maxBits` are passed over.
   */
  find(address: Address, prefer?: (kept: T | undefined, found: T) => T, maxBits = 128): T | undefined {
    const { byLength, blocks } = typeof address === 'number' ? this.ipv4 : this.ipv6;
    const block = blocks ? blockOf(address) : 0;
    if (!blocks || (blocks[block >>> 5] & (1 << (block % 32))) === 0) return undefined;
    let kept: T | undefined;
    for (const bits of byLength.keys()) {
      if (bits > maxBits) continue;
      const found = byLength.get(bits)!.get(prefixOf(address, bits));
      if (found === undefined) continue;
      if (!prefer) return found;
      kept = prefer(kept, found);
    }
    return kept;
  }
}
