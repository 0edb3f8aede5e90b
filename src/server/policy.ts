import type { IncomingMessage } from 'node:http';
import { createPolicy } from '../adapters/shared/mount.ts';
import { nodeReader } from '../adapters/shared/node-request.ts';
import type { Store } from '../core/store.ts';
import type { PolicyOptions } from '../http/options.ts';
import type { Policy } from '../http/policy.ts';
import type { RequestReader } from '../http/reader.ts';
import { memoryStore } from '../index.ts';

/** A request as the server's policy sees it. */
export interface ServedRequest extends IncomingMessage {
  /** In forward-auth: who connected to the proxy. */
  reportedPeer?: string;
}

export type ServedPolicy = Policy<ServedRequest>;
export type ServedPolicyOptions = Omit<PolicyOptions<ServedRequest>, 'store'>;

const reader: RequestReader<ServedRequest> = {
  ...nodeReader,
  innerTarget: undefined,
  peer: (request) => request.reportedPeer ?? nodeReader.peer(request),
};

/** Without a store, the policy is good for checking the options. */
export function buildPolicy(options: ServedPolicyOptions, store: Store = memoryStore()): ServedPolicy {
  return createPolicy({ ...options, store }, reader);
}
