import * as v from 'valibot';
import { type Calendar, calendarOf, isTimeZone, SHORTEST_PERIOD_MS } from '../algorithms/calendar.ts';
import type { AlgorithmName } from '../algorithms/index.ts';
import { show, WeirgateError } from '../common/errors.ts';
import { expected, isRecord, MAX_COUNT, readText } from '../common/values.ts';
import { type Anchor, anchoredAt, anchorSchema } from './anchor.ts';
import { DAY_MS, type Duration, durationSchema } from './duration.ts';
import { parseCalendarRate, parseRate } from './rate.ts';
import {
  byShape,
  choiceSchema,
  converted,
  integerSchema,
  objectOf,
  option,
  parsed,
  required,
  type Schema,
} from './schema.ts';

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
const rate = required('A count and a window.', parsed(parseRate, RATE));

const BELONGS_TO = {
  burst: 'token-bucket',
  timeZone: 'calendar',
  anchor: 'calendar',
  max: 'concurrency',
  lease: 'concurrency',
  maxHold: 'concurrency',
};

function hints(): Record<string, string> {
  return Object.fromEntries(
    Object.entries(BELONGS_TO).map(([field, to]) => [field, `It belongs to algorithm: '${to}'.`]),
  );
}

function readTimeZone(name: unknown): string {
  if (typeof name === 'string' && isTimeZone(name)) return name;
  const problem = `${show(name)} is not a time zone. Use an IANA name such as 'Europe/Berlin' or 'UTC'.`;
  throw new WeirgateError('INVALID_TIME_ZONE', problem);
}

const plainRate = parsed((value) => {
  if (typeof value === 'string') return defineLimit(parseRate(value));
  throw expected(
    `a rate with its window, such as '${typeof value === 'number' ? value : 100}/1m'`,
    value,
    'INVALID_RATE',
  );
}, RATE);

const windowAlgorithm = choiceSchema(['sliding-window', 'sliding-log', 'fixed-window']);
const windowLimit = converted(
  objectOf({ algorithm: option('How the window is counted.', windowAlgorithm, 'sliding-window'), rate }, { hints }),
  (limit) => defineLimit({ algorithm: limit.algorithm, ...limit.rate }),
);

const bucketLimit = converted(
  objectOf(
    {
      algorithm: choiceSchema(['token-bucket']),
      rate,
      burst: option(`The size of the bucket. Default: the rate's count.`, integerSchema(1, MAX_COUNT)),
    },
    { hints },
  ),
  (limit) => defineLimit({ algorithm: limit.algorithm, ...limit.rate, burst: limit.burst }),
);

const calendarLimit = converted(
  objectOf(
    {
      algorithm: choiceSchema(['calendar']),
      rate: required('A count per day, week, month or year.', parsed(parseCalendarRate)),
      timeZone: option('An IANA name.', parsed(readTimeZone), 'UTC'),
      anchor: option('Periods start on this day of the week, month or year.', anchorSchema),
    },
    {
      hints,
      crossChecks: [
        {
          needs: [],
          check({ anchor }) {
            if (anchor !== undefined) anchoredAt(calendarOf('day', 'UTC'), anchor);
          },
        },
      ],
    },
  ),
  ({ algorithm, rate: { count, unit }, timeZone, anchor }) => {
    const standard = calendarOf(unit, timeZone);
    const calendar = anchor === undefined ? standard : anchoredAt(standard, anchor);
    return defineLimit({ algorithm, count, windowMs: SHORTEST_PERIOD_MS[unit], calendar });
  },
);

const concurrencyLimit = converted(
  objectOf(
    {
      algorithm: choiceSchema(['concurrency']),
      max: required('The most that run at once.', integerSchema(1, MAX_COUNT)),
      lease: option('How long the slots of a dead process stay taken.', durationSchema(100, 30 * DAY_MS), '30s'),
      maxHold: option('When a slot that is never released comes back. Default: 1h.', durationSchema(), null),
    },
    { hints },
  ),
  ({ algorithm, max, lease, maxHold = Math.max(3_600_000, lease) }) =>
    defineLimit({ algorithm, count: max, windowMs: lease, maxHoldMs: maxHold }),
);

const BY_ALGORITHM: Record<AlgorithmName, Schema<LimitDefinition>> = {
  'sliding-window': windowLimit,
  'sliding-log': windowLimit,
  'fixed-window': windowLimit,
  'token-bucket': bucketLimit,
  calendar: calendarLimit,
  concurrency: concurrencyLimit,
};
const ALGORITHMS = Object.keys(BY_ALGORITHM) as AlgorithmName[];

/** Which other fields are right depends on the algorithm, so they are not read. */
const unknownAlgorithm = v.looseObject({ algorithm: choiceSchema(ALGORITHMS) }) as unknown as Schema<never>;

export const limitSchema = byShape([plainRate, ...new Set(Object.values(BY_ALGORITHM))], (input) => {
  if (!isRecord(input)) return plainRate;
  const algorithm = (input.algorithm ?? 'sliding-window') as AlgorithmName;
  return ALGORITHMS.includes(algorithm) ? BY_ALGORITHM[algorithm] : unknownAlgorithm;
});

const noLimits = parsed((value): never => {
  throw expected(`1 to ${MAX_LIMITS} limits by name, such as { day: '1000/day' }`, value);
});

/** Not a valibot record when it reads, because that would skip a limit named `constructor` without a word. */
export const limitsSchema = byShape([v.record(v.string(), limitSchema)], (input) => {
  const names = isRecord(input) ? Object.keys(input) : [];
  if (names.length === 0 || names.length > MAX_LIMITS || names.includes('__proto__')) return noLimits;
  const named = (name: string): Schema<LimitDefinition> =>
    converted(limitSchema, (limit) => ({ ...limit, name: readText(name, MAX_NAME_LENGTH) }));
  return converted(
    v.object(Object.fromEntries(names.map((name) => [name, named(name)]))),
    Object.values<LimitDefinition>,
  );
});
