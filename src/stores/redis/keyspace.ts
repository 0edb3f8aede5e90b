import type { Check } from '../../engine/check.ts';
import type { Limit } from '../../engine/rule.ts';

// Everything here is part of the stored format.
const FORMAT = 1;

/**
 * On Cluster a script's keys must share a slot, so clients are spread over 16 shards, each with a hash tag whose slot
 * is the middle of its own sixteenth of the slots; more shards would leave batches too small to pay.
 * The lists and the statistics have a shard to themselves.
 */
export const TAGS = 'fJH dnJ bFE arf gKk eoi bWG acd fhL dLN bdA aPb fyN eMm buC hXY lists'.split(' ');
export const LIST_SHARD = 16;

export function slotOf(shard: number): number {
  return shard === LIST_SHARD ? 13_155 : shard * 1024 + 512;
}

/** Set in the result of `scan` if the key is not ASCII. */
const NOT_ASCII = 16;

/** The key's shard, from the top bits of its FNV-1a hash mixed once more. */
function scan(key: string): number {
  let hash = 0x811c9dc5 | 0;
  let bits = 0;
  for (let index = 0; index < key.length; index++) {
    const code = key.charCodeAt(index);
    hash = Math.imul(hash ^ code, 0x01000193);
    bits |= code;
  }
  return (Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) >>> 28) | (bits > 127 ? NOT_ASCII : 0);
}

export function shardOf(key: string): number {
  return scan(key) & ~NOT_ASCII;
}

/** The names of a store's keys: `prefix:format:{tag}:rest`. All are ASCII. */
export class Keyspace {
  /** The key that holds the entries of the lists, and their version. */
  readonly entries: string;
  /** The start of each counter's name, by limit and shard. */
  private readonly heads = new Map<string, string[]>();

  constructor(private readonly prefix: string) {
    this.entries = this.named(LIST_SHARD, 'entries');
  }

  named(shard: number, rest: string): string {
    return `${this.prefix}:${FORMAT}:{${TAGS[shard]}}:${rest}`;
  }

  /** `limit:key`, or `limit%escaped` for a key that is not ASCII. */
  counter({ limit, key }: Check): string {
    const shard = scan(key);
    if (shard < NOT_ASCII) return (this.heads.get(limit.id) ?? this.headsOf(limit))[shard] + key;
    return this.named(shard & ~NOT_ASCII, `${limit.id}%${encodeURIComponent(JSON.stringify(key).slice(1, -1))}`);
  }

  private headsOf({ id }: Limit): string[] {
    // Joined rather than added, which leaves a flat string that is quicker to copy.
    const heads = TAGS.map((_, shard) => [this.named(shard, id), ''].join(':'));
    this.heads.set(id, heads);
    return heads;
  }
}
