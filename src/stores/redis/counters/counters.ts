import type { MaybePromise } from '../../../common/maybe-promise.ts';
import type { Check, CheckResult } from '../../../engine/check.ts';
import type { Adjusted, Adjustment, CounterStore, Failed, NotCounted } from '../../../engine/counter-store.ts';
import type { Connection } from '../connection/connection.ts';
import type { Failure } from '../connection/failure.ts';
import { inOneWrite } from '../connection/ioredis-internals.ts';
import { shardOf } from '../keyspace.ts';
import { Batch, type Job, PEEK, TAKE, VERBS } from './batch.ts';
import { answerJobs } from './reply.ts';

/** A full batch goes at once, so that Node and Redis work at the same time. It also bounds how long a script runs. */
const BATCH_CHECKS = 128;
/** A batch that has grown to this, a socket at a time, goes before the next socket is read, for the same reason. */
const EARLY_CHECKS = 32;
/** A call with more is split. Lua can return 8,000 values at a time, and some hosts take fewer than 4,000 keys. */
const MAX_CALL_CHECKS = 1000;
/** Past this many unanswered calls more are refused: deciding them locally, with Redis up, would over-admit. */
const MAX_UNANSWERED = 1_000_000;

/** The jobs for one shard that are not yet sent. */
interface Queue {
  readonly shard: number;
  jobs: Job[];
  checks: number;
  listsVersion: string | undefined;
}

/** The checks in groups that each fit one script call, the smallest limits first. */
function splitUp(checks: readonly Check[], groupOf: (check: Check, index: number) => number): NotCounted {
  const groups = new Map<number, Check[]>();
  for (const [index, check] of checks.toSorted((a, b) => a.capacity - b.capacity).entries()) {
    const group = groupOf(check, index);
    if (!groups.get(group)?.push(check)) groups.set(group, [check]);
  }
  return { status: 'split', groups: [...groups.values()] };
}

function failed({ mayHaveRun, code, problem }: Failure): Failed {
  return { status: 'failed', mayHaveRun, code, problem };
}

/** Counters in Redis. The calls of one turn of the event loop travel in as few script calls as their shards allow. */
export class RedisCounters implements CounterStore {
  /** The jobs that are not yet answered. */
  unanswered = 0;
  private readonly connection: Connection;
  /** By shard; a single server needs only one. */
  private readonly queues: Queue[] = [];
  private filled: Queue[] = [];
  private readonly idleCallbacks: (() => void)[] = [];

  constructor(connection: Connection) {
    this.connection = connection;
  }

  take(checks: readonly Check[], isCharging: boolean, listsVersion?: string): MaybePromise<CheckResult[] | NotCounted> {
    if (this.unanswered >= MAX_UNANSWERED) return { status: 'overloaded' };
    if (checks.length > MAX_CALL_CHECKS) return splitUp(checks, (_, index) => Math.floor(index / MAX_CALL_CHECKS));
    if (this.connection.isCluster && checks.length > 1 && spansShards(checks))
      return splitUp(checks, ({ key }) => shardOf(key));
    return this.submit(isCharging ? TAKE : PEEK, checks, undefined, listsVersion);
  }

  adjust(adjustment: Adjustment): MaybePromise<Adjusted | Failed> {
    return this.submit(VERBS[adjustment.verb], [adjustment.check], adjustment, undefined);
  }

  /** Resolves once every job is answered. */
  async idle(): Promise<void> {
    if (this.unanswered > 0) await new Promise<void>((resolve) => this.idleCallbacks.push(resolve));
  }

  private submit<Answer>(
    verb: number,
    checks: readonly Check[],
    adjustment: Adjustment | undefined,
    listsVersion: string | undefined,
  ): Promise<Answer> | Failed {
    const shard = this.connection.isCluster ? shardOf(checks[0].key) : 0;
    const { failure } = this.connection.topology.linkFor(shard);
    if (failure) return failed(failure);
    const queue = (this.queues[shard] ??= { shard, jobs: [], checks: 0, listsVersion: undefined });
    if (listsVersion !== undefined && listsVersion !== queue.listsVersion) {
      // A batch is checked against one version.
      if (queue.listsVersion !== undefined) this.empty(queue);
      queue.listsVersion = listsVersion;
    }
    if (queue.jobs.length === 0 && this.filled.push(queue) === 1) setImmediate(() => this.flush());
    this.unanswered++;
    const answer = new Promise<Answer>((resolve) => {
      queue.jobs.push({
        verb,
        checks,
        adjustment,
        needsCurrentLists: listsVersion !== undefined,
        resolve: resolve as Job['resolve'],
      });
    });
    const before = queue.checks;
    queue.checks += checks.length;
    if (queue.checks >= BATCH_CHECKS) this.empty(queue);
    else if (before < EARLY_CHECKS && queue.checks >= EARLY_CHECKS) this.emptySoon(queue);
    return answer;
  }

  private flush(): void {
    const filled = this.filled;
    this.filled = [];
    // The shards of one master share a socket.
    const clients = filled.length > 1 ? this.connection.topology.links.map(({ client }) => client) : undefined;
    if (clients) inOneWrite(clients, () => filled.forEach((queue) => this.empty(queue)));
    else this.empty(filled[0]);
  }

  private emptySoon(queue: Queue): void {
    process.nextTick(() => queue.checks >= EARLY_CHECKS && this.empty(queue));
  }

  private empty(queue: Queue): void {
    const { shard, jobs, listsVersion } = queue;
    if (jobs.length === 0) return;
    queue.jobs = [];
    queue.checks = 0;
    queue.listsVersion = undefined;
    // On Cluster the lists are in another slot, and a slow Redis leaves no time for a second try.
    void this.send(shard, jobs, this.connection.isCluster || this.connection.isSlow ? undefined : listsVersion);
  }

  private async send(shard: number, jobs: readonly Job[], listsVersion?: string): Promise<void> {
    const { topology, keyspace, clock, latencyObservers } = this.connection;
    const sentAt = performance.now();
    let reply: Buffer;
    try {
      const batch = new Batch(jobs, keyspace, clock.timeAt(sentAt), clock.injected !== undefined, listsVersion);
      reply = (await topology.send(shard, batch)) as Buffer;
    } catch (error) {
      return this.fail(shard, jobs, error as Failure);
    }
    const receivedAt = performance.now();
    if (!clock.injected) clock.observe(reply.readDoubleLE(), sentAt, receivedAt);
    for (const observe of latencyObservers) observe(receivedAt - sentAt);

    // A reply stops short after too much work, and is empty if the lists have changed.
    const answered = answerJobs(jobs, reply);
    const rest = answered > 0 ? jobs.slice(answered) : jobs.filter((job) => !job.needsCurrentLists);
    if (answered === 0) for (const job of jobs) if (job.needsCurrentLists) job.resolve({ status: 'stale' });
    if (rest.length > 0) void this.send(shard, rest);
    this.retire(jobs.length - rest.length);
  }

  private fail(shard: number, jobs: readonly Job[], failure: Failure): void {
    const { isMigrating } = failure;
    if (isMigrating && jobs.length > 1) {
      for (const job of jobs) void this.send(shard, [job]);
      return;
    }
    if (!isMigrating && failure.isIsolated) this.connection.listener.warn('script', failure.message);
    for (const { checks, resolve } of jobs) {
      resolve(isMigrating && checks.length > 1 ? splitUp(checks, (_, index) => index) : failed(failure));
    }
    this.retire(jobs.length);
  }

  private retire(count: number): void {
    if ((this.unanswered -= count) === 0 && this.idleCallbacks.length > 0) {
      for (const resolve of this.idleCallbacks.splice(0)) resolve();
    }
  }
}

function spansShards(checks: readonly Check[]): boolean {
  const [{ key: first }] = checks;
  return checks.some(({ key }) => key !== first && shardOf(key) !== shardOf(first));
}
