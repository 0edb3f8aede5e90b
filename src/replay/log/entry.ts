import { isIP } from 'node:net';
import { parseAddress } from '../../common/address.ts';
import { UNIX_PEER } from '../../options/addresses.ts';
import { parseClient } from '../../policy/client.ts';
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
export const NO_HEADERS: LoggedHeaders = Object.freeze(Object.create(null) as LoggedHeaders);

/** The status that nginx logs when the client hung up first. */
export const CLIENT_LEFT = 499;

export function endingOf({ status, headers }: LogEntry): Ending {
  return { status, aborted: status === CLIENT_LEFT, header: (name) => headers[RESPONSE + name] };
}

/** Reads one line, or says why it cannot. */
export type LineReader = (line: string) => LogEntry | string;

/** What a format found in a line. */
export interface Fields {
  readonly time: number;
  readonly client: string;
  readonly method: string;
  readonly target: string;
  readonly status: number;
  readonly headers: LoggedHeaders;
}

/** With or without a port. LogReader IPv6 in full is slow, so that is left for the rare spellings. */
export function isAddress(text: string): boolean {
  if (!text.includes(':')) return parseAddress(text) !== undefined;
  return isIP(text) !== 0 || parseClient(text, 128) !== undefined;
}

export function splitRequest(request: string): [method: string, target: string] {
  const space = request.indexOf(' ');
  const protocol = request.lastIndexOf(' HTTP/');
  return space < 0 ? ['', ''] : [request.slice(0, space), request.slice(space, protocol < 0 ? undefined : protocol)];
}

/** `valueOf` gives undefined for a header that the line does not record. */
export function pickHeaders(wanted: readonly string[], valueOf: (name: string) => string | undefined): LoggedHeaders {
  const headers: Record<string, string> = Object.create(NO_HEADERS) as Record<string, string>;
  for (const name of wanted) {
    const value = valueOf(name);
    if (value !== undefined) headers[name] = value === '-' ? '' : value;
  }
  return headers;
}

/** A character for each byte of UTF-8, which is how Node presents a request. */
export function asBytes(text: string): string {
  return /^[ -~]*$/.test(text) ? text : Buffer.from(text).toString('latin1');
}

export function toEntry({ time, client, method, target, status, headers }: Fields): LogEntry | string {
  if (Number.isNaN(time)) return 'no valid time';
  const peer = client === 'unix:' ? UNIX_PEER : client;
  if (peer !== UNIX_PEER && !isAddress(peer)) return 'the client is not an IP address';
  const trimmed = target.trim();
  if (!/^[A-Z][A-Z_-]{1,23}$/.test(method) || trimmed === '') return 'no request method and target';
  return { time, peer, method, target: trimmed, status: status | 0, headers };
}
