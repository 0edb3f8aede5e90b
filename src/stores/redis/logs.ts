import type { LogBounds, LogStore, LogUpdate } from '../../engine/log-store.ts';
import { plainRequest, scriptRequest, scripts } from './connection/command.ts';
import type { Connection } from './connection/connection.ts';
import { LIST_SHARD } from './keyspace.ts';

export class RedisLogs implements LogStore {
  constructor(private readonly connection: Connection) {}

  async write(updates: readonly LogUpdate[], { maxLines, maxAgeMs }: LogBounds, now: number): Promise<void> {
    await Promise.all(
      updates.map(({ log, add, remove }) => {
        const args = [maxLines, now - maxAgeMs, maxAgeMs, remove.length, ...remove, ...add.flat()].map(String);
        return this.connection.sendToLists(scriptRequest(scripts.logs, [this.keyOf(log)], args));
      }),
    );
  }

  read(log: string, since: number, count: number): Promise<string[]> {
    const range = ['+inf', `${since}`, 'BYSCORE', 'REV', 'LIMIT', '0', `${count}`];
    return this.connection.sendToLists(plainRequest('zrange', this.keyOf(log), ...range)) as Promise<string[]>;
  }

  private keyOf(log: string): string {
    return this.connection.keyspace.named(LIST_SHARD, `log:${log}`);
  }
}
