import type { ListStore, Revision } from '../../engine/lists/list-store.ts';
import { type Entry, entryId, type EntryPlace, Lists } from '../../engine/lists/lists.ts';
import type { Clock } from '../../options/store.ts';

/** Keeps the lists beyond this process. */
export interface ListKeeper {
  /** Is told of each change once it has been made. `remove` has ids. */
  add(put: readonly Entry[], remove: readonly string[]): void;
  /** Resolves once the changes are safe. */
  commit(): Promise<void>;
}

/** What one change left at an id. */
interface Version {
  readonly entry: Entry | undefined;
}

/** Lists whose only copy is the one in this process. */
export class MemoryLists implements ListStore {
  readonly lists = new Lists();
  readonly version = undefined;
  readonly isLoading = false;
  keeper: ListKeeper | undefined;
  /** Where there can be no keeper: throws for a change that would have needed one. `remove` has ids. */
  checkChange: ((put: readonly Entry[], remove: readonly string[]) => void) | undefined;
  /** By id, while changes to it wait for the keeper: its versions since before the first, and how many still wait. */
  private readonly unconfirmed = new Map<string, { versions: Version[]; waiting: number }>();

  constructor(private readonly clock: Clock) {}

  async edit(put: Entry[], remove: EntryPlace[]): Promise<void> {
    this.lists.sweep(this.clock(), 2 * put.length);
    this.lists.checkRoomFor(put);
    await this.changeAndKeep(put, remove.map(entryId));
  }

  async revise(revisions: readonly Revision[]): Promise<void> {
    const current = revisions.filter(({ id, before }) => this.lists.entries.get(id) === before);
    this.lists.checkRoom(current.filter(({ before }) => !before).length);
    await this.changeAndKeep(
      current.flatMap(({ after }) => after ?? []),
      current.flatMap(({ id, after }) => (after ? [] : id)),
    );
  }

  putSoon(entry: Entry): void {
    this.change([entry], []);
    if (this.unconfirmed.size > 0) this.noteVersion(entryId(entry));
  }

  async sync(): Promise<void> {}

  mustCatchUp(): boolean {
    return false;
  }

  catchUp(): undefined {}

  /** A change that cannot be kept is taken back, and other changes to the same entries stand. */
  private async changeAndKeep(put: readonly Entry[], remove: readonly string[]): Promise<void> {
    const { keeper, unconfirmed } = this;
    this.checkChange?.(put, remove);
    if (!keeper) return this.change(put, remove);
    const ids = [...new Set([...remove, ...put.map(entryId)])];
    for (const id of ids) {
      if (!unconfirmed.has(id)) unconfirmed.set(id, { versions: [this.versionOf(id)], waiting: 0 });
      unconfirmed.get(id)!.waiting++;
    }
    this.change(put, remove);
    const made = ids.map((id) => this.noteVersion(id));
    try {
      await keeper.commit();
    } catch (error) {
      const left = ids.flatMap((id, index) => {
        const { versions } = unconfirmed.get(id)!;
        versions.splice(versions.indexOf(made[index]), 1);
        return versions.at(-1)!.entry ?? [];
      });
      this.change(left, ids);
      throw error;
    } finally {
      for (const id of ids) if (--unconfirmed.get(id)!.waiting === 0) unconfirmed.delete(id);
    }
  }

  private versionOf(id: string): Version {
    return { entry: this.lists.entries.get(id) };
  }

  private noteVersion(id: string): Version {
    const version = this.versionOf(id);
    this.unconfirmed.get(id)?.versions.push(version);
    return version;
  }

  private change(put: readonly Entry[], remove: readonly string[]): void {
    for (const id of remove) this.lists.delete(id);
    for (const entry of put) this.lists.put(entry);
    this.keeper?.add(put, remove);
  }
}
