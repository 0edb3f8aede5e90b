import type { Request } from 'express';
import type { PolicyOptions } from '../http/options.ts';
import { type Middleware, rateLimit as nodeRateLimit } from './node.ts';

export type * from './shared/types.ts';
export type { Middleware } from './node.ts';

/** Middleware for Express 4 and 5. The decision is `request.rateLimit`. */
export function rateLimit(options: PolicyOptions<Request>): Middleware<Request> {
  return nodeRateLimit(options);
}
