import type { MaybePromise } from '../../common/maybe-promise.ts';
import type { Clock } from '../../options/store.ts';
import type { ListStore, Replaced, Revision } from '../lists/list-store.ts';
import { type Entry, entryId, type EntryPlace, type Lists } from '../lists/lists.ts';
import { currentActor } from './actor.ts';
import { BulkChanges, type Slice, sourceOf, slicesBySource } from './bulk-changes.ts';
import type { EventBus } from './event-bus.ts';
import { describeEdit, describePut, inForceAt } from './list-changes.ts';
import { slicesOfRevisions } from './revisions.ts';

/** An edit with more entries than this is reported as an import, whatever they came from. */
const MOST_SINGLE_CHANGES = 100;

/** Turns every change that this process makes to the lists into an event. */
export class WatchedLists implements ListStore {
  readonly lists: Lists;
  private readonly bulk: BulkChanges;

  constructor(
    private readonly store: ListStore,
    private readonly events: EventBus,
    private readonly clock: Clock,
  ) {
    this.lists = store.lists;
    this.bulk = new BulkChanges(events);
  }

  get version(): string | undefined {
    return this.store.version;
  }

  get isLoading(): boolean {
    return this.store.isLoading;
  }

  async edit(put: Entry[], remove: EntryPlace[], replaced?: 'shorter'): Promise<void> {
    if (!this.events.isHeard) return this.store.edit(put, remove, replaced);
    const by = currentActor();
    const removed = remove.flatMap((place) => (sourceOf(place) ? place : this.lists.entries.get(entryId(place))) ?? []);
    const isLarge = put.length + removed.length > MOST_SINGLE_CHANGES;
    const slices = [...slicesBySource(put, 'added'), ...slicesBySource(removed, 'removed')].filter(
      (slice) => isLarge || this.isPartOfBulk(slice),
    );
    const outsideBulk = <T extends EntryPlace>(entries: T[], direction: Slice['direction']): T[] => {
      const sources = slices.filter((slice) => slice.direction === direction).map(({ source }) => sourceOf(source));
      return isLarge ? [] : entries.filter((entry) => !sources.includes(sourceOf(entry)));
    };
    const singles = describeEdit(this.lists, outsideBulk(put, 'added'), outsideBulk(removed, 'removed'), this.clock());
    try {
      await this.bulk.record(slices, by, () => this.store.edit(put, remove, replaced));
    } catch (error) {
      if ((error as { mayHaveRun?: boolean }).mayHaveRun)
        for (const change of singles) this.events.emit({ ...change, by, isUnconfirmed: true });
      throw error;
    }
    for (const change of singles) this.events.emit({ ...change, by });
  }

  revise(revisions: readonly Revision[]): Promise<void> {
    if (!this.events.isHeard) return this.store.revise(revisions);
    const slices = slicesOfRevisions(revisions, this.clock());
    const isMade = ({ id, after }: Revision): boolean => this.lists.entries.get(id)?.since === after?.since;
    return this.bulk.record(slices, currentActor(), async () => {
      await this.store.revise(revisions);
      for (const slice of slices) slice.count = slice.revisions.filter(isMade).length;
    });
  }

  /** Pauses come this way too, and so do ended bans that make room. Neither is an event. */
  putSoon(entry: Entry, replacedSince: Replaced): MaybePromise<void> {
    if (entry.list === 'ban' && this.events.isHeard) {
      const now = this.clock();
      if (entry.until > now)
        this.events.emit({ ...describePut(entry, inForceAt(this.lists, entry, now)), by: { via: 'rule' } });
    }
    return this.store.putSoon(entry, replacedSince);
  }

  sync(): Promise<void> {
    return this.store.sync();
  }

  mustCatchUp(reachesCounters: boolean): boolean {
    return this.store.mustCatchUp(reachesCounters);
  }

  catchUp(places: Iterable<Iterable<EntryPlace>>): Promise<void> | undefined {
    return this.store.catchUp(places);
  }

  /** Announces the imports that were still open. */
  close(): void {
    this.bulk.endAll();
  }

  /** An operator may change one entry that came from an import, and that is a change to one client. */
  private isPartOfBulk(slice: Slice): boolean {
    const { batch, feed } = slice.source;
    return feed !== undefined || (batch !== undefined && (slice.count > 1 || this.bulk.isOpen(slice)));
  }
}
