import type { Address, Range } from './address.ts';

/** The ranges of one length, by their leading bits. */
interface Level<T> {
  readonly bits: number;
  readonly values: Map<number | string, T>;
}

/** IPv6 prefixes are text because a Map hashes only the low bits of a bigint. */
function prefixOf(address: Address, bits: number): number | string {
  if (typeof address === 'number') return bits === 0 ? 0 : address >> (32 - bits);
  return (address >> BigInt(128 - bits)).toString(16);
}

/** Values by address range. A look-up costs one probe per distinct prefix length, however many ranges there are. */
export class RangeMap<T> {
  size = 0;
  private readonly ipv4: Level<T>[] = [];
  private readonly ipv6: Level<T>[] = [];

  set({ base, bits }: Range, value: T): void {
    const levels = this.levelsOf(base);
    let level = levels.find((candidate) => candidate.bits === bits);
    if (!level) levels.push((level = { bits, values: new Map() }));
    if (!level.values.has(prefixOf(base, bits))) this.size++;
    level.values.set(prefixOf(base, bits), value);
  }

  delete({ base, bits }: Range): void {
    const levels = this.levelsOf(base);
    const index = levels.findIndex((level) => level.bits === bits);
    if (index < 0 || !levels[index].values.delete(prefixOf(base, bits))) return;
    this.size--;
    if (levels[index].values.size === 0) levels.splice(index, 1);
  }

  has(address: Address): boolean {
    return this.levelsOf(address).some(({ bits, values }) => values.has(prefixOf(address, bits)));
  }

  /** Of `initial` and the values whose range holds `address`, the one that `prefer` ends up with. */
  best(address: Address, initial: T | undefined, prefer: (kept: T | undefined, found: T) => T): T | undefined {
    let kept = initial;
    for (const { bits, values } of this.levelsOf(address)) {
      const found = values.get(prefixOf(address, bits));
      if (found !== undefined) kept = prefer(kept, found);
    }
    return kept;
  }

  private levelsOf(address: Address): Level<T>[] {
    return typeof address === 'number' ? this.ipv4 : this.ipv6;
  }
}
