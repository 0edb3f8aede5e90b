import type { IncomingMessage, ServerResponse } from 'node:http';
import {
  type ArgumentsHost,
  type CallHandler,
  type CanActivate,
  Catch,
  type CustomDecorator,
  type DynamicModule,
  type ExecutionContext,
  type FactoryProvider,
  HttpException,
  Inject,
  type ModuleMetadata,
  SetMetadata,
} from '@nestjs/common';
import {
  APP_FILTER,
  APP_GUARD,
  APP_INTERCEPTOR,
  DiscoveryModule,
  DiscoveryService,
  MetadataScanner,
} from '@nestjs/core';
import { finalize, type Observable } from 'rxjs';
import { after, type MaybePromise } from '../common/maybe-promise.ts';
import type { Decision } from '../engine/verdict.ts';
import type { Rejection } from '../http/answers/rejection.ts';
import type { PolicyOptions } from '../http/options.ts';
import type { HttpPolicy } from '../http/policy.ts';
import type { RouteOptions, RouteRouter, RouteRules } from '../http/route-rules.ts';
import { Exchange } from './shared/exchange.ts';
import { type Reply, replyWithRefusal, setReplyHeaders } from './shared/fastify-reply.ts';
import { createRoutedPolicy, mount, type Mounted } from './shared/mount.ts';
import { readerOver } from './shared/node-request.ts';
import { sendRefusal, setHeaders } from './shared/node-response.ts';

export type * from './shared/types.ts';

/** Express's request or Fastify's. */
type NestRequest = (IncomingMessage | { raw: IncomingMessage }) & { rateLimit?: Decision };
type NestResponse = ServerResponse | Reply;
type Declaring = { readonly name: string };

const RULES = Symbol('weirgate rules');
const OPTIONS = Symbol('weirgate options');

const rawOf = (request: NestRequest): IncomingMessage => ('raw' in request ? request.raw : request);

/** Rules for a controller or a handler, beside those around it. */
export function RateLimit<Req = IncomingMessage>(options: RouteOptions<Req>): CustomDecorator<symbol> {
  return SetMetadata(RULES, options);
}

/** Exempts a controller or a handler from the rules around it. Bans and lists still hold. */
export function SkipRateLimit(): CustomDecorator<symbol> {
  return RateLimit(false);
}

/** A refusal on its way through the application's exception filters. */
export class RateLimitException extends HttpException {
  constructor(readonly rejection: Rejection<NestRequest>) {
    const problem = rejection.problem();
    super(problem, rejection.status);
    this.message = problem.detail;
  }
}

class RefusalFilter {
  catch({ rejection }: RateLimitException, host: ArgumentsHost): void {
    const response = host.switchToHttp().getResponse<NestResponse>();
    if ('raw' in response) replyWithRefusal(response, rejection);
    else sendRefusal(response, rejection);
  }
}
Catch(RateLimitException)(RefusalFilter);

/** The module's policy, as the guard applies it. */
class Gate {
  readonly policy: HttpPolicy<NestRequest>;
  private readonly routes: RouteRules<NestRequest>;
  private readonly discovery: DiscoveryService;
  private readonly routers = new Map<Declaring, Map<Declaring, RouteRouter<NestRequest>>>();
  /** The requests that have been admitted, so that a second guard does not charge them again. */
  private readonly admitted = new WeakMap<NestRequest, Exchange | undefined>();

  constructor(options: PolicyOptions<NestRequest>, discovery: DiscoveryService) {
    ({ policy: this.policy, routes: this.routes } = createRoutedPolicy(options, readerOver(rawOf)));
    this.discovery = discovery;
  }

  /** Reads every decorator, so that a wrong one stops the start. */
  onModuleInit(): void {
    for (const { metatype } of this.discovery.getControllers()) {
      const prototype = metatype!.prototype as Record<string, Declaring>;
      for (const name of new MetadataScanner().getAllMethodNames(prototype)) this.routerFor(metatype!, prototype[name]);
    }
  }

  admit(context: ExecutionContext): MaybePromise<boolean> {
    const request = context.switchToHttp().getRequest<NestRequest>();
    const response = context.switchToHttp().getResponse<NestResponse>();
    if (context.getType() !== 'http' || this.admitted.has(request)) return true;
    return after(this.policy.evaluate(request, this.routerFor(context.getClass(), context.getHandler())), (answer) => {
      if (answer.decision) request.rateLimit = answer.decision;
      if ('raw' in response) setReplyHeaders(response, answer);
      else setHeaders(response, answer);
      if (!answer.allowed) throw new RateLimitException(answer);
      const raw = 'raw' in response ? response.raw : response;
      const header = (name: string): unknown => response.getHeader(name);
      this.admitted.set(request, answer.needsFinish ? new Exchange(rawOf(request), raw, answer, header) : undefined);
      return true;
    });
  }

  /** As an interceptor it sees the handler end, which a guard cannot. */
  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const exchange = this.admitted.get(context.switchToHttp().getRequest<NestRequest>());
    if (!exchange) return next.handle();
    let end: () => void;
    exchange.follow(new Promise<void>((resolve) => (end = resolve)));
    return next.handle().pipe(finalize(() => end()));
  }

  private routerFor(controller: Declaring, handler: Declaring): RouteRouter<NestRequest> {
    let routers = this.routers.get(controller);
    if (!routers) this.routers.set(controller, (routers = new Map()));
    if (!routers.has(handler)) {
      const router = this.routes.routerFor([
        [controller.name, Reflect.getMetadata(RULES, controller)],
        [`${controller.name}.${handler.name}`, Reflect.getMetadata(RULES, handler)],
      ]);
      routers.set(handler, router);
    }
    return routers.get(handler);
  }
}

/** Global unless the module has `globalGuard: false`; then put it in `@UseGuards`, as after a guard that signs in. */
export class RateLimitGuard implements CanActivate {
  constructor(private readonly gate: Gate) {}

  canActivate(context: ExecutionContext): MaybePromise<boolean> {
    return this.gate.admit(context);
  }
}
Inject(Gate)(RateLimitGuard, undefined, 0);

/** Inject it to ban, reset or set quotas. */
export type RateLimitService = Mounted<NestRequest>;
export const RateLimitService = class RateLimitService {} as unknown as abstract new () => RateLimitService;

export interface ModuleOptions {
  /** Whether the guard covers every route. Default: true. */
  globalGuard?: boolean;
}

export interface AsyncModuleOptions<Req>
  extends ModuleOptions, Pick<ModuleMetadata, 'imports'>, Pick<FactoryProvider, 'inject'> {
  useFactory: (...dependencies: never[]) => MaybePromise<PolicyOptions<Req>>;
}

export class RateLimitModule {
  static forRoot<Req = IncomingMessage>(options: PolicyOptions<Req> & ModuleOptions = {}): DynamicModule {
    const { globalGuard, ...policy } = options;
    return RateLimitModule.forRootAsync({ globalGuard, useFactory: () => policy });
  }

  static forRootAsync<Req = IncomingMessage>(options: AsyncModuleOptions<Req>): DynamicModule {
    const { globalGuard = true, imports = [], inject, useFactory } = options;
    return {
      module: RateLimitModule,
      global: true,
      imports: [DiscoveryModule, ...imports],
      providers: [
        { provide: OPTIONS, inject, useFactory },
        {
          provide: Gate,
          inject: [OPTIONS, DiscoveryService],
          useFactory: (policy: PolicyOptions<NestRequest>, discovery: DiscoveryService) => new Gate(policy, discovery),
        },
        { provide: RateLimitService, inject: [Gate], useFactory: (gate: Gate) => mount({}, gate.policy) },
        { provide: APP_INTERCEPTOR, useExisting: Gate },
        { provide: APP_FILTER, useValue: new RefusalFilter() },
        ...(globalGuard ? [{ provide: APP_GUARD, useClass: RateLimitGuard }] : []),
      ],
      exports: [Gate, RateLimitService],
    };
  }
}
