import { algorithms } from '../../algorithms/index.ts';
import { NO_SLOT } from '../../common/key-index.ts';
import type { Check } from '../../engine/check.ts';
import type { Adjustment } from '../../engine/counter-store.ts';
import type { Clock } from '../../options/store.ts';
import { MemoryCounters } from './counters.ts';
import type { CounterTable } from './table.ts';

/** Fewer charges than this tell too little of a client's timing. */
const SMALLEST_SAMPLE = 5;
/** Nor do they tell enough if they begin later than its usage does, by more than this share of the window. */
const LARGEST_GAP = 0.2;

/**
 * This process's own charges to sliding counters that others charge too. Replies show how much the others add but not
 * when, and errors in the guessed times never wear off. These times are exact, and a fair sample of the rest.
 */
export class OwnCharges {
  private readonly counters: MemoryCounters;

  constructor(
    maxKeys: number,
    private readonly clock: Clock,
  ) {
    this.counters = new MemoryCounters(maxKeys, clock);
  }

  adjust(adjustment: Adjustment): void {
    if (algorithms[adjustment.check.limit.algorithm].windowsAfterId === 0) return;
    if (adjustment.amount > 0) this.counters.adjust(adjustment);
  }

  /** Spreads a counter's usage over time as the sample is spread. A client that has been told a wait keeps its times. */
  redate(check: Check, table: CounterTable, slot: number): void {
    const { algorithm, limit } = table;
    const now = this.clock();
    const own = this.counters.tables.of(limit);
    const ownSlot = own.slots.find(check.key);
    if (ownSlot === NO_SLOT || table.refusedUntil(slot) + limit.windowMs > now) return;
    const [used, sampled] = [algorithm.usage(table, slot, check, now), algorithm.usage(own, ownSlot, check, now)];
    if (used === 0 || used >= check.capacity || sampled === 0) return;
    const sample = algorithm.charges(own, ownSlot, check, now);
    const known = algorithm.charges(table, slot, check, now);
    if (sample.length < SMALLEST_SAMPLE || sample[0][0] - known[0][0] > LARGEST_GAP * limit.windowMs) return;

    table.empty(slot);
    let sum = 0;
    for (const [chargeId, units] of sample) {
      const before = Math.round((sum * used) / sampled);
      const amount = Math.round(((sum += units) * used) / sampled) - before;
      if (amount > 0) algorithm.restore(table, slot, check, amount, chargeId, now);
    }
  }

  sweep(steps: number): void {
    this.counters.tables.sweep(steps, this.clock());
  }
}
