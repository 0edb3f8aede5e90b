import { FORWARDED_FOR, RESPONSE } from '../entry.ts';
import { asBytes, type Decode, fromHexAfter } from './escapes.ts';

/** What a log calls each part of a request. Of the names in a list, the first that a line has is used. */
export interface Fields {
  /** The peer or, failing that, a list of forwarded addresses. */
  readonly client: readonly string[];
  /** A forwarded list in which the server puts the peer when none was sent. */
  readonly forwardedOrPeer?: readonly string[];
  /** The day, where `time` has only the time of day. */
  readonly date?: readonly string[];
  readonly time: readonly string[];
  /** The whole request line. */
  readonly request?: readonly string[];
  readonly method: readonly string[];
  readonly target: readonly string[];
  readonly query?: readonly string[];
  readonly status: readonly string[];
  /** Takes a name as in `LoggedHeaders`. */
  readonly header: (name: string) => readonly string[];
  /** The object that holds this header if it was sent. */
  readonly headerSet?: (name: string) => string | undefined;
  /** Whether the server logs this header only if told to. Its absence then says nothing until a line has had it. */
  readonly isOptIn?: (name: string) => boolean;
  /** What is logged as the status when the client hung up first. */
  readonly abortedStatus?: number;
  /** The server logs a whole URL as the target, whatever the client sent. */
  readonly hasHostInTarget?: boolean;
  /** Default: the value has no escapes. */
  readonly decode?: Decode;
  /** Default: `decode`. */
  readonly decodeHeader?: Decode;
}

/** `x-api-key` as `X-Api-Key`. */
export function capitalised(header: string): string {
  return header.replace(/(?<![^-])[a-z]/g, (letter) => letter.toUpperCase());
}

export function responseHeader(name: string): string | undefined {
  return name.startsWith(RESPONSE) ? name.slice(RESPONSE.length) : undefined;
}

const PEER_NAMES = ['remote_addr', 'client_ip', 'clientip', 'remote_ip', 'client', 'ip', 'downstream_remote_address'];
const OTHER_PEER_NAMES = ['downstream_direct_remote_address', 'realip_remote_addr', 'proxy_protocol_addr'];
const FORWARDED_NAMES = ['proxy_add_x_forwarded_for', 'http_x_forwarded_for', 'x_forwarded_for', FORWARDED_FOR];
const CLIENT_HEADER_NAMES = ['http_x_real_ip', 'http_cf_connecting_ip', 'http_true_client_ip'];

const HEADER_ALIASES = new Map([
  ['host', ['vhost', 'server_name', 'authority', ':authority']],
  ['referer', ['http_referrer', 'referrer']],
  [FORWARDED_FOR, ['xff', 'forwarded_for']],
]);

/** The variables of nginx, then the names that people and Envoy's distributions give them in JSON. */
export const NGINX_FIELDS: Fields = {
  client: [...PEER_NAMES, ...OTHER_PEER_NAMES, ...FORWARDED_NAMES, ...CLIENT_HEADER_NAMES],
  forwardedOrPeer: ['proxy_add_x_forwarded_for'],
  time: ['msec', 'time_iso8601', 'time_local', 'time', 'timestamp', '@timestamp', 'ts', 'start_time'],
  request: ['request'],
  method: ['request_method', 'method'],
  target: ['request_uri', 'uri', 'url', 'path', 'document_uri', 'x-envoy-origin-path', 'request'],
  query: ['args', 'query_string', 'query'],
  status: ['status', 'status_code', 'response_status', 'response_code'],
  header(name) {
    const variable = (responseHeader(name) ?? name).replaceAll('-', '_');
    if (responseHeader(name)) return [`sent_http_${variable}`, `upstream_http_${variable}`];
    return [...new Set([`http_${variable}`, variable, name]), ...(HEADER_ALIASES.get(name) ?? [])];
  },
};

/** The W3C extended format, in which IIS writes `+` for a space in a header. */
export const W3C_FIELDS: Fields = {
  client: ['c-ip', 'cs(X-Forwarded-For)', FORWARDED_FOR],
  date: ['date'],
  time: ['timestamp(ms)', 'timestamp', 'time'],
  method: ['cs-method'],
  target: ['cs-uri-stem', 'cs-uri'],
  query: ['cs-uri-query'],
  status: ['sc-status'],
  header(name) {
    const response = responseHeader(name);
    if (response) return [`sc(${capitalised(response)})`];
    // CloudFront's `cs(Host)` is the name of the distribution, not the one that the client asked for.
    return name === 'host' ? ['x-host-header', 'cs-host', 'cs(Host)'] : [`cs(${capitalised(name)})`, name];
  },
  decodeHeader: (logged) => asBytes(logged).replaceAll('+', ' '),
};

export const CLOUDFRONT_FIELDS: Fields = {
  ...W3C_FIELDS,
  abortedStatus: 0,
  decode: fromHexAfter('%'),
  decodeHeader: undefined,
};
