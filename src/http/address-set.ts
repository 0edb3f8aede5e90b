import { type Address, type Range, widthOf } from '../core/address.ts';

function endOf({ base, bits }: Range): Address {
  return typeof base === 'number' ? base + 2 ** (32 - bits) : base + (1n << BigInt(128 - bits));
}

/** Where the union of the ranges starts and stops, by turns and in order. */
function edgesOf(ranges: readonly Range[], width: number): Address[] {
  const edges: Address[] = [];
  const family = ranges.filter(({ base }) => widthOf(base) === width);
  for (const range of family.sort((a, b) => (a.base < b.base ? -1 : 1))) {
    const end = endOf(range);
    if (edges.length === 0 || range.base > edges.at(-1)!) edges.push(range.base, end);
    else if (end > edges.at(-1)!) edges[edges.length - 1] = end;
  }
  return edges;
}

/** How many edges are at or below the address, given that it is from `low` to `high`. */
function rankOf(edges: ArrayLike<Address>, address: Address, low: number, high: number): number {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (edges[middle] <= address) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A fixed set of addresses. An IPv4 look-up touches memory in about two places, however many ranges there are. */
export class AddressSet {
  private readonly isEmpty: boolean;
  private readonly ipv4: Float64Array;
  private readonly ipv6: readonly Address[];
  /** IPv4 is cut into blocks of `blockSize` addresses, and this has the rank at the start of each. */
  private readonly ranks: Uint32Array;
  private readonly blockSize: number;

  constructor(ranges: readonly Range[]) {
    const ipv4 = (this.ipv4 = Float64Array.from(edgesOf(ranges, 32) as number[]));
    const blocks = 2 ** Math.ceil(Math.log2(ipv4.length / 16 + 1));
    this.isEmpty = ranges.length === 0;
    this.ipv6 = edgesOf(ranges, 128);
    this.blockSize = 2 ** 32 / blocks;
    this.ranks = Uint32Array.from({ length: blocks + 1 }, (_, at) => rankOf(ipv4, at * this.blockSize, 0, ipv4.length));
  }

  has(address: Address): boolean {
    if (this.isEmpty) return false;
    if (typeof address !== 'number') return rankOf(this.ipv6, address, 0, this.ipv6.length) % 2 === 1;
    const block = Math.floor(address / this.blockSize);
    return rankOf(this.ipv4, address, this.ranks[block], this.ranks[block + 1]) % 2 === 1;
  }
}
