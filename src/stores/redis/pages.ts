import type { PageStore, PageUpdate } from '../../engine/page-store.ts';
import { scriptRequest, scripts } from './connection/command.ts';
import type { Connection } from './connection/connection.ts';
import { LIST_SHARD } from './keyspace.ts';

/** The most changes in one script call. */
const CHANGES = 1000;

export class RedisPages implements PageStore {
  constructor(private readonly connection: Connection) {}

  /** Small updates share a call. */
  async write(updates: readonly PageUpdate[]): Promise<void> {
    const calls: { pages: string[]; args: string[] }[] = [];
    for (const { page, ttlMs, add = {}, set = {}, remove = [] } of updates) {
      const changes = [
        ...Object.entries(add).map(([field, amount]) => ['+', field, `${amount}`]),
        ...Object.entries(set).map(([field, value]) => ['=', field, value]),
        ...remove.map((field) => ['-', field, '']),
      ];
      for (let at = 0; at < changes.length; at += CHANGES) {
        const args = ['>', `${ttlMs}`, '', ...changes.slice(at, at + CHANGES).flat()];
        if ((calls.at(-1)?.args.length ?? Infinity) + args.length > 3 * CHANGES) calls.push({ pages: [], args: [] });
        calls.at(-1)!.pages.push(page);
        calls.at(-1)!.args.push(...args);
      }
    }
    await Promise.all(calls.map(({ pages, args }) => this.run(pages, args)));
  }

  read(pages: readonly string[]): Promise<Map<string, string>[]> {
    return Promise.all(
      pages.map(async (page) => {
        const flat = (await this.run([page], [])) as string[];
        return new Map(Array.from({ length: flat.length / 2 }, (_, index) => [flat[2 * index], flat[2 * index + 1]]));
      }),
    );
  }

  private run(pages: string[], args: string[]): Promise<unknown> {
    const keys = pages.map((page) => this.connection.keyspace.named(LIST_SHARD, `page:${page}`));
    return this.connection.sendToLists({ ...scriptRequest(scripts.pages, keys, args), isRead: args.length === 0 });
  }
}
