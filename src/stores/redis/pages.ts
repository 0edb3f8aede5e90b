import type { PageStore, PageUpdate } from '../../engine/page-store.ts';
import { scriptRequest, scripts } from './connection/command.ts';
import type { Connection } from './connection/connection.ts';
import { LIST_SHARD } from './keyspace.ts';

/** The most changes in one script call. */
const CHANGES = 1000;

export class RedisPages implements PageStore {
  constructor(private readonly connection: Connection) {}

  async write(updates: readonly PageUpdate[]): Promise<void> {
    const trips = [];
    for (const { page, ttlMs, add = {}, set = {}, remove = [] } of updates) {
      const changes = [
        ...Object.entries(add).map(([field, amount]) => ['+', field, `${amount}`]),
        ...Object.entries(set).map(([field, value]) => ['=', field, value]),
        ...remove.map((field) => ['-', field, '']),
      ];
      for (let at = 0; at < changes.length; at += CHANGES) {
        trips.push(this.run(page, [`${ttlMs}`, ...changes.slice(at, at + CHANGES).flat()]));
      }
    }
    await Promise.all(trips);
  }

  read(pages: readonly string[]): Promise<Map<string, string>[]> {
    return Promise.all(
      pages.map(async (page) => {
        const flat = (await this.run(page, [])) as string[];
        return new Map(Array.from({ length: flat.length / 2 }, (_, index) => [flat[2 * index], flat[2 * index + 1]]));
      }),
    );
  }

  private run(page: string, args: string[]): Promise<unknown> {
    const key = this.connection.keyspace.named(LIST_SHARD, `page:${page}`);
    return this.connection.sendToLists(scriptRequest(scripts.pages, [key], args));
  }
}
