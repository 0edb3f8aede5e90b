import { DAY_MS, type Duration, parseDuration } from './duration.ts';
import { inField, show, WeirgateError } from './errors.ts';
import { checkOptions, MAX_COUNT, readInteger } from './options.ts';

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

export interface BanTerms {
  readonly after: number;
  readonly withinMs: number;
  readonly forMs: number;
  readonly escalate: number;
  readonly maxMs: number;
}

export function parseBanTerms(options: BanOptions): BanTerms {
  checkOptions(options, ['after', 'within', 'for', 'escalate', 'max']);
  const after = inField('after', () => readInteger(options.after, 1, MAX_COUNT));
  const withinMs = inField('within', () => parseDuration(options.within, 1, 366 * DAY_MS));
  const forMs = inField('for', () => parseDuration(options.for));
  const maxMs = inField('max', () => parseDuration(options.max ?? Math.max(DAY_MS, forMs), forMs));
  const { escalate = 2 } = options;
  if (!Number.isFinite(escalate) || escalate < 1) {
    throw new WeirgateError('INVALID_OPTION', `expected a factor of 1 or more; got ${show(escalate)}`, ['escalate']);
  }
  return { after, withinMs, forMs, escalate, maxMs };
}
