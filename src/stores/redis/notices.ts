import { randomUUID } from 'node:crypto';
import { type Check, detached, withCount } from '../../engine/check.ts';
import { CounterMap } from '../../engine/counter-map.ts';
import { Resets } from '../../engine/resets.ts';
import type { KnownCounters } from '../memory/known-counters.ts';
import { scriptRequest, scripts } from './connection/command.ts';
import type { Connection } from './connection/connection.ts';
import { LIST_SHARD } from './keyspace.ts';

/** A shorter window would be over before a notice could be of use. */
const SHORTEST_WINDOW_MS = 3000;
const MAX_UNSENT = 5000;
const MOST_SENT = 100;
/** A process counts as part of the fleet for this long after a decision. */
const DECIDING_MS = 60_000;

type Notice = [limitId: string, key: string, count: number, used: number, resetMs: number, at: number];
type Reply = [serial: string, processes: number, notices: string[]];

/**
 * Tells the other processes when a client becomes busy, when its room shrinks to a half, a quarter and so on, and when
 * it is reset. So each starts an outage knowing which limits are spent, whichever process served those clients last.
 */
export class UsageNotices {
  private readonly id = randomUUID();
  private readonly keys: string[];
  private readonly unsent = new CounterMap<Check>();
  /** When counters were found empty, which nothing else records. An older notice may still be on its way. */
  private readonly emptied = new Resets();
  private serial = '0';
  private decidedAt = -Infinity;
  private exchanging: Promise<void> | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly known: KnownCounters,
    /** A check of each limit that this process has, by the limit's id. */
    private readonly limits: ReadonlyMap<string, Check>,
  ) {
    this.keys = ['notices', 'processes'].map((name) => connection.keyspace.named(LIST_SHARD, name));
    known.newsObservers.add((check, resetAt) => {
      if (resetAt !== undefined) this.emptied.add(check, resetAt);
      const isOfUse = check.limit.windowMs >= SHORTEST_WINDOW_MS && !check.lease && limits.has(check.limit.id);
      if (isOfUse && this.unsent.size < MAX_UNSENT && !this.unsent.get(check)) this.unsent.set(check, detached(check));
    });
  }

  /** Call it a few times a second. */
  upkeep(): void {
    const realNow = performance.now();
    if (this.known.hasDecided) [this.decidedAt, this.known.hasDecided] = [realNow, false];
    const isDeciding = realNow - this.decidedAt < DECIDING_MS;
    if (this.limits.size > 0 && (this.unsent.size > 0 || this.connection.activity.permits('notices')))
      this.exchanging ??= this.exchange(isDeciding).finally(() => (this.exchanging = undefined));
  }

  /** Sends the last notices, and leaves the fleet. */
  async close(): Promise<void> {
    await this.exchanging;
    if (this.unsent.size > 0 || this.decidedAt > 0) await this.exchange(false);
  }

  /** Never rejects. */
  private async exchange(isDeciding: boolean): Promise<void> {
    if (this.connection.isDown(LIST_SHARD)) return;
    // Long windows first, as they have the most to lose.
    const checks = [...this.unsent.values()].sort((a, b) => b.limit.windowMs - a.limit.windowMs).slice(0, MOST_SENT);
    const notices = checks.map((check) => JSON.stringify(this.noticeOf(check)));
    for (const check of checks) this.unsent.delete(check);
    try {
      const request = scriptRequest(scripts.notices, this.keys, [this.id, `${+isDeciding}`, this.serial, ...notices]);
      const [serial, processes, found] = (await this.connection.sendToLists(request)) as Reply;
      this.serial = serial;
      this.connection.noteFleetSize(isDeciding ? processes : processes + 1);
      for (const text of found) this.take(JSON.parse(text) as Notice);
    } catch {
      // Notices only sharpen an estimate, so those that are lost are not sent again.
    }
  }

  private noticeOf(check: Check): Notice {
    const [{ used, resetMs, at }] = this.known.peek([{ ...check, value: 0 }]);
    const reportedAt = this.known.historyOf(check)?.reportedAt ?? at;
    if (used === 0) this.emptied.add(check, reportedAt);
    return [check.limit.id, check.key, check.count, used, used > 0 ? at + resetMs - reportedAt : 0, reportedAt];
  }

  private take([limitId, key, count, used, resetMs, at]: Notice): void {
    const sample = this.limits.get(limitId);
    if (!sample) return;
    const check = withCount({ ...sample, key }, count);
    const isOutdated = at + resetMs <= this.connection.timeAt(performance.now()) || at < this.emptied.timeOfLast(check);
    if (used === 0) this.emptied.add(check, at);
    if (used === 0 || !isOutdated) this.known.noteReport(check, { used, resetMs, retryAfterMs: 0, at });
  }
}
