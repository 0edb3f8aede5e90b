import { isIP } from 'node:net';
import { parseAddress } from '../../../common/address.ts';
import { UNIX_PEER } from '../../../options/addresses.ts';
import { parseClient } from '../../../policy/client.ts';
import { CLIENT_LEFT, FORWARDED_FOR, type LogEntry, NO_HEADERS } from '../entry.ts';
import { asBytes } from '../layouts/escapes.ts';
import type { Fields } from '../layouts/fields.ts';
import { readTime } from '../time.ts';

/** Takes one field from a row, which is a line in the parts that its reader cut it into. Undefined if it has none. */
export type Getter<Row> = (row: Row) => unknown;

/** Gives the request in a row, or says why there is none. */
export type RowReader<Row> = (row: Row) => LogEntry | string;

/** Without these a CORS preflight cannot be told from any other OPTIONS request. */
const PREFLIGHT_HEADERS = ['origin', 'access-control-request-method'];

const REDACTED = /^\[?redacted\]?$/i;
const ORIGIN = /^[a-z][a-z\d]{0,9}:\/\/([^/?#]*)\/?/i;

/** With or without a port. Reading IPv6 in full is slow, so that is left for the rare spellings. */
function isAddress(text: string): boolean {
  if (!text.includes(':')) return parseAddress(text) !== undefined;
  return isIP(text) !== 0 || parseClient(text, 128) !== undefined;
}

function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  if (Array.isArray(value)) return value.filter((item) => typeof item !== 'object').join('\n');
  return typeof value === 'number' ? String(value) : '';
}

const isPresent = (value: unknown): boolean => value !== undefined;

/** Servers log a variable that has no value as nothing, or as a dash. */
const isFilled = (value: unknown): boolean => value !== undefined && value !== null && value !== '' && value !== '-';

function splitRequest(request: string): [method: string, target: string] {
  const space = request.indexOf(' ');
  const protocol = request.lastIndexOf(' HTTP/');
  return space < 0 ? ['', ''] : [request.slice(0, space), request.slice(space, protocol < 0 ? undefined : protocol)];
}

/** Every field that `rowReader` may take from a row, but for the forwarded list where that is not wanted. */
export function namesRead(fields: Fields, wanted: readonly string[]): string[] {
  const { client, forwardedOrPeer, date, time, request, method, target, query, status, header } = fields;
  const headers = [...wanted, ...PREFLIGHT_HEADERS].map(header);
  return [client, forwardedOrPeer, date, time, request, method, target, query, status, ...headers].flatMap(
    (names) => names ?? [],
  );
}

/** `getterOf` gives undefined for a field that no row has. One reader serves one log. */
export function rowReader<Row>(
  fields: Fields,
  wanted: readonly string[],
  getterOf: (name: string) => Getter<Row> | undefined,
): RowReader<Row> {
  const { decode = asBytes, decodeHeader = decode, abortedStatus, hasHostInTarget } = fields;

  function firstOf(names: readonly string[] = [], counts = isPresent): Getter<Row> {
    const getters = names.map(getterOf).filter((getter) => getter !== undefined);
    if (getters.length === 1) return getters[0];
    return (row) => {
      for (const getter of getters) {
        const value = getter(row);
        if (counts(value)) return value;
      }
      return undefined;
    };
  }

  /** Its function gives undefined if the row does not record the header. */
  function headerOf(name: string): { name: string; read: (row: Row) => string | undefined } {
    const valueOf = firstOf(fields.header(name));
    const set = fields.headerSet?.(name);
    const setOf = firstOf(set === undefined ? [] : [set]);
    const isOptIn = fields.isOptIn?.(name) === true;
    let wasLogged = false;
    const read = (row: Row): string | undefined => {
      const value = valueOf(row);
      const text = textOf(value);
      if (text !== '' && text !== '-') {
        if ((isOptIn || set !== undefined) && REDACTED.test(text)) return undefined;
        wasLogged = true;
        return decodeHeader(text);
      }
      return (isOptIn ? wasLogged : value !== undefined || setOf(row) !== undefined) ? '' : undefined;
    };
    return { name, read };
  }

  const clientOf = firstOf(fields.client, isFilled);
  const [forwardedOrPeerOf, dateOf, timeOf, requestOf, methodOf, targetOf, queryOf, statusOf] = (
    ['forwardedOrPeer', 'date', 'time', 'request', 'method', 'target', 'query', 'status'] as const
  ).map((part) => firstOf(fields[part]));
  const forwardedFor = headerOf(FORWARDED_FOR);
  const usualHeaders = wanted.filter((name) => name !== FORWARDED_FOR).map(headerOf);
  const optionsHeaders = [...usualHeaders, ...PREFLIGHT_HEADERS.map(headerOf)];
  const wantsForwarded = wanted.includes(FORWARDED_FOR);
  const wantsHost = wanted.includes('host');

  function readRequest(row: Row): [method: string, target: string] {
    const line = splitRequest(decode(textOf(requestOf(row))));
    if (line[0] !== '') return line;
    const target = textOf(targetOf(row));
    const query = target.includes('?') ? '' : textOf(queryOf(row)).replace(/^\?|^-$/, '');
    return [textOf(methodOf(row)), decode(target && query ? `${target}?${query}` : target)];
  }

  function readStamp(row: Row): number {
    const stamp = timeOf(row);
    const isTimeOfDay = fields.date !== undefined && textOf(stamp)[2] === ':';
    return readTime(isTimeOfDay ? `${textOf(dateOf(row))} ${textOf(stamp)}` : stamp);
  }

  /** The hops before `peer`, which is `client` or the last of its list. */
  function readForwarded(row: Row, client: string, peer: string): string | undefined {
    const header = forwardedFor.read(row);
    if (header && header !== client) return header;
    if (client.includes(',')) return client.slice(0, client.lastIndexOf(','));
    const hops = textOf(forwardedOrPeerOf(row));
    if (hops === '') return header;
    return hops === peer || peer.startsWith(`${hops}:`) || peer.startsWith(`[${hops}]`) ? header : hops;
  }

  return (row) => {
    const time = readStamp(row);
    if (Number.isNaN(time)) return 'no valid time';

    let client = textOf(clientOf(row));
    let peer = client === 'unix:' ? UNIX_PEER : client;
    if (client.includes(',')) {
      client = decodeHeader(client);
      peer = client.slice(client.lastIndexOf(',') + 1).trim();
    }
    if (peer !== UNIX_PEER && !isAddress(peer)) {
      return peer === '' || peer === '-' ? 'no client address' : 'the client is not an IP address';
    }

    const [method, padded] = readRequest(row);
    let target = padded.trim();
    if (!/^[A-Z][A-Z_-]{1,23}$/.test(method) || target === '') return 'no request method and target';
    const origin = hasHostInTarget ? ORIGIN.exec(target) : null;
    if (origin) target = `/${target.slice(origin[0].length)}`;

    const forwarded = readForwarded(row, client, peer);
    // An unwanted list is kept too, so that the policy can warn of a proxy that it does not trust.
    const keepsForwarded = wantsForwarded ? forwarded !== undefined : Boolean(forwarded);
    const toRead = method === 'OPTIONS' ? optionsHeaders : usualHeaders;
    const headers = (keepsForwarded || toRead.length > 0 ? Object.create(NO_HEADERS) : NO_HEADERS) as Record<
      string,
      string
    >;
    if (keepsForwarded) headers[FORWARDED_FOR] = forwarded!;
    if (origin && wantsHost) headers.host = origin[1];
    for (const { name, read } of toRead) {
      const value = read(row);
      if (value !== undefined) headers[name] = value;
    }

    const status = parseInt(textOf(statusOf(row)));
    return { time, peer, method, target, status: status === abortedStatus ? CLIENT_LEFT : status | 0, headers };
  };
}

/** `rowReader` for rows that are arrays, with the field named `columns[index]` at `index`. */
export function columnReader(
  fields: Fields,
  wanted: readonly string[],
  columns: readonly string[],
): RowReader<string[]> {
  return rowReader(fields, wanted, (name) => {
    const index = columns.indexOf(name.toLowerCase());
    return index < 0 ? undefined : (row) => row[index];
  });
}
