import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Context, MiddlewareHandler } from 'hono';
import type { Decision } from '../engine/verdict.ts';
import type { Admission } from '../http/answers/admission.ts';
import { mergeHeaders } from '../http/answers/headers.ts';
import { pathBelow } from '../http/matching/target.ts';
import type { PolicyOptions } from '../http/options.ts';
import type { RequestReader } from '../http/request.ts';
import { Exchange } from './shared/exchange.ts';
import { handedOver } from './shared/hand-over.ts';
import { createPolicy, mount, type Mounted } from './shared/mount.ts';
import { nodeReader } from './shared/node-request.ts';
import { runHandler, webReader, withHeaders } from './shared/web.ts';

export type * from './shared/types.ts';

declare module 'hono' {
  interface ContextVariableMap {
    /** weirgate's decision, if a rule applied to this request. */
    rateLimit: Decision | undefined;
  }
}

/** What @hono/node-server passes as the environment. */
function nodeBindings({ env }: Context): { incoming: IncomingMessage; outgoing?: ServerResponse } | undefined {
  return (env as { incoming?: IncomingMessage } | undefined)?.incoming?.socket ? env : undefined;
}

const web = webReader((context: Context) => context.req.raw);

const reader: RequestReader<Context> = {
  ...web,
  innerTarget: ({ req }) => (req.routePath.endsWith('*') ? pathBelow(req.routePath, req.url) : undefined),
  async body(context, maxBytes) {
    // Hono keeps a body that earlier middleware has read.
    const parse = (): Promise<unknown> =>
      /json/i.test(context.req.header('content-type') ?? '') ? context.req.json() : context.req.parseBody();
    return (
      web.body!(context, maxBytes) ??
      parse().then(
        (parsed) => ({ parsed }),
        () => undefined,
      )
    );
  },
  repeats(context, name) {
    const node = nodeBindings(context);
    return node ? nodeReader.repeats(node.incoming, name) : web.repeats!(context, name);
  },
  isGone: (context) => nodeBindings(context)?.incoming.socket.destroyed ?? web.isGone!(context),
  peer(context) {
    const node = nodeBindings(context);
    return node && nodeReader.peer(node.incoming);
  },
};

async function admit(context: Context, admission: Admission, next: () => Promise<void>): Promise<void> {
  const node = nodeBindings(context);
  let response: Response;
  if (admission.needsFinish && node?.outgoing) {
    const exchange = new Exchange(node.incoming, node.outgoing, admission, (name) => context.res.headers.get(name));
    const work = next();
    exchange.follow(work);
    await work;
    response = withHeaders(context.res, admission);
  } else {
    response = await runHandler(context.req.raw, admission, () => next().then(() => context.res));
  }
  if (response === context.res) return;
  // Cleared first, or Hono would copy the old headers over the new.
  context.res = undefined;
  context.res = response;
}

/** Middleware for Hono. Functions of the policy get the context, and the decision is `context.get('rateLimit')`. */
export function rateLimit(options: PolicyOptions<Context>): MiddlewareHandler & Mounted<Context> {
  const policy = createPolicy(options, reader);
  const limit: MiddlewareHandler = async (context, next) => {
    const pending = policy.evaluate(context);
    const answer = pending instanceof Promise ? await pending : pending;
    if (answer.decision) context.set('rateLimit', handedOver(context.get('rateLimit'), answer.decision));
    if (answer.allowed) return admit(context, answer, next);
    const fields = mergeHeaders(answer.headers(), true, (name) => context.res.headers.get(name));
    // Hono copies the headers of `context.res` over those of the response that replaces it.
    for (const name in fields) context.res.headers.set(name, fields[name]);
    return context.body(answer.body(), answer.status as 429, fields);
  };
  return mount(limit, policy);
}
