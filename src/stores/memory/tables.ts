import { KeyIndex, NO_SLOT } from '../../common/key-index.ts';
import type { CounterName } from '../../engine/check.ts';
import type { Limit } from '../../engine/rule.ts';
import { CounterTable } from './table.ts';

/** Each new key sweeps more than one old one, so expired counters go at least as fast as they come. */
const SWEEP_STEPS = 3;

/** How many tables are weighed, beside the largest and the growing one, to choose where to evict. */
const TABLES_WEIGHED = 16;
const MOST_EVICTIONS_PER_CHOICE = 1024;

interface Place {
  readonly table: CounterTable;
  readonly slot: number;
}

/** A table for each limit, with at most `maxKeys` counters among them. When they are full, the least used go. */
export class CounterTables {
  readonly all: CounterTable[] = [];
  /** Each is told of every counter that expires, is evicted or is reset. */
  readonly dropObservers = new Set<(counter: CounterName) => void>();
  private readonly byLimit = new Map<string, CounterTable>();
  private readonly sparse = new Set<CounterTable>();
  private size = 0;
  /** Where the next evictions come from, and the most that a counter which goes may be worth. */
  private victims: { table: CounterTable; worth: number; left: number } | undefined;
  private turn = 0;

  constructor(
    private readonly maxKeys: number,
    private readonly noteWidth: number,
  ) {}

  /** A new counter that is worth no more than this would only push out its like. */
  get entryWorth(): number {
    return this.size < this.maxKeys ? 0 : (this.victims?.worth ?? 0);
  }

  of(limit: Limit): CounterTable {
    let table = this.byLimit.get(limit.id);
    if (!table) {
      table = new CounterTable(limit, this.noteWidth, (from, key) => this.dropped(from, key));
      this.byLimit.set(limit.id, table);
      this.all.push(table);
    }
    // A rule that was reloaded, or a table that was read from a file, has another object for the same limit.
    table.limit = limit;
    return table;
  }

  /** The new counter's slot, or `NO_SLOT` if no room can be made. The `needed` counters stay. */
  insert(table: CounterTable, key: string, now: number, needed?: readonly Place[]): number {
    // A call's other counter may have expired, and must not lose its slot before it is charged.
    const sharesTable = needed?.some((place) => place.table === table && place.slot !== NO_SLOT);
    if (!sharesTable) table.sweep(SWEEP_STEPS, now);
    if (this.size >= this.maxKeys && !this.evict(table, now, needed ?? [])) return NO_SLOT;
    this.size++;
    return table.insert(key);
  }

  /** For tables that get no new keys to drive their sweeping. */
  sweep(steps: number, now: number): void {
    if (this.size > 0) for (const table of this.all) table.sweep(steps, now);
    this.compact();
  }

  /** Moves counters, so it must not run while a slot is in hand. */
  compact(): void {
    if (this.sparse.size === 0) return;
    for (const table of this.sparse) if (table.isSparse) table.compact();
    this.sparse.clear();
  }

  /** Drops every counter, without telling the observers. */
  clear(): void {
    for (const table of this.all) table.compact(new KeyIndex());
    this.size = 0;
  }

  private dropped(table: CounterTable, key: string): void {
    this.size--;
    if (table.isSparse) this.sparse.add(table);
    for (const observe of this.dropObservers) observe({ limit: table.limit, key });
  }

  private evict(growing: CounterTable, now: number, needed: readonly Place[]): boolean {
    if (this.victims && this.victims.left-- > 0 && dropOne(this.victims.table, this.victims.worth, now, needed))
      return true;
    const left = Math.min(MOST_EVICTIONS_PER_CHOICE, this.size >> 6);
    const choices = this.weigh(growing, now);
    for (const { table, worth } of choices) {
      this.victims = { table, worth, left };
      if (dropOne(table, worth, now, needed)) return true;
    }
    return choices.some(({ table }) => dropOne(table, Number.MAX_VALUE, now, needed));
  }

  /** The tables to evict from, the best first. A small one loses counters in use only if no large one has any to give. */
  private weigh(growing: CounterTable, now: number): { table: CounterTable; worth: number }[] {
    const { all } = this;
    const largest = all.reduce((kept, table) => (table.slots.size > kept.slots.size ? table : kept));
    const others = all.slice(0, TABLES_WEIGHED).map(() => all[this.turn++ % all.length]);
    const weighed = [...new Set([largest, growing, ...others])].map((table) => {
      const worth = table.lowWorth(now);
      const isSpared = worth > 0 && table !== largest && table.slots.size < this.size / 8;
      return { table, worth, isSpared };
    });
    return weighed
      .filter(({ worth }) => worth < Infinity)
      .sort((a, b) => +a.isSpared - +b.isSpared || a.worth - b.worth);
  }
}

/** Drops the next counter that is worth no more than `worth`, if a round of the table finds one. */
function dropOne(table: CounterTable, worth: number, now: number, needed: readonly Place[]): boolean {
  for (let left = 2 * table.slots.size + 1; left > 0; left--) {
    const slot = table.nextSlot();
    if (slot === NO_SLOT || table.worth(slot, now) > worth) continue;
    if (needed.some((place) => place.slot === slot && place.table === table)) continue;
    table.delete(slot);
    return true;
  }
  return false;
}
