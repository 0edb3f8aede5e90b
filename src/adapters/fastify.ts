import type {
  FastifyContextConfig,
  FastifyInstance,
  FastifyReply,
  FastifyRequest,
  HookHandlerDoneFunction,
} from 'fastify';
import fastifyPlugin from 'fastify-plugin';
import { inField } from '../common/errors.ts';
import { appended } from '../common/maybe-promise.ts';
import { readChoice } from '../common/values.ts';
import type { Decision } from '../engine/verdict.ts';
import { pathBelow } from '../http/matching/target.ts';
import type { PolicyOptions } from '../http/options.ts';
import type { Answer } from '../http/policy.ts';
import type { RouteOptions, RouteRouter } from '../http/route-rules.ts';
import { Exchange } from './shared/exchange.ts';
import { replyWithRefusal, setReplyHeaders } from './shared/fastify-reply.ts';
import { handedOver } from './shared/hand-over.ts';
import { asError, createRoutedPolicy, mount, type Mounted } from './shared/mount.ts';
import { readerOver } from './shared/node-request.ts';

export type * from './shared/types.ts';

declare module 'fastify' {
  interface FastifyInstance {
    rateLimit: Mounted<FastifyRequest>;
    /** The same, under a name that @fastify/rate-limit does not take. */
    weirgate: Mounted<FastifyRequest>;
  }
  interface FastifyRequest {
    /** weirgate's decision, if a rule applied to this request. */
    rateLimit?: Decision;
  }
  interface FastifyContextConfig {
    /** Rules for this route beside the plugin's, or `false` to exempt it from the plugin's. */
    rateLimit?: RouteOptions<FastifyRequest>;
    /** The same, for a route whose `rateLimit` is @fastify/rate-limit's. */
    weirgate?: RouteOptions<FastifyRequest>;
  }
}

const OTHER_PLUGIN = '@fastify/rate-limit';
const HOOKS = ['onRequest', 'preValidation', 'preHandler'] as const;

export interface PluginOptions extends PolicyOptions<FastifyRequest> {
  /** When to decide. A key from the body needs a later hook than the default, `'onRequest'`. */
  hook?: (typeof HOOKS)[number];
}

const nodeParts = readerOver((request: FastifyRequest) => request.raw);

/** A property costs each request less than a `WeakMap` would. */
const EXCHANGES = Symbol('weirgate exchanges');
type Followed = FastifyRequest & { [EXCHANGES]?: Exchange[] };

/** Fastify adds a HEAD route to each GET route, and the two spend one quota. */
function placeOf(method: string | string[], url: string): string {
  const methods = new Set([method].flat().map((name) => (name === 'HEAD' ? 'GET' : name)));
  return `${[...methods].join(',')} ${url.replace(/(.)\/$/, '$1')}`;
}

/** While the other plugin is registered, a `rateLimit` that has none of our limits is its. */
function rulesIn(
  config: FastifyContextConfig | undefined,
  server: FastifyInstance,
): RouteOptions<FastifyRequest> | undefined {
  const { weirgate, rateLimit } = config ?? {};
  if (weirgate !== undefined || !rateLimit) return weirgate ?? rateLimit;
  return (rateLimit.limit ?? rateLimit.limits ?? rateLimit.rules) || !server.hasPlugin(OTHER_PLUGIN)
    ? rateLimit
    : undefined;
}

function proceed(request: FastifyRequest, reply: FastifyReply, answer: Answer<FastifyRequest>, done: () => void): void {
  if (answer.decision) request.rateLimit = handedOver(request.rateLimit, answer.decision);
  if (!answer.allowed) return replyWithRefusal(reply, answer);
  setReplyHeaders(reply, answer);
  if (answer.needsFinish) {
    const exchange = new Exchange(request.raw, reply.raw, answer, (name) => reply.getHeader(name));
    (request as Followed)[EXCHANGES] = appended((request as Followed)[EXCHANGES], exchange);
  }
  done();
}

async function plugin(fastify: FastifyInstance, { hook, ...options }: PluginOptions): Promise<void> {
  const stage = inField('hook', () => readChoice(hook ?? 'onRequest', HOOKS));
  const { prefix } = fastify;
  const innerTarget = (request: FastifyRequest): string | undefined => pathBelow(prefix, request.url);
  const { policy, routes } = createRoutedPolicy(options, prefix ? { ...nodeParts, innerTarget } : nodeParts);

  // Where the plugin is registered more than once, the first applies the routes' own rules.
  const isFirst = !fastify.hasDecorator('weirgate');
  if (!fastify.hasRequestDecorator('rateLimit')) fastify.decorateRequest('rateLimit', undefined);
  const mounted = mount({}, policy);
  const names = fastify.hasPlugin(OTHER_PLUGIN) ? ['weirgate'] : ['weirgate', 'rateLimit'];
  for (const name of names) if (!Object.hasOwn(fastify, name)) fastify.decorate(name, mounted);

  function routerFor(
    method: string | string[],
    url: string,
    own: RouteOptions<FastifyRequest> | undefined,
  ): RouteRouter<FastifyRequest> {
    return routes.routerFor([[placeOf(method, url), isFirst || own === false ? own : undefined]]);
  }

  fastify.addHook('onRoute', function (route) {
    routerFor(route.method, route.url, rulesIn(route.config, this));
    if (!policy.admissionControl && !policy.rules.some((rule) => rule.needsResponse)) return;
    const { handler } = route;
    route.handler = function (request, reply) {
      const work = handler.call(this, request, reply);
      if (work instanceof Promise) (request as Followed)[EXCHANGES]?.forEach((exchange) => exchange.follow(work));
      return work;
    };
  });

  // Looked up by request, because routes that were added before the plugin had loaded pass no `onRoute`.
  const routers = new WeakMap<object, RouteRouter<FastifyRequest>>();
  function routerOf({ routeOptions: { config }, server }: FastifyRequest): RouteRouter<FastifyRequest> {
    if (config?.rateLimit === undefined && config?.weirgate === undefined) return undefined;
    if (!routers.has(config)) routers.set(config, routerFor(config.method, config.url, rulesIn(config, server)));
    return routers.get(config);
  }

  fastify.addHook(stage as 'onRequest', (request, reply, done: HookHandlerDoneFunction) => {
    let answer;
    try {
      answer = policy.evaluate(request, routerOf(request));
    } catch (error) {
      return done(asError(error));
    }
    if (!(answer instanceof Promise)) return proceed(request, reply, answer, done);
    answer.then(
      (given) => proceed(request, reply, given, done),
      (error) => done(asError(error)),
    );
  });
}

/** Protects every route of the context in which it is registered: `await fastify.register(rateLimit, policy)`. */
export const rateLimit: typeof plugin = fastifyPlugin(plugin, { name: 'weirgate', fastify: '>=4.23.0' });
