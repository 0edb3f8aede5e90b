import { inField } from '../common/errors.ts';
import { expected, MAX_COUNT } from '../common/values.ts';
import { DAY_MS, type Duration, durationSchema, parseDuration } from './duration.ts';
import * as s from './schema.ts';

export interface BanOptions {
  /** This many refusals… */
  after: number;
  /** …in this time… */
  within: Duration;
  /** …ban the key for this long. */
  for: Duration;
  /** Each further ban is this many times longer. Default: 2. */
  escalate?: number;
  /** The longest ban, and how long after a ban its history is kept. Default: `'1d'`, or `for` if that is longer. */
  max?: Duration;
}

function readFactor(written: unknown): number {
  const value = s.unquoted(written);
  if (Number.isFinite(value) && (value as number) >= 1) return value as number;
  throw expected('a factor of 1 or more', value);
}

const entries = {
  after: s.required('How many refusals bring a ban.', s.integer(1, MAX_COUNT)),
  within: s.required('The time in which those refusals count.', durationSchema(1, 366 * DAY_MS)),
  for: s.required('How long the first ban lasts.', durationSchema()),
  escalate: s.withDefault(
    'Each further ban is this many times longer.',
    s.parsed(readFactor, { type: ['number', 'string'] }),
    2,
  ),
  max: s.option('The longest ban. Default: 1d.', durationSchema(0), null),
};

function checkMax(ban: s.Fields<typeof entries>, { max }: s.Written): void {
  inField('max', () => parseDuration(max ?? ban.for, ban.for));
}

export const banSchema = s.converted(s.objectOf(entries, undefined, [['for', 'max'], checkMax]), (ban) => {
  const { after, within: withinMs, for: forMs, escalate, max: maxMs = Math.max(DAY_MS, forMs) } = ban;
  return { after, withinMs, forMs, escalate, maxMs } as const;
});

export type BanDefinition = s.Output<typeof banSchema>;
