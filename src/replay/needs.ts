import type { KeyPart } from '../options/key.ts';
import type { PolicyRuleDefinition } from '../options/policy-rule.ts';
import { type LogEntry, RESPONSE } from './log/entry.ts';

/** Something that a rule reads and that not every log records. */
export interface Need {
  /** Completes "The log does not record …". */
  readonly what: string;
  /** The header to keep for it. */
  readonly header?: string;
  isMet(entry: LogEntry): boolean;
}

const STATUS: Need = { what: 'the response status', isMet: ({ status }) => status > 0 };

/** A line has one time, and servers differ on whether it is the start or the end. */
const OVERLAP: Need = { what: 'when each request began and ended', isMet: () => false };

function headerNeed(header: string, what = `the ${header} header`): Need {
  return { what, header, isMet: ({ headers }) => headers[header] !== undefined };
}

const BODY: Need = { what: 'bodies', isMet: () => false };
const TOKENS: Need = { what: 'tokens that can still be verified', isMet: () => false };

function keyNeeds({ source, field }: KeyPart): Need[] {
  if (source === 'body' || source === 'jwt') return [source === 'body' ? BODY : TOKENS];
  if (source === 'bearer') return [headerNeed('authorization')];
  if (source === 'cookie') return [headerNeed('cookie')];
  return source === 'header' ? [headerNeed(field)] : [];
}

export function needsOf({
  key,
  distinct = [],
  match,
  countStatuses,
  costHeader,
  tokenLimits,
  limits,
}: PolicyRuleDefinition): Need[] {
  const needs = [...key, ...distinct].flatMap(keyNeeds);
  if (match.hosts.length > 0) needs.push(headerNeed('host', 'the host'));
  if (tokenLimits.length > 0) needs.push(BODY);
  if (countStatuses) needs.push(STATUS);
  if (costHeader) needs.push(headerNeed(RESPONSE + costHeader, `the ${costHeader} response header`));
  if (limits.some(({ algorithm }) => algorithm === 'concurrency')) needs.push(OVERLAP);
  return needs;
}
