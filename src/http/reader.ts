/** The peer of a request that came over a Unix socket. */
export const UNIX_PEER = 'unix';

/** Stands in `trustedProxies` for whatever is in front of a runtime that does not tell its peer. */
export const PLATFORM = 'platform';

/** The peer of a connection that broke before its address was read. */
export const LOST_PEER = '';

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
  /** The other end of the connection: an address, `UNIX_PEER`, `LOST_PEER`, or undefined if the runtime does not say. */
  peer(request: Req): string | undefined;
}
