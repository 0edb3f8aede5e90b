import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WeirgateError } from '../../core/errors.ts';
import { type Entry, entryId, type EntryPlace } from '../../core/lists.ts';
import type { Connection } from './connection.ts';
import { putting, removing } from './entry-format.ts';
import { LIST_LANE } from './keyspace.ts';
import type { Mirror } from './mirror.ts';
import { scriptRequest, scripts } from './request.ts';

/** The most changes that one script call applies, and that one stages. */
const WRITE_CHANGES = 100;
const STAGE_CHANGES = 500;

export class ListWriter {
  private readonly connection: Connection;
  private readonly mirror: Mirror;
  private writingBans: Promise<void> | undefined;

  constructor(connection: Connection, mirror: Mirror) {
    this.connection = connection;
    this.mirror = mirror;
  }

  /** An operator's change: all or nothing, and in force in this process once it resolves. */
  async edit(put: Entry[], remove: EntryPlace[]): Promise<void> {
    this.mirror.lists.checkRoomFor(put);
    await this.writeBans();
    const changes = [...remove.map(removing), ...put.map((entry) => putting(entry))];
    if (changes.length <= WRITE_CHANGES) await this.mirror.run('write', changes);
    else await this.stageAndCommit(changes);
    await this.mirror.sync();
  }

  /** An automatic ban: in force here at once. Resolves when Redis has it, or when its caller can wait no longer. */
  ban(entry: Entry, lastBan: number): Promise<void> {
    const id = entryId(entry);
    this.mirror.lists.put(entry, id);
    this.mirror.unwritten.set(id, { entry, lastBan: this.mirror.unwritten.get(id)?.lastBan ?? lastBan });
    return Promise.race([this.writeBans(), sleep(this.connection.timeoutMs / 3, undefined, { ref: false })]);
  }

  /** Never rejects. Writing a guarded ban twice does no harm, so one that fails is kept for the next time. */
  async writeBans(): Promise<void> {
    if (this.mirror.unwritten.size === 0 || this.connection.isDown(LIST_LANE)) return;
    await (this.writingBans ??= this.drainBans().catch(() => {}));
  }

  private async drainBans(): Promise<void> {
    const { unwritten } = this.mirror;
    try {
      // Lets the bans of one reply gather.
      await Promise.resolve();
      while (unwritten.size > 0) {
        const bans = [];
        for (const ban of unwritten) if (bans.push(ban) === WRITE_CHANGES) break;
        await this.mirror.run(
          'write',
          bans.map(([, { entry, lastBan }]) => putting(entry, `${lastBan}`)),
        );
        for (const [id, ban] of bans) if (unwritten.get(id) === ban) unwritten.delete(id);
      }
    } finally {
      this.writingBans = undefined;
    }
  }

  /** Once committed, the edit is applied in steps by whichever process reads the lists, even if this one dies. */
  private async stageAndCommit(changes: string[]): Promise<void> {
    const staging = this.connection.keyspace.named(LIST_LANE, `staging:${randomUUID()}`);
    for (let at = 0; at < changes.length; at += STAGE_CHANGES) {
      await this.connection.sendToLists(scriptRequest(scripts.stage, [staging], changes.slice(at, at + STAGE_CHANGES)));
    }
    for (;;) {
      const outcome = await this.mirror.run('commit', [`${changes.length}`], [staging]);
      if (outcome === 1) return;
      if (outcome !== 0)
        throw new WeirgateError('STORE_UNAVAILABLE', 'Redis lost part of the change, so none of it was made');
      await this.mirror.sync();
    }
  }
}
