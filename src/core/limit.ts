import { SHORTEST_PERIOD_MS } from '../algorithms/calendar.ts';
import { type AlgorithmName, algorithms } from '../algorithms/index.ts';
import { type Anchor, BillingPeriods } from './billing-periods.ts';
import { DAY_MS, type Duration, parseDuration } from './duration.ts';
import { inField, show, WeirgateError } from './errors.ts';
import { checkOptions, isRecord, MAX_COUNT, readChoice, readInteger } from './options.ts';
import { parseCalendarRate, parseRate } from './rate.ts';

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

/** A limit's options, read. */
export interface LimitDefinition {
  readonly algorithmName: AlgorithmName;
  readonly count: number;
  /** The window; for a calendar the shortest period, and for concurrency the lease. */
  readonly windowMs: number;
  readonly burst: number | undefined;
  readonly billing: BillingPeriods | undefined;
  /** Set for concurrency limits only. */
  readonly maxHoldMs: number | undefined;
}

const FIELDS: Partial<Record<AlgorithmName, string[]>> = {
  'token-bucket': ['rate', 'burst'],
  calendar: ['rate', 'timeZone', 'anchor'],
  concurrency: ['max', 'lease', 'maxHold'],
};

const HINTS = Object.fromEntries(
  Object.entries(FIELDS).flatMap(([algorithm, fields]) =>
    fields.filter((field) => field !== 'rate').map((field) => [field, `It belongs to algorithm: '${algorithm}'.`]),
  ),
);

const PLAIN = { algorithmName: 'sliding-window', burst: undefined, billing: undefined, maxHoldMs: undefined } as const;

export function parseLimit(options: unknown): LimitDefinition {
  if (typeof options === 'string') return { ...PLAIN, ...parseRate(options) };
  if (!isRecord(options)) {
    const example = `'${typeof options === 'number' ? options : 100}/1m'`;
    throw new WeirgateError(
      'INVALID_RATE',
      `expected a rate with its window, such as ${example}; got ${show(options)}`,
    );
  }
  const algorithmName = inField('algorithm', () =>
    readChoice(options.algorithm ?? 'sliding-window', Object.keys(algorithms) as AlgorithmName[]),
  );
  checkOptions(options, ['algorithm', ...(FIELDS[algorithmName] ?? ['rate'])], HINTS);

  if (algorithmName === 'concurrency') {
    const count = inField('max', () => readInteger(options.max, 1, MAX_COUNT));
    const windowMs = inField('lease', () => parseDuration(options.lease ?? '30s', 100, 30 * DAY_MS));
    const maxHoldMs = inField('maxHold', () => parseDuration(options.maxHold ?? Math.max(3_600_000, windowMs)));
    return { ...PLAIN, algorithmName, count, windowMs, maxHoldMs };
  }
  if (algorithmName === 'calendar') {
    const { count, unit } = inField('rate', () => parseCalendarRate(options.rate));
    const billing = new BillingPeriods(unit, options.timeZone ?? 'UTC', options.anchor);
    return { ...PLAIN, algorithmName, count, windowMs: SHORTEST_PERIOD_MS[unit], billing };
  }
  const burst =
    options.burst === undefined ? undefined : inField('burst', () => readInteger(options.burst, 1, MAX_COUNT));
  return { ...PLAIN, algorithmName, ...inField('rate', () => parseRate(options.rate)), burst };
}
