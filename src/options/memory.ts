import { clockOption } from './clock.ts';
import { integerSchema, objectOf, option } from './schema.ts';

export interface MemoryStoreOptions {
  /** The most counters kept; a key has one for each limit. Default: 1,000,000. */
  maxKeys?: number;
  /** Epoch milliseconds, for tests and replay. Default: `Date.now`. */
  clock?: () => number;
}

export const DEFAULT_MAX_KEYS = 1_000_000;

/** A Map holds 2^24 entries, deleted ones included until it is rebuilt. */
export const LARGEST_MAX_KEYS = 8_000_000;

export const memoryEntries = {
  maxKeys: option('The most counters kept.', integerSchema(1, LARGEST_MAX_KEYS), DEFAULT_MAX_KEYS),
};

export const memoryStoreSchema = objectOf({ ...memoryEntries, clock: clockOption });
