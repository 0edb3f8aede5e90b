import type { Check } from '../../core/check.ts';
import type { Limit } from '../../core/rule.ts';
import type { Amendment } from '../../core/store.ts';
import { NO_SLOT, Table } from './table.ts';

export const DEFAULT_MAX_KEYS = 1_000_000;

/** Each new key sweeps more than one old one, so expired counters go at least as fast as they come. */
const SWEEP_STEPS = 3;

/** When full, the least used of this many counters goes; the search is widened while all must be kept. */
const SAMPLE = 8;
const WIDEST_SAMPLE = 256;

/** Counters in this process's memory, at most `maxKeys` of them. */
export class Ledger {
  private readonly maxKeys: number;
  /** By `limit.index`. */
  private readonly tables: Table[] = [];
  private readonly everyTable: Table[] = [];
  private size = 0;
  private turn = 0;

  constructor(maxKeys: number) {
    this.maxKeys = maxKeys;
  }

  /**
   * Fills in the checks and, if `commit` is set and all have room, charges them.
   * Returns false, with nothing charged, if that needs a counter and none can be dropped.
   */
  decide(checks: readonly Check[], commit: boolean, now: number): boolean {
    let fits = true;
    for (let index = 0; index < checks.length; index++) fits = this.read(checks[index], now) && fits;
    if (fits && commit) {
      for (let index = 0; index < checks.length; index++) {
        const check = checks[index];
        if (check.slot === NO_SLOT && check.cost > 0 && !this.insert(check, checks, now)) return false;
      }
      for (let index = 0; index < checks.length; index++) this.admit(checks[index], now);
    } else {
      this.explain(checks, commit, now);
    }
    return true;
  }

  /** Adds to a counter whether or not it has room, and leaves the new total in `check.used`. */
  charge(check: Check, amount: number, now: number): void {
    this.read(check, now);
    if (check.slot === NO_SLOT && !this.insert(check, [check], now)) return;
    check.limit.algorithm.add(this.tables[check.limit.index], check.slot, check, amount, now);
    check.used += amount;
  }

  /** Returns the units that a refund gave back. */
  amend({ verb, check, amount }: Amendment, now: number): number {
    const { limit, used } = check;
    const receipt = verb === 'refund' ? check.receipt : 0;
    const table = this.tableOf(limit);
    let refunded = 0;
    if (verb === 'charge') this.charge(check, amount, now);
    else this.read(check, now);
    if (check.slot !== NO_SLOT && verb === 'refund') {
      limit.algorithm.refund(table, check.slot, check, amount, receipt, now);
      refunded = check.used - limit.algorithm.usage(table, check.slot, check, now);
    } else if (check.slot !== NO_SLOT && verb === 'reset') {
      table.delete(check.key, check.slot);
      this.size--;
    }
    // The caller's decision goes on describing the moment at which it was made.
    check.used = used;
    return refunded;
  }

  /** For a ledger that gets no new keys to drive its sweeping. */
  sweep(steps: number, now: number): void {
    if (this.size > 0) for (const table of this.everyTable) this.size -= table.sweep(steps, now);
  }

  /** Finds the check's counter and usage, and returns whether its cost fits. */
  read(check: Check, now: number): boolean {
    const { limit } = check;
    const table = this.tableOf(limit);
    check.slot = table.slots.get(check.key) ?? NO_SLOT;
    check.used = limit.algorithm.usage(table, check.slot, check, now);
    return check.shortfall <= 0;
  }

  tableOf(limit: Limit): Table {
    return this.tables[limit.index] ?? this.open(limit);
  }

  private admit(check: Check, now: number): void {
    const table = this.tables[check.limit.index];
    if (check.cost > 0) check.limit.algorithm.add(table, check.slot, check, check.cost, now);
    check.noteCharge('local', now);
    this.noteReset(table, check, now);
  }

  private explain(checks: readonly Check[], protect: boolean, now: number): void {
    let waitMs = 0;
    for (const check of checks) {
      const table = this.tables[check.limit.index];
      this.noteReset(table, check, now);
      if (check.shortfall <= 0) continue;
      const isHopeless = check.cost > check.capacity;
      check.noteRefusal(isHopeless ? 0 : check.limit.algorithm.mark(table, check.slot, check, check.shortfall, now));
      if (!isHopeless) waitMs = Math.max(waitMs, check.retryAfterMs);
    }
    if (protect) for (const check of checks) this.tables[check.limit.index].protect(check.slot, now + waitMs);
  }

  private noteReset(table: Table, check: Check, now: number): void {
    check.noteReset(check.used > 0 ? check.limit.algorithm.mark(table, check.slot, check, check.unitsToReset, now) : 0);
  }

  private open(limit: Limit): Table {
    const table = new Table(limit);
    this.everyTable.push(table);
    return (this.tables[limit.index] = table);
  }

  private insert(check: Check, call: readonly Check[], now: number): boolean {
    const table = this.tables[check.limit.index];
    this.size -= table.sweep(SWEEP_STEPS, now);
    if (this.size >= this.maxKeys && !this.evict(call, now)) return false;
    check.slot = table.insert(check.key);
    this.size++;
    return true;
  }

  /** Samples the largest table and one other in turn, so that a flood on one limit spares the counters of the rest. */
  private evict(call: readonly Check[], now: number): boolean {
    const largest = this.everyTable.reduce((kept, table) => (table.slots.size > kept.slots.size ? table : kept));
    const other = this.everyTable[this.turn++ % this.everyTable.length];
    let victim: { table: Table; entry: [string, number] } | undefined;
    let least = Infinity;
    for (let step = 0; step < (victim ? SAMPLE : WIDEST_SAMPLE) && least > 0; step++) {
      const table = step % 4 === 3 ? other : largest;
      const entry = table.cursor.next();
      if (!entry) continue;
      // The smaller table gives up a counter in use only if the larger one has none to give.
      const worth = table.worth(entry[1], now) * (table === largest ? 1 : Number.MAX_SAFE_INTEGER);
      if (worth < least && !call.some(({ limit, slot }) => slot === entry[1] && limit.index === table.limit.index)) {
        least = worth;
        victim = { table, entry };
      }
    }
    if (!victim) return false;
    victim.table.delete(...victim.entry);
    this.size--;
    return true;
  }
}
