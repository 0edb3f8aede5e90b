import { isRecord } from '../../common/values.ts';
import {
  asBytes,
  CLIENT_LEFT,
  type LineReader,
  type LogEntry,
  NO_HEADERS,
  pickHeaders,
  RESPONSE,
  splitRequest,
  toEntry,
} from './entry.ts';
import { readTime } from './time.ts';

type Json = Record<string, unknown>;

/** nginx has no fixed JSON format. These are the names of its variables, then the names that people give them. */
const NAMES = {
  client: ['remote_addr', 'client_ip', 'clientip', 'remote_ip', 'client', 'ip'],
  time: ['msec', 'time_iso8601', 'time_local', 'time', 'timestamp', '@timestamp', 'ts'],
  method: ['request_method', 'method'],
  target: ['request_uri', 'uri', 'url', 'path'],
  query: ['args', 'query_string', 'query'],
  status: ['status', 'status_code', 'response_status'],
};

const HEADER_ALIASES = new Map([
  ['host', ['vhost', 'server_name']],
  ['referer', ['http_referrer', 'referrer']],
]);

/** Caddy blanks these unless `log_credentials` is on. */
const CREDENTIALS = ['authorization', 'proxy-authorization', 'cookie'];

/** Without these a CORS preflight cannot be told from any other OPTIONS request. */
const PREFLIGHT_HEADERS = ['origin', 'access-control-request-method'];

function firstOf(record: Json, names: readonly string[]): unknown {
  for (const name of names) if (record[name] !== undefined) return record[name];
  return undefined;
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : typeof value === 'number' ? String(value) : '';
}

function fieldsFor(header: string): string[] {
  const name = header.replace(RESPONSE, '').replaceAll('-', '_');
  if (header.startsWith(RESPONSE)) return [`sent_http_${name}`, `upstream_http_${name}`];
  return [`http_${name}`, name, ...(HEADER_ALIASES.get(header) ?? [])];
}

/** Caddy logs each header as a list of values. Undefined if it was not sent. */
function caddyHeader(headers: Json, name: string): string | undefined {
  for (const field in headers) {
    if (field.length !== name.length || field.toLowerCase() !== name) continue;
    return [headers[field]].flat().map(textOf).join('\n');
  }
  return undefined;
}

/** JSON lines as Caddy writes them, or flat ones as nginx is set up to. One reader serves one log. */
export function jsonReader(wanted: readonly string[]): LineReader {
  const wantedOfOptions = [...wanted, ...PREFLIGHT_HEADERS];
  const fields = new Map(wantedOfOptions.map((header) => [header, fieldsFor(header)]));
  let showsCredentials = false;

  function headersOf(method: string, valueOf: (name: string) => string | undefined): LogEntry['headers'] {
    const names = method === 'OPTIONS' ? wantedOfOptions : wanted;
    return names.length > 0 ? pickHeaders(names, valueOf) : NO_HEADERS;
  }

  function caddyValue(record: Json, request: Json, name: string): string | undefined {
    if (name === 'host') return request.host === undefined ? undefined : textOf(request.host);
    const headers = name.startsWith(RESPONSE) ? record.resp_headers : request.headers;
    if (!isRecord(headers)) return undefined;
    const value = caddyHeader(headers, name.replace(RESPONSE, ''));
    if (value === 'REDACTED') return undefined;
    if (!CREDENTIALS.includes(name)) return asBytes(value ?? '');
    showsCredentials ||= Boolean(value);
    return showsCredentials ? asBytes(value ?? '') : undefined;
  }

  function fromCaddy(record: Json, request: Json): LogEntry | string {
    // A failed request is in the error log as well, which is often the same file.
    if (!textOf(record.logger ?? 'http.log.access').startsWith('http.log.access')) return 'not an access log entry';
    const method = textOf(request.method);
    return toEntry({
      time: readTime(record.ts ?? firstOf(record, NAMES.time)),
      client: textOf(request.client_ip ?? request.remote_ip ?? request.remote_addr),
      method,
      target: asBytes(textOf(request.uri)),
      status: record.status === 0 ? CLIENT_LEFT : parseInt(textOf(record.status)),
      headers: headersOf(method, (name) => caddyValue(record, request, name)),
    });
  }

  function requestOf(record: Json): [method: string, target: string] {
    const line = splitRequest(textOf(record.request));
    if (line[0] !== '') return line;
    const method = textOf(firstOf(record, NAMES.method));
    const target = textOf(firstOf(record, NAMES.target) ?? record.request);
    const query = target.includes('?') ? '' : textOf(firstOf(record, NAMES.query)).replace(/^\?|^-$/, '');
    return [method, target && query ? `${target}?${query}` : target];
  }

  function fromFlat(record: Json): LogEntry | string {
    const [method, target] = requestOf(record);
    return toEntry({
      time: readTime(firstOf(record, NAMES.time)),
      client: textOf(firstOf(record, NAMES.client)),
      method,
      target: asBytes(target),
      status: parseInt(textOf(firstOf(record, NAMES.status))),
      headers: headersOf(method, (name) => {
        const value = firstOf(record, fields.get(name)!);
        return value === undefined ? undefined : asBytes(textOf(value));
      }),
    });
  }

  return (line) => {
    let record: Json;
    try {
      record = JSON.parse(line) as Json;
    } catch {
      return 'not valid JSON';
    }
    return isRecord(record.request) ? fromCaddy(record, record.request) : fromFlat(record);
  };
}
