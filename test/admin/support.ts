import express from 'express';
import { rateLimit } from '../../src/adapters/express.ts';
import { createPolicy } from '../../src/adapters/shared/mount.ts';
import type { Store } from '../../src/engine/engine.ts';
import { describeRule } from '../../src/policy/description.ts';
import type { PolicyOptions } from '../../src/http/options.ts';
import { gatherStatistics } from '../../src/telemetry/statistics/gather.ts';
import { operationsOn } from '../../src/admin/operations.ts';
import { type Plain, reader } from '../http/support/plain.ts';
import { call, startUpstream } from '../support/server.ts';

export const TOKEN = 'admin-token-for-tests';

/** A reporting policy with no server around it, and the operations on its store. `send` gives the status. */
export function governed(store: Store, options: PolicyOptions<Plain>) {
  const policy = createPolicy({ ...options, store }, reader);
  const withdraw = gatherStatistics(policy);
  async function send(url: string, peer = '192.0.2.1', headers = {}) {
    const outcome = await policy.evaluate({ method: 'GET', url, peer, headers });
    return outcome.allowed ? 200 : outcome.status;
  }
  return { send, withdraw, policy, api: operationsOn(store.engine, () => policy.rules.map(describeRule)) };
}

/** An Express application behind the middleware. Gives a function that sends it a GET. */
export async function startApp(options: Parameters<typeof rateLimit>[0]) {
  const app = express().use(rateLimit({ trustedProxies: 'loopback', ...options }), (_, response) => {
    response.end('ok');
  });
  const { url } = await startUpstream(app);
  return (target: string, headers: Record<string, string> = {}) => call(url + target, { headers });
}
