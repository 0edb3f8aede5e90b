import type { Redis } from 'ioredis';
import type { Connection } from '../connection/connection.ts';
import { LIST_SHARD } from '../keyspace.ts';
import { listKeys } from './entry-format.ts';

/** A command or a short-lived function is over before this, and is spared the connection. */
const OPEN_AFTER_MS = 2000;

/**
 * Hears when the lists change, on a connection of its own, which costs an idle process no calls. Otherwise that process
 * would hold an old copy, and write that back if Redis then lost its data.
 */
export class ListSubscription {
  private readonly openAt = performance.now() + OPEN_AFTER_MS;
  private client: Redis | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly onChange: () => void,
  ) {}

  /** Call it a few times a second. */
  upkeep(): void {
    const link = this.connection.topology.linkFor(LIST_SHARD);
    // A Cluster passes a message to all its nodes, but this one may be gone.
    if (this.client?.status === 'reconnecting' && !link.failure && this.connection.isCluster) this.close();
    if (this.client || link.failure || performance.now() < this.openAt) return;
    const [channel] = listKeys(this.connection.keyspace);
    const client = (this.client = link.client.duplicate({ autoResubscribe: false }));
    client.on('error', () => {}).on('message', this.onChange);
    client.on('ready', () => {
      client.subscribe(channel).catch((error: Error) => {
        // A user who may not subscribe is left with the polls.
        if (error.name === 'ReplyError') client.disconnect();
      });
    });
  }

  close(): void {
    this.client?.disconnect();
    this.client = undefined;
  }
}
