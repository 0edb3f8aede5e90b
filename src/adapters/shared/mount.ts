import type { PolicyControls } from '../../http/controls.ts';
import type { PolicyOptions } from '../../http/options.ts';
import { Policy } from '../../http/policy.ts';
import type { RequestReader } from '../../http/reader.ts';
import { gatherStatistics } from '../../http/statistics/gather.ts';
import { memoryStore } from '../../index.ts';

/** What every adapter's `rateLimit` carries beside its own job. */
export interface Mounted<Req> extends PolicyControls {
  /** For `weirgate/metrics`. Its members are no part of the public interface. */
  readonly policy: Policy<Req>;
}

/** A policy that has a memory store of its own unless it is given a store. */
export function createPolicy<Req>(options: PolicyOptions<Req>, reader: RequestReader<Req>): Policy<Req> {
  const policy = new Policy(options, reader, memoryStore);
  // Only on a shared store can an operator's tools, in another process, read the statistics.
  if (policy.engine.kind === 'redis') gatherStatistics(policy);
  return policy;
}

export function mount<Target extends object, Req>(target: Target, policy: Policy<Req>): Target & Mounted<Req> {
  return Object.assign(target, policy.controls, { policy });
}

/** Frameworks read `next(undefined)` as leave to go on, and Express reads `next('route')` so too. */
export function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error('A function of the rate limit policy failed.', { cause: thrown });
}
