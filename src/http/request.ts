import type { MaybePromise } from '../common/maybe-promise.ts';

/** The peer of a connection that broke before its address was read. */
export const LOST_PEER = '';

/** The longest that a policy waits for a body: 5 s, and 2 s for each megabyte that it may have. */
export const bodyWaitMs = (maxBytes: number): number => 5000 + maxBytes / 500;

/** A request's body: as the application has parsed it, or else as much of it as came in time and had room. */
export type Body = { readonly parsed: unknown } | RawBody;

interface RawBody {
  readonly bytes: Buffer;
  readonly isWhole: boolean;
  readonly isDecoded?: boolean;
  /** Reading stopped because the process held too much of other bodies, which is not this client's fault. */
  readonly lackedMemory?: boolean;
}

/** How a policy reads one kind of request. Header names are passed in lower case. */
export interface RequestReader<Req> {
  /** In upper case. */
  method(request: Req): string;
  /** The path and query as the client sent them, or an absolute URL. */
  target(request: Req): string;
  /** The target that the application routes by, where a mount point or a rewrite can make it differ. */
  innerTarget?(request: Req): string | undefined;
  header(request: Req, name: string): string | undefined;
  /** Whether the header was sent more than once. */
  repeats?(request: Req, name: string): boolean;
  /** Leaves the body for the application to read. Undefined if it cannot be had. */
  body?(request: Req, maxBytes: number): MaybePromise<Body | undefined>;
  /** Whether the client has hung up. */
  isGone?(request: Req): boolean;
  /** The other end of the connection: an address, `UNIX_PEER`, `LOST_PEER`, or undefined if the runtime does not say. */
  peer(request: Req): string | undefined;
}
