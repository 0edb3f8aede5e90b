import { Batch, type ListsGuard } from './batch.ts';
import type { Connection } from './connection.ts';
import type { Failure } from './failure.ts';
import type { Job } from './job.ts';
import { laneOf } from './keyspace.ts';
import { deliver } from './reply.ts';

/** A full batch goes at once, so that Node and Redis work at the same time. It also bounds how long a script runs. */
const BATCH_CHECKS = 128;
/** A batch that has grown to this, a socket at a time, goes before the next socket is read, for the same reason. */
const EARLY_CHECKS = 32;

interface Queue {
  readonly lane: number;
  jobs: Job[];
  checks: number;
}

/** Gathers the jobs of one turn of the event loop into as few script calls as their slots allow. */
export class Dispatcher {
  /** The jobs that are not yet answered. */
  size = 0;
  private readonly connection: Connection;
  private readonly guard: () => ListsGuard | undefined;
  private readonly latencyObservers: Set<(ms: number) => void>;
  /** By lane; a single server needs only one. */
  private readonly queues: Queue[] = [];
  private filled: Queue[] = [];
  private readonly idleCallbacks: (() => void)[] = [];

  constructor(
    connection: Connection,
    guard: () => ListsGuard | undefined,
    latencyObservers: Set<(ms: number) => void>,
  ) {
    this.connection = connection;
    this.guard = guard;
    this.latencyObservers = latencyObservers;
  }

  /** On Cluster, all of the job's checks must be in one lane. */
  submit(job: Job): void {
    const lane = this.connection.isCluster ? laneOf(job.checks[0]) : 0;
    const { failure } = this.connection.topology.linkFor(lane);
    if (failure) return job.failed(failure);
    const queue = (this.queues[lane] ??= { lane, jobs: [], checks: 0 });
    if (queue.jobs.length === 0 && this.filled.push(queue) === 1) setImmediate(() => this.flush());
    this.size++;
    queue.jobs.push(job);
    const before = queue.checks;
    queue.checks += job.checks.length;
    if (queue.checks >= BATCH_CHECKS) this.empty(queue);
    else if (before < EARLY_CHECKS && queue.checks >= EARLY_CHECKS) this.emptySoon(queue);
  }

  /** Resolves once every job is answered. */
  async idle(): Promise<void> {
    if (this.size > 0) await new Promise<void>((resolve) => this.idleCallbacks.push(resolve));
  }

  private flush(): void {
    const { filled } = this;
    this.filled = [];
    // The lanes of one master share a socket, and so one write.
    const sockets = filled.length > 1 ? this.connection.topology.links.map(({ client }) => client.stream) : [];
    for (const socket of sockets) socket?.cork();
    for (const queue of filled) if (queue.jobs.length > 0) this.empty(queue);
    for (const socket of sockets) socket?.uncork();
  }

  private emptySoon(queue: Queue): void {
    process.nextTick(() => queue.checks >= EARLY_CHECKS && this.empty(queue));
  }

  private empty(queue: Queue): void {
    const { jobs } = queue;
    queue.jobs = [];
    queue.checks = 0;
    void this.send(queue.lane, jobs, jobs.some((job) => job.mayBeOutdated) ? this.guard() : undefined);
  }

  private async send(lane: number, jobs: readonly Job[], guard?: ListsGuard): Promise<void> {
    const { topology, keyspace, clock } = this.connection;
    const sentAt = performance.now();
    let reply: Buffer;
    try {
      const batch = new Batch(jobs, keyspace, clock.now(), clock.injected !== undefined, guard);
      reply = (await topology.send(lane, batch)) as Buffer;
    } catch (error) {
      return this.recover(lane, jobs, error as Failure);
    }
    const receivedAt = performance.now();
    if (!clock.injected) clock.observe(reply.readDoubleLE(), sentAt, receivedAt);
    for (const observe of this.latencyObservers) observe(receivedAt - sentAt);

    const answered = deliver(jobs, reply);
    const rest = answered > 0 ? jobs.slice(answered) : jobs.filter((job) => !job.mayBeOutdated);
    if (answered === 0) for (const job of jobs) if (job.mayBeOutdated) job.outdated!();
    if (rest.length > 0) void this.send(lane, rest);
    this.retire(jobs.length - rest.length);
  }

  private recover(lane: number, jobs: readonly Job[], failure: Failure): void {
    const { isMigrating } = failure;
    if (isMigrating && jobs.length > 1) {
      for (const job of jobs) void this.send(lane, [job]);
      return;
    }
    if (!isMigrating && failure.isIsolated) this.connection.listener.warn('script', failure.message);
    for (const job of jobs) job.failed(failure);
    this.retire(jobs.length);
  }

  private retire(count: number): void {
    if ((this.size -= count) === 0 && this.idleCallbacks.length > 0) {
      for (const resolve of this.idleCallbacks.splice(0)) resolve();
    }
  }
}
