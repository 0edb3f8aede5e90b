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
  /** Bans the whole network once `after` different addresses in it have been banned `within` a time. */
  network?: { after: number; within: Duration; for?: Duration };
}

function readFactor(written: unknown): number {
  const value = s.unquoted(written);
  if (Number.isFinite(value) && (value as number) >= 1) return value as number;
  throw expected('a factor of 1 or more', value);
}

const networkEntries = {
  after: s.required('How many different addresses have to be banned.', s.integer(2, 100_000)),
  within: s.required('The time in which those bans count.', durationSchema(1, 366 * DAY_MS)),
  for: s.option(`How long the network's first ban lasts. Default: as long as an address's.`, durationSchema()),
};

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
  network: s.option('Bans a network in which several addresses have been banned.', s.objectOf(networkEntries)),
};

function checkMax(ban: s.Fields<typeof entries>, { max }: s.Written): void {
  inField('max', () => parseDuration(max ?? ban.for, ban.for));
}

export interface BanTerms {
  readonly after: number;
  readonly withinMs: number;
  readonly forMs: number;
  readonly escalate: number;
  readonly maxMs: number;
}

export interface BanDefinition extends BanTerms {
  readonly network?: BanTerms;
}

export const banSchema = s.converted(
  s.objectOf(entries, undefined, [['for', 'max'], checkMax]),
  (ban): BanDefinition => {
    const termsOf = ({ after, within, for: forMs = ban.for }: s.Fields<typeof networkEntries>): BanTerms => ({
      after,
      withinMs: within,
      forMs,
      escalate: ban.escalate,
      maxMs: Math.max(ban.max ?? DAY_MS, forMs),
    });
    return { ...termsOf(ban), network: ban.network && termsOf(ban.network) };
  },
);
