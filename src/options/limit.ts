import * as v from 'valibot';
import { type Calendar, calendarOf, SHORTEST_PERIOD_MS } from '../algorithms/calendar.ts';
import type { AlgorithmName } from '../algorithms/index.ts';
import { isTimeZone } from '../algorithms/time-zone.ts';
import { invalidOption, show, WeirgateError } from '../common/errors.ts';
import { expected, isRecord, MAX_COUNT, readText } from '../common/values.ts';
import { type Anchor, anchoredAt, anchorSchema } from './anchor.ts';
import { DAY_MS, type Duration, durationSchema } from './duration.ts';
import { parseCalendarRate, parseRate } from './rate.ts';
import * as s from './schema.ts';

/** A rate such as `'100/1m'`, alone or with an algorithm. */
export type LimitOptions =
  | string
  | { rate: string; algorithm?: 'sliding-window' | 'sliding-log' | 'fixed-window' }
  | {
      rate: string;
      algorithm: 'token-bucket';
      /** The size of the bucket. Default: the rate's count. */
      burst?: number;
    }
  | {
      rate: string;
      algorithm: 'calendar';
      /** An IANA name. Default: `'UTC'`. */
      timeZone?: string;
      /** Periods start on this day of the week, month or year, and at this time of day. */
      anchor?: Anchor;
    }
  | {
      algorithm: 'concurrency';
      max: number;
      /** How long the slots of a dead process stay taken. Default: `'30s'`. */
      lease?: Duration;
      /** When a slot that is never released comes back. Default: `'1h'`, or the lease if that is longer. */
      maxHold?: Duration;
    };

/** The name of a limit that was given as `limit`. */
export const SOLE_LIMIT = 'default';

const MAX_LIMITS = 32;
const MAX_NAME_LENGTH = 100;

/** A limit's options, read. */
export interface LimitDefinition {
  readonly name: string;
  readonly algorithm: AlgorithmName;
  readonly count: number;
  /** The window; for a calendar the shortest period, and for concurrency the lease. */
  readonly windowMs: number;
  readonly burst: number | undefined;
  readonly calendar: Calendar | undefined;
  /** Set for concurrency limits only. */
  readonly maxHoldMs: number | undefined;
}

/** A sliding window, unless `parts` say otherwise. */
export function defineLimit(parts: Partial<LimitDefinition> & { count: number; windowMs: number }): LimitDefinition {
  const { name = SOLE_LIMIT, algorithm = 'sliding-window', count, windowMs, burst, calendar, maxHoldMs } = parts;
  return { name, algorithm, count, windowMs, burst, calendar, maxHoldMs };
}

const RATE = { type: 'string', examples: ['100/1m', '10/s', '1000/day'] };
const rate = s.required('A count and a window.', s.parsed(parseRate, RATE));

function hints(): Record<string, string> {
  const [bucket, calendar, slots] = ['token-bucket', 'calendar', 'concurrency'].map(
    (to) => `It belongs to algorithm: '${to}'.`,
  );
  return { burst: bucket, timeZone: calendar, anchor: calendar, max: slots, lease: slots, maxHold: slots };
}

function readTimeZone(name: unknown): string {
  if (typeof name === 'string' && isTimeZone(name)) return name;
  const problem = `${show(name)} is not a time zone. Use an IANA name such as 'Europe/Berlin' or 'UTC'.`;
  throw new WeirgateError('INVALID_TIME_ZONE', problem);
}

const plainRate = s.parsed((value) => {
  if (typeof value === 'string') return defineLimit(parseRate(value));
  const example = `'${typeof value === 'number' ? value : 100}/1m'`;
  throw expected(`a rate with its window, such as ${example}`, value, 'INVALID_RATE');
}, RATE);

const windowAlgorithm = s.choice(['sliding-window', 'sliding-log', 'fixed-window']);
const windowEntries = { algorithm: s.option('How the window is counted.', windowAlgorithm, 'sliding-window'), rate };
const windowLimit = s.converted(s.objectOf(windowEntries, hints), (limit) => defineLimit({ ...limit, ...limit.rate }));

const burst = s.option(`The size of the bucket. Default: the rate's count.`, s.integer(1, MAX_COUNT));
const bucketEntries = { algorithm: s.choice(['token-bucket']), rate, burst };
const bucketLimit = s.converted(s.objectOf(bucketEntries, hints), (limit) => defineLimit({ ...limit, ...limit.rate }));

const calendarEntries = {
  algorithm: s.choice(['calendar']),
  rate: s.required('A count per day, week, month or year.', s.parsed(parseCalendarRate)),
  timeZone: s.option('An IANA name.', s.parsed(readTimeZone), 'UTC'),
  anchor: s.option('Periods start on this day of the week, month or year.', anchorSchema),
};
const calendarLimit = s.converted(s.objectOf(calendarEntries, hints), ({ algorithm, rate, timeZone, anchor }) => {
  const standard = calendarOf(rate.unit, timeZone);
  const calendar = anchor === undefined ? standard : anchoredAt(standard, anchor);
  return defineLimit({ algorithm, count: rate.count, windowMs: SHORTEST_PERIOD_MS[rate.unit], calendar });
});

const concurrencyEntries = {
  algorithm: s.choice(['concurrency']),
  max: s.required('The most that run at once.', s.integer(1, MAX_COUNT)),
  lease: s.option('How long the slots of a dead process stay taken.', durationSchema(100, 30 * DAY_MS), '30s'),
  maxHold: s.option('When a slot that is never released comes back. Default: 1h.', durationSchema(), null),
};
const concurrencyLimit = s.converted(s.objectOf(concurrencyEntries, hints), ({ algorithm, max, lease, maxHold }) =>
  defineLimit({ algorithm, count: max, windowMs: lease, maxHoldMs: maxHold ?? Math.max(3_600_000, lease) }),
);

/** Different values are counted by a rule's `distinct` instead. */
type NamedAlgorithm = Exclude<AlgorithmName, 'distinct'>;

const BY_ALGORITHM: Record<NamedAlgorithm, s.Schema<LimitDefinition>> = {
  'sliding-window': windowLimit,
  'sliding-log': windowLimit,
  'fixed-window': windowLimit,
  'token-bucket': bucketLimit,
  calendar: calendarLimit,
  concurrency: concurrencyLimit,
};
const ALGORITHMS = Object.keys(BY_ALGORITHM) as NamedAlgorithm[];

/** Which other fields are right depends on the algorithm, so they are not read. */
const unknownAlgorithm = v.looseObject({ algorithm: s.choice(ALGORITHMS) }) as unknown as s.Schema<never>;

export const limitSchema = s.byShape([plainRate, ...new Set(Object.values(BY_ALGORITHM))], (input) => {
  if (!isRecord(input)) return plainRate;
  const algorithm = (input.algorithm ?? 'sliding-window') as NamedAlgorithm;
  return ALGORITHMS.includes(algorithm) ? BY_ALGORITHM[algorithm] : unknownAlgorithm;
});

const noLimits = s.refusing((value) =>
  expected(`1 to ${MAX_LIMITS} limits by name, such as { day: '1000/day' }`, value),
);

/** Not a valibot record when it reads, because that would skip a limit named `constructor` without a word. */
export const limitsSchema = s.byShape([v.record(v.string(), limitSchema)], (input) => {
  const names = isRecord(input) ? Object.keys(input) : [];
  if (names.length === 0 || names.length > MAX_LIMITS) return noLimits;
  if (names.includes('__proto__')) return s.refusing(() => invalidOption('__proto__ cannot name a limit. Rename it.'));
  const named = (name: string): s.Schema<LimitDefinition> =>
    s.converted(limitSchema, (limit) => ({ ...limit, name: readText(name, MAX_NAME_LENGTH) }));
  const entries = Object.fromEntries(names.map((name) => [name, named(name)]));
  return s.converted(v.object(entries), Object.values<LimitDefinition>);
});
