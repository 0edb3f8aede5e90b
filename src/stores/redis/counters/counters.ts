import type { Awaitable, MaybePromise } from '../../../common/maybe-promise.ts';
import type { Check, Checks } from '../../../engine/check.ts';
import type { Adjusted, Adjustment, Counted, CounterStore, Failed, NotCounted } from '../../../engine/counter-store.ts';
import type { Connection } from '../connection/connection.ts';
import type { Failure } from '../connection/failure.ts';
import { inOneWrite } from '../connection/ioredis-internals.ts';
import { shardOf } from '../keyspace.ts';
import { Batch, PEEK, TAKE, VERBS } from './batch.ts';
import { Job } from './job.ts';
import { answerJobs, hasTakenNothing, type ReplyObserver, timeOf } from './reply.ts';

/** A full batch goes at once, so that Node and Redis work at the same time. It also bounds how long a script runs. */
const BATCH_CHECKS = 128;
/** A batch that has grown to this, a socket at a time, goes before the next socket is read, for the same reason. */
const EARLY_CHECKS = 32;
/** Fewer calls than this are not worth a script call of their own. */
const FEWEST_CALLS = 8;
/** A call with more is split. Lua can return 8,000 values at a time, and some hosts take fewer than 4,000 keys. */
const MAX_CALL_CHECKS = 1000;
/** Past this many unanswered calls more are refused: deciding them locally, with Redis up, would over-admit. */
const MAX_UNANSWERED = 1_000_000;

/** The jobs for one shard that are not yet sent. */
interface Queue {
  readonly jobs: Job[];
  checks: number;
  listsVersion: string | undefined;
  readonly startedAt: number;
  readonly trip: Promise<void>;
  readonly endTrip: () => void;
}

function emptyQueue(startedAt: number): Queue {
  let endTrip!: () => void;
  const trip = new Promise<void>((resolve) => (endTrip = resolve));
  return { jobs: [], checks: 0, listsVersion: undefined, startedAt, trip, endTrip };
}

/** The checks in groups that each fit one script call, the smallest limits first. */
function splitUp(checks: Checks, groupOf: (check: Check, index: number) => number): NotCounted {
  const groups = new Map<number, Check[]>();
  for (const [index, check] of checks.toSorted((a, b) => a.capacity - b.capacity).entries()) {
    const group = groupOf(check, index);
    if (!groups.get(group)?.push(check)) groups.set(group, [check]);
  }
  return { status: 'split', groups: [...groups.values()] };
}

/** `batch` was on its way. A Redis that was frozen still answers it when it wakes. */
function failed({ mayHaveRun, code, problem }: Failure, batch?: Batch): Failed {
  if (!batch) return { status: 'failed', mayHaveRun, code, problem };
  const callbacks: (() => void)[] = [];
  batch.onLateReply = (reply) => {
    if (hasTakenNothing(reply as Buffer)) for (const callback of callbacks) callback();
  };
  return { status: 'failed', mayHaveRun, code, problem, ifUncharged: (callback) => callbacks.push(callback) };
}

/** Counters in Redis. The calls of one turn of the event loop travel in as few script calls as their shards allow. */
export class RedisCounters implements CounterStore {
  /** The jobs that are not yet answered. */
  unanswered = 0;
  /** By shard; a single server needs only one. */
  private readonly queues: (Queue | undefined)[] = [];
  /** Half of the calls that were under way a turn ago: Redis can work on one half while Node has the other. */
  private halfLoad = Infinity;
  private isFlushDue = false;
  private readonly idleCallbacks: (() => void)[] = [];

  constructor(
    private readonly connection: Connection,
    private readonly observer: ReplyObserver,
  ) {}

  take(checks: Checks, isCharging: boolean, startedAt?: number, listsVersion?: string): Counted | Awaitable<Counted> {
    if (this.unanswered >= MAX_UNANSWERED) return { status: 'overloaded' };
    if (checks.length > MAX_CALL_CHECKS) return splitUp(checks, (_, index) => Math.floor(index / MAX_CALL_CHECKS));
    if (this.connection.isCluster && checks.length > 1 && spansShards(checks))
      return splitUp(checks, ({ key }) => shardOf(key));
    return this.submit<Counted>(isCharging ? TAKE : PEEK, checks, undefined, startedAt, listsVersion);
  }

  adjust(adjustment: Adjustment): MaybePromise<Adjusted | Failed> {
    const job = this.submit<Adjusted | Failed>(VERBS[adjustment.verb], [adjustment.check], adjustment);
    return job instanceof Job ? job.then((answer) => answer) : job;
  }

  /** Resolves once every job is answered. */
  async idle(): Promise<void> {
    if (this.unanswered > 0) await new Promise<void>((resolve) => this.idleCallbacks.push(resolve));
  }

  private submit<Answer extends Counted | Adjusted>(
    verb: number,
    checks: Checks,
    adjustment: Adjustment | undefined,
    startedAt = this.connection.elapsedMs,
    listsVersion?: string,
  ): Job<Answer> | Failed {
    const shard = this.connection.isCluster ? shardOf(checks[0].key) : 0;
    const { failure } = this.connection.topology.linkFor(shard);
    if (failure) return failed(failure);
    // A batch has one deadline, and is checked against one version of the lists.
    const open = this.queues[shard];
    const isOtherVersion = listsVersion !== undefined && listsVersion !== (open?.listsVersion ?? listsVersion);
    if (open && (isOtherVersion || open.startedAt !== startedAt)) this.empty(shard);
    const queue = this.queues[shard] ?? this.openQueue(shard, startedAt);
    const job = new Job<Answer>(verb, checks, adjustment, listsVersion !== undefined, queue.trip);
    const before = queue.checks;
    this.unanswered++;
    queue.jobs.push(job);
    queue.checks += checks.length;
    queue.listsVersion ??= listsVersion;
    const isHalf = queue.jobs.length >= this.halfLoad && 2 * queue.jobs.length >= this.unanswered;
    if (queue.checks >= BATCH_CHECKS || isHalf) this.empty(shard);
    else if (before < EARLY_CHECKS && queue.checks >= EARLY_CHECKS) this.emptySoon(shard, queue);
    return job;
  }

  private openQueue(shard: number, startedAt: number): Queue {
    this.flushSoon();
    return (this.queues[shard] = emptyQueue(startedAt));
  }

  private flushSoon(): void {
    if (!this.isFlushDue) setImmediate(this.flush);
    this.isFlushDue = true;
  }

  private readonly flush = (): void => {
    this.isFlushDue = false;
    this.halfLoad = this.unanswered >= 2 * FEWEST_CALLS ? this.unanswered / 2 : Infinity;
    if (this.connection.isCluster) {
      // The shards of one master share a socket.
      const clients = this.connection.topology.links.map(({ client }) => client);
      inOneWrite(clients, () => this.queues.forEach((_, shard) => this.empty(shard)));
    } else {
      this.empty(0);
    }
    this.observer.catchUp();
  };

  private emptySoon(shard: number, queue: Queue): void {
    process.nextTick(() => this.queues[shard] === queue && this.empty(shard));
  }

  private empty(shard: number): void {
    const queue = this.queues[shard];
    if (!queue) return;
    this.queues[shard] = undefined;
    // On Cluster the lists are in another slot, and a slow Redis leaves no time for a second try.
    const listsVersion = this.connection.isCluster || this.connection.isSlow ? undefined : queue.listsVersion;
    void this.send(shard, queue.jobs, queue.startedAt, listsVersion).then(queue.endTrip);
  }

  /** Resolves once each job has its answer or has been sent again. */
  private async send(shard: number, jobs: readonly Job[], startedAt: number, listsVersion?: string): Promise<void> {
    const { topology, clock, latencyObservers } = this.connection;
    const sentAt = performance.now();
    let batch: Batch | undefined;
    let reply: Buffer;
    try {
      batch = new Batch(jobs, this.connection, shard, startedAt, listsVersion);
      reply = (await topology.send(shard, batch)) as Buffer;
    } catch (error) {
      return this.fail(shard, jobs, startedAt, error as Failure, batch);
    }
    const receivedAt = performance.now();
    if (!clock.injected) clock.observe(timeOf(reply), sentAt, receivedAt);
    for (const observe of latencyObservers) observe(receivedAt - sentAt);

    this.flushSoon();
    if (answerJobs(jobs, batch.runs.order, reply, this.observer) === jobs.length) return this.retire(jobs.length);

    // A reply stops short after too much work, leaves out the charges of a batch that Redis's clock found late, and has
    // nothing but the time if the lists have changed.
    if (reply.length === 8) for (const job of jobs) if (job.needsCurrentLists) job.answer = { status: 'stale' };
    const rest = jobs.filter((job) => !job.answer);
    if (rest.length > 0) this.sendAgain(shard, rest, startedAt);
    this.retire(jobs.length - rest.length);
  }

  private sendAgain(shard: number, jobs: readonly Job[], startedAt: number): void {
    const trip = this.send(shard, jobs, startedAt);
    for (const job of jobs) job.trip = trip;
  }

  private fail(shard: number, jobs: readonly Job[], startedAt: number, failure: Failure, batch?: Batch): void {
    const { isMigrating } = failure;
    const answer = failed(failure, failure.mayHaveRun ? batch : undefined);
    if (!isMigrating && failure.isIsolated) this.connection.listener.warn('script', failure.message);
    for (const job of jobs) {
      if (isMigrating && !job.needsOneKey) {
        job.needsOneKey = true;
        this.sendAgain(shard, [job], startedAt);
      } else {
        job.answer = isMigrating && job.checks.length > 1 ? splitUp(job.checks, (_, index) => index) : answer;
        this.retire(1);
      }
    }
  }

  private retire(count: number): void {
    if ((this.unanswered -= count) === 0 && this.idleCallbacks.length > 0) {
      for (const resolve of this.idleCallbacks.splice(0)) resolve();
    }
  }
}

function spansShards(checks: Checks): boolean {
  const [{ key: first }] = checks;
  return checks.some(({ key }) => key !== first && shardOf(key) !== shardOf(first));
}
