import type { ListStore, Revision } from '../../engine/lists/list-store.ts';
import { type Entry, entryId, type EntryPlace, Lists } from '../../engine/lists/lists.ts';
import type { Clock } from '../../options/store.ts';

/** Lists whose only copy is the one in this process. */
export class MemoryLists implements ListStore {
  readonly lists = new Lists();
  readonly version = undefined;
  readonly isLoading = false;

  constructor(private readonly clock: Clock) {}

  async edit(put: Entry[], remove: EntryPlace[]): Promise<void> {
    this.lists.sweep(this.clock(), 2 * put.length);
    this.lists.checkRoomFor(put);
    for (const place of remove) this.lists.delete(entryId(place));
    for (const entry of put) this.lists.put(entry);
  }

  async revise(revisions: readonly Revision[]): Promise<void> {
    this.lists.checkRoom(revisions.filter(({ before }) => !before).length);
    for (const { id, before, after } of revisions) {
      if (this.lists.entries.get(id) !== before) continue;
      if (after) this.lists.put(after, id);
      else this.lists.delete(id);
    }
  }

  putSoon(entry: Entry): void {
    this.lists.put(entry);
  }

  async sync(): Promise<void> {}

  mustCatchUp(): boolean {
    return false;
  }

  catchUp(): undefined {}
}
