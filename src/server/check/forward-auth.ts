import type { IncomingHttpHeaders, ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import { sendRefusal } from '../../adapters/shared/node-response.ts';
import { show } from '../../core/errors.ts';
import type { Outcome } from '../../http/policy.ts';
import { UNIX_PEER } from '../../http/reader.ts';
import { HttpError } from '../exchange.ts';
import type { ServedPolicy, ServedRequest } from '../policy.ts';

/**
 * The headers in which one proxy describes its client's request. Each proxy passes on forged headers of the others'
 * names, so there is no falling back from one name to another.
 */
export interface Proxy {
  readonly method: string;
  readonly target: string;
  readonly host: string;
  /** Its last entry is the address that connected to the proxy. */
  readonly peer: string;
  /** Whether the proxy passes a refusal on as it is. */
  readonly relaysRefusals: boolean;
}

const X_FORWARDED: Proxy = {
  method: 'x-forwarded-method',
  target: 'x-forwarded-uri',
  host: 'x-forwarded-host',
  peer: 'x-forwarded-for',
  relaysRefusals: true,
};

export const PROXIES = new Map<string, Proxy>([
  [
    '/nginx',
    { method: 'x-original-method', target: 'x-original-uri', host: 'host', peer: 'x-real-ip', relaysRefusals: false },
  ],
  ['/caddy', X_FORWARDED],
  ['/traefik', X_FORWARDED],
]);

function misconfigured(detail: string): HttpError {
  return new HttpError(400, `${detail} Configure the proxy as in weirgate's examples.`, { code: 'INVALID_CHECK' });
}

function required(headers: IncomingHttpHeaders, name: string): string {
  const value = headers[name];
  if (value) return value as string;
  throw misconfigured(`The check lacks the header ${name}.`);
}

function peerIn(hops: string): string {
  const peer = hops.slice(hops.lastIndexOf(',') + 1).trim();
  if (isIP(peer)) return peer;
  // How nginx and Caddy name the peer of a Unix socket.
  if (peer === 'unix:' || peer === '@') return UNIX_PEER;
  throw misconfigured(`${show(peer)} is not the client's address.`);
}

/** JSON stays JSON, and fits in a header, with its other characters written as escapes. */
function toAscii(text: string): string {
  return text.replace(/[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function answer(response: ServerResponse, proxy: Proxy, outcome: Outcome<ServedRequest>): void {
  if (!outcome.allowed && proxy.relaysRefusals) return sendRefusal(response, outcome);
  const fields = outcome.headers();
  if (!outcome.allowed) {
    fields['x-weirgate-status'] = `${outcome.status}`;
    fields['x-weirgate-body'] = toAscii(outcome.body());
  }
  // nginx keeps the connection only if the answer has no body.
  fields['content-length'] = '0';
  response.writeHead(outcome.allowed ? 200 : 403, fields).end();
}

/** Turns the proxy's check back into its client's request, and decides that. */
export function forwardAuth(
  policy: ServedPolicy,
  proxy: Proxy,
  request: ServedRequest,
  response: ServerResponse,
): void | Promise<void> {
  const { headers } = request;
  request.method = required(headers, proxy.method).toUpperCase();
  request.url = required(headers, proxy.target);
  request.reportedPeer = peerIn(required(headers, proxy.peer));
  headers.host = headers[proxy.host] as string | undefined;
  const outcome = policy.evaluate(request);
  if (outcome instanceof Promise) return outcome.then((given) => answer(response, proxy, given));
  return answer(response, proxy, outcome);
}
