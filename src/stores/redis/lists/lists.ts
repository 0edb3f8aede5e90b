import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WeirgateError } from '../../../common/errors.ts';
import type { ListStore } from '../../../engine/lists/list-store.ts';
import { type Entry, entryId, type EntryPlace, type Lists } from '../../../engine/lists/lists.ts';
import { scriptRequest, scripts } from '../connection/command.ts';
import type { Connection } from '../connection/connection.ts';
import { storeClosed } from '../connection/failure.ts';
import { LIST_SHARD } from '../keyspace.ts';
import { putting, removing } from './entry-format.ts';
import { ListReplica } from './replica.ts';

/** The most changes that one script call applies, and that one stages. */
const WRITE_CHANGES = 100;
const STAGE_CHANGES = 500;

/** Lists in Redis, with a replica in this process. */
export class RedisLists implements ListStore {
  readonly replica: ListReplica;
  readonly lists: Lists;
  /** The edits and readings under way, which closing the store waits for. */
  readonly operations = new Set<Promise<void>>();
  isClosed = false;
  private writing: Promise<void> | undefined;

  constructor(private readonly connection: Connection) {
    this.replica = new ListReplica(connection);
    this.lists = this.replica.lists;
  }

  get version(): string | undefined {
    return this.replica.version;
  }

  edit(put: Entry[], remove: EntryPlace[]): Promise<void> {
    return this.operate(async () => {
      this.lists.checkRoomFor(put);
      await this.writeUnwritten();
      const changes = [...remove.map(removing), ...put.map((entry) => putting(entry))];
      if (changes.length <= WRITE_CHANGES) await this.replica.run('write', changes);
      else await this.stageAndCommit(changes);
      await this.replica.sync();
    });
  }

  putSoon(entry: Entry, replacedSince: number): Promise<void> {
    const { unwritten } = this.replica;
    const id = entryId(entry);
    this.lists.put(entry, id);
    unwritten.set(id, { entry, replacedSince: unwritten.get(id)?.replacedSince ?? replacedSince });
    return Promise.race([this.writeUnwritten(), sleep(this.connection.timeoutMs / 3, undefined, { ref: false })]);
  }

  sync(extent?: 'one trip'): Promise<void> {
    return extent ? this.replica.readPage() : this.operate(() => this.replica.sync());
  }

  /** Never rejects. Writing one of these entries twice does no harm, so one that fails is kept for the next time. */
  async writeUnwritten(): Promise<void> {
    if (this.replica.unwritten.size === 0 || this.connection.isDown(LIST_SHARD)) return;
    await (this.writing ??= this.drainUnwritten().catch(() => {}));
  }

  private async operate(run: () => Promise<void>): Promise<void> {
    if (this.isClosed) throw storeClosed();
    const operation = run().finally(() => this.operations.delete(operation));
    this.operations.add(operation);
    await operation;
  }

  private async drainUnwritten(): Promise<void> {
    const { unwritten } = this.replica;
    try {
      // Lets the entries of one reply gather.
      await Promise.resolve();
      while (unwritten.size > 0) {
        const written = [];
        for (const item of unwritten) if (written.push(item) === WRITE_CHANGES) break;
        await this.replica.run(
          'write',
          written.map(([, { entry, replacedSince }]) => putting(entry, `${replacedSince}`)),
        );
        for (const [id, item] of written) if (unwritten.get(id) === item) unwritten.delete(id);
      }
    } finally {
      this.writing = undefined;
    }
  }

  /** Once committed, the edit is applied in steps by whichever process reads the lists, even if this one dies. */
  private async stageAndCommit(changes: string[]): Promise<void> {
    const staging = this.connection.keyspace.named(LIST_SHARD, `staging:${randomUUID()}`);
    for (let at = 0; at < changes.length; at += STAGE_CHANGES) {
      await this.connection.sendToLists(scriptRequest(scripts.stage, [staging], changes.slice(at, at + STAGE_CHANGES)));
    }
    for (;;) {
      const outcome = await this.replica.run('commit', [`${changes.length}`], [staging]);
      if (outcome === 1) return;
      if (outcome !== 0)
        throw new WeirgateError('STORE_UNAVAILABLE', 'Redis lost part of the change, so none of it was made');
      await this.replica.sync();
    }
  }
}
