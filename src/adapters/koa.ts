import type { Context, Middleware } from 'koa';
import { after } from '../common/maybe-promise.ts';
import type { PolicyOptions } from '../http/options.ts';
import { Exchange } from './shared/exchange.ts';
import { handedOver } from './shared/hand-over.ts';
import { createPolicy, mount, type Mounted } from './shared/mount.ts';
import { readerOver } from './shared/node-request.ts';
import { setHeaders } from './shared/node-response.ts';

export type * from './shared/types.ts';

const reader = {
  ...readerOver(
    (context: Context) => context.req,
    (context) => (context.request as { body?: unknown }).body,
  ),
  target: (context: Context) => context.originalUrl,
};

/** Middleware for Koa. Functions of the policy get the context, and the decision is `context.state.rateLimit`. */
export function rateLimit(options: PolicyOptions<Context>): Middleware & Mounted<Context> {
  const policy = createPolicy(options, reader);
  const limit: Middleware = (context, next) =>
    after(policy.evaluate(context), (answer) => {
      if (answer.decision) context.state.rateLimit = handedOver(context.state.rateLimit, answer.decision);
      setHeaders(context.res, answer);
      if (!answer.allowed) {
        context.status = answer.status;
        context.body = answer.body();
        return undefined;
      }
      const exchange = answer.needsFinish ? new Exchange(context.req, context.res, answer) : undefined;
      const work = next();
      exchange?.follow(work);
      return work;
    });
  return mount(limit, policy);
}
