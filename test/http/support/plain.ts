import { createPolicy } from '../../../src/adapters/shared/mount.ts';
import type { PolicyOptions } from '../../../src/http/options.ts';
import type { Answer } from '../../../src/http/policy.ts';
import type { RequestReader } from '../../../src/http/request.ts';
import { memoryStore } from '../../../src/index.ts';

export interface Plain {
  method: string;
  url: string;
  peer: string | undefined;
  headers: Record<string, string>;
}

export const reader: RequestReader<Plain> = {
  method: ({ method }) => method,
  target: ({ url }) => url,
  header: ({ headers }, name) => headers[name],
  peer: ({ peer }) => peer,
};

export const START = Date.UTC(2026, 0, 15);

/** A policy on plain records, with a clock that the test moves. */
export function plainPolicy(options: PolicyOptions<Plain>) {
  const clock = { now: START };
  const store = memoryStore({ clock: () => clock.now });
  const policy = createPolicy({ store, ...(!options.rules && { name: 'api' }), ...options }, reader);
  const seen: { rule?: string; key: string; result: string }[] = [];
  policy.observers.push((rule, key, result) => seen.push({ rule: rule?.name, key, result }));

  function ask(request: Partial<Plain> | string = {}) {
    const given = typeof request === 'string' ? { url: request } : request;
    seen.length = 0;
    return policy.evaluate({ method: 'GET', url: '/', peer: '192.0.2.1', headers: {}, ...given }) as Answer<Plain>;
  }

  const status = (request?: Partial<Plain> | string) => {
    const outcome = ask(request);
    return outcome.allowed ? 200 : outcome.status;
  };

  return {
    ...policy.controls,
    policy,
    store,
    clock,
    seen,
    ask,
    status,
    statuses: (...requests: (Partial<Plain> | string)[]) => requests.map((request) => status(request)),
    /** The stored key under the first rule, or the reason why there is none. */
    keyOf: (request: Partial<Plain> | string) => {
      const outcome = ask(request);
      return seen[0]?.key || (outcome.allowed ? undefined : outcome.reason);
    },
    rulesFor: (request: Partial<Plain> | string) => (ask(request), seen.map(({ rule }) => rule)),
  };
}
