import { hashOf } from '../common/text.ts';
import type { Check, Checks } from '../engine/check.ts';
import type { Limit } from '../engine/rule.ts';
import { ClientTable, idOf } from './client-table.ts';
import type { ClientReport } from './report.ts';

/** Up to this many clients of one rule, every figure is exact. */
const EXACT_CLIENTS = 200_000;

const FIRST_CAPACITY = 64;
const MAX_LOAD_FACTOR = 0.7;

/** The numbers in a client's row. A peak for each limit comes last. */
const ID = 0;
const REQUESTS = 1;
const REFUSED = 2;
const BANS = 3;
const BANNED_UNTIL = 4;
/** From 0 up to 1, and the same for a key in every replay. */
const SAMPLE_RANK = 5;
const PEAKS = 6;

/**
 * The clients of one rule. When they get too many, it keeps the active ones, the most refused, and a sample. The sample
 * is drawn by key, so its members' histories are whole and a client that comes back is not counted twice.
 */
export class Clients {
  /** By limit, the highest peak of any client. */
  readonly highest: number[];
  private readonly limits: readonly Limit[];
  private readonly room: number;
  private table: ClientTable;
  /** The keys of the refused clients by id, in the order of their first refusals. */
  private readonly names = new Map<number, string>();
  /** The clients whose sample rank is below this are the sample. */
  private share = 1;
  private hasEveryRefused = true;

  constructor(limits: readonly Limit[], room = EXACT_CLIENTS) {
    this.limits = limits;
    this.room = room;
    this.highest = limits.map(() => 0);
    this.table = new ClientTable(FIRST_CAPACITY, PEAKS + limits.length, limits);
  }

  get isSampled(): boolean {
    return this.share < 1;
  }

  /** Counts a request, and gives the client's slot, which holds until the next request. */
  request(key: string, checks: Checks, settled: (check: Check) => number, now: number): number {
    const slot = this.slotOf(key, now);
    const { table, highest } = this;
    this.increase(slot, REQUESTS);
    for (let index = 0; index < checks.length; index++) {
      const needed = table.meters[index].read(slot, checks[index], settled(checks[index]), now);
      if (needed > table.get(slot, PEAKS + index)) table.set(slot, PEAKS + index, needed);
      if (needed > highest[index]) highest[index] = needed;
    }
    return slot;
  }

  refuse(slot: number, key: string): void {
    if (this.table.get(slot, REFUSED) === 0) this.names.set(this.table.get(slot, ID), key);
    this.increase(slot, REFUSED);
  }

  ban(slot: number, until: number): void {
    this.increase(slot, BANS);
    this.table.set(slot, BANNED_UNTIL, until);
  }

  isBanned(slot: number, now: number): boolean {
    return this.table.get(slot, BANNED_UNTIL) > now;
  }

  count(): number {
    return this.sample().length / this.share;
  }

  countRefused(): number {
    if (this.hasEveryRefused) return this.names.size;
    return this.sample().filter((slot) => this.table.get(slot, REFUSED) > 0).length / this.share;
  }

  /** How many clients had each peak under one limit, by rising peak. */
  distribution(limit: number): { peak: number; clients: number }[] {
    const clients = new Map<number, number>();
    for (const slot of this.sample()) {
      const peak = this.table.get(slot, PEAKS + limit);
      clients.set(peak, (clients.get(peak) ?? 0) + 1 / this.share);
    }
    return Array.from(clients, ([peak, count]) => ({ peak, clients: count })).sort((a, b) => a.peak - b.peak);
  }

  hardestHit(count: number): ClientReport[] {
    const { table } = this;
    return this.mostRefused(count).map((slot) => ({
      key: this.names.get(table.get(slot, ID))!,
      requests: table.get(slot, REQUESTS),
      refused: table.get(slot, REFUSED),
      bans: table.get(slot, BANS),
      peaks: this.limits.map((_, limit) => table.get(slot, PEAKS + limit)),
    }));
  }

  private increase(slot: number, column: number): void {
    this.table.set(slot, column, this.table.get(slot, column) + 1);
  }

  private sample(): number[] {
    return this.table.slots().filter((slot) => this.table.get(slot, SAMPLE_RANK) < this.share);
  }

  private mostRefused(count: number): number[] {
    const { table } = this;
    const slots = Array.from(this.names.keys(), (id) => table.find(id));
    return slots.sort((a, b) => table.get(b, REFUSED) - table.get(a, REFUSED)).slice(0, count);
  }

  private slotOf(key: string, now: number): number {
    const id = idOf(key);
    let slot = this.table.find(id);
    if (!this.table.isEmpty(slot)) return slot;
    if (this.table.size >= MAX_LOAD_FACTOR * this.table.capacity) {
      this.rebuild(this.table.size >= this.room ? this.thin(now) : this.table.slots());
      slot = this.table.find(id);
    }
    this.table.occupy(slot, id);
    this.table.set(slot, SAMPLE_RANK, (hashOf(key, 1) >>> 0) / 2 ** 32);
    return slot;
  }

  private rebuild(kept: readonly number[]): void {
    const old = this.table;
    const size = Math.max(Math.min(3 * old.size, this.room), 1.5 * kept.length);
    this.table = new ClientTable(Math.ceil(size / MAX_LOAD_FACTOR), PEAKS + this.limits.length, this.limits);
    for (const slot of kept) this.table.adopt(old, slot);
  }

  /** Shrinks the sample, forgets the names of the clients that go, and gives the slots to keep. */
  private thin(now: number): number[] {
    const { table } = this;
    while (this.sample().length > this.room / 2) this.share /= 2;
    const mostRefused = new Set(this.mostRefused(this.room / 8));
    return table.slots().filter((slot) => {
      if (table.get(slot, SAMPLE_RANK) < this.share || mostRefused.has(slot) || this.isBanned(slot, now)) return true;
      if (table.meters.some((meter) => !meter.isIdle(slot, now))) return true;
      if (table.get(slot, REFUSED) > 0) {
        this.names.delete(table.get(slot, ID));
        this.hasEveryRefused = false;
      }
      return false;
    });
  }
}
