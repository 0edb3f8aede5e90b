// The defences that are compared. Each stands before the same application, in simulated time.
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { parse } from 'yaml';
import { createPolicy } from '../../src/adapters/shared/mount.ts';
import { LOGIN_RULES, SCANNER_RULES } from '../../src/cli/ready-made-rules.ts';
import type { PolicyRuleOptions } from '../../src/http/options.ts';
import type { RequestReader } from '../../src/http/request.ts';
import { memoryStore } from '../../src/index.ts';
import type { Device } from './traffic.ts';

/** `status` is what the application would answer. */
export interface Request {
  device: Device;
  path: string;
  account?: string;
  status: number;
}

/** Resolves to whether the request reached the application. */
export type Guard = (request: Request) => Promise<boolean>;

const reader: RequestReader<Request> = {
  method: ({ account }) => (account ? 'POST' : 'GET'),
  target: ({ path }) => path,
  header: ({ device }, name) =>
    name === 'cookie' ? device.cookie : name === 'content-type' ? 'application/json' : undefined,
  body: async ({ account }) => ({ parsed: { email: account } }),
  peer: ({ device }) => device.address,
};

function weirgate(rules: PolicyRuleOptions<Request>[], clock: () => number): Guard {
  const policy = createPolicy({ rules, store: memoryStore({ clock }) }, reader);
  return async (request) => {
    const answer = await policy.evaluate(request);
    if (!answer.allowed) return false;
    request.device.cookie = answer.withCookies(request.status, [])[0]?.split(';')[0] ?? request.device.cookie;
    answer.finish({ status: request.status, aborted: false });
    return true;
  };
}

/** The limits of that library's login example. None runs out within an hour, so they need no simulated clock. */
function flexible(): Guard {
  const day = { duration: 86_400, blockDuration: 86_400 };
  const byAddress = new RateLimiterMemory({ points: 100, ...day });
  const byPair = new RateLimiterMemory({ points: 10, ...day });
  const byAccount = new RateLimiterMemory({ points: 50, ...day });
  const trusted = new WeakSet<Device>();
  return async ({ device, account, status }) => {
    if (!account) return true;
    const pair = `${account}_${device.address}`;
    // The example leaves it to the application to know an account's devices. Here it knows them all.
    const counters: [RateLimiterMemory, string][] = [
      [byPair, pair],
      [byAddress, device.address],
    ];
    if (!trusted.has(device)) counters.push([byAccount, account]);
    for (const [limiter, key] of counters)
      if (((await limiter.get(key))?.consumedPoints ?? 0) > limiter.points) return false;
    if (status === 401) await Promise.allSettled(counters.map(([limiter, key]) => limiter.consume(key)));
    else await byPair.delete(pair);
    if (status !== 401) trusted.add(device);
    return true;
  };
}

const failures = { match: { path: '/login' }, countStatuses: [401] };

export const GUARDS: Record<string, (clock: () => number) => Guard> = {
  weirgate: (clock) => weirgate(parse(`${SCANNER_RULES}\n${LOGIN_RULES}`), clock),
  'the 0.1.0 recipe': (clock) =>
    weirgate(
      [
        { name: 'address', ...failures, limit: '5/15m', ban: { after: 20, within: '1m', for: '10m' } },
        { name: 'account', ...failures, key: 'body:email', limit: '50/1h' },
      ],
      clock,
    ),
  'rate-limiter-flexible': flexible,
};
