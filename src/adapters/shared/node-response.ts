import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { mergeHeaders } from '../../http/answers/headers.ts';
import type { Rejection } from '../../http/answers/rejection.ts';
import type { Answer } from '../../http/policy.ts';

export function setHeaders<Req>(response: ServerResponse, answer: Answer<Req>): void {
  if (response.headersSent) return;
  const fields = mergeHeaders(answer.headers(), !answer.allowed, (name) => response.getHeader(name));
  for (const name in fields) response.setHeader(name, fields[name]);
}

/** Does nothing if something else, such as a timeout, has answered meanwhile. */
export function sendRefusal<Req>(response: ServerResponse, rejection: Rejection<Req>): void {
  if (response.headersSent) return;
  setHeaders(response, rejection);
  response.statusCode = rejection.status;
  response.end(rejection.body());
  // Node discards the rest of a body only if none of it has been read.
  if (response.req?.readableDidRead) response.req.resume();
}

/** Answers an upgrade request, which has a socket and no response, and closes the connection. */
export function refuseUpgrade(
  request: IncomingMessage,
  socket: Duplex,
  answer: Pick<Rejection<never>, 'status' | 'headers' | 'body'>,
): void {
  const body = answer.body();
  const fields = { ...answer.headers(), 'content-length': Buffer.byteLength(body), connection: 'close' };
  const head = Object.entries(fields).map(([name, value]) => `${name}: ${value}\r\n`);
  const status = `HTTP/${request.httpVersion} ${answer.status} ${STATUS_CODES[answer.status]}`;
  socket.end(`${status}\r\n${head.join('')}\r\n${body}`, () => socket.destroy());
}
