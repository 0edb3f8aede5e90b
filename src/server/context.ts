import type { IncomingMessage } from 'node:http';
import type { Logger } from 'pino';
import type { Store } from '../engine/engine.ts';
import type { ServedPolicy } from './policy.ts';

/** What the listeners of one server share. */
export interface Context {
  readonly store: Store;
  readonly log: Logger;
  /** The current one: a reload replaces it. Undefined if the file has no rules, and so no gateway or check section. */
  readonly policy: ServedPolicy | undefined;
}

export interface AdminContext extends Context {
  /** Throws an `HttpError` unless the request carries the admin token. */
  authorize(request: IncomingMessage): void;
}
