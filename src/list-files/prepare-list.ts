// Turns a list file into the rows that are stored, packed so that they pass from a thread at no cost.
import { type AddressRange, formatAddress, formatRange, readRange } from '../common/address.ts';
import { SLICE_ENTRIES } from '../engine/lists/revise.ts';
import { MAX_DURATION_MS } from '../options/duration.ts';
import { addressKey } from '../policy/client.ts';
import { type AddressEntry, describePlace, type ListName, type Skipped } from './findings.ts';
import { internetShare } from './internet-share.ts';
import { ownNetworks } from './own-networks.ts';
import { readList } from './read-list.ts';
import { spanOf } from './spans.ts';

const KEYS_NAMED = 5;
const SKIPS_NAMED = 20;

export interface ListFile {
  /** Bytes are UTF-8. */
  readonly content: string | Uint8Array;
  readonly list: ListName;
  /** The ban of a single IPv6 address holds its whole prefix. */
  readonly ipv6Prefix: number;
  /** If given, no ban reaches these or a private network. */
  readonly sparedProxies: readonly AddressRange[] | undefined;
}

export type Row = [kind: 'address' | 'key', subject: string, reason: string | null, forMs: number | null];

export interface PreparedList {
  /** For `unpack`. Of repeats the first is kept. */
  readonly slices: Uint8Array<ArrayBuffer>[];
  readonly addresses: number;
  readonly keys: number;
  readonly firstKeys: { key: string; line: number }[];
  readonly skipped: number;
  /** How many of the skipped entries would reach a private network or a proxy. */
  readonly spared: number;
  readonly firstSkipped: string[];
  /** The part of the public internet that the file names, spared entries too, from 0 to 1. */
  readonly share: number;
  /** The same without the spared entries. */
  readonly listedShare: number;
}

export function unpack(slice: Uint8Array): Row[] {
  return JSON.parse(new TextDecoder().decode(slice)) as Row[];
}

class RowPacker {
  private readonly slices: PreparedList['slices'] = [];
  private rows: Row[] = [];

  add(row: Row): void {
    if (this.rows.push(row) === SLICE_ENTRIES) this.flush();
  }

  flush(): PreparedList['slices'] {
    if (this.rows.length > 0) this.slices.push(new TextEncoder().encode(JSON.stringify(this.rows)));
    this.rows = [];
    return this.slices;
  }
}

function describeRanges(ranges: readonly AddressRange[]): string {
  if (ranges.length === 1) return formatRange(ranges[0]);
  return `${formatAddress(ranges[0].base)}-${formatAddress(spanOf(ranges.at(-1)!).last)}`;
}

/** Lists write "for good" as a duration of many years. */
function ownDuration({ forMs }: AddressEntry): number | null {
  return forMs !== undefined && forMs <= MAX_DURATION_MS ? forMs : null;
}

function storedRanges({ ranges, isOneAddress }: AddressEntry, { list, ipv6Prefix }: ListFile): readonly AddressRange[] {
  if (list !== 'ban' || !isOneAddress || typeof ranges[0]?.base !== 'bigint') return ranges;
  return [readRange(addressKey(formatRange(ranges[0]), ipv6Prefix))];
}

function shareOf(entries: readonly AddressEntry[]): number {
  return internetShare(entries.flatMap(({ ranges }) => ranges));
}

/** Whether the value is new to the set. */
function addsTo(set: Set<string>, value: string): boolean {
  return set.size < set.add(value).size;
}

/** Throws as `readList` does. It takes seconds for a large file, so call it through `prepareInThread`. */
export function prepareList(file: ListFile): PreparedList {
  const { content, list, sparedProxies } = file;
  const { entries, skipped } = readList(typeof content === 'string' ? content : Buffer.from(content).toString(), list);
  const ownNetworkIn = list === 'ban' && sparedProxies ? ownNetworks(sparedProxies) : undefined;
  const packer = new RowPacker();
  const [subjects, keys, widened] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const firstKeys: PreparedList['firstKeys'] = [];
  const spared: Skipped[] = [];
  const sparedEntries = new Set<AddressEntry>();
  let addresses = 0;

  for (const entry of entries) {
    if (entry.kind === 'key') {
      if (!addsTo(keys, entry.key)) continue;
      if (firstKeys.length < KEYS_NAMED) firstKeys.push({ key: entry.key, line: entry.line });
      packer.add(['key', entry.key, entry.reason ?? null, null]);
      continue;
    }
    const stored = storedRanges(entry, file);
    const own = ownNetworkIn?.(stored);
    if (own) {
      spared.push({ place: entry.place, cause: `${describeRanges(entry.ranges)} would ban ${own}` });
      sparedEntries.add(entry);
      continue;
    }
    for (const subject of stored.map(formatRange)) {
      const isNew = addsTo(subjects, subject);
      if (isNew) packer.add(['address', subject, entry.reason ?? null, ownDuration(entry)]);
      // Addresses in one IPv6 prefix are stored once, and counted as the file has them.
      if (stored === entry.ranges ? isNew : addsTo(widened, formatRange(entry.ranges[0]))) addresses++;
    }
  }

  const firstSkipped = [...spared.slice(0, SKIPS_NAMED), ...skipped.slice(0, SKIPS_NAMED)].slice(0, SKIPS_NAMED);
  const wide = entries.filter((entry): entry is AddressEntry => entry.kind === 'address' && !entry.isOneAddress);
  const listed = wide.filter((entry) => !sparedEntries.has(entry));
  const share = shareOf(wide);
  return {
    slices: packer.flush(),
    addresses,
    keys: keys.size,
    firstKeys,
    skipped: spared.length + skipped.length,
    spared: spared.length,
    firstSkipped: firstSkipped.map(({ place, cause }) => `${describePlace(place)}: ${cause}`),
    share,
    listedShare: listed.length === wide.length ? share : shareOf(listed),
  };
}
