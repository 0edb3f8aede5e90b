import { setTimeout as sleep } from 'node:timers/promises';
import { Engine } from '../../engine/engine.ts';
import type { OutageFallback } from '../../engine/outage/fallback.ts';
import type { RedisSettings } from '../../options/redis.ts';
import { MemoryCounters } from '../memory/counters.ts';
import { KnownCounters } from '../memory/known-counters.ts';
import { Connection, type ConnectionListener } from './connection/connection.ts';
import { isFailingOver } from './connection/sentinel.ts';
import { RedisCounters } from './counters/counters.ts';
import { RedisLists } from './lists/lists.ts';
import { RedisLogs } from './logs.ts';
import { UsageNotices } from './notices.ts';
import { RedisPages } from './pages.ts';

const UPKEEP_EVERY_MS = 250;
/** The first decisions wait this long for the lists. After that they look up the entries that they need. */
const FIRST_LOAD_MS = 50;
/** The most counters whose usage is known in this process, and the most that it counts in an outage. */
const KNOWN_KEYS = 100_000;
const STAND_IN_KEYS = 200_000;
/** A failover that began before an edit is over within this time. */
const FAILOVER_MS = 10_000;
const FAILOVER_POLL_MS = 100;
/** Each upkeep looks at this many list entries, and as many local counters of a past outage. */
const SWEEP_STEPS = 2000;

/** Puts the parts of the Redis store together, and runs them from start to close. */
export class RedisParts {
  readonly engine: Engine;
  private readonly connection: Connection;
  private readonly counters: RedisCounters;
  private readonly lists: RedisLists;
  private readonly standIn: MemoryCounters;
  private readonly known: KnownCounters;
  private readonly notices: UsageNotices;
  private readonly fallback: OutageFallback;
  private readonly timer: NodeJS.Timeout;
  private closing: Promise<void> | undefined;
  private linksDown = 0;
  private outageSince: number | undefined;

  constructor(
    private readonly settings: RedisSettings,
    reporter: Pick<ConnectionListener, 'health' | 'warn'>,
  ) {
    const connection = (this.connection = new Connection(settings, {
      health: (failure) => {
        this.noteHealth();
        this.announceOutage(failure?.message);
        reporter.health(failure);
      },
      listsReconnected: () => this.lists.replica.startOver(),
      serverReplaced: (shards) => this.fallback.restoreUsage(shards),
      warn: (topic, message) => reporter.warn(topic, message),
    }));
    const clock = (): number => connection.timeAt(performance.now());
    this.lists = new RedisLists(connection);
    this.standIn = new MemoryCounters(STAND_IN_KEYS, clock);
    this.known = new KnownCounters(KNOWN_KEYS, this.standIn, clock);
    this.counters = new RedisCounters(connection, this.known);
    this.engine = new Engine({
      clock,
      counters: this.counters,
      listStore: this.lists,
      pages: new RedisPages(connection),
      logs: new RedisLogs(connection),
      telemetry: settings.telemetry,
      outage: { remote: connection, known: this.known, standIn: this.standIn },
    });
    this.fallback = this.engine.fallback!;
    this.notices = new UsageNotices(connection, this.known, this.engine.ruleNames.limits);
    this.connection.starting = this.start();
    this.timer = setInterval(() => this.upkeep(), UPKEEP_EVERY_MS);
  }

  /** Rejects with the reason if any server is down. */
  async ready(): Promise<void> {
    await this.lists.sync();
    if (this.connection.failure) throw this.connection.failure;
  }

  close(): Promise<void> {
    return (this.closing ??= this.shutDown());
  }

  private async start(): Promise<void> {
    const { replica } = this.lists;
    try {
      await replica.storedVersion();
      await Promise.race([replica.sync(), sleep(FIRST_LOAD_MS, undefined, { ref: false })]);
    } catch {
      // The link reports the cause, and polling reads the lists once it is back.
    }
    this.connection.starting = undefined;
  }

  private noteHealth(): void {
    const linksDown = this.connection.topology.links.filter((link) => link.failure).length;
    const isRecovering = linksDown < this.linksDown;
    if (isRecovering) this.fallback.shardRecovered();
    this.linksDown = linksDown;
    if (isRecovering) this.upkeep();
  }

  private announceOutage(cause: string | undefined): void {
    const { outageSince: since, engine } = this;
    if (this.closing || (cause === undefined) === (since === undefined)) return;
    this.outageSince = cause === undefined ? undefined : performance.now();
    if (since === undefined) engine.events.emit({ type: 'outage', cause });
    else engine.events.emit({ type: 'recovery', durationMs: Math.round(performance.now() - since) });
  }

  private upkeep(): void {
    this.connection.activity.upkeep();
    this.lists.upkeep();
    this.notices.upkeep();
    void this.engine.autoBans.flush();
    this.fallback.upkeep();
    this.known.sweep(SWEEP_STEPS);
    this.standIn.tables.sweep(SWEEP_STEPS, this.engine.now());
    this.engine.lists.sweep(this.engine.now(), SWEEP_STEPS);
  }

  /** An edit made during a failover may be only on the old primary, and nobody else may have read it from there. */
  private async outlastFailover(): Promise<void> {
    const { lists } = this;
    const [server] = this.settings.servers;
    const isRecent = (): boolean => performance.now() - lists.editedAt < FAILOVER_MS;
    if (!server.sentinels || !isRecent()) return;
    while (isRecent() && (await isFailingOver(server))) await sleep(FAILOVER_POLL_MS);
    // The news of the switch may still be on its way to the connection.
    await sleep(FAILOVER_POLL_MS);
    await lists.replica.poll();
    await lists.writeUnwritten();
  }

  private async shutDown(): Promise<void> {
    const { engine, counters, lists, fallback } = this;
    if (engine.closers.size > 0) await engine.runClosers();
    this.connection.isClosing = true;
    clearInterval(this.timer);
    await this.connection.starting;
    // An answer can lead to more work: a second try, a refund, a refusal to count, a ban.
    do {
      await Promise.allSettled([counters.idle(), ...lists.operations]);
      await Promise.all([
        engine.autoBans.flush(),
        fallback.pending.sendAll(),
        lists.writeUnwritten(),
        lists.replica.idle(),
      ]);
      await new Promise(setImmediate);
    } while (counters.unanswered + lists.operations.size > 0);
    await Promise.all([engine.sendLastReports(), this.notices.close(), this.outlastFailover()]);
    lists.isClosed = true;
    lists.subscription.close();
    fallback.leases.close();
    this.connection.topology.close();
  }
}
