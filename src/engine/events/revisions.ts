import type { Revision } from '../lists/list-store.ts';
import type { Entry } from '../lists/lists.ts';
import { type Slice, sourceOf } from './bulk-changes.ts';

/** The revisions that one import or feed makes in one direction. */
export interface RevisedSlice extends Slice {
  readonly revisions: Revision[];
}

function batchesOf(entry: Entry | undefined, now: number): (string | undefined)[] {
  return entry
    ? [entry, ...(entry.covered ?? [])].map((terms) => (terms.keepUntil > now ? terms.batch : undefined))
    : [];
}

/** Undefined if it neither brings nor takes away an entry of a feed or an import. */
function causeOf({ before, after }: Revision, now: number): Omit<Slice, 'count'> | undefined {
  const { list, feed } = (after ?? before)!;
  if (feed !== undefined)
    return before && after ? undefined : { source: { list, feed }, direction: after ? 'added' : 'removed' };
  const [had, has] = [batchesOf(before, now), batchesOf(after, now)];
  const gained = has.find((batch) => batch !== undefined && !had.includes(batch));
  const batch = gained ?? had.find((other) => other !== undefined && !has.includes(other));
  return batch === undefined ? undefined : { source: { list, batch }, direction: gained ? 'added' : 'removed' };
}

/** Their counts are 0, as only the store can tell which revisions it makes. */
export function slicesOfRevisions(revisions: readonly Revision[], now: number): RevisedSlice[] {
  const slices: RevisedSlice[] = [];
  for (const revision of revisions) {
    const cause = causeOf(revision, now);
    if (!cause) continue;
    const slice = slices.find(
      ({ source, direction }) => direction === cause.direction && sourceOf(source) === sourceOf(cause.source),
    );
    if (slice) slice.revisions.push(revision);
    else slices.push({ ...cause, count: 0, revisions: [revision] });
  }
  return slices;
}
