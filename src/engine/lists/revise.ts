// Changes many entries a slice at a time, beside the traffic and beside other writers.
import { forEachInSlices, yieldToTraffic } from '../../common/slices.ts';
import type { Engine } from '../engine.ts';
import type { Revision } from './list-store.ts';
import { type Entry, entryId, type EntryPlace } from './lists.ts';

/** How many entries are changed between two turns of the event loop. */
export const SLICE_ENTRIES = 400;
const MAX_ATTEMPTS = 5;

/** Gives what is to stand at a place, or `current` itself for no change. Applied to its own result, it changes nothing. */
export type Reviser<Place> = (current: Entry | undefined, place: Place) => Entry | undefined;

/** Revises one slice. An entry that somebody else changes meanwhile is looked at again, so their change is not lost. */
export async function reviseSlice<Place extends EntryPlace>(
  { lists, listStore }: Engine,
  places: readonly Place[],
  revise: Reviser<Place>,
): Promise<void> {
  const byId = new Map(places.map((place) => [entryId(place), place]));
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const revisions: Revision[] = [];
    for (const [id, place] of byId) {
      const before = lists.entries.get(id);
      const after = revise(before, place);
      if (after !== before) revisions.push({ id, before, after });
    }
    if (revisions.length === 0) break;
    await listStore.revise(revisions);
  }
  await yieldToTraffic();
}

export function* slicesOf<T>(items: readonly T[]): Generator<T[]> {
  for (let at = 0; at < items.length; at += SLICE_ENTRIES) yield items.slice(at, at + SLICE_ENTRIES);
}

/** Searches this process's copy of the lists. */
export async function findEntries({ lists }: Engine, isWanted: (entry: Entry) => boolean): Promise<Entry[]> {
  const found: Entry[] = [];
  await forEachInSlices(lists.entries.values(), (entry) => isWanted(entry) && found.push(entry));
  return found;
}

/** Updates the copy, and drops what has run out, so that its sizes can be trusted. */
export async function syncAndSweep(engine: Engine): Promise<void> {
  await engine.listStore.sync();
  const now = engine.now();
  while (engine.lists.sweep(now, SLICE_ENTRIES)) await yieldToTraffic();
}
