import 'reflect-metadata';
import { createServer, type Server } from 'node:http';
import { text } from 'node:stream/consumers';
import fastifyCors from '@fastify/cors';
import { getRequestListener } from '@hono/node-server';
import koaCors from '@koa/cors';
import { Controller, Get, Post, Module, Req, Res } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import cors from 'cors';
import express5 from 'express';
import express4 from 'express4';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { cors as honoCors } from 'hono/cors';
import Koa from 'koa';
import serverless from 'serverless-http';
import * as forExpress from '../../../src/adapters/express.ts';
import * as forFastify from '../../../src/adapters/fastify.ts';
import * as forFetch from '../../../src/adapters/fetch.ts';
import * as forHono from '../../../src/adapters/hono.ts';
import * as forKoa from '../../../src/adapters/koa.ts';
import { RateLimit, RateLimitModule, RateLimitService } from '../../../src/adapters/nest.ts';
import * as forNode from '../../../src/adapters/node.ts';
import type { Decision, PolicyControls, PolicyOptions } from '../../../src/adapters/node.ts';
import { listen } from './client.ts';

type Answer = { status?: number; headers?: Record<string, string>; body?: string } | void;
export type Handler = (url: string, decision: Decision | undefined) => Answer | Promise<Answer>;

/** An application with its framework's CORS middleware, a policy, perhaps a second one, and one route for everything. */
type Build = (
  policies: PolicyOptions<any>[],
  handle: (...seen: Parameters<Handler>) => Promise<Required<Exclude<Answer, void>>>,
) => Promise<{ server: Server; controls: PolicyControls }>;

const CORS = { origin: '*', exposedHeaders: ['x-own'], exposeHeaders: ['x-own'] };

const respond = ({ body, ...init }: Required<Exclude<Answer, void>>) => new Response(body, init);

const node: Build = async (policies, handle) => {
  const limits = policies.map((policy) => forNode.rateLimit(policy));
  const server = createServer((request, response) => {
    const handler = () =>
      handle(request.url!, request.rateLimit).then(
        ({ status, headers, body }) => (response.writeHead(status, headers), response.end(body)),
        () => response.writeHead(500).end(),
      );
    const chain = limits.reduceRight<() => unknown>((next, limit) => () => limit(request, response, next), handler);
    cors({ ...CORS, preflightContinue: true })(request, response, chain);
  });
  return { server, controls: limits[0] };
};

const onExpress =
  (express: typeof express5): Build =>
  async (policies, handle) => {
    const limits = policies.map((policy) => forExpress.rateLimit(policy));
    const app = express().set('env', 'test');
    for (const middleware of [cors({ ...CORS, preflightContinue: true }), ...limits]) app.use(middleware);
    app.use((request, response, next) => {
      handle(request.url, request.rateLimit).then(
        ({ status, headers, body }) => response.status(status).set(headers).send(body),
        next,
      );
    });
    return { server: createServer(app), controls: limits[0] };
  };

const fastify: Build = async (policies, handle) => {
  const app = Fastify();
  await app.register(fastifyCors, CORS);
  for (const policy of policies) await app.register(forFastify.rateLimit, policy);
  app.addContentTypeParser('*', { parseAs: 'string' }, (_, body, done) => done(null, body));
  app.route({
    method: ['GET', 'HEAD', 'POST'],
    url: '/*',
    handler: async (request, reply) => {
      const { status, headers, body } = await handle(request.url, request.rateLimit);
      reply.code(status).headers(headers);
      return body;
    },
  });
  await app.ready();
  return { server: app.server, controls: app.rateLimit };
};

const hono: Build = async (policies, handle) => {
  const limits = policies.map((policy) => forHono.rateLimit(policy));
  const app = new Hono().onError((_, context) => context.text('failed', 500));
  app.use(honoCors(CORS), ...limits);
  app.all('*', async (context) => respond(await handle(context.req.path, context.get('rateLimit'))));
  return { server: createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false })), controls: limits[0] };
};

const koa: Build = async (policies, handle) => {
  const limits = policies.map((policy) => forKoa.rateLimit(policy));
  const app = new Koa().use(koaCors(CORS));
  app.silent = true;
  for (const limit of limits) app.use(limit);
  app.use(async (context) => {
    const { status, headers, body } = await handle(context.url, context.state.rateLimit);
    context.set(headers);
    context.status = status;
    context.body = body;
  });
  return { server: createServer(app.callback()), controls: limits[0] };
};

const fetch: Build = async (policies, handle) => {
  const address = (_: Request, { incoming }: any) => incoming.socket.remoteAddress;
  const limits = policies.map((policy) => forFetch.rateLimit({ address, ...policy }));
  const handler = limits.reduceRight<(request: Request, ...rest: unknown[]) => Promise<Response>>(
    (inner, limit) => limit(inner),
    async (request) => respond(await handle(new URL(request.url).pathname, forFetch.decisionOf(request))),
  );
  const withCors = async (request: Request, bindings: unknown) => {
    const response = await handler(request, bindings);
    response.headers.set('access-control-allow-origin', '*');
    response.headers.append('access-control-expose-headers', 'x-own');
    return response;
  };
  return { server: createServer(getRequestListener(withCors, { overrideGlobalObjects: false })), controls: limits[0] };
};

/** Applies decorators by hand, so that the tests need no compiler settings. */
export function decorate(target: any, method: string, ...decorators: MethodDecorator[]) {
  const descriptor = Object.getOwnPropertyDescriptor(target.prototype, method)!;
  for (const decorator of decorators) decorator(target.prototype, method, descriptor);
}

export async function nestApp(metadata: Parameters<typeof Module>[0], adapter: any = new ExpressAdapter()) {
  class Root {}
  Module(metadata)(Root);
  return NestFactory.create(Root, adapter, { logger: false, abortOnError: false });
}

const onNest =
  (adapter: () => unknown, everyPath: string): Build =>
  async ([policy, second], handle) => {
    class Everything {
      async any(request: any, response: any) {
        const { status, headers, body } = await handle(request.url, request.rateLimit);
        for (const [name, value] of Object.entries(headers)) response.header(name, value);
        response.status(status);
        return body;
      }

      post(request: any, response: any) {
        return this.any(request, response);
      }
    }
    const { store: _, ...secondRule } = second ?? {};
    for (const [name, Route] of Object.entries({ any: Get, post: Post })) {
      Req()(Everything.prototype, name, 0);
      Res({ passthrough: true })(Everything.prototype, name, 1);
      decorate(Everything, name, Route(everyPath), ...(second ? [RateLimit(secondRule)] : []));
    }
    Controller()(Everything);
    const app = await nestApp({ imports: [RateLimitModule.forRoot(policy)], controllers: [Everything] }, adapter());
    app.enableCors({ ...CORS, preflightContinue: true });
    await app.init();
    await app.getHttpAdapter().getInstance().ready?.();
    return { server: app.getHttpServer(), controls: app.get(RateLimitService) };
  };

export const frameworks = {
  node,
  'express 4': onExpress(express4),
  'express 5': onExpress(express5),
  fastify,
  hono,
  koa,
  fetch,
  'nest on express': onNest(() => new ExpressAdapter(), Fastify().version.startsWith('4.') ? '*' : '{*rest}'),
  'nest on fastify': onNest(() => new FastifyAdapter(), '*'),
};

/** The application as a Lambda function, behind a server that makes the events of API Gateway. */
const asLambda =
  (build: Build): Build =>
  async (...args) => {
    const { server, controls } = await build(...args);
    const lambda = serverless(server as any);
    const gateway = createServer(async (request, response) => {
      const [rawPath, rawQueryString = ''] = request.url!.replace(/^http:\/\/[^/]+/, '').split('?');
      const http = { method: request.method, sourceIp: request.socket.remoteAddress };
      const event = { version: '2.0', rawPath, rawQueryString, headers: request.headers, requestContext: { http } };
      const answer: any = await lambda({ ...event, body: await text(request) }, {});
      response.writeHead(answer.statusCode, answer.headers).end(answer.body);
    });
    return { server: gateway, controls };
  };

/** These get an event, and so see neither the connection nor a header's repetition. */
export const lambdas = {
  'express under serverless-http': asLambda(frameworks['express 5']),
  'koa under serverless-http': asLambda(koa),
  'fastify under serverless-http': asLambda(fastify),
  'nest under serverless-http': asLambda(frameworks['nest on express']),
};

/** Serves the policies until the test ends. `handled` lists the URLs that reached the handler. */
export async function serve(build: Build, policies: PolicyOptions<any> | PolicyOptions<any>[], handler?: Handler) {
  const handled: string[] = [];
  const { server, controls } = await build([policies].flat(), async (url, decision) => {
    handled.push(url);
    return { status: 200, headers: {}, body: 'ok', ...((await handler?.(url, decision)) as object) };
  });
  return { ...(await listen(server)), controls, handled };
}
