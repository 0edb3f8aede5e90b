import { setTimeout as sleep } from 'node:timers/promises';
import type { Address } from '../../core/address.ts';
import type { Check } from '../../core/check.ts';
import type { Verdict } from '../../core/decision.ts';
import { WeirgateError } from '../../core/errors.ts';
import type { Entry, EntryPlace, Lists } from '../../core/lists.ts';
import { Registry } from '../../core/registry.ts';
import { type Amendment, type Board, type Engine, type Mode, runClosers } from '../../core/store.ts';
import { Accounts } from './accounts.ts';
import { RedisBoard } from './board.ts';
import { Connection, type ConnectionListener } from './connection.ts';
import { Decider } from './decider.ts';
import { Dispatcher } from './dispatcher.ts';
import type { Failure } from './failure.ts';
import { ListWriter } from './list-writer.ts';
import { Mirror } from './mirror.ts';
import type { Settings } from './options.ts';
import { Striker } from './striker.ts';

const UPKEEP_EVERY_MS = 250;
/** Once connected, the first decisions wait at most this long for the lists. */
const FIRST_LOAD_MS = 750;
/** Drops the local counters of a past outage in steps of this many. */
const SWEEP_STEPS = 2000;

/** Puts the parts of the Redis store together, and runs their upkeep. */
export class RedisEngine implements Engine {
  readonly kind = 'redis';
  readonly registry = new Registry();
  readonly closers = new Set<() => void | Promise<void>>();
  readonly latencyObservers = new Set<(ms: number) => void>();
  readonly lists: Lists;
  readonly board: Board;
  trouble: string | undefined;
  private readonly connection: Connection;
  private readonly dispatcher: Dispatcher;
  private readonly accounts: Accounts;
  private readonly mirror: Mirror;
  private readonly writer: ListWriter;
  private readonly striker: Striker;
  private readonly decider: Decider;
  private readonly timer: NodeJS.Timeout;
  /** Until the lists have been read, or Redis has failed to give them. */
  private starting: Promise<void> | undefined;
  private closing: Promise<void> | undefined;
  /** While closing, what is under way is finished, but no decision is begun. */
  private state: 'open' | 'closing' | 'closed' = 'open';
  private readonly operations = new Set<Promise<void>>();
  private linksDown = 0;

  constructor(settings: Settings, reporter: Pick<ConnectionListener, 'health' | 'warn'>) {
    const connection = new Connection(settings, {
      health: (failure) => {
        this.noteHealth(failure);
        reporter.health(failure);
      },
      listsReconnected: () => this.mirror.distrust(),
      warn: (topic, message) => reporter.warn(topic, message),
    });
    const mirror = new Mirror(connection);
    // On Cluster the lists are in another slot, so a batch cannot check them.
    const dispatcher = new Dispatcher(
      connection,
      () => (settings.isCluster || connection.isSlow ? undefined : mirror.guard),
      this.latencyObservers,
    );
    const accounts = new Accounts(connection, dispatcher);
    this.writer = new ListWriter(connection, mirror);
    const striker = new Striker(dispatcher, connection.clock, mirror.lists, this.writer, accounts.ledger);
    this.decider = new Decider(this, { connection, dispatcher, accounts, mirror, striker });
    this.connection = connection;
    this.dispatcher = dispatcher;
    this.accounts = accounts;
    this.mirror = mirror;
    this.striker = striker;
    this.lists = mirror.lists;
    this.board = new RedisBoard(connection);
    this.starting = this.start();
    this.timer = setInterval(() => this.upkeep(), UPKEEP_EVERY_MS);
  }

  now(): number {
    return this.connection.clock.now();
  }

  decide(checks: Check[], mode: Mode, address?: Address): Verdict | Promise<Verdict> {
    this.checkOpen();
    this.connection.clock.check();
    if (this.starting) return this.starting.then(() => this.decider.decide(checks, mode, address, true));
    return this.decider.decide(checks, mode, address, true);
  }

  async amend(amendments: Amendment[]): Promise<void> {
    if (amendments[0]?.verb === 'reset') this.checkOpen();
    // A reset must not overtake the decisions that wait for the start.
    const apply = (): Promise<void[]> => Promise.all(amendments.map((amendment) => this.accounts.amend(amendment)));
    await (this.starting && amendments[0]?.verb === 'reset' ? this.starting.then(apply) : apply());
  }

  async edit(put: Entry[], remove: EntryPlace[]): Promise<void> {
    await this.operate(() => this.writer.edit(put, remove));
  }

  async sync(): Promise<void> {
    await this.operate(() => this.mirror.sync());
  }

  /** Rejects with the reason if any server is down. */
  async ready(): Promise<void> {
    await this.sync();
    if (this.connection.failure) throw this.connection.failure;
  }

  close(): Promise<void> {
    return (this.closing ??= this.shutDown());
  }

  private checkOpen(isOpen = this.state === 'open'): void {
    if (!isOpen) throw new WeirgateError('STORE_CLOSED', 'the store is closed. Call close() after the last request.');
  }

  private operate(run: () => Promise<void>): Promise<void> {
    this.checkOpen(this.state !== 'closed');
    const operation = run().finally(() => this.operations.delete(operation));
    this.operations.add(operation);
    return operation;
  }

  private async start(): Promise<void> {
    try {
      await this.mirror.storedStamp();
      await Promise.race([this.mirror.sync(), sleep(FIRST_LOAD_MS, undefined, { ref: false })]);
    } catch {
      // The link reports the cause, and polling reads the lists once it is back.
    }
    this.starting = undefined;
  }

  private noteHealth(failure: Failure | undefined): void {
    const linksDown = this.connection.topology.links.filter((link) => link.failure).length;
    if (linksDown > this.linksDown) this.accounts.countLeasesLocally();
    const isRecovering = linksDown < this.linksDown;
    if (isRecovering) this.accounts.leases.renew();
    this.linksDown = linksDown;
    this.trouble = failure?.message;
    if (isRecovering) this.upkeep();
  }

  private upkeep(): void {
    const { refusals, backlog, ledger } = this.accounts;
    const now = this.now();
    void this.mirror.poll();
    void this.writer.writeBans();
    void this.striker.flush();
    if (backlog.size > 0) void backlog.payAll();
    backlog.sweep();
    refusals.sweep();
    ledger.sweep(SWEEP_STEPS, now);
    this.lists.sweep(SWEEP_STEPS, now);
  }

  private async shutDown(): Promise<void> {
    if (this.closers.size > 0) await runClosers(this);
    this.state = 'closing';
    clearInterval(this.timer);
    await this.starting;
    // An answer can lead to more work: a second try, a refund, a strike, a ban.
    do {
      await Promise.allSettled([this.dispatcher.idle(), ...this.operations]);
      await Promise.all([
        this.striker.flush(),
        this.accounts.backlog.payAll(),
        this.writer.writeBans(),
        this.mirror.idle(),
      ]);
      await new Promise(setImmediate);
    } while (this.dispatcher.size + this.operations.size > 0);
    this.state = 'closed';
    this.accounts.leases.close();
    this.connection.topology.close();
  }
}
