import { followFeeds } from '../../http/feeds.ts';
import type { PolicyOptions } from '../../http/options.ts';
import { HttpPolicy } from '../../http/policy.ts';
import type { RequestReader } from '../../http/request.ts';
import { RouteRules } from '../../http/route-rules.ts';
import { readPolicy } from '../../options/policy.ts';
import type { PolicyControls } from '../../policy/controls.ts';
import { memoryStore } from '../../stores/memory/store.ts';
import { gatherStatistics } from '../../telemetry/statistics/gather.ts';
import { tracePolicy } from '../../telemetry/traces.ts';

/** What every adapter's `rateLimit` carries beside its own job. */
export interface Mounted<Req> extends PolicyControls {
  /** For `weirgate/metrics`. Its members are no part of the public interface. */
  readonly policy: HttpPolicy<Req>;
}

/** A policy that has a memory store of its own unless it is given a store. `definition` is what `options` come to. */
export function createPolicy<Req>(
  options: PolicyOptions<Req>,
  reader: RequestReader<Req>,
  definition = readPolicy(options),
): HttpPolicy<Req> {
  const policy = new HttpPolicy(definition, (options.store ?? memoryStore()).engine, reader, 'handler');
  followFeeds(policy.engine, policy, definition);
  tracePolicy(policy);
  // Only on a shared store can an operator's tools, in another process, read the statistics.
  if (policy.engine.remote) gatherStatistics(policy);
  return policy;
}

/** For frameworks whose routes can declare rules, so that the policy itself may have none. */
export function createRoutedPolicy<Req>(
  options: PolicyOptions<Req>,
  reader: RequestReader<Req>,
): { policy: HttpPolicy<Req>; routes: RouteRules<Req> } {
  const policy = createPolicy(options, reader, readPolicy(options, { hasRoutes: true }));
  return {
    policy,
    routes: new RouteRules(policy, { onStoreError: options.onStoreError, networkPrefix: options.networkPrefix }),
  };
}

export function mount<Target extends object, Req>(target: Target, policy: HttpPolicy<Req>): Target & Mounted<Req> {
  return Object.assign(target, policy.controls, { policy });
}

/** Frameworks read `next(undefined)` as leave to go on, and Express reads `next('route')` so too. */
export function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error('A function of the rate limit policy failed.', { cause: thrown });
}
