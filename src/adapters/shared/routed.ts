import { isRecord } from '../../core/options.ts';
import type { PolicyOptions } from '../../http/options.ts';
import type { RequestReader } from '../../http/reader.ts';
import type { Policy } from '../../http/policy.ts';
import { RouteRules } from '../../http/route-rules.ts';
import { hasRules } from '../../http/rules.ts';
import { createPolicy } from './mount.ts';

/** For frameworks whose routes can declare rules, so that the policy itself may have none. */
export function createRoutedPolicy<Req>(
  options: PolicyOptions<Req>,
  reader: RequestReader<Req>,
): { policy: Policy<Req>; routes: RouteRules<Req> } {
  const policy = createPolicy(isRecord(options) && !hasRules(options) ? { ...options, rules: [] } : options, reader);
  return { policy, routes: new RouteRules(policy, options.onStoreError) };
}
