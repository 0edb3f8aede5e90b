import { type CallHandler, type ExecutionContext, HttpException } from '@nestjs/common';
import type { DiscoveryService } from '@nestjs/core';
import { finalize, type Observable, tap } from 'rxjs';
import { after, type MaybePromise } from '../../common/maybe-promise.ts';
import type { Admission } from '../../http/answers/admission.ts';
import { mergeHeaders } from '../../http/answers/headers.ts';
import type { PolicyOptions } from '../../http/options.ts';
import type { Answer, HttpPolicy } from '../../http/policy.ts';
import type { RouteRouter, RouteRules } from '../../http/route-rules.ts';
import type { Ending } from '../../policy/ending.ts';
import { Exchange } from '../shared/exchange.ts';
import { handedOver } from '../shared/hand-over.ts';
import { createRoutedPolicy } from '../shared/mount.ts';
import { readerOver } from '../shared/node-request.ts';
import { httpBehind, type NestRequest, type NestResponse, rawOf, rawResponseOf } from './context.ts';
import { type Declaring, layersOf } from './decorators.ts';
import { findHandlers } from './handlers.ts';
import { RateLimitException } from './refusal.ts';

/** The module's policy, as the guard and the interceptor apply it. */
export class Gate {
  readonly policy: HttpPolicy<NestRequest>;
  private readonly routes: RouteRules<NestRequest>;
  private readonly routers = new Map<Declaring, Map<Declaring, RouteRouter<NestRequest>>>();
  /** The requests that the module's rules have met, so that a second guard or resolver does not charge them again. */
  private readonly entries = new WeakMap<object, MaybePromise<Exchange | undefined>>();
  /** The same for a resolver's own rules, by the `info` of its call. */
  private readonly calls = new WeakMap<object, Admission | undefined>();

  constructor(
    options: PolicyOptions<NestRequest>,
    private readonly discovery: DiscoveryService,
  ) {
    ({ policy: this.policy, routes: this.routes } = createRoutedPolicy(options, readerOver(rawOf)));
  }

  /** Reads every decorator, so that a wrong one stops the start. */
  onModuleInit(): void {
    for (const { owner, method, isResolver } of findHandlers(this.discovery)) this.routerFor(owner, method, isResolver);
  }

  /** Throws a `RateLimitException` if the request is refused. */
  admit(context: ExecutionContext): MaybePromise<unknown> {
    const type = context.getType<string>();
    if (type === 'graphql') return this.admitCall(context);
    if (type !== 'http') return undefined;
    const http = context.switchToHttp();
    return this.enter(http.getRequest(), http.getResponse(), this.routerFor(context.getClass(), context.getHandler()));
  }

  /** As an interceptor it sees the handler end, which a guard cannot. It also admits what has rules and met no guard. */
  intercept(context: ExecutionContext, next: CallHandler): MaybePromise<Observable<unknown>> {
    const type = context.getType<string>();
    const hasRules = layersOf(context.getClass(), context.getHandler()).some(([, options]) => options);
    return after(hasRules ? this.admit(context) : undefined, () => {
      if (type === 'graphql') return followCall(this.calls.get(context.getArgByIndex(3)), next);
      const exchange = type === 'http' ? this.entries.get(context.switchToHttp().getRequest()) : undefined;
      if (!(exchange instanceof Exchange)) return next.handle();
      let end: () => void;
      exchange.follow(new Promise<void>((resolve) => (end = resolve)));
      return next.handle().pipe(finalize(() => end()));
    });
  }

  private enter(
    request: NestRequest,
    response: NestResponse,
    router?: RouteRouter<NestRequest>,
  ): MaybePromise<unknown> {
    if (this.entries.has(request)) return this.entries.get(request);
    const entry = after(this.policy.evaluate(request, router), (answer) => {
      const admission = applyAnswer(request, response, answer);
      const raw = rawResponseOf(response);
      const header = (name: string): unknown => response.getHeader(name);
      const exchange = admission.needsFinish ? new Exchange(rawOf(request), raw, admission, header) : undefined;
      this.entries.set(request, exchange);
      return exchange;
    });
    if (entry instanceof Promise) this.entries.set(request, entry);
    return entry;
  }

  /** One query can call a resolver many times, so its own rules count each call. The module's count the request. */
  private async admitCall(context: ExecutionContext): Promise<void> {
    const info = context.getArgByIndex<object>(3);
    if (this.calls.has(info)) return;
    const [owner, method] = [context.getClass(), context.getHandler()];
    const { request, response } = httpBehind(context);
    const declared = layersOf(owner, method).map(([, options]) => options);
    const meetsModule = !declared.includes(false);
    if (meetsModule && response) await this.enter(request, response);
    else if (meetsModule) await this.enterWithoutResponse(request, info);
    this.calls.set(info, undefined);
    if (declared.every((options) => options === undefined)) return;
    const admission = applyAnswer(
      request,
      response,
      await this.policy.evaluate(request, this.routerFor(owner, method, true)),
    );
    if (!admission.needsFinish) return;
    this.calls.set(info, admission);
    finishIfNeverRun(admission, request, response);
  }

  /** Over a WebSocket, and where the driver hides the response, each operation is a request that ends at once. */
  private enterWithoutResponse(request: NestRequest, info: { variableValues?: object }): MaybePromise<unknown> {
    // GraphQL makes the variables anew for each execution, so they stand for it.
    const execution = info.variableValues ?? info;
    if (!this.entries.has(execution)) {
      const entry = after(this.policy.evaluate(request), (answer) => {
        applyAnswer(request, undefined, answer).finish(UNSEEN);
        return undefined;
      });
      this.entries.set(execution, entry);
    }
    return this.entries.get(execution);
  }

  private routerFor(owner: Declaring, method: Declaring, isResolver = false): RouteRouter<NestRequest> {
    let routers = this.routers.get(owner);
    if (!routers) this.routers.set(owner, (routers = new Map()));
    if (!routers.has(method)) {
      const layers = layersOf<NestRequest>(owner, method);
      routers.set(method, this.routes.routerFor(isResolver ? [['', false], ...layers] : layers));
    }
    return routers.get(method);
  }
}

/** An end that nobody saw. The charge stands. */
const UNSEEN: Ending = { status: 0, aborted: true };

/** The admissions whose resolvers have not begun, each with the function that removes its `close` listener. */
const notYetRun = new WeakMap<Admission, () => void>();

/** If a later guard refuses a call, no interceptor sees it end. It then ends with its response, or its WebSocket. */
function finishIfNeverRun(admission: Admission, request: NestRequest, response: NestResponse | undefined): void {
  const { socket } = rawOf(request);
  const closing = response ? rawResponseOf(response) : socket;
  const onClose = (): void => void setImmediate(() => notYetRun.has(admission) && admission.finish(UNSEEN));
  notYetRun.set(admission, () => closing.off('close', onClose));
  if (socket.destroyed) onClose();
  else closing.setMaxListeners(0).once('close', onClose);
}

/** Sets `request.rateLimit` and the quota headers, and throws if the answer is a refusal. */
function applyAnswer(request: NestRequest, response: NestResponse | undefined, answer: Answer<NestRequest>): Admission {
  request.rateLimit = handedOver(request.rateLimit, answer.decision);
  if (response) {
    // Another answer than the refusal's own may follow, from a filter or from GraphQL.
    const fields = mergeHeaders(answer.headers(), !answer.allowed, (name) => response.getHeader(name));
    delete fields['content-type'];
    for (const name in fields) {
      if ('raw' in response) response.header(name, fields[name]);
      else if (!response.headersSent) response.setHeader(name, fields[name]);
    }
  }
  if (!answer.allowed) throw new RateLimitException(answer);
  return answer;
}

/** GraphQL answers 200 whatever happens, so `countStatuses` goes by what the resolver throws. */
function followCall(admission: Admission | undefined, next: CallHandler): Observable<unknown> {
  if (!admission) return next.handle();
  notYetRun.get(admission)?.();
  notYetRun.delete(admission);
  let status = 200;
  return next.handle().pipe(
    tap({ error: (error) => (status = error instanceof HttpException ? error.getStatus() : 500) }),
    finalize(() => admission.finish({ status, aborted: false })),
  );
}
