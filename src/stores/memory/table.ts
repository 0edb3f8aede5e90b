import { type Algorithm, type Counters, EXPIRES, REFUSED_UNTIL, USED } from '../../algorithms/algorithm.ts';
import { algorithms } from '../../algorithms/index.ts';
import { KeyIndex, NO_SLOT } from '../../common/key-index.ts';
import { detach } from '../../common/text.ts';
import type { Limit } from '../../engine/rule.ts';

/** The one note of a counter in a table that tracks its changes. */
export const CHANGED = 1;

const FIRST_SLOTS = 64;

/** Eviction goes by a sample of this many counters, and spares all that are worth more than the fourth least. */
const SAMPLE = 64;
const SAMPLE_RANK = 3;

/**
 * The counters of one limit, in one typed array with no object or timer per key. `NO_SLOT` is never written to, so a key
 * that has no counter reads as unused.
 */
export class CounterTable implements Counters {
  cells: Float64Array;
  extras: unknown[] = [undefined];
  /** `noteWidth` more numbers for each counter, which are its owner's to use. */
  notes: Float64Array;
  slots = new KeyIndex();
  readonly algorithm: Algorithm;
  /** Whether any counter is marked as changed. */
  hasChanges = false;
  private readonly width: number;
  /** The last slot that `nextSlot` gave, and the one at which its round ends. */
  private cursor = NO_SLOT;
  private roundEnd = NO_SLOT;
  /** No counter seen in the last round of sweeping expires before this. */
  private sweepFrom = 0;
  private soonestExpiry = Infinity;
  private samples = 0;

  constructor(
    public limit: Limit,
    private readonly noteWidth: number,
    private readonly onDelete: (table: CounterTable, key: string) => void,
  ) {
    this.algorithm = algorithms[limit.algorithm];
    this.width = this.algorithm.width;
    this.cells = new Float64Array(FIRST_SLOTS * this.width);
    this.notes = new Float64Array(FIRST_SLOTS * noteWidth);
  }

  /** Whether most of its memory is unused. */
  get isSparse(): boolean {
    return this.slots.keys.length > 4 * this.slots.size + FIRST_SLOTS + 1;
  }

  insert(key: string): number {
    const slot = this.slots.add(detach(key));
    if (slot * this.width === this.cells.length) [this.cells, this.notes] = [doubled(this.cells), doubled(this.notes)];
    this.empty(slot);
    return slot;
  }

  delete(slot: number): void {
    const key = this.slots.keys[slot]!;
    this.slots.delete(slot);
    for (let at = slot * this.width; at < (slot + 1) * this.width; at++) this.cells[at] = 0;
    for (let at = slot * this.noteWidth; at < (slot + 1) * this.noteWidth; at++) this.notes[at] = 0;
    this.extras[slot] = undefined;
    this.onDelete(this, key);
  }

  markChanged(slot: number): void {
    this.notes[slot] = CHANGED;
    this.hasChanges = true;
  }

  /** Forgets a counter's usage, and keeps its slot. */
  empty(slot: number): void {
    this.cells[slot * this.width + EXPIRES] = 0;
    this.extras[slot] = undefined;
  }

  /** Replaces a counter with a copy of one in another table of the same limit. */
  copyFrom({ cells, extras }: CounterTable, from: number, slot: number): void {
    this.cells.set(cells.subarray(from * this.width, (from + 1) * this.width), slot * this.width);
    this.extras[slot] = extras[from] && this.algorithm.copy!(extras[from]);
  }

  /** Gives up the unused memory, and all counters that are not among `kept`. No counter moves to a higher slot. */
  compact(kept = this.slots): void {
    const { cells, notes, extras, width, noteWidth } = this;
    const room = Math.max(FIRST_SLOTS, 2 * kept.size);
    [this.cells, this.notes] = [new Float64Array(room * width), new Float64Array(room * noteWidth)];
    [this.extras, this.slots, this.cursor] = [[undefined], new KeyIndex(), NO_SLOT];
    for (let old = 1; old < kept.keys.length; old++) {
      if (kept.keys[old] === undefined) continue;
      const slot = this.slots.add(kept.keys[old]!);
      this.extras.push(extras[old]);
      for (let at = 0; at < width; at++) this.cells[slot * width + at] = cells[old * width + at];
      for (let at = 0; at < noteWidth; at++) this.notes[slot * noteWidth + at] = notes[old * noteWidth + at];
    }
  }

  /** Goes round the counters, and gives `NO_SLOT` at the end of each round. A round does not chase new slots. */
  nextSlot(): number {
    const { keys } = this.slots;
    if (this.cursor === NO_SLOT) this.roundEnd = keys.length;
    while (++this.cursor < this.roundEnd) if (keys[this.cursor] !== undefined) return this.cursor;
    return (this.cursor = NO_SLOT);
  }

  /** Looks at the next few counters, and drops those that have expired. */
  sweep(steps: number, now: number): void {
    for (let step = 0; step < steps && now >= this.sweepFrom; step++) {
      const slot = this.nextSlot();
      if (slot !== NO_SLOT) {
        const expires = this.cells[slot * this.width + EXPIRES];
        if (expires > now) this.soonestExpiry = Math.min(this.soonestExpiry, expires);
        else this.delete(slot);
      } else {
        this.sweepFrom = Math.min(this.soonestExpiry, now + this.limit.windowMs);
        this.soonestExpiry = Infinity;
      }
    }
  }

  protect(slot: number, until: number): void {
    const at = slot * this.width + REFUSED_UNTIL;
    if (slot !== NO_SLOT && until > this.cells[at]) this.cells[at] = until;
  }

  refusedUntil(slot: number): number {
    return this.cells[slot * this.width + REFUSED_UNTIL];
  }

  /** The units that dropping a counter would forget, doubled while its client is refused. Slots are never forgotten. */
  worth(slot: number, now: number): number {
    const at = slot * this.width;
    if (this.cells[at + EXPIRES] <= now) return 0;
    if (this.limit.maxHoldMs !== undefined) return Infinity;
    return this.cells[at + USED] * (this.cells[at + REFUSED_UNTIL] > now ? 2 : 1);
  }

  /** A worth that about one counter in sixteen does not exceed. */
  lowWorth(now: number): number {
    const { keys } = this.slots;
    const slots = keys.length - 1;
    const stride = Math.ceil(slots / SAMPLE);
    const worths = [];
    for (let slot = 1 + (this.samples++ % stride); slot <= slots; slot += stride) {
      if (keys[slot] !== undefined) worths.push(this.worth(slot, now));
    }
    return (
      Float64Array.from(worths)
        .sort()
        .at(Math.floor((worths.length * SAMPLE_RANK) / SAMPLE)) ?? Infinity
    );
  }
}

function doubled(numbers: Float64Array): Float64Array {
  const larger = new Float64Array(numbers.length * 2);
  larger.set(numbers);
  return larger;
}
