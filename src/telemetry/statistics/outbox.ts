import type { Engine } from '../../engine/engine.ts';
import type { PageUpdate } from '../../engine/page-store.ts';
import * as layout from './pages.ts';

/** In a long outage the oldest counts are dropped beyond this many. */
const MAX_WAITING = 100_000;

export type Increment = [bucket: number, field: string, amount: number];

/** Counts on their way to the store. They wait out an outage, and a lost reply does not make them count twice. */
export class Outbox {
  private readonly engine: Engine;
  private readonly lastBatch: string;
  private waiting: Increment[] = [];
  /** The batch numbered `serial`, until it is known to have arrived. */
  private unconfirmed: Increment[] | undefined;
  private serial = 0;

  constructor(engine: Engine, instance: string) {
    this.engine = engine;
    this.lastBatch = layout.lastBatchPage(instance);
  }

  get isEmpty(): boolean {
    return this.waiting.length === 0 && !this.unconfirmed;
  }

  add(increments: Increment[]): void {
    this.waiting = this.waiting.concat(increments).slice(-MAX_WAITING);
  }

  /** Rejects if the store is down. Calls must not overlap. */
  async send(): Promise<void> {
    if (this.unconfirmed) {
      const [stored] = await this.engine.pages.read([this.lastBatch]);
      if (stored.get('serial') !== String(this.serial)) await this.write(this.unconfirmed);
      this.unconfirmed = undefined;
    }
    while (this.waiting.length > 0) {
      this.serial++;
      await this.write((this.unconfirmed = this.waiting.splice(0, layout.FIELDS_PER_TRIP)));
      this.unconfirmed = undefined;
    }
  }

  private write(batch: Increment[]): Promise<void> {
    const sums = new Map<number, Record<string, number>>();
    for (const [bucket, field, amount] of batch) {
      const add = sums.get(bucket) ?? {};
      add[field] = (add[field] ?? 0) + amount;
      sums.set(bucket, add);
    }
    const ttlMs = layout.PAGE_TTL_MS;
    const updates = [...sums].map(([bucket, add]): PageUpdate => ({ page: layout.trafficPage(bucket), ttlMs, add }));
    const isLate = this.engine.now() - batch[0][0] * layout.BUCKET_MS >= layout.LATE_MS;
    if (isLate) updates.push({ page: layout.CORRECTIONS_PAGE, ttlMs, add: { count: 1 } });
    updates.push({ page: this.lastBatch, ttlMs, set: { serial: String(this.serial) } });
    return this.engine.pages.write(updates);
  }
}
