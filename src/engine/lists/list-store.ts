import type { MaybePromise } from '../../common/maybe-promise.ts';
import type { Entry, EntryPlace, Lists } from './lists.ts';

/** The entry that a new one may replace: the one that began at this time, or any that ends no later. */
export type Replaced = number | 'shorter';

/** A change to the entry with this id, from the one that its maker saw there. Undefined stands for none. */
export interface Revision {
  readonly id: string;
  readonly before: Entry | undefined;
  readonly after: Entry | undefined;
}

/** Keeps the entries of every list, and a copy of them in this process. */
export interface ListStore {
  readonly lists: Lists;
  /** Names the state of the copy, for a store that can tell whether it is current. */
  readonly version: string | undefined;
  /**
   * Changes the lists, all or nothing. Rejects if the store is down. With `shorter`, a longer entry that another process
   * has stored meanwhile stays.
   */
  edit(put: Entry[], remove: EntryPlace[], replaced?: 'shorter'): Promise<void>;
  /**
   * Makes each of a few hundred changes unless its entry has changed meanwhile, and brings the copy up to date. Rejects
   * if the store is down, and some may then have been made.
   */
  revise(revisions: readonly Revision[]): Promise<void>;
  /**
   * Puts an entry in force here at once, and stores it when it can, unless the entry there is not the one that
   * `replacedSince` names. A promise resolves when it is stored, or when that has failed.
   */
  putSoon(entry: Entry, replacedSince: Replaced): MaybePromise<void>;
  /** Brings the copy up to date. Rejects if the store is down. */
  sync(): Promise<void>;
  /** Whether the copy may lack entries because it is being loaded. */
  readonly isLoading: boolean;
  /** Whether a call has to catch up before it trusts the copy, as an idle process seldom updates that. */
  mustCatchUp(reachesCounters: boolean): boolean;
  /** Brings the copy up to date as far as one call needs, in a trip or two. Undefined if there is nothing to wait for. */
  catchUp(places: Iterable<Iterable<EntryPlace>>): Promise<void> | undefined;
}
