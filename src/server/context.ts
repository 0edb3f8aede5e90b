import type { IncomingMessage } from 'node:http';
import type { Logger } from 'pino';
import { nodeReader, type NodeRequest } from '../adapters/shared/node-request.ts';
import type { Engine, Store } from '../engine/engine.ts';
import type { PolicyOptions } from '../http/options.ts';
import { HttpPolicy } from '../http/policy.ts';
import type { RequestReader } from '../http/request.ts';
import type { PolicyDefinition } from '../options/policy.ts';

/** As much of a request as the server's policy reads. Forward-auth makes one from the proxy's description. */
export type ServedRequest = NodeRequest & {
  /** In forward-auth: who connected to the proxy. */
  readonly reportedPeer?: string;
};

export type ServedPolicy = HttpPolicy<ServedRequest>;
export type ServedPolicyOptions = Omit<PolicyOptions<IncomingMessage>, 'store'>;

const reader: RequestReader<ServedRequest> = {
  ...nodeReader,
  innerTarget: undefined,
  peer: (request) => request.reportedPeer ?? nodeReader.peer(request),
};

/** A policy that replaces another goes on from its estimate of the capacity. */
export function servedPolicy(definition: PolicyDefinition, engine: Engine, previous?: ServedPolicy): ServedPolicy {
  return new HttpPolicy(definition, engine, reader, 'response', previous?.admissionControl);
}

export interface ReceiptCall {
  readonly verb: 'settle' | 'release';
  readonly body: Record<string, unknown>;
}

export type ReceiptAnswer = { result: object } | { status: number; detail: string; code: string | undefined };

/** Gives nothing if the receipt is another process's. */
export type ReceiptUser = (call: ReceiptCall) => Promise<ReceiptAnswer | undefined>;

/** What the listeners of one server share. */
export interface Context {
  readonly store: Store;
  readonly log: Logger;
  /** The current one: a reload replaces it. Undefined if the file has no rules, and so no gateway or check section. */
  readonly policy: ServedPolicy | undefined;
  /** Set by the JSON API. */
  useOwnReceipt?: ReceiptUser;
  /** Set in a worker: finds the worker that issued a receipt, as a client cannot choose it. */
  passReceiptOn?: ReceiptUser;
}
