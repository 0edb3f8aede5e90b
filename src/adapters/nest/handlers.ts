import { type DiscoveryService, MetadataScanner } from '@nestjs/core';
import { invalidOption, type WeirgateError } from '../../common/errors.ts';
import { type Declaring, layersOf } from './decorators.ts';

// The names under which Nest and @nestjs/graphql keep what their decorators say.
const ROUTE = 'method';
const RESOLVER = 'graphql:resolver_type';
const FIELD_RESOLVER = 'graphql:resolve_property';
const GRAPHQL_OPTIONS = 'GqlModuleOptions';

export interface Handler {
  readonly owner: Declaring;
  readonly method: Declaring;
  readonly isResolver: boolean;
}

const has = (key: string, method: Declaring): boolean => Reflect.getMetadata(key, method) !== undefined;

/** The routes and resolvers of an application. Throws if `@RateLimit` stands where no request would meet it. */
export function* findHandlers(discovery: DiscoveryService): Generator<Handler> {
  const providers = discovery.getProviders();
  const graphql = providers.filter(({ token }) => token === GRAPHQL_OPTIONS);
  const guardsFields = graphql.every(({ instance }) => {
    const enhancers = (instance as { fieldResolverEnhancers?: string[] }).fieldResolverEnhancers ?? [];
    return enhancers.includes('guards');
  });

  for (const { metatype: owner } of [...discovery.getControllers(), ...providers]) {
    const prototype = owner?.prototype as Record<string, Declaring> | undefined;
    if (!owner || !prototype) continue;
    let isReached = false;
    for (const method of new MetadataScanner().getAllMethodNames(prototype).map((name) => prototype[name])) {
      const [, [place, own]] = layersOf(owner, method);
      const isResolver = has(RESOLVER, method) || has(FIELD_RESOLVER, method);
      if (own && has(FIELD_RESOLVER, method) && !guardsFields) {
        const fix = `Give GraphQLModule the option fieldResolverEnhancers: ['guards', 'interceptors', 'filters'].`;
        throw invalidOption(`Nest runs no guards on field resolvers, so @RateLimit would do nothing. ${fix}`, place);
      }
      if (isResolver) checkNeedsNoCookie(owner, method);
      if (isResolver || has(ROUTE, method)) yield { owner, method, isResolver };
      else if (own) throw outOfReach(place);
      isReached ||= has(FIELD_RESOLVER, method) ? guardsFields : isResolver || has(ROUTE, method);
    }
    const [[place, own]] = layersOf(owner, owner);
    if (own && !isReached) throw outOfReach(place);
  }
}

function checkNeedsNoCookie(owner: Declaring, method: Declaring): void {
  for (const [place, options] of layersOf(owner, method)) {
    if (!options || ![options, ...(options.rules ?? [])].some((rule) => rule?.knownDevices)) continue;
    const problem = `one GraphQL request can log in to several accounts, so knownDevices cannot tell which it proves. Give the login an HTTP route.`;
    throw invalidOption(problem, place);
  }
}

function outOfReach(place: string): WeirgateError {
  const fix = `For WebSocket messages, microservices and other code, call a limiter from createLimiter.`;
  return invalidOption(`@RateLimit works only on HTTP routes and GraphQL resolvers. ${fix}`, place);
}
