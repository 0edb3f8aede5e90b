import { Cursor } from '../../common/cursor.ts';
import type { PageStore, PageUpdate } from '../../engine/page-store.ts';
import type { Clock } from '../../options/store.ts';

export class MemoryPages implements PageStore {
  readonly all = new Map<string, { fields: Map<string, string>; expires: number; ttlMs: number }>();
  onWrite: ((updates: readonly PageUpdate[], at: number) => void) | undefined;
  private readonly cursor = new Cursor(this.all);

  constructor(private readonly clock: Clock) {}

  async write(updates: readonly PageUpdate[]): Promise<void> {
    const now = this.clock();
    this.apply(updates, now);
    this.onWrite?.(updates, now);
  }

  apply(updates: readonly PageUpdate[], now: number): void {
    for (const { page, ttlMs, add = {}, set = {}, remove = [] } of updates) {
      const fields = this.fieldsOf(page, now);
      for (const [field, amount] of Object.entries(add))
        fields.set(field, `${Number(fields.get(field) ?? 0) + amount}`);
      for (const [field, value] of Object.entries(set)) fields.set(field, value);
      for (const field of remove) fields.delete(field);
      this.all.set(page, { fields, expires: now + ttlMs, ttlMs });
      for (const old of [this.cursor.next(), this.cursor.next()]) {
        if (old && old[1].expires <= now) this.all.delete(old[0]);
      }
    }
  }

  async read(pages: readonly string[]): Promise<Map<string, string>[]> {
    const now = this.clock();
    return pages.map((page) => new Map(this.fieldsOf(page, now)));
  }

  private fieldsOf(page: string, now: number): Map<string, string> {
    const found = this.all.get(page);
    return found && found.expires > now ? found.fields : new Map();
  }
}
