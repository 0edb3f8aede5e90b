import type { RedisOptions } from 'ioredis';
import { LIST_SHARD } from '../keyspace.ts';
import { Link, type LinkOwner } from './link.ts';
import type { RedisRequest } from './command.ts';

/** Which server has which shard. */
export interface Topology {
  /** The servers that hold a shard; none until that is known. */
  readonly links: readonly Link[];
  /** Settles once requests can be sent. */
  readonly discovered: Promise<void>;
  linkFor(shard: number): Link;
  /** The shards whose scratch keys a probe of `link` names. */
  shardsToProbe(link: Link): number[];
  /** Rejects with a `Failure`. */
  send(shard: number, request: RedisRequest): Promise<unknown>;
  close(): void;
}

/** One server, at a fixed address or found through Sentinel. */
export function singleServer(server: RedisOptions, owner: LinkOwner): Topology {
  const link = new Link(server, owner);
  return {
    links: [link],
    discovered: Promise.resolve(),
    linkFor: () => link,
    shardsToProbe: () => [LIST_SHARD, 0],
    send: (_shard, request) => link.send(request),
    close: () => link.close(),
  };
}
