import { setImmediate } from 'node:timers/promises';

/** A request passes through the event loop several times, and may wait for one slice each time. */
const SLICE_MS = 2;
const ITEMS_BETWEEN_CLOCK_READINGS = 256;

/** Lets the event loop serve whatever is waiting. */
export function yieldToTraffic(): Promise<void> {
  return setImmediate();
}

/** Visits any number of items without holding up the event loop. A collection may change meanwhile. */
export async function forEachInSlices<T>(items: Iterable<T>, visit: (item: T) => void): Promise<void> {
  let count = 0;
  let sliceEnd = performance.now() + SLICE_MS;
  for (const item of items) {
    visit(item);
    if (++count % ITEMS_BETWEEN_CLOCK_READINGS !== 0 || performance.now() < sliceEnd) continue;
    await yieldToTraffic();
    sliceEnd = performance.now() + SLICE_MS;
  }
}
