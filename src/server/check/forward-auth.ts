import type { IncomingMessage, ServerResponse } from 'node:http';
import type { HeaderFields } from '../../http/answers/headers.ts';
import { problemFor } from '../../http/answers/problems.ts';
import type { Rejection } from '../../http/answers/rejection.ts';
import type { Answer } from '../../http/policy.ts';
import type { ServedPolicy, ServedRequest } from '../context.ts';
import { hasBody } from '../http-messages.ts';
import { closeAfter } from '../node-internals.ts';
import type { Proxy } from './proxies.ts';

type Refusal = Pick<Rejection<ServedRequest>, 'status' | 'headers' | 'body' | 'problem'>;

const AMBIGUOUS_TARGET: Refusal = {
  status: 400,
  headers: () => ({ 'content-type': 'application/problem+json', 'cache-control': 'no-store' }),
  body: () => JSON.stringify(AMBIGUOUS_TARGET.problem()),
  problem: () => problemFor('ambiguous-path', Infinity, [], []),
};

/** JSON stays JSON, and fits in a header, with its other characters written as escapes. */
function toAscii(text: string): string {
  return text.replace(/[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** nginx reads a check's headers into a buffer of 4 KB or more, and fails the request if they do not fit. */
const LONGEST_BODY_IN_HEADER = 3000;

/** nginx sends it as JSON, so a rule's own text becomes the problem's detail. */
function bodyInHeader(refusal: Refusal, type: string): string {
  const body = refusal.body();
  const json = toAscii(type.startsWith('text/') ? JSON.stringify({ ...refusal.problem(), detail: body }) : body);
  return json.length <= LONGEST_BODY_IN_HEADER ? json : toAscii(JSON.stringify(refusal.problem()));
}

function send(response: ServerResponse, status: number, fields: HeaderFields, body = ''): void {
  fields['content-length'] = `${Buffer.byteLength(body)}`;
  response.writeHead(status, fields).end(body);
}

/** A proxy may be set to admit requests when the check fails, so a refusal must never look like a failure. */
function refuse(response: ServerResponse, { relays }: Proxy, refusal: Refusal): void {
  const { status } = refusal;
  const fields = refusal.headers();
  if (relays === 'all' || (relays === 'below-500' && status < 500))
    return send(response, status, fields, refusal.body());
  fields['x-weirgate-status'] = `${status}`;
  // Clients retry after 429 as they do after 503.
  if (relays === 'below-500') return send(response, 429, fields, refusal.body());
  // nginx keeps the connection only if the answer has no body.
  fields['x-weirgate-body'] = bodyInHeader(refusal, fields['content-type']);
  send(response, 403, fields);
}

function reply(response: ServerResponse, proxy: Proxy, answer: Answer<ServedRequest>): void {
  if (answer.allowed) send(response, 200, answer.headers());
  else refuse(response, proxy, answer);
}

/** Turns the proxy's check back into its client's request, and decides that. */
export function forwardAuth(
  policy: ServedPolicy,
  proxy: Proxy,
  check: IncomingMessage,
  response: ServerResponse,
): void | Promise<void> {
  // A proxy may pass on its client's Content-Length without the body. The next check would then be read as that body.
  if (hasBody(check)) closeAfter(response);
  const request = proxy.clientRequest(check);
  if (!request) return refuse(response, proxy, AMBIGUOUS_TARGET);
  const answer = policy.evaluate(request);
  if (answer instanceof Promise) return answer.then((given) => reply(response, proxy, given));
  return reply(response, proxy, answer);
}
