import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import express from 'express';
import { onTestFinished } from 'vitest';
import { rateLimit } from '../../src/adapters/express.ts';
import { createPolicy } from '../../src/adapters/shared/mount.ts';
import type { Store } from '../../src/core/store.ts';
import { describeRule } from '../../src/http/description.ts';
import type { PolicyOptions } from '../../src/http/options.ts';
import { gatherStatistics } from '../../src/http/statistics/gather.ts';
import { operationsOn } from '../../src/server/admin/operations.ts';

export const TOKEN = 'admin-token-for-tests';

interface Request {
  target: string;
  from: string;
  headers: Record<string, string>;
}

const reader = {
  method: () => 'GET',
  target: ({ target }: Request) => target,
  header: ({ headers }: Request, name: string) => headers[name],
  peer: ({ from }: Request) => from,
};

/** A reporting policy with no server around it, and the operations on its store. `send` gives the status. */
export function governed(store: Store, options: PolicyOptions<Request>) {
  const policy = createPolicy({ ...options, store }, reader);
  const withdraw = gatherStatistics(policy);
  async function send(target: string, from = '192.0.2.1', headers = {}) {
    const outcome = await policy.evaluate({ target, from, headers });
    return outcome.allowed ? 200 : outcome.status;
  }
  return { send, withdraw, api: operationsOn(store.engine, () => policy.rules.map(describeRule)) };
}

/** An Express application behind the middleware. `get` gives the status. */
export async function startApp(options: Parameters<typeof rateLimit>[0]) {
  const app = express().use(rateLimit({ trustedProxies: 'loopback', ...options }), (_, response) => {
    response.end('ok');
  });
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return async function get(target: string, headers: Record<string, string> = {}) {
    const response = await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}${target}`, { headers });
    await response.arrayBuffer();
    return { status: response.status };
  };
}
