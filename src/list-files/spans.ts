import { type Address, type AddressRange, widthOf } from '../common/address.ts';

/** The addresses from `first` to `last`, both included and of one family. Unlike a CIDR range it may start anywhere. */
export interface Span {
  readonly first: Address;
  readonly last: Address;
}

function inFamilyOf(model: Address, value: bigint): Address {
  return typeof model === 'number' ? Number(value) : value;
}

function bitLength(value: bigint): number {
  return value.toString(2).length;
}

export function spanOf({ base, bits }: AddressRange): Span {
  const last = typeof base === 'number' ? base + 2 ** (32 - bits) - 1 : base + (1n << BigInt(128 - bits)) - 1n;
  return { first: base, last };
}

export function isSameSpan(a: Span, b: Span): boolean {
  return a.first === b.first && a.last === b.last;
}

/** The fewest CIDR ranges that hold exactly the span. */
export function rangesIn({ first, last }: Span): AddressRange[] {
  const width = widthOf(first);
  if (first === last) return [{ base: first, bits: width }];
  const ranges: AddressRange[] = [];
  for (let start = BigInt(first), end = BigInt(last) + 1n; start < end;) {
    const trailingZeros = start === 0n ? width : bitLength(start & -start) - 1;
    const hostBits = Math.min(trailingZeros, bitLength(end - start) - 1);
    ranges.push({ base: inFamilyOf(first, start), bits: width - hostBits });
    start += 1n << BigInt(hostBits);
  }
  return ranges;
}

/** What is left of `span` without `holes`, which lie inside it and are sorted by their first address. */
export function subtract(span: Span, holes: readonly Span[]): Span[] {
  const parts: Span[] = [];
  let start = BigInt(span.first);
  const keepUpTo = (last: bigint): void => {
    if (start <= last) parts.push({ first: inFamilyOf(span.first, start), last: inFamilyOf(span.first, last) });
  };
  for (const hole of holes) {
    keepUpTo(BigInt(hole.first) - 1n);
    if (hole.last >= start) start = BigInt(hole.last) + 1n;
  }
  keepUpTo(BigInt(span.last));
  return parts;
}

/** Spans sorted for binary search. */
export class SpanIndex {
  private readonly ipv4: Span[];
  private readonly ipv6: Span[];

  constructor(spans: readonly Span[]) {
    const sorted = spans.toSorted((a, b) => (a.first < b.first ? -1 : Number(a.first > b.first)));
    this.ipv4 = sorted.filter(({ first }) => typeof first === 'number');
    this.ipv6 = sorted.filter(({ first }) => typeof first === 'bigint');
  }

  /** Those whose first address is in `span`, in order. */
  startingIn({ first, last }: Span): Span[] {
    const spans = typeof first === 'number' ? this.ipv4 : this.ipv6;
    let start = 0;
    for (let high = spans.length; start < high;) {
      const middle = (start + high) >>> 1;
      if (spans[middle].first < first) start = middle + 1;
      else high = middle;
    }
    let end = start;
    while (end < spans.length && spans[end].first <= last) end++;
    return spans.slice(start, end);
  }
}
