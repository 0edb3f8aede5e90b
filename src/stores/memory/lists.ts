import type { ListStore } from '../../engine/lists/list-store.ts';
import { type Entry, entryId, type EntryPlace, Lists } from '../../engine/lists/lists.ts';
import type { Clock } from '../../options/store.ts';

/** Keeps the lists beyond this process. */
export interface ListKeeper {
  /** Is told of each change once it has been made. `remove` has ids. */
  add(put: readonly Entry[], remove: readonly string[]): void;
  /** Resolves once the changes are safe. */
  commit(): Promise<void>;
}

/** Lists whose only copy is the one in this process. */
export class MemoryLists implements ListStore {
  readonly lists = new Lists();
  readonly version = undefined;
  readonly isLoading = false;
  keeper: ListKeeper | undefined;

  constructor(private readonly clock: Clock) {}

  async edit(put: Entry[], remove: EntryPlace[]): Promise<void> {
    this.lists.sweep(this.clock(), 2 * put.length);
    this.lists.checkRoomFor(put);
    const { keeper } = this;
    const removed = remove.map(entryId);
    const ids = keeper ? [...removed, ...put.map(entryId)] : [];
    const before = ids.flatMap((id) => this.lists.entries.get(id) ?? []);
    this.change(put, removed);
    await keeper?.commit().catch((error: unknown) => {
      this.change(before, ids);
      throw error;
    });
  }

  putSoon(entry: Entry): void {
    this.change([entry], []);
  }

  async sync(): Promise<void> {}

  mustCatchUp(): boolean {
    return false;
  }

  catchUp(): undefined {}

  private change(put: readonly Entry[], remove: readonly string[]): void {
    for (const id of remove) this.lists.delete(id);
    for (const entry of put) this.lists.put(entry);
    this.keeper?.add(put, remove);
  }
}
