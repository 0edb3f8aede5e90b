import type { Context, Middleware } from 'koa';
import { after } from '../http/maybe.ts';
import type { PolicyOptions } from '../http/options.ts';
import { Exchange } from './shared/exchange.ts';
import { createPolicy, mount, type Mounted } from './shared/mount.ts';
import { readerOver } from './shared/node-request.ts';
import { setHeaders } from './shared/node-response.ts';

export type * from './shared/types.ts';

const reader = { ...readerOver((context: Context) => context.req), target: (context: Context) => context.originalUrl };

/** Middleware for Koa. Functions of the policy get the context, and the decision is `context.state.rateLimit`. */
export function rateLimit(options: PolicyOptions<Context>): Middleware & Mounted<Context> {
  const policy = createPolicy(options, reader);
  const limit: Middleware = (context, next) =>
    after(policy.evaluate(context), (outcome) => {
      if (outcome.decision) context.state.rateLimit = outcome.decision;
      setHeaders(context.res, outcome);
      if (!outcome.allowed) {
        context.status = outcome.status;
        context.body = outcome.body();
        return undefined;
      }
      const exchange = outcome.needsFinish ? new Exchange(context.req, context.res, outcome) : undefined;
      const work = next();
      exchange?.follow(work);
      return work;
    });
  return mount(limit, policy);
}
