import type { ServerResponse } from 'node:http';
import { mergeHeaders } from '../../http/answers/headers.ts';
import type { Rejection } from '../../http/answers/rejection.ts';
import type { Answer } from '../../http/policy.ts';

/** As much of Fastify's reply as is used here, so that Nest's types do not need Fastify's. */
export interface Reply {
  readonly raw: ServerResponse;
  readonly sent: boolean;
  getHeader(name: string): string | number | string[] | undefined;
  header(name: string, value: string): unknown;
  code(status: number): { send(body: Buffer): unknown };
}

export function setReplyHeaders<Req>(reply: Reply, answer: Answer<Req>): void {
  const fields = mergeHeaders(answer.headers(), !answer.allowed, (name) => reply.getHeader(name));
  for (const name in fields) reply.header(name, fields[name]);
}

/** As bytes, which Fastify passes by the route's serializer and schema. */
export function replyWithRefusal<Req>(reply: Reply, rejection: Rejection<Req>): void {
  if (reply.sent) return;
  setReplyHeaders(reply, rejection);
  reply.code(rejection.status).send(Buffer.from(rejection.body()));
}
