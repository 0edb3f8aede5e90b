import type { Charge, Report } from '../../algorithms/algorithm.ts';
import { windowEnd } from '../../algorithms/fixed-window.ts';
import { NO_SLOT } from '../../common/key-index.ts';
import { type Check, type CheckResult, type Checks, createCheck } from '../../engine/check.ts';
import type { Adjustment } from '../../engine/counter-store.ts';
import { BUSY_SHARE, type History, type KnownUsage } from '../../engine/outage/known-usage.ts';
import { mayFitOnceSettled } from '../../engine/waiting/reservations.ts';
import type { Clock } from '../../options/store.ts';
import { MemoryCounters } from './counters.ts';
import { OwnCharges } from './own-charges.ts';
import type { CounterTable } from './table.ts';
import type { CounterTables } from './tables.ts';

/** The notes that each counter has. The first five are those of `History`. */
const [REPORTED_AT, OWN, OTHERS, BACKLOG, BUSY_UNTIL, COUNT] = [0, 1, 2, 3, 4, 5];
const NOTES = 6;

/** When a counter's history covers this many times its limit, it is halved, so that it follows changes of routing. */
const HISTORY_LIMITS = 4;

/** A copy, in this process, of the counters that a shared store has reported. The least used are left out when it is full. */
export class KnownCounters implements KnownUsage {
  /** Each is told of a counter whose usage has changed in a way that other processes should hear of. */
  readonly newsObservers = new Set<(check: Check, resetAt?: number) => void>();
  /** Whether this process has decided anything since this was last cleared. */
  hasDecided = false;
  private readonly counters: MemoryCounters;
  private readonly tables: CounterTables;
  private readonly ownCharges: OwnCharges;
  /** One check for each table, from which those of its other keys can be made. */
  private readonly samples = new Map<CounterTable, Check>();
  /** Results and whether they were to be charged, in turn. */
  private unread: (readonly CheckResult[] | boolean)[] = [];
  /** Charges in a row to one counter are taken in as one: the last of them, and their units. */
  private lastCharged: CheckResult | undefined;
  private chargedUnits = 0;
  private lastTable: CounterTable | undefined;

  constructor(
    maxKeys: number,
    private readonly standIn: MemoryCounters,
    private readonly clock: Clock,
  ) {
    this.counters = new MemoryCounters(maxKeys, clock, NOTES);
    this.tables = this.counters.tables;
    this.ownCharges = new OwnCharges(maxKeys / 4, clock);
  }

  /** Keeps the store's answer to a call for `catchUp`, so that its caller need not wait for that. */
  noteResults(results: readonly CheckResult[], isCharging: boolean): void {
    this.hasDecided ||= isCharging;
    this.unread.push(results, isCharging);
  }

  /** Takes in the answers that have been kept. Whatever reads the counters does this first. */
  catchUp(): void {
    const { unread } = this;
    if (unread.length === 0) return;
    this.unread = [];
    for (let at = 0; at < unread.length; at += 2) this.takeIn(unread[at] as CheckResult[], unread[at + 1] as boolean);
    this.endCharges();
  }

  /** Takes in the store's answer to an adjustment, which it gave at the time `at`. */
  noteAdjustment(adjustment: Adjustment, usedBefore: number, at: number): void {
    const { verb, check, amount, isLocal } = adjustment;
    this.catchUp();
    const table = this.tableOf(check);
    if (verb === 'reset') this.tell(check, at);
    // Usage that is restored after a loss has come from here.
    if (verb === 'restore' ? !isLocal : table.slots.find(check.key) === NO_SLOT) return;
    const held = this.counters.adjust(adjustment).usedBefore;
    let slot = table.slots.find(check.key);
    if (slot === NO_SLOT || check.lease) return;

    const { algorithm, notes } = table;
    if (notes[slot * NOTES + OTHERS] + notes[slot * NOTES + BACKLOG] > 0) this.ownCharges.adjust(adjustment);
    const change = verb === 'restore' ? amount : algorithm.usage(table, slot, check, at) - held;
    notes[slot * NOTES + OWN] = Math.max(0, notes[slot * NOTES + OWN] + change);
    notes[slot * NOTES + COUNT] = check.count;
    if (verb === 'restore') return;
    // The answer also shows what other processes have settled meanwhile.
    const used = Math.max(0, usedBefore + change);
    if (usedBefore === held) notes[slot * NOTES + REPORTED_AT] = at;
    else slot = this.follow(check, { used, resetMs: used > 0 ? this.resetMs(check) : 0, retryAfterMs: 0, at }, 0);
    // `resetMs` may have compacted the table, which replaces its notes.
    if (table.notes[slot * NOTES + BUSY_UNTIL] > at) this.tell(check);
  }

  /** Takes in what another process has heard, unless this one knows better. */
  noteReport(check: Check, report: Report): void {
    const reportedAt = this.historyOf(check)?.reportedAt ?? 0;
    // Within one millisecond, usage is far more likely to have grown.
    const isLater = report.at === reportedAt ? report.used > this.peek([check])[0].used : report.at > reportedAt;
    if (isLater) this.follow(check, report, 0);
  }

  peek(checks: Checks): CheckResult[] {
    this.catchUp();
    return this.counters.take(checks, false) as CheckResult[];
  }

  historyOf(check: Check): History | undefined {
    this.catchUp();
    const table = this.tableOf(check);
    const slot = table.slots.find(check.key);
    if (slot === NO_SLOT) return undefined;
    const [reportedAt, own, others, backlog, busyUntil] = table.notes.subarray(slot * NOTES, (slot + 1) * NOTES);
    return { reportedAt, own, others, backlog, busyUntil, refusedUntil: table.refusedUntil(slot) };
  }

  copyToStandIn(check: Check): void {
    this.catchUp();
    const [from, to] = [this.tableOf(check), this.standIn.tables.of(check.limit)];
    const slot = to.slots.find(check.key) || this.standIn.tables.insert(to, check.key, this.clock());
    const fromSlot = from.slots.find(check.key);
    this.ownCharges.redate(check, from, fromSlot);
    if (slot !== NO_SLOT) to.copyFrom(from, fromSlot, slot);
  }

  *busyCounters(): Generator<[Check, Charge[]]> {
    this.catchUp();
    const now = this.clock();
    for (const [table, { rule, limit, calendar }] of this.samples) {
      for (const key of limit.maxHoldMs === undefined ? table.slots.keys : []) {
        if (key === undefined) continue;
        // The caller may peek between two counters, and that can compact the table.
        const slot = table.slots.find(key);
        if (table.notes[slot * NOTES + BUSY_UNTIL] <= now) continue;
        const check = createCheck(rule, limit, key, 0, table.notes[slot * NOTES + COUNT], calendar);
        this.ownCharges.redate(check, table, slot);
        if (table.algorithm.usage(table, slot, check, now) > 0)
          yield [check, table.algorithm.charges(table, slot, check, now)];
      }
    }
  }

  sweep(steps: number): void {
    this.tables.sweep(steps, this.clock());
    this.ownCharges.sweep(steps);
  }

  private takeIn(results: readonly CheckResult[], isCharging: boolean): void {
    for (let index = 0; index < results.length; index++) {
      const result = results[index];
      const { check, chargeId } = result;
      const last = this.lastCharged;
      const isAlike =
        last?.check.key === check.key &&
        last.check.limit === check.limit &&
        last.at === result.at &&
        !check.lease &&
        check.value === 0;
      if (last && (chargeId === undefined || !isAlike)) this.endCharges();
      if (chargeId !== undefined) {
        this.lastCharged = result;
        this.chargedUnits += check.cost;
        continue;
      }
      const slot = this.follow(check, result, 0);
      if (isCharging && isOverLimit(result, results)) this.lastTable!.protect(slot, result.at + result.retryAfterMs);
    }
  }

  private endCharges(): void {
    const { lastCharged: result, chargedUnits: own } = this;
    if (!result) return;
    this.lastCharged = undefined;
    this.chargedUnits = 0;
    const { check, used } = result;
    const row = this.follow(check, result, own) * NOTES;
    const { notes } = this.lastTable!;
    if (notes[row + OTHERS] + notes[row + BACKLOG] > 0)
      this.ownCharges.adjust({ verb: 'restore', check, amount: own, chargeId: result.chargeId });
    if (used >= BUSY_SHARE * check.capacity && isMilestone(check.capacity, used - own, used)) this.tell(check);
  }

  /** Gives the counter's slot in `lastTable`, or `NO_SLOT` if it is not kept. */
  private follow(check: Check, report: Report, own: number): number {
    const { used, at } = report;
    const table = this.tableOf(check);
    let slot = table.slots.find(check.key);
    if (slot === NO_SLOT) {
      const worth = check.lease && used > 0 ? Infinity : report.retryAfterMs > 0 ? 2 * used : used;
      slot = worth > this.tables.entryWorth ? this.tables.insert(table, check.key, at) : NO_SLOT;
      if (slot === NO_SLOT) return slot;
    }
    const { notes } = table;
    const row = slot * NOTES;
    const since = notes[row + REPORTED_AT];
    notes[row + (since > 0 ? OTHERS : BACKLOG)] += table.algorithm.follow(table, slot, check, report, own, since);
    notes[row + OWN] += own;
    notes[row + REPORTED_AT] = at;
    notes[row + COUNT] = check.count;
    if (used >= BUSY_SHARE * check.capacity)
      notes[row + BUSY_UNTIL] = at + Math.max(check.limit.windowMs, report.resetMs);
    if (notes[row + OWN] + notes[row + OTHERS] > HISTORY_LIMITS * Math.max(check.capacity, 25)) {
      for (const note of [OWN, OTHERS, BACKLOG]) notes[row + note] /= 2;
    }
    return slot;
  }

  /** When the first unit comes back, or a guess if none is known to be in use. */
  private resetMs(check: Check): number {
    const { limit } = check;
    const [{ resetMs, at }] = this.peek([check]);
    if (resetMs > 0 || limit.algorithm.startsWith('sliding')) return resetMs || limit.windowMs;
    return windowEnd(check, at) - at;
  }

  private tableOf(check: Check): CounterTable {
    if (this.lastTable?.limit === check.limit) return this.lastTable;
    const table = this.tables.of(check.limit);
    if (!this.samples.has(table)) this.samples.set(table, { ...check, key: '' });
    return (this.lastTable = table);
  }

  private tell(check: Check, resetAt?: number): void {
    for (const observe of this.newsObservers) observe(check, resetAt);
  }
}

function isOverLimit(result: CheckResult, results: readonly CheckResult[]): boolean {
  return result.retryAfterMs > 0 && result.retryAfterMs < Infinity && !mayFitOnceSettled(result, results);
}

/** Whether a charge has made a client busy, or has brought its room to a half of the limit, a quarter, and so on down to none. */
function isMilestone(capacity: number, usedBefore: number, used: number): boolean {
  const level = (room: number): number => Math.floor(Math.log2(capacity / room));
  return usedBefore < BUSY_SHARE * capacity || level(capacity - used) > level(capacity - usedBefore);
}
