import { setTimeout as sleep } from 'node:timers/promises';
import { Activity } from '../../../engine/outage/activity.ts';
import type { Remote } from '../../../engine/outage/remote.ts';
import type { RedisSettings } from '../../../options/redis.ts';
import { Keyspace, LIST_SHARD, shardOf } from '../keyspace.ts';
import { StoreClock } from './clock.ts';
import { Cluster } from './cluster.ts';
import { plainRequest, type RedisRequest, scriptRequest, scripts } from './command.ts';
import { type Failure, storeClosed } from './failure.ts';
import { sendCommand } from './ioredis-internals.ts';
import { type Link, type LinkOwner, WAITING_SHARE } from './link.ts';
import { Stopwatch } from './stopwatch.ts';
import { singleServer, type Topology } from './topology.ts';

/** How long a request with several keys waits for their slot to finish moving. */
const MIGRATION_WAIT_MS = 3000;
const MIGRATION_POLL_MS = 25;
const COUNTS_TO_GROW = 2;
const COUNTS_TO_SHRINK = 10;

export interface ConnectionListener {
  /** Some server went up or down. `failure` is that of one that is still down. */
  health(failure: Failure | undefined): void;
  /** The server with the lists may have other data than before. */
  listsReconnected(): void;
  /** These shards are on a server that has restarted or taken over, and may lack the latest usage. */
  serverReplaced(shards: ReadonlySet<number>): void;
  /** Each topic is reported once. */
  warn(topic: string, message: string): void;
}

/** The servers behind a store, with the names of its keys and their time. */
export class Connection implements LinkOwner, Remote {
  outageReason: string | undefined;
  /** Until the first connection has been made, or has failed. */
  starting: Promise<void> | undefined;
  /** What is under way is finished, but no decision is begun. */
  isClosing = false;
  fleetSize = 1;
  readonly activity = new Activity();
  readonly stopwatch: Stopwatch;
  readonly shardOf = shardOf;
  readonly timeoutMs: number;
  readonly isCluster: boolean;
  readonly keyspace: Keyspace;
  readonly clock: StoreClock;
  readonly topology: Topology;
  readonly listener: ConnectionListener;
  readonly latencyObservers = new Set<(ms: number) => void>();
  private readonly inspected = new WeakSet<Link>();
  private listLink: Link | undefined;
  /** By shard: the server that was last up for it, and whether that has been down since. */
  private readonly holders: { link: Link; runId: string; hasFailed: boolean }[] = [];
  private counted = { processes: 1, times: 0 };

  constructor({ servers, isCluster, prefix, timeoutMs, clock }: RedisSettings, listener: ConnectionListener) {
    this.timeoutMs = timeoutMs;
    this.stopwatch = new Stopwatch(Math.min(timeoutMs / 16, 20));
    this.isCluster = isCluster;
    this.keyspace = new Keyspace(prefix);
    this.clock = new StoreClock(clock);
    this.listener = listener;
    this.topology = isCluster ? new Cluster(servers, this) : singleServer(servers[0], this);
  }

  get failure(): Failure | undefined {
    return this.topology.links.find((link) => link.failure)?.failure;
  }

  get isSlow(): boolean {
    return this.topology.links.some((link) => link.isSlow);
  }

  get elapsedMs(): number {
    return this.stopwatch.elapsedMs;
  }

  inTime<T>(trip: Promise<T>, startedAt: number, share = WAITING_SHARE): Promise<T | undefined> {
    return this.stopwatch.race(trip, startedAt + share * this.timeoutMs);
  }

  /** A count is believed once it has held for a while: processes start, and come back from an outage, one by one. */
  noteFleetSize(processes: number): void {
    if (processes !== this.counted.processes) this.counted = { processes, times: 0 };
    if (++this.counted.times >= (processes > this.fleetSize ? COUNTS_TO_GROW : COUNTS_TO_SHRINK))
      this.fleetSize = processes;
  }

  whenReady(): Promise<void> | undefined {
    if (this.isClosing) throw storeClosed();
    this.clock.given?.();
    this.activity.wake();
    return this.starting;
  }

  timeAt(realNow: number): number {
    return this.clock.timeAt(realNow);
  }

  isDown(shard: number): boolean {
    return this.topology.linkFor(shard).failure !== undefined;
  }

  /** Sends to the shard of the lists and statistics. Rejects with a `Failure`. */
  async sendToLists(request: RedisRequest, onMigration?: () => void): Promise<unknown> {
    await this.topology.discovered;
    for (let waitedMs = 0; ; waitedMs += MIGRATION_POLL_MS) {
      try {
        return await this.topology.send(LIST_SHARD, request);
      } catch (error) {
        if (!(error as Failure).isMigrating || waitedMs >= MIGRATION_WAIT_MS) throw error;
        onMigration?.();
        await sleep(MIGRATION_POLL_MS);
      }
    }
  }

  async probe(link: Link, send: (request: RedisRequest) => Promise<unknown>): Promise<string> {
    const keys = this.topology.shardsToProbe(link).map((shard) => this.keyspace.named(shard, '#probe'));
    const sentAt = performance.now();
    const reply = (await send(scriptRequest(scripts.probe, keys, [], null))) as Buffer;
    this.clock.observe(reply.readDoubleLE(), sentAt, performance.now());
    return reply.toString('latin1', 8);
  }

  changed(link: Link): void {
    this.activity.wake();
    const listLink = this.topology.linkFor(LIST_SHARD);
    if (this.listLink && this.listLink !== listLink) this.listener.listsReconnected();
    this.listLink = listLink;
    if (!link.failure && !this.inspected.has(link)) this.checkEviction(link);
    this.outageReason = this.failure?.message;
    this.noteHolders(link);
    this.listener.health(this.failure);
  }

  connected(link: Link): void {
    if (link === this.listLink) this.listener.listsReconnected();
  }

  /** A shard that moves from one healthy server to another loses nothing. */
  private noteHolders(link: Link): void {
    const replaced = new Set<number>();
    for (let shard = 0; shard < LIST_SHARD; shard++) {
      const last = this.holders.at(shard);
      if (last?.link === link && link.failure) last.hasFailed = true;
      if (this.topology.linkFor(shard) !== link || link.failure || !link.runId) continue;
      if (last && last.runId !== link.runId && (last.link === link || last.hasFailed)) replaced.add(shard);
      this.holders[shard] = { link, runId: link.runId, hasFailed: false };
    }
    if (replaced.size > 0) this.listener.serverReplaced(replaced);
  }

  /** Bypasses the link, so that a user who may not run INFO is not taken for one who may not decide. */
  private checkEviction(link: Link): void {
    if (link.client.status !== 'ready') return;
    this.inspected.add(link);
    sendCommand(link.client, plainRequest('info', 'memory').command(false)).then(
      (info) => {
        const [, policy] = /^maxmemory_policy:((?:volatile|allkeys)-\w+)/m.exec(info as string) ?? [];
        if (!policy) return;
        const risk = `under memory pressure its eviction policy can drop counters and bans. Set it to noeviction.`;
        this.listener.warn('eviction', `Redis at ${link.name} has maxmemory-policy ${policy}: ${risk}`);
      },
      () => {},
    );
  }
}
