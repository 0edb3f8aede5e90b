import type { ServerResponse } from 'node:http';
import type { Request } from 'express';
import type { PolicyOptions } from '../http/options.ts';
import { type Middleware, type Next, rateLimit as nodeRateLimit } from './node.ts';

export type * from './shared/types.ts';
export type { Middleware } from './node.ts';

/**
 * Express swaps the prototype of each request and response, after which V8 gives every one a shape of its own, and no
 * property access is ever cached. Removing a property and putting it back makes the object a dictionary, and
 * dictionaries share their shape.
 */
function shareShape<T extends object>(object: T, property: keyof T): void {
  const value = object[property];
  if (Object.hasOwn(object, property) && Reflect.deleteProperty(object, property)) object[property] = value;
}

/** Middleware for Express 4 and 5. The decision is `request.rateLimit`. */
export function rateLimit(options: PolicyOptions<Request>): Middleware<Request> {
  const limit = nodeRateLimit(options);
  return Object.assign((request: Request, response: ServerResponse, next?: Next) => {
    shareShape(request, 'url');
    shareShape(response, 'sendDate');
    return limit(request, response, next!);
  }, limit);
}
