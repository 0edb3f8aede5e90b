import type { Check } from '../core/check.ts';
import type { Limit } from '../core/rule.ts';
import { Meter, withRoom } from './meter.ts';
import type { ClientReport } from './report.ts';

/** Up to this many clients of one rule, every figure is exact. */
export const EXACT_CLIENTS = 200_000;

/** A Map holds 2^24 entries, deleted ones included until it is rebuilt. */
const MOST_ACTIVE = 4_000_000;

/** The numbers in a client's row. A peak for each limit comes last. */
const REQUESTS = 0;
const REFUSED = 1;
const BANS = 2;
const BANNED_UNTIL = 3;
const LOT = 4;
const PEAKS = 5;

/** A number from 0 up to 1 that is the same for a key every time: FNV-1a, with its bits mixed. */
function lotOf(key: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return ((hash ^ (hash >>> 16)) >>> 0) / 2 ** 32;
}

/**
 * The clients of one rule. When they get too many, it keeps the active ones, the most refused, and a sample. The sample
 * is drawn by key, so its members' histories are whole and a client that comes back is not counted twice.
 */
export class Clients {
  readonly meters: readonly Meter[];
  private readonly slots = new Map<string, number>();
  private readonly free: number[] = [];
  private rows: Float64Array = new Float64Array();
  private readonly width: number;
  private readonly room: number;
  private thinAt: number;
  /** The clients whose lot is below this are the sample. */
  private share = 1;
  private hasEveryRefused = true;

  constructor(limits: readonly Limit[], room = EXACT_CLIENTS) {
    this.meters = limits.map((limit) => new Meter(limit));
    this.width = PEAKS + limits.length;
    this.thinAt = this.room = room;
  }

  get isSampled(): boolean {
    return this.share < 1;
  }

  /** Counts a request, and gives the client's slot, which holds until the next request. */
  request(key: string, checks: readonly Check[], settled: (check: Check) => number, now: number): number {
    const slot = this.slots.get(key) ?? this.insert(key, now);
    const at = slot * this.width;
    this.rows[at + REQUESTS]++;
    for (let index = 0; index < checks.length; index++) {
      const needed = this.meters[index].read(slot, checks[index], settled(checks[index]), now);
      if (needed > this.rows[at + PEAKS + index]) this.rows[at + PEAKS + index] = needed;
    }
    return slot;
  }

  refuse(slot: number): void {
    this.rows[slot * this.width + REFUSED]++;
  }

  ban(slot: number, until: number): void {
    this.rows[slot * this.width + BANS]++;
    this.rows[slot * this.width + BANNED_UNTIL] = until;
  }

  isBanned(slot: number, now: number): boolean {
    return this.cell(slot, BANNED_UNTIL) > now;
  }

  count(): number {
    return this.sample().length / this.share;
  }

  countRefused(): number {
    const isRefused = (slot: number): boolean => this.cell(slot, REFUSED) > 0;
    if (this.hasEveryRefused) return [...this.slots.values()].filter(isRefused).length;
    return this.sample().filter(isRefused).length / this.share;
  }

  /** How many clients had each peak under one limit, by rising peak. */
  distribution(limit: number): { peak: number; clients: number }[] {
    const clients = new Map<number, number>();
    for (const slot of this.sample()) {
      const peak = this.cell(slot, PEAKS + limit);
      clients.set(peak, (clients.get(peak) ?? 0) + 1 / this.share);
    }
    return Array.from(clients, ([peak, count]) => ({ peak, clients: count })).sort((a, b) => a.peak - b.peak);
  }

  hardestHit(count: number): ClientReport[] {
    return this.byRefusals()
      .slice(0, count)
      .map(([key, slot]) => ({
        key,
        requests: this.cell(slot, REQUESTS),
        refused: this.cell(slot, REFUSED),
        bans: this.cell(slot, BANS),
        peaks: this.meters.map((_, limit) => this.cell(slot, PEAKS + limit)),
      }));
  }

  private cell(slot: number, column: number): number {
    return this.rows[slot * this.width + column];
  }

  private sample(): number[] {
    return [...this.slots.values()].filter((slot) => this.cell(slot, LOT) < this.share);
  }

  /** The refused clients, the most refused first, and then in the order in which they came. */
  private byRefusals(): [key: string, slot: number][] {
    const refused: [string, number][] = [];
    this.slots.forEach((slot, key) => this.cell(slot, REFUSED) > 0 && refused.push([key, slot]));
    return refused.sort(([, a], [, b]) => this.cell(b, REFUSED) - this.cell(a, REFUSED));
  }

  private insert(key: string, now: number): number {
    if (this.slots.size >= this.thinAt) this.thin(now);
    const slot = this.free.pop() ?? this.slots.size;
    const at = slot * this.width;
    this.rows = withRoom(this.rows, at + this.width);
    for (let cell = at; cell < at + this.width; cell++) this.rows[cell] = 0;
    this.rows[at + LOT] = lotOf(key);
    for (const meter of this.meters) meter.clear(slot);
    this.slots.set(key, slot);
    return slot;
  }

  private thin(now: number): void {
    while (this.sample().length > this.room / 2) this.share /= 2;
    const mostRefused = new Set(
      this.byRefusals()
        .slice(0, this.room / 8)
        .map(([, slot]) => slot),
    );
    const keepsActive = this.slots.size < MOST_ACTIVE;
    this.slots.forEach((slot, key) => {
      if (this.cell(slot, LOT) < this.share || mostRefused.has(slot)) return;
      if (keepsActive && (this.isBanned(slot, now) || !this.meters.every((meter) => meter.isIdle(slot, now)))) return;
      if (this.cell(slot, REFUSED) > 0) this.hasEveryRefused = false;
      this.slots.delete(key);
      this.free.push(slot);
    });
    this.thinAt = Math.max(this.room, 1.5 * this.slots.size);
  }
}
