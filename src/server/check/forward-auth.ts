import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import { sendRefusal } from '../../adapters/shared/node-response.ts';
import { show } from '../../common/errors.ts';
import type { Answer } from '../../http/policy.ts';
import { UNIX_PEER } from '../../options/addresses.ts';
import type { ServedPolicy, ServedRequest } from '../context.ts';
import { hasBody, HttpError } from '../exchange.ts';
import { closeAfter } from '../node-internals.ts';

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

function reply(response: ServerResponse, proxy: Proxy, answer: Answer<ServedRequest>): void {
  if (!answer.allowed && proxy.relaysRefusals) return sendRefusal(response, answer);
  const fields = answer.headers();
  if (!answer.allowed) {
    fields['x-weirgate-status'] = `${answer.status}`;
    fields['x-weirgate-body'] = toAscii(answer.body());
  }
  // nginx keeps the connection only if the answer has no body.
  fields['content-length'] = '0';
  response.writeHead(answer.allowed ? 200 : 403, fields).end();
}

/** Turns the proxy's check back into its client's request, and decides that. */
export function forwardAuth(
  policy: ServedPolicy,
  proxy: Proxy,
  check: IncomingMessage,
  response: ServerResponse,
): void | Promise<void> {
  const { headers, rawHeaders, socket } = check;
  // A proxy may pass on its client's Content-Length without the body. The next check would then be read as that body.
  if (hasBody(check)) closeAfter(response);
  const host = headers[proxy.host] as string | undefined;
  const answer = policy.evaluate({
    method: required(headers, proxy.method).toUpperCase(),
    url: required(headers, proxy.target),
    reportedPeer: peerIn(required(headers, proxy.peer)),
    headers: host === headers.host ? headers : { ...headers, host },
    rawHeaders,
    socket,
  });
  if (answer instanceof Promise) return answer.then((given) => reply(response, proxy, given));
  return reply(response, proxy, answer);
}
