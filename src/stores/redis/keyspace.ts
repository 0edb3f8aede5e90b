import type { Check } from '../../core/check.ts';
import type { Limit } from '../../core/rule.ts';

// Everything here is part of the stored format.
const FORMAT = 1;

/**
 * On Cluster a script's keys must share a slot, so clients are dealt into 16 lanes, each with a hash tag whose slot
 * is the middle of its own sixteenth of the slots; more lanes would leave batches too small to pay.
 * The lists and the statistics have a lane to themselves.
 */
export const TAGS = 'fJH dnJ bFE arf gKk eoi bWG acd fhL dLN bdA aPb fyN eMm buC hXY lists'.split(' ');
export const LIST_LANE = 16;

export function slotOf(lane: number): number {
  return lane === LIST_LANE ? 13_155 : lane * 1024 + 512;
}

/** Set in the result of `scan` if the key is not ASCII. */
const NOT_ASCII = 16;

/** The key's lane, from the top bits of its FNV-1a hash mixed once more. */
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

export function laneOf({ key }: Check): number {
  return scan(key) & ~NOT_ASCII;
}

/** The names of a store's keys: `prefix:format:{tag}:rest`. All are ASCII. */
export class Keyspace {
  private readonly prefix: string;
  /** The start of each counter's name, by limit and lane. */
  private readonly heads: string[][] = [];

  constructor(prefix: string) {
    this.prefix = prefix;
  }

  named(lane: number, rest: string): string {
    return `${this.prefix}:${FORMAT}:{${TAGS[lane]}}:${rest}`;
  }

  /** `limit:key`, or `limit%escaped` for a key that is not ASCII. */
  counter({ limit, key }: Check): string {
    const lane = scan(key);
    if (lane < NOT_ASCII) return (this.heads[limit.index] ?? this.headsOf(limit))[lane] + key;
    return this.named(lane & ~NOT_ASCII, `${limit.id}%${encodeURIComponent(JSON.stringify(key).slice(1, -1))}`);
  }

  private headsOf({ id, index }: Limit): string[] {
    // Joined rather than added, which leaves a flat string that is quicker to copy.
    return (this.heads[index] = TAGS.map((_, lane) => [this.named(lane, id), ''].join(':')));
  }
}
