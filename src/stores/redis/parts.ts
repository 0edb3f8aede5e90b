import { setTimeout as sleep } from 'node:timers/promises';
import { Engine } from '../../engine/engine.ts';
import type { OutageFallback } from '../../engine/outage/fallback.ts';
import type { RedisSettings } from '../../options/redis.ts';
import { DEFAULT_MAX_KEYS } from '../../options/store.ts';
import { MemoryCounters } from '../memory/counters.ts';
import { Connection, type ConnectionListener } from './connection/connection.ts';
import { RedisCounters } from './counters/counters.ts';
import { RedisLists } from './lists/lists.ts';
import { RedisPages } from './pages.ts';

const UPKEEP_EVERY_MS = 250;
/** Once connected, the first decisions wait at most this long for the lists. */
const FIRST_LOAD_MS = 750;
/** Each upkeep looks at this many list entries, and as many local counters of a past outage. */
const SWEEP_STEPS = 2000;

/** Puts the parts of the Redis store together, and runs them from start to close. */
export class RedisParts {
  readonly engine: Engine;
  private readonly connection: Connection;
  private readonly counters: RedisCounters;
  private readonly lists: RedisLists;
  private readonly standIn: MemoryCounters;
  private readonly fallback: OutageFallback;
  private readonly timer: NodeJS.Timeout;
  private closing: Promise<void> | undefined;
  private linksDown = 0;

  constructor(settings: RedisSettings, reporter: Pick<ConnectionListener, 'health' | 'warn'>) {
    const connection = (this.connection = new Connection(settings, {
      health: (failure) => {
        this.noteHealth();
        reporter.health(failure);
      },
      listsReconnected: () => this.lists.replica.startOver(),
      warn: (topic, message) => reporter.warn(topic, message),
    }));
    const clock = (): number => connection.timeAt(performance.now());
    this.counters = new RedisCounters(connection);
    this.lists = new RedisLists(connection);
    this.standIn = new MemoryCounters(DEFAULT_MAX_KEYS, clock);
    this.engine = new Engine({
      clock,
      counters: this.counters,
      listStore: this.lists,
      pages: new RedisPages(connection),
      outage: { remote: connection, standIn: this.standIn },
    });
    this.fallback = this.engine.fallback!;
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
    if (linksDown > this.linksDown) this.fallback.shardFailed();
    const isRecovering = linksDown < this.linksDown;
    if (isRecovering) this.fallback.leases.renewAll();
    this.linksDown = linksDown;
    if (isRecovering) this.upkeep();
  }

  private upkeep(): void {
    void this.lists.replica.poll();
    void this.lists.writeUnwritten();
    void this.engine.autoBans.flush();
    this.fallback.upkeep();
    this.standIn.sweep(SWEEP_STEPS);
    this.engine.lists.sweep(this.engine.now(), SWEEP_STEPS);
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
    lists.isClosed = true;
    fallback.leases.close();
    this.connection.topology.close();
  }
}
