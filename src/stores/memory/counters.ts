import { NO_SLOT } from '../../common/key-index.ts';
import type { Check, CheckResult, Checks, CounterName } from '../../engine/check.ts';
import {
  type Adjusted,
  type Adjustment,
  type ChargeAnswer,
  chargedResult,
  type LocalCounterStore,
  unchargedResult,
  unitsToReset,
} from '../../engine/counter-store.ts';
import type { Clock } from '../../options/store.ts';
import type { CounterTable } from './table.ts';
import { CounterTables } from './tables.ts';

const FULL = { status: 'full' } as const;

/** Where a check's counter is, and what it has in use. */
interface Found {
  table: CounterTable;
  slot: number;
  used: number;
}

function charge(check: Check, { table, slot, used }: Found, now: number): CheckResult {
  const { algorithm } = table;
  if (check.cost > 0) algorithm.add(table, slot, check, check.cost, now);
  const timing = used + check.cost > 0 ? algorithm.timing(table, slot, check, 1, now) : 0;
  return chargedResult(algorithm, check, used + check.cost, timing, now);
}

function markChanged({ table, slot }: Found): void {
  if (slot !== NO_SLOT) table.markChanged(slot);
}

function look(check: Check, { table, slot, used }: Found, now: number): CheckResult {
  const { algorithm } = table;
  const lacking = used + check.cost - check.capacity;
  const resetTiming = used > 0 ? algorithm.timing(table, slot, check, unitsToReset(check, used), now) : 0;
  const retryTiming = lacking > 0 && lacking <= used ? algorithm.timing(table, slot, check, lacking, now) : 0;
  return unchargedResult(algorithm, check, used, resetTiming, retryTiming, now);
}

/** Counters in this process's memory, at most `maxKeys` of them. */
export class MemoryCounters implements LocalCounterStore {
  readonly tables: CounterTables;
  readonly dropObservers: Set<(counter: CounterName) => void>;
  /** The counters of the call at hand, by the place of its checks. Calls never overlap, so the records are reused. */
  private readonly found: Found[] = [];
  private readonly marksChanges: boolean;

  constructor(
    maxKeys: number,
    private readonly clock: Clock,
    /** How many numbers the owner keeps for each counter; or one, which marks those that have changed. */
    notes: number | 'changes' = 0,
  ) {
    this.marksChanges = notes === 'changes';
    this.tables = new CounterTables(maxKeys, notes === 'changes' ? 1 : notes);
    this.dropObservers = this.tables.dropObservers;
  }

  take(checks: Checks, isCharging: boolean): CheckResult[] | typeof FULL {
    if (checks.length === 0) return [];
    const now = this.clock();
    this.tables.compact();
    let hasRoom = true;
    for (let index = 0; index < checks.length; index++) {
      const check = checks[index];
      if (this.find(check, index, now).used + check.cost > check.capacity) hasRoom = false;
    }
    if (!hasRoom || !isCharging) return this.describe(checks, isCharging, now);
    for (let index = 0; index < checks.length; index++) {
      const isMissing = this.found[index].slot === NO_SLOT && checks[index].cost > 0;
      if (isMissing && !this.insert(checks[index].key, index, checks.length, now)) return FULL;
    }
    const results = [charge(checks[0], this.found[0], now)];
    for (let index = 1; index < checks.length; index++) results.push(charge(checks[index], this.found[index], now));
    if (this.marksChanges) for (let index = 0; index < checks.length; index++) markChanged(this.found[index]);
    return results;
  }

  adjust({ verb, check, amount, chargeId = 0 }: Adjustment): Adjusted {
    const now = this.clock();
    const found = this.find(check, 0, now);
    const { table, used } = found;
    const { algorithm } = table;
    if (verb === 'charge' && (found.slot !== NO_SLOT || this.insert(check.key, 0, 1, now))) {
      algorithm.add(table, found.slot, check, amount, now);
      chargeId = algorithm.chargeId(check, used + amount, algorithm.timing(table, found.slot, check, 1, now), now);
    } else if (verb === 'restore' && (found.slot !== NO_SLOT || this.insert(check.key, 0, 1, now))) {
      algorithm.restore(table, found.slot, check, amount, chargeId, now);
    } else if (verb === 'refund' && found.slot !== NO_SLOT) {
      algorithm.refund(table, found.slot, check, amount, chargeId, now);
    } else if (verb === 'reset' && found.slot !== NO_SLOT) {
      table.delete(found.slot);
    }
    if (this.marksChanges && verb !== 'reset') markChanged(found);
    return { status: 'adjusted', usedBefore: used, chargeId };
  }

  charger<T>(check: Check, answer: ChargeAnswer<T>): (key: string) => T | undefined {
    const table = this.tables.of(check.limit);
    const { algorithm } = table;
    const { clock, marksChanges } = this;
    return (key) => {
      const slot = table.slots.find(key);
      if (slot === NO_SLOT) return undefined;
      const now = clock();
      const used = algorithm.usage(table, slot, check, now) + check.cost;
      if (used > check.capacity) return undefined;
      algorithm.add(table, slot, check, check.cost, now);
      if (marksChanges) table.markChanged(slot);
      return answer(key, used, algorithm.timing(table, slot, check, 1, now), now);
    };
  }

  clear(): void {
    this.tables.clear();
  }

  private find(check: Check, index: number, now: number): Found {
    const found = (this.found[index] ??= { table: this.tables.of(check.limit), slot: NO_SLOT, used: 0 });
    if (found.table.limit !== check.limit) found.table = this.tables.of(check.limit);
    const { table } = found;
    found.slot = table.slots.find(check.key);
    found.used = table.algorithm.usage(table, found.slot, check, now);
    return found;
  }

  /** The results of a call that is not charged. A refused client's counters are the last to be evicted. */
  private describe(checks: Checks, isRefusal: boolean, now: number): CheckResult[] {
    const results = [look(checks[0], this.found[0], now)];
    for (let index = 1; index < checks.length; index++) results.push(look(checks[index], this.found[index], now));
    if (!isRefusal) return results;
    let waitMs = 0;
    for (const { check, retryAfterMs } of results)
      if (check.cost <= check.capacity) waitMs = Math.max(waitMs, retryAfterMs);
    for (let index = 0; index < checks.length; index++)
      this.found[index].table.protect(this.found[index].slot, now + waitMs);
    return results;
  }

  /** Makes the counter for one of a call's `length` checks. Returns false if there is no room and none can be made. */
  private insert(key: string, index: number, length: number, now: number): boolean {
    const found = this.found[index];
    found.slot = this.tables.insert(found.table, key, now, length > 1 ? this.found.slice(0, length) : undefined);
    return found.slot !== NO_SLOT;
  }
}
