import type { PolicyRule } from '../http/rule.ts';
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

function keyNeeds(part: string): Need[] {
  if (part === 'bearer') return [headerNeed('authorization')];
  if (part.startsWith('cookie:')) return [headerNeed('cookie')];
  return part.startsWith('header:') ? [headerNeed(part.slice('header:'.length))] : [];
}

export function needsOf({ key, scope, countStatuses, costHeader, leaseMs }: PolicyRule<LogEntry>): Need[] {
  const needs = key.parts.flatMap(keyNeeds);
  if (scope.hosts.length > 0) needs.push(headerNeed('host', 'the host'));
  if (countStatuses) needs.push(STATUS);
  if (costHeader) needs.push(headerNeed(RESPONSE + costHeader, `the ${costHeader} response header`));
  if (leaseMs > 0) needs.push(OVERLAP);
  return needs;
}
