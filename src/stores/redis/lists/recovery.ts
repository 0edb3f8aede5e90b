import type { Entry, Lists } from '../../../engine/lists/lists.ts';
import { isRestored, readEntry, removalTime } from './entry-format.ts';

/** The most removals that are remembered. */
const MAX_REMOVALS = 100_000;

/**
 * Applies what is read from Redis to the copy of the lists, and finds the changes that Redis has lost. Of two changes
 * to one entry, the later stands.
 */
export class ListRecovery {
  /** What is to be written back, by id: an entry, or the time at which one was removed. */
  readonly changes = new Map<string, Entry | number>();
  /** When entries were removed, by id, so that a lifted ban does not come back with an old snapshot. */
  private readonly removals = new Map<string, number>();

  constructor(private readonly lists: Lists) {}

  /** Whether an entry is later than all that this process knows of its place. */
  isNews(id: string, { since }: Entry): boolean {
    return since > (this.lists.entries.get(id)?.since ?? this.removals.get(id) ?? -Infinity);
  }

  /** With `mayBeOld`, Redis may have gone back in time. */
  apply(id: string, value: string, mayBeOld: boolean): void {
    const entry = readEntry(id, value);
    const changedAt = entry?.since ?? removalTime(value);
    const own = this.lists.entries.get(id) ?? this.removals.get(id);
    const isOld =
      typeof own === 'object' ? own.since > changedAt : entry !== undefined && (own ?? -Infinity) >= changedAt;
    // Another process may have restored an entry whose removal it had missed.
    if (isOld && (mayBeOld || (entry && isRestored(value)))) return void this.changes.set(id, own!);

    this.changes.delete(id);
    this.removals.delete(id);
    if (entry) return this.lists.put(entry, id);
    this.lists.delete(id);
    if (changedAt < Infinity) this.removals.set(id, changedAt);
    if (this.removals.size > MAX_REMOVALS) this.forgetOldest();
  }

  /** For an entry of which Redis has no trace. */
  noteMissing(id: string, mayRestore: boolean, now: number): void {
    const entry = this.lists.entries.get(id);
    if (entry && mayRestore && entry.keepUntil > now) this.changes.set(id, entry);
    else this.lists.delete(id);
  }

  /** Many at once, because finding a Map's first entry gets slower with each one that has been deleted. */
  private forgetOldest(): void {
    for (const id of this.removals.keys()) {
      if (this.removals.size <= 0.9 * MAX_REMOVALS) break;
      this.removals.delete(id);
    }
  }
}
