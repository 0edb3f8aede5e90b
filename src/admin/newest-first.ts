// Finds one page of a long list without sorting the list, which would hold up the event loop.
import { forEachInSlices, yieldToTraffic } from '../common/slices.ts';
import type { Entry } from '../engine/lists/lists.ts';

/** Later than any time. */
const AFTER_ALL = 2 ** 50;

/** The lowest comes first. A feed's many entries come last, so that they do not bury the others. */
function rankOf({ since, feed }: Entry): number {
  return feed === undefined ? -since : AFTER_ALL - since;
}

/** The value that sorting would put at `index`, by quickselect. It reorders `values`. */
async function valueAt(values: Float64Array, index: number): Promise<number> {
  for (let [low, high] = [0, values.length - 1]; low < high;) {
    const pivot = values[low + Math.floor(Math.random() * (high - low))];
    let [left, right] = [low, high];
    while (left <= right) {
      while (values[left] < pivot) left++;
      while (values[right] > pivot) right--;
      if (left > right) break;
      const swapped = values[left];
      values[left++] = values[right];
      values[right--] = swapped;
    }
    if (index > right && index < left) break;
    if (index <= right) high = right;
    else low = left;
    await yieldToTraffic();
  }
  return values[index];
}

/** Entries of the same time keep their order. */
export async function newestFirst(entries: readonly Entry[], offset: number, limit: number): Promise<Entry[]> {
  const size = Math.min(limit, entries.length - offset);
  if (size <= 0) return [];
  const ranks = new Float64Array(entries.length);
  let filled = 0;
  await forEachInSlices(entries, (entry) => (ranks[filled++] = rankOf(entry)));
  const [first, last] = [await valueAt(ranks, offset), await valueAt(ranks, offset + size - 1)];

  // Those that share a rank with the page's first or last entry may lie on either side of its edge.
  let toSkip = offset;
  for (let index = 0; index < ranks.length; index++) if (ranks[index] < first) toSkip--;
  let roomAtEnd = size;
  const page: Entry[] = [];
  await forEachInSlices(entries, (entry) => {
    const rank = rankOf(entry);
    if (rank < first || rank > last || (rank === first && toSkip-- > 0)) return;
    if (rank < last || roomAtEnd-- > 0) page.push(entry);
  });
  return page.sort((a, b) => rankOf(a) - rankOf(b)).slice(0, size);
}
