import * as s from './schema.ts';
import { invalidOption, type WeirgateError } from '../common/errors.ts';
import { expected } from '../common/values.ts';
import { telemetryOption, type TelemetryOptions } from './telemetry.ts';

/** Epoch milliseconds. */
export type Clock = () => number;

function notClock(value: unknown): WeirgateError {
  return expected('a function that returns epoch milliseconds, such as Date.now', value);
}

/** An injected clock, checked at every reading and cut to whole milliseconds. */
function readClock(clock: unknown): Clock {
  if (typeof clock !== 'function') throw notClock(clock);
  return () => {
    const now: unknown = clock();
    if (typeof now === 'number' && now >= 0 && now < 2 ** 46) return Math.floor(now);
    throw invalidOption(notClock(now).problem, 'clock');
  };
}

export const clockOption = s.option('The time, for tests.', s.parsed(readClock));

export interface MemoryStoreOptions {
  /** The most counters kept; a key has one for each limit. Default: 1,000,000. */
  maxKeys?: number;
  /** A file in which usage, bans, quotas and plans outlast the process. Default: none. */
  stateFile?: string;
  /** Epoch milliseconds, for tests and replay. Default: `Date.now`. */
  clock?: () => number;
  /** `false` switches off statistics, the history and traces. Default: on. */
  telemetry?: boolean | TelemetryOptions;
}

const DEFAULT_MAX_KEYS = 1_000_000;

/** A Map holds 2^24 entries, deleted ones included until it is rebuilt. */
export const LARGEST_MAX_KEYS = 8_000_000;

export const memoryEntries = {
  maxKeys: s.option('The most counters kept.', s.integer(1, LARGEST_MAX_KEYS), DEFAULT_MAX_KEYS),
  telemetry: telemetryOption,
};

export const pathSchema = s.text(4096);

const stateFile = s.option('A file in which the state outlasts the process.', pathSchema);

export const memoryStoreSchema = s.objectOf({ ...memoryEntries, stateFile, clock: clockOption });
