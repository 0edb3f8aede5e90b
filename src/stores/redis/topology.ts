import type { RedisOptions } from 'ioredis';
import { LIST_LANE } from './keyspace.ts';
import { Link, type LinkOwner } from './link.ts';
import type { Request } from './request.ts';

/** Which server has which lane. */
export interface Topology {
  /** The servers that hold a lane; none until that is known. */
  readonly links: readonly Link[];
  /** Settles once requests can be sent. */
  readonly discovered: Promise<void>;
  linkFor(lane: number): Link;
  /** The lanes whose scratch keys a probe of `link` names. */
  lanesToProbe(link: Link): number[];
  /** Rejects with a `Failure`. */
  send(lane: number, request: Request): Promise<unknown>;
  close(): void;
}

/** One server, at a fixed address or found through Sentinel. */
export function singleServer(server: RedisOptions, owner: LinkOwner): Topology {
  const link = new Link(server, owner);
  return {
    links: [link],
    discovered: Promise.resolve(),
    linkFor: () => link,
    lanesToProbe: () => [LIST_LANE, 0],
    send: (_lane, request) => link.send(request),
    close: () => link.close(),
  };
}
