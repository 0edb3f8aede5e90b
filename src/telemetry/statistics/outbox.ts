import type { Engine } from '../../engine/engine.ts';
import type { PageUpdate } from '../../engine/page-store.ts';
import * as layout from './pages.ts';

/** In a long outage the oldest counts are dropped beyond this many. */
const MAX_WAITING = 100_000;

/** Few enough for the store to add them to every tier in one step. */
const BATCH_SIZE = 200;

export type Increment = [at: number, field: string, amount: number];

interface Batch {
  readonly serial: number;
  /** All of one minute. */
  readonly increments: Increment[];
}

/**
 * Counts on their way to the store. They wait out an outage, and a lost reply does not make them count twice. Recent
 * batches are kept, and sent again to a store that has lost them.
 */
export class Outbox {
  private readonly engine: Engine;
  private readonly lastBatch: string;
  private waiting: Increment[] = [];
  private batches: Batch[] = [];
  private serial = 0;
  /** The last batch that is known to have arrived. */
  private confirmed = 0;

  constructor(engine: Engine, instance: string) {
    this.engine = engine;
    this.lastBatch = layout.lastBatchPage(instance);
  }

  get isEmpty(): boolean {
    return this.waiting.length === 0 && this.confirmed === this.serial;
  }

  get waitingCount(): number {
    return this.waiting.length;
  }

  add(increments: Increment[]): void {
    this.waiting = this.waiting.concat(increments).slice(-MAX_WAITING);
  }

  /** Lets go of the batches before `minute` that have arrived. */
  forgetBefore(minute: number): void {
    this.batches = this.batches.filter(
      ({ serial, increments }) => serial > this.confirmed || layout.minuteOf(increments[0][0]) >= minute,
    );
  }

  /** Asks the store which batch it had last, and tells whether it has lost them all. Call it before each `send`. */
  async findLoss(): Promise<boolean> {
    if (this.serial === 0) return false;
    const [stored] = await this.engine.pages.read([this.lastBatch]);
    const hadAny = this.confirmed > 0;
    this.confirmed = Number(stored.get('serial') ?? 0);
    return hadAny && this.confirmed === 0;
  }

  /** Sends the first `count` of those that wait. Rejects if the store is down. Calls must not overlap. */
  async send(count: number): Promise<void> {
    for (const batch of this.batches) if (batch.serial > this.confirmed) await this.write(batch);
    for (let left = count; left > 0;) {
      const size = Math.min(left, BATCH_SIZE);
      const minute = layout.minuteOf(this.waiting[0][0]);
      const end = this.waiting.findIndex(([at], index) => index === size || layout.minuteOf(at) !== minute);
      const batch = { serial: ++this.serial, increments: this.waiting.splice(0, end < 0 ? size : end) };
      left -= batch.increments.length;
      this.batches.push(batch);
      await this.write(batch);
    }
  }

  private async write({ serial, increments }: Batch): Promise<void> {
    const updates = layout.TIERS.flatMap((tier) => {
      const sums = new Map<string, Record<string, number>>();
      for (const [at, field, amount] of increments) {
        const page = layout.trafficPage(tier, layout.bucketOf(tier, at));
        const add = sums.get(page) ?? {};
        add[field] = (add[field] ?? 0) + amount;
        sums.set(page, add);
      }
      return [...sums].map(([page, add]): PageUpdate => ({ page, ttlMs: layout.ttlOf(tier), add }));
    });
    const ttlMs = layout.PAGE_TTL_MS;
    const isLate = this.engine.now() - increments[0][0] >= layout.LATE_MS - layout.HOUR.bucketMs;
    if (isLate) updates.push({ page: layout.CORRECTIONS_PAGE, ttlMs, add: { count: 1 } });
    updates.push({ page: this.lastBatch, ttlMs, set: { serial: String(serial) } });
    await this.engine.pages.write(updates);
    this.confirmed = serial;
  }
}
