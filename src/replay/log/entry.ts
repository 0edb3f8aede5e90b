import type { Ending } from '../../policy/ending.ts';

/** One request, as far as its line tells. */
export interface LogEntry {
  /** Epoch milliseconds. */
  readonly time: number;
  readonly peer: string;
  readonly method: string;
  readonly target: string;
  /** 0 if the line has none. */
  readonly status: number;
  readonly headers: LoggedHeaders;
}

/**
 * The wanted headers that a line records, by name in lower case, with `RESPONSE` before those of the response.
 * One that was not sent is the empty text, and the values of one that was repeated are on a line each.
 */
export type LoggedHeaders = Readonly<Partial<Record<string, string>>>;

export const RESPONSE = 'response:';
export const FORWARDED_FOR = 'x-forwarded-for';
export const NO_HEADERS: LoggedHeaders = Object.freeze(Object.create(null) as LoggedHeaders);

/** The status that nginx logs when the client hung up first. */
export const CLIENT_LEFT = 499;

export function endingOf({ status, headers }: LogEntry): Ending {
  return { status, aborted: status === CLIENT_LEFT, header: (name) => headers[RESPONSE + name] };
}

/** Why a line holds no request, or undefined if there is nothing wrong with it. */
export type Problem = string | undefined;

/** Takes the requests of a log. One may come some lines after its own. */
export type Emit = (entry: LogEntry) => void;
