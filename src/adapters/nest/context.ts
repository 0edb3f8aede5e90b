import type { IncomingMessage, ServerResponse } from 'node:http';
import type { ArgumentsHost } from '@nestjs/common';
import { invalidOption } from '../../common/errors.ts';
import type { Decision } from '../../engine/verdict.ts';
import type { Reply } from '../shared/fastify-reply.ts';

/** Express's request or Fastify's. */
export type NestRequest = (IncomingMessage | { raw: IncomingMessage }) & { rateLimit?: Decision };
export type NestResponse = ServerResponse | Reply;

export const rawOf = (request: NestRequest): IncomingMessage => ('raw' in request ? request.raw : request);
export const rawResponseOf = (response: NestResponse): ServerResponse => ('raw' in response ? response.raw : response);

/** What the drivers for Apollo, Mercurius and graphql-ws put into a resolver's context. */
interface GraphqlContext {
  req?: NestRequest & { res?: NestResponse; extra?: { request?: IncomingMessage } };
  res?: NestResponse;
  reply?: Reply & { request: NestRequest };
  extra?: { request?: IncomingMessage };
}

/** The HTTP request behind a resolver's call. One that came over a WebSocket has its handshake, and no response. */
export function httpBehind(host: ArgumentsHost): { request: NestRequest; response: NestResponse | undefined } {
  const { req, res, reply, extra } = host.getArgByIndex<GraphqlContext | undefined>(2) ?? {};
  const request = (req?.extra ?? extra)?.request ?? reply?.request ?? req;
  if (request && 'headers' in request)
    return { request, response: [res, reply, req?.res].find((each) => each && 'getHeader' in each) };
  throw invalidOption(`the GraphQL context has no request to limit. Have its context function return { req }.`);
}
