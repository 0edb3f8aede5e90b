// How each proxy describes its client's request. Each passes on forged headers of the others' names, so there is no
// falling back from one name to another.
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { isJoined } from '../../adapters/shared/joined-headers.ts';
import { show } from '../../common/errors.ts';
import { UNIX_PEER } from '../../options/addresses.ts';
import type { ServedRequest } from '../context.ts';
import { HttpError } from '../http-messages.ts';

export interface Proxy {
  /** Undefined if the client has made its request ambiguous. Throws if the proxy is not configured as it must be. */
  readonly clientRequest: (check: IncomingMessage) => ServedRequest | undefined;
  /** Which refusals the proxy passes on as they are. It takes any other status for a failure of the check. */
  readonly relays: 'all' | 'below-500' | 'none';
}

const ENVOY_PREFIX = '/envoy';

/** nginx lets a Host hold `?`, `#` and `@`. Where one does, nothing tells where the client's own target begins. */
const ORIGINAL_URL = /^https?:\/\/([^/?#@]*)(\/.*)/s;

function misconfigured(detail: string): HttpError {
  return new HttpError(400, `${detail} Configure the proxy as in weirgate's examples.`, { code: 'INVALID_CHECK' });
}

function required({ headers }: IncomingMessage, name: string): string {
  const value = headers[name];
  if (value) return value as string;
  throw misconfigured(`The check lacks the header ${name}.`);
}

/** The last entry of the header `name`, which is the address that connected to the proxy. */
function peerIn(check: IncomingMessage, name: string): string {
  const hops = required(check, name);
  const peer = hops.slice(hops.lastIndexOf(',') + 1).trim();
  if (isIP(peer)) return peer;
  // How nginx and Caddy name the peer of a Unix socket.
  if (peer === 'unix:' || peer === '@') return UNIX_PEER;
  throw misconfigured(`${show(peer)} is not the client's address.`);
}

function withHost(headers: IncomingHttpHeaders, host: string | undefined): IncomingHttpHeaders {
  return host === headers.host ? headers : { ...headers, host };
}

/** For a proxy that gives each part of the request in a header of its own. */
function fromHeaders(names: Record<'method' | 'target' | 'host' | 'peer', string>): Proxy['clientRequest'] {
  return (check) => ({
    method: required(check, names.method).toUpperCase(),
    url: required(check, names.target),
    reportedPeer: peerIn(check, names.peer),
    headers: withHost(check.headers, check.headers[names.host] as string | undefined),
    rawHeaders: check.rawHeaders,
    socket: check.socket,
  });
}

/** The check's own Host is weirgate's. The client's Host and target come joined, as one URL. */
function fromIngressNginx(check: IncomingMessage): ServedRequest | undefined {
  const method = required(check, 'x-original-method').toUpperCase();
  const reportedPeer = peerIn(check, 'x-real-ip');
  const parts = ORIGINAL_URL.exec(required(check, 'x-original-url'));
  if (!parts) return undefined;
  const [, host, url] = parts;
  const { headers, rawHeaders, socket } = check;
  return { method, url, reportedPeer, headers: withHost(headers, host), rawHeaders, socket };
}

/** Envoy joins a header that was sent twice, though the API gets both. Joined, they would be a key with fresh quota. */
function withRepeats({ rawHeaders }: IncomingMessage): string[] {
  const all = [...rawHeaders];
  for (let index = 0; index < rawHeaders.length; index += 2) {
    if (isJoined(rawHeaders[index].toLowerCase(), rawHeaders[index + 1], ',')) all.push(rawHeaders[index], '');
  }
  return all;
}

/** The check has the client's own method and Host, and its target after the prefix. */
function fromEnvoy(check: IncomingMessage): ServedRequest {
  const url = check.url!.slice(ENVOY_PREFIX.length);
  if (!url.startsWith('/')) throw misconfigured(`The check lacks the client's path after ${ENVOY_PREFIX}.`);
  return {
    method: check.method,
    url,
    reportedPeer: peerIn(check, 'x-forwarded-for'),
    // Envoy states a length of 0 whatever the client sent, which would hide a form that names another method.
    headers: { ...check.headers, 'content-length': undefined },
    rawHeaders: withRepeats(check),
    socket: check.socket,
  };
}

const NGINX: Proxy = {
  clientRequest: fromHeaders({
    method: 'x-original-method',
    target: 'x-original-uri',
    host: 'host',
    peer: 'x-real-ip',
  }),
  relays: 'none',
};

const X_FORWARDED: Proxy = {
  clientRequest: fromHeaders({
    method: 'x-forwarded-method',
    target: 'x-forwarded-uri',
    host: 'x-forwarded-host',
    peer: 'x-forwarded-for',
  }),
  relays: 'all',
};

/** By the path that each asks. */
export const PROXIES = new Map<string, Proxy>([
  ['/nginx', NGINX],
  ['/caddy', X_FORWARDED],
  ['/traefik', X_FORWARDED],
  [ENVOY_PREFIX, { clientRequest: fromEnvoy, relays: 'below-500' }],
  ['/ingress-nginx', { clientRequest: fromIngressNginx, relays: 'none' }],
]);

export function proxyAt(path: string): Proxy | undefined {
  return PROXIES.get(path.startsWith(`${ENVOY_PREFIX}/`) ? ENVOY_PREFIX : path);
}
