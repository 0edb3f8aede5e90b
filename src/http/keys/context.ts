import type { MaybePromise } from '../../common/maybe-promise.ts';
import type { Engine } from '../../engine/engine.ts';
import type { ModelCall } from '../../llm/model-call.ts';
import type { Client } from '../../policy/client.ts';
import type { RequestReader } from '../request.ts';
import type { Fault } from './faults.ts';
import type { Claims, TokenVerifier } from './token-verifier.ts';

/** A request, with the way to read it and the client who sent it. */
export interface RequestContext<Req> {
  readonly request: Req;
  readonly reader: RequestReader<Req>;
  readonly client: Client | undefined;
  readonly engine: Engine;
  readonly clients?: { isFromTrustedProxy(request: Req): boolean };
  readonly verifier?: TokenVerifier;
  /** What one rule has read, for the others. */
  claims?: MaybePromise<Claims | Fault>;
  content?: Promise<Content | Fault>;
  modelCall?: Promise<ModelCall | Fault | undefined>;
  loginPlace?: Promise<string>;
  secretsSync?: Promise<void>;
  /** Whether it met an enforcing rule whose cost is `llm`. Its refusal is then worded as the provider would. */
  hasTokenRule?: boolean;
}

/** A request's body, decoded. `json` is set if it is JSON, and `text` unless the application has parsed it already. */
export interface Content {
  readonly json?: unknown;
  readonly text?: string;
  readonly bytes?: Buffer;
}
