import type { WeirgateError } from '../common/errors.ts';
import { expected } from '../common/values.ts';
import { invalidOption, option, parsed } from './schema.ts';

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

export const clockOption = option('The time, for tests.', parsed(readClock));
