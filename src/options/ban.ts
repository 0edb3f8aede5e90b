import { inField } from '../common/errors.ts';
import { expected, MAX_COUNT } from '../common/values.ts';
import { DAY_MS, type Duration, durationSchema, parseDuration } from './duration.ts';
import { converted, integerSchema, objectOf, option, parsed, required, type Schema } from './schema.ts';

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

export interface BanDefinition {
  readonly after: number;
  readonly withinMs: number;
  readonly forMs: number;
  readonly escalate: number;
  readonly maxMs: number;
}

function readFactor(value: unknown): number {
  if (Number.isFinite(value) && (value as number) >= 1) return value as number;
  throw expected('a factor of 1 or more', value);
}

export const banSchema: Schema<BanDefinition> = converted(
  objectOf(
    {
      after: required('How many refusals bring a ban.', integerSchema(1, MAX_COUNT)),
      within: required('The time in which those refusals count.', durationSchema(1, 366 * DAY_MS)),
      for: required('How long the first ban lasts.', durationSchema()),
      escalate: option(
        'Each further ban is this many times longer.',
        parsed(readFactor, { type: 'number', minimum: 1 }),
        2,
      ),
      max: option('The longest ban. Default: 1d.', durationSchema(), null),
    },
    {
      crossChecks: [
        {
          needs: ['for', 'max'],
          check: (ban, { max }) => void inField('max', () => parseDuration(max ?? ban.for, ban.for)),
        },
      ],
    },
  ),
  ({ after, within, for: forMs, escalate, max }) => {
    return { after, withinMs: within, forMs, escalate, maxMs: max ?? Math.max(DAY_MS, forMs) };
  },
);
