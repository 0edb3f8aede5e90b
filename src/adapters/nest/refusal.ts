import { type ArgumentsHost, Catch, HttpException } from '@nestjs/common';
import type { Rejection } from '../../http/answers/rejection.ts';
import { replyWithRefusal } from '../shared/fastify-reply.ts';
import { sendRefusal } from '../shared/node-response.ts';
import type { NestRequest, NestResponse } from './context.ts';

/** A refusal on its way through the application's exception filters. */
export class RateLimitException extends HttpException {
  constructor(readonly rejection: Rejection<NestRequest>) {
    const problem = rejection.problem();
    super(problem, rejection.status);
    this.message = problem.detail;
  }
}

/** Not an `HttpException`, which Nest's driver for Apollo would call an internal error. */
function graphqlError({ rejection }: RateLimitException): Error {
  const { title, detail, status } = rejection.problem();
  const retryAfterMs = rejection.retryAfterMs === Infinity ? undefined : rejection.retryAfterMs;
  return Object.assign(new Error(detail), {
    extensions: { code: title.toUpperCase().replaceAll(' ', '_'), status, retryAfterMs },
  });
}

export class RefusalFilter {
  /** For GraphQL, the error that is returned becomes the field's error. */
  catch(exception: RateLimitException, host: ArgumentsHost): Error | void {
    if (host.getType() !== 'http') return graphqlError(exception);
    const response = host.switchToHttp().getResponse<NestResponse>();
    if ('raw' in response) replyWithRefusal(response, exception.rejection);
    else sendRefusal(response, exception.rejection);
  }
}
Catch(RateLimitException)(RefusalFilter);
