import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WeirgateError } from '../../../common/errors.ts';
import type { ListStore, Replaced, Revision } from '../../../engine/lists/list-store.ts';
import { type Entry, entryId, type EntryPlace, type Lists } from '../../../engine/lists/lists.ts';
import { scriptRequest, scripts } from '../connection/command.ts';
import type { Connection } from '../connection/connection.ts';
import { type Failure, storeClosed, unconfirmed } from '../connection/failure.ts';
import { LIST_SHARD } from '../keyspace.ts';
import { putting, removing, restoring, revising } from './entry-format.ts';
import { ListReplica } from './replica.ts';
import { ListSubscription } from './subscription.ts';

/** The most changes that one script call applies, and that one stages. */
const WRITE_CHANGES = 100;
const STAGE_CHANGES = 500;
const FORGET_PAUSE_MS = 2;

/** Lists in Redis, with a replica in this process. */
export class RedisLists implements ListStore {
  readonly replica: ListReplica;
  readonly lists: Lists;
  readonly subscription: ListSubscription;
  /** The edits and readings under way, which closing the store waits for. */
  readonly operations = new Set<Promise<void>>();
  isClosed = false;
  /** When the last edit was acknowledged, by `performance.now()`. */
  editedAt = -Infinity;
  private isForgetting = false;
  private hasHeardOfChange = false;
  private writing: Promise<void> | undefined;

  constructor(private readonly connection: Connection) {
    this.replica = new ListReplica(connection);
    this.lists = this.replica.lists;
    this.subscription = new ListSubscription(connection, () => (this.hasHeardOfChange = true));
  }

  get version(): string | undefined {
    return this.replica.version;
  }

  get isLoading(): boolean {
    return this.replica.isLoading;
  }

  mustCatchUp(reachesCounters: boolean): boolean {
    // On one server, the call to the counters checks the copy's version as it goes.
    return this.replica.isBehind && (!reachesCounters || (this.connection.isCluster && !this.connection.isSlow));
  }

  edit(put: Entry[], remove: EntryPlace[], replaced?: 'shorter'): Promise<void> {
    return this.operate(async () => {
      this.lists.checkRoomFor(put);
      await this.writeUnwritten();
      const changes = [...remove.map(removing), ...put.map((entry) => putting(entry, replaced))];
      // If the server was replaced between the writing and the reading, the new one may not have the edit.
      for (let seen; seen !== this.replica.reconnections;) {
        await this.replica.storedVersion();
        seen = this.replica.reconnections;
        const writing =
          changes.length <= WRITE_CHANGES ? this.replica.run('write', changes) : this.stageAndCommit(changes);
        await writing.catch((failure: Failure) => Promise.reject(failure.mayHaveRun ? unconfirmed(failure) : failure));
        await this.replica.sync().catch((failure: Failure) => Promise.reject(unconfirmed(failure)));
      }
      this.editedAt = performance.now();
    });
  }

  revise(revisions: readonly Revision[]): Promise<void> {
    return this.operate(async () => {
      this.lists.checkRoom(revisions.filter(({ before }) => !before).length);
      const writes = [];
      for (let at = 0; at < revisions.length; at += WRITE_CHANGES)
        writes.push(this.replica.run('write', revisions.slice(at, at + WRITE_CHANGES).map(revising)));
      await Promise.all(writes);
      await this.replica.sync();
      this.editedAt = performance.now();
    });
  }

  putSoon(entry: Entry, replacedSince: Replaced): Promise<void> {
    const { unwritten } = this.replica;
    const id = entryId(entry);
    this.lists.put(entry, id);
    unwritten.set(id, { entry, replacedSince: unwritten.get(id)?.replacedSince ?? replacedSince });
    return this.writeUnwritten();
  }

  sync(): Promise<void> {
    return this.operate(() => this.replica.sync());
  }

  catchUp(places: Iterable<Iterable<EntryPlace>>): Promise<void> | undefined {
    return this.replica.catchUp(places);
  }

  /** Call it a few times a second. */
  upkeep(): void {
    const { activity } = this.connection;
    const { replica } = this;
    if (activity.isIdle) replica.isBehind = true;
    this.subscription.upkeep();
    const isDue = this.hasHeardOfChange || activity.permits('lists');
    if (!replica.isPolling) this.hasHeardOfChange = false;
    if (isDue) void replica.poll().then(() => this.writeUnwritten());
    else void this.writeUnwritten();
    if (this.lists.hasSwept && !activity.isIdle && !this.isForgetting && !this.connection.isDown(LIST_SHARD))
      void this.forgetEnded();
  }

  /** Never rejects. Writing one of these entries twice does no harm, so one that fails is kept for the next time. */
  async writeUnwritten(): Promise<void> {
    const { unwritten, recovery } = this.replica;
    if (unwritten.size + recovery.changes.size === 0 || this.connection.isDown(LIST_SHARD)) return;
    await (this.writing ??= this.drainUnwritten().catch(() => {}));
  }

  private async operate(run: () => Promise<void>): Promise<void> {
    if (this.isClosed) throw storeClosed();
    const operation = run().finally(() => this.operations.delete(operation));
    this.operations.add(operation);
    await operation;
  }

  /** Has Redis drop the entries that have run out, a few at a time. */
  private async forgetEnded(): Promise<void> {
    this.isForgetting = true;
    this.lists.hasSwept = false;
    while (!this.isClosed && (await this.replica.run('forget', []).catch(() => 0)) === 1) await sleep(FORGET_PAUSE_MS);
    this.isForgetting = false;
  }

  private async drainUnwritten(): Promise<void> {
    const { unwritten, recovery } = this.replica;
    try {
      // Lets the entries of one reply gather.
      await Promise.resolve();
      const lost = recovery.changes.entries();
      for (let hasLost = true; hasLost || unwritten.size > 0;) {
        await this.writeSome(unwritten, unwritten.entries(), (_, { entry, replacedSince }) =>
          putting(entry, `${replacedSince}`),
        );
        hasLost &&= await this.writeSome(recovery.changes, lost, restoring);
      }
    } finally {
      this.writing = undefined;
    }
  }

  /** Writes the next few of `items`, takes them out of `from`, and returns whether there were any. */
  private async writeSome<T>(
    from: Map<string, T>,
    items: Iterable<[string, T]>,
    changeOf: (id: string, item: T) => string,
  ): Promise<boolean> {
    const written: [string, T][] = [];
    for (const item of items) if (written.push(item) === WRITE_CHANGES) break;
    if (written.length === 0) return false;
    await this.replica.run(
      'write',
      written.map(([id, item]) => changeOf(id, item)),
    );
    for (const [id, item] of written) if (from.get(id) === item) from.delete(id);
    return true;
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
