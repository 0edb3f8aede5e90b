import * as s from './schema.ts';
import { invalidOption } from '../common/errors.ts';
import type { Priority } from '../common/priorities.ts';
import { isRecord } from '../common/values.ts';
import { durationSchema } from './duration.ts';
import { BY_ADDRESS, type KeyPart, keySchema } from './key.ts';
import { matchSchema, type RequestMatch } from './match.ts';

export type PriorityFunction = (request: never) => unknown;

/** A policy's `overload`, read. */
export interface OverloadDefinition {
  readonly key: readonly KeyPart[];
  readonly priority: Partial<Record<Priority, readonly RequestMatch[]>> | PriorityFunction;
  readonly maxWaitMs: number;
  /** Undefined if it is as the policy's own `mode`. */
  readonly mode: 'enforce' | 'shadow' | undefined;
}

const sharedEntries = {
  maxWait: s.option('The longest that a request waits for its turn.', durationSchema(0, 600_000), '250ms'),
  mode: s.option('shadow only reports what it would shed.', s.choice(['enforce', 'shadow'])),
};

const requestsOf = (priority: Priority): s.Schema<RequestMatch[] | undefined> =>
  s.option(`The requests of ${priority} priority. Takes what match takes.`, s.oneOrMore(matchSchema));
const byMatch = s.objectOf({
  critical: requestsOf('critical'),
  high: requestsOf('high'),
  normal: requestsOf('normal'),
  low: requestsOf('low'),
});
const prioritySchema = s.byShape<OverloadDefinition['priority']>([byMatch], (input) =>
  typeof input === 'function' ? s.callback<PriorityFunction>() : byMatch,
);

const fairnessKey = s.converted(keySchema, (parts) => {
  if (parts.every(({ source }) => source !== 'param')) return parts;
  throw invalidOption('overload has no path to take a parameter from. Use a header, or a function.');
});

const entries = {
  key: s.option('Whom to be fair between. Default, and where it is missing: the address.', fairnessKey),
  priority: s.option('Which requests go first. The rest are normal.', prioritySchema),
  ...sharedEntries,
};

const settings = s.converted(s.objectOf(entries), ({ key = BY_ADDRESS, priority = {}, maxWait, mode }) => {
  return { key, priority, maxWaitMs: maxWait, mode };
});
const flag = s.converted(s.boolean, (isOn) => (isOn ? s.readOptions(settings, {}) : undefined));

export const overloadSchema = s.byShape<OverloadDefinition | undefined>([flag, settings], (input) =>
  isRecord(input) ? settings : flag,
);

export const shedderSchema = s.objectOf({
  name: s.option('Labels its metrics.', s.text(100), 'default'),
  ...sharedEntries,
});
