import { invalidOption, show, WeirgateError } from '../common/errors.ts';
import type { MaybePromise } from '../common/maybe-promise.ts';
import type { Decision } from '../engine/verdict.ts';
import type { PolicyOptions } from '../http/options.ts';
import { readsAddress } from '../http/policy.ts';
import { readPolicy } from '../options/policy.ts';
import { createPolicy, mount, type Mounted } from './shared/mount.ts';
import { runHandler, webReader } from './shared/web.ts';

export type * from './shared/types.ts';

export interface FetchOptions<Req extends Request = Request> extends Omit<PolicyOptions<Req>, 'address'> {
  /** The connection's address, from the handler's arguments. */
  address?: (request: Req, ...rest: never[]) => string | null | undefined;
}

export interface Wrapper<Req extends Request = Request> extends Mounted<Req> {
  /** Gives a handler that answers refusals itself, and passes admitted requests on. */
  <Own extends Req, Rest extends unknown[]>(
    handler: (request: Own, ...rest: Rest) => MaybePromise<Response>,
  ): (request: Own, ...rest: Rest) => Promise<Response>;
}

const decisions = new WeakMap<Request, Decision>();

/** The decision for a request that a wrapped handler was given, if a rule applied to it. */
export function decisionOf(request: Request): Decision | undefined {
  return decisions.get(request);
}

/** Whether this is how Next.js's proxy, formerly middleware, lets a request go on to its route. */
function passesOn(response: Response | undefined): boolean {
  return !response || response.headers.has('x-middleware-next') || response.headers.has('x-middleware-rewrite');
}

function cannotSeeEnd(rule: string | undefined): WeirgateError {
  const what =
    rule === undefined
      ? 'this policy has overload'
      : `the rule ${show(rule)} has countStatuses, costHeader, cost: llm or a concurrency limit`;
  return invalidOption(
    `${what}, and Next.js's proxy never sees how a request ends. Wrap the route's own handler instead.`,
  );
}

/** For handlers from `Request` to `Response`: `export const GET = rateLimit(policy)(handler)`. */
export function rateLimit<Req extends Request = Request>(options: FetchOptions<Req>): Wrapper<Req> {
  const policyOptions = withArguments(options);
  const definition = readPolicy(policyOptions);
  const { allow, deny, feeds, rules, address, trustedProxies } = definition;
  if ((allow || deny || feeds?.length || rules.some(readsAddress)) && !address && !trustedProxies?.onPlatform) {
    const behindProxy = `trustedProxies: ['platform'] if only your proxy or host can reach this handler`;
    const problem = `a Request does not tell the client's address. Set address: (request, info) => …, or ${behindProxy}, or count by another key.`;
    throw new WeirgateError('INVALID_OPTION', problem, ['address']);
  }
  const policy = createPolicy<Req>(
    policyOptions,
    webReader((request) => request),
    definition,
  );

  const needsEnd = rules.find(
    ({ countStatuses, costHeader, tokenLimits, limits }) =>
      countStatuses ?? costHeader ?? tokenLimits[0] ?? limits.some(({ algorithm }) => algorithm === 'concurrency'),
  );

  const wrap =
    <Own extends Req, Rest extends unknown[]>(handler: (request: Own, ...rest: Rest) => MaybePromise<Response>) =>
    async (request: Own, ...rest: Rest): Promise<Response> => {
      if (options.address) otherArguments.set(request, rest);
      const pending = policy.evaluate(request);
      const answer = pending instanceof Promise ? await pending : pending;
      if (answer.decision) decisions.set(request, answer.decision);
      if (!answer.allowed) return new Response(answer.body(), { status: answer.status, headers: answer.headers() });
      return runHandler(request, answer, async () => {
        const response = await handler(request, ...rest);
        if ((needsEnd ?? definition.overload) && passesOn(response)) throw cannotSeeEnd(needsEnd?.name);
        return response;
      });
    };
  return mount(wrap, policy);
}

const otherArguments = new WeakMap<Request, unknown[]>();

function withArguments<Req extends Request>(options: FetchOptions<Req>): PolicyOptions<Req> {
  const address = options?.address;
  if (typeof address !== 'function') return options;
  return { ...options, address: (request) => address(request, ...(otherArguments.get(request) as never[])) };
}
