import type { Redis, RedisOptions } from 'ioredis';
import { connect, describeServer } from './client.ts';
import { plainRequest, type RedisRequest, type Script } from './command.ts';
import { type Failure, failureFrom, REDIRECT, unreachable } from './failure.ts';
import { sendCommand } from './ioredis-internals.ts';
import { ConnectionReplacer } from './replacer.ts';
import type { Stopwatch } from './stopwatch.ts';

const FIRST_CONNECTION_MS = 1000;
const PROBE_EVERY_MS = 200;
/**
 * The most weight on its way at once, and how much more for each millisecond that the server is away. A deep queue waits
 * here, where it cannot be mistaken for a slow server.
 */
const MAX_WEIGHT_SENT = 2048;
const WEIGHT_PER_MS = 200;
/** The share of the timeout that a request may take. The rest is for the stopwatch's ticks and the local decision. */
export const WAITING_SHARE = 0.85;
/** A decision may have to try, read the lists, try again, count a refusal and store a ban. */
const MOST_TRIPS = 5;

export interface LinkOwner {
  readonly timeoutMs: number;
  readonly stopwatch: Stopwatch;
  /** Sends a request that succeeds only on a server that is fit to decide. Gives the id of the server's present run. */
  probe(link: Link, send: (request: RedisRequest) => Promise<unknown>): Promise<string>;
  /** The link went up or down, or leads to another run of the server. */
  changed(link: Link): void;
  /** The link has a new connection, perhaps to a server with other data. */
  connected(link: Link): void;
}

interface Pending {
  readonly request: RedisRequest;
  readonly isAsking: boolean;
  /** On the stopwatch: when it was queued, and then when it was sent. */
  since: number;
  wasNotQueued: boolean;
  readonly resolve: (reply: unknown) => void;
  readonly reject: (failure: Failure) => void;
}

/** One server and its health. A request is answered or failed within the timeout, and at once while it is down. */
export class Link {
  readonly name: string;
  readonly client: Redis;
  /** Set while the server is down. */
  failure: Failure | undefined;
  /** Changes when the server restarts or is replaced. Empty if it does not tell. */
  runId = '';
  private isStarting = true;
  /** Whether the connection is new, and nothing may be sent before its probe. */
  private isUnchecked = true;
  /** While it is down: whether it refuses only writes, as a full one does. */
  private isReadable = false;
  private isClosed = false;
  private readonly owner: LinkOwner;
  private readonly stopwatch: Stopwatch;
  private readonly replacer: ConnectionReplacer;
  private readonly prober: NodeJS.Timeout;
  private readonly cached = new Set<Script>();
  private waiting: Pending[] = [];
  /** Requests that there is no time to send. They fail after the replies on their way, which a local decision needs. */
  private late: Pending[] = [];
  /** Not a Set: V8 chains the tables that a Set outgrows, which would keep every batch alive until a full collection. */
  private sent: Pending[] = [];
  private load = 0;
  /** How long the last trip took, and the last that did not have to queue behind others. */
  private tripMs = 0;
  private distanceMs = 0;
  private isProbing = false;

  constructor(server: RedisOptions, owner: LinkOwner) {
    this.name = describeServer(server);
    this.owner = owner;
    this.stopwatch = owner.stopwatch;
    this.prober = setInterval(() => this.retry(), PROBE_EVERY_MS);
    this.client = connect(server)
      .on('error', (error) => {
        // ioredis's own timers also run out when the event loop is blocked, so the stopwatch decides.
        if (/ETIMEDOUT|timed out/.test(error.message)) return;
        this.goDown(failureFrom(this.name, error));
        // ioredis would carry on in database 0 after a refused SELECT.
        if (error.name === 'ReplyError' && this.client.status === 'connect') this.client.disconnect(true);
      })
      .on('close', () => this.replacer.expectNoReplies())
      .on('ready', () => {
        this.cached.clear();
        this.isUnchecked = true;
        this.replacer.restartWait();
        owner.connected(this);
        void this.probe();
      });
    this.replacer = new ConnectionReplacer(this.client, server, owner.timeoutMs);
  }

  /** Rejects with a `Failure`. `isAsking` follows a Cluster's ASK redirection. */
  send(request: RedisRequest, isAsking = false): Promise<unknown> {
    if (!this.accepts(request)) return Promise.reject(this.failure);
    return new Promise((resolve, reject) => {
      this.waiting.push({ request, isAsking, since: this.stopwatch.elapsedMs, wasNotQueued: false, resolve, reject });
      this.stopwatch.watch(this.checkDeadlines);
      this.sendWaiting();
    });
  }

  /** Whether trips take so long that a decision has time for only one. */
  get isSlow(): boolean {
    return this.distanceMs >= this.owner.timeoutMs / MOST_TRIPS;
  }

  get isIdle(): boolean {
    return this.sent.length + this.waiting.length + this.late.length === 0;
  }

  get canRead(): boolean {
    return !this.failure || this.isReadable;
  }

  close(): void {
    this.isClosed = true;
    this.goDown(unreachable(this.name, 'is no longer in use', true));
    clearInterval(this.prober);
    this.replacer.expectNoReplies();
    this.client.disconnect();
  }

  private accepts({ isRead }: RedisRequest): boolean {
    return isRead ? this.canRead : !this.failure;
  }

  private sendWaiting(): void {
    const maxLoad = MAX_WEIGHT_SENT + WEIGHT_PER_MS * this.distanceMs;
    while (this.waiting.length > 0 && this.load < maxLoad && !this.isUnchecked && this.client.status === 'ready') {
      const pending = this.waiting.shift()!;
      // Its answer would come too late, and nobody could tell then whether it had been charged.
      if (pending.since < this.stopwatch.elapsedMs && this.isOverdue(pending, 2 * this.tripMs) && this.load > 0) {
        this.late.push(pending);
        continue;
      }
      pending.since = this.stopwatch.elapsedMs;
      pending.wasNotQueued = this.load < MAX_WEIGHT_SENT / 8;
      this.sent.push(pending);
      this.load += pending.request.weight;
      this.write(pending.request, pending.isAsking).then(
        (reply) => {
          if (this.finish(pending)) pending.resolve(reply);
          pending.request.onLateReply?.(reply);
        },
        (failure: Failure) => this.fail(pending, failure),
      );
    }
  }

  private fail(pending: Pending, failure: Failure): void {
    if (!this.sent.includes(pending)) return;
    pending.reject(failure);
    if (!failure.isIsolated) this.goDown(failure);
    // An error that is not known may be one that every command gets.
    else if (failure.mayHaveRun && !this.isProbing) void this.probe();
    this.finish(pending);
  }

  private finish(pending: Pending): boolean {
    const at = this.sent.indexOf(pending);
    if (at < 0) return false;
    this.sent.splice(at, 1);
    this.load -= pending.request.weight;
    this.tripMs = this.stopwatch.elapsedMs - pending.since;
    if (pending.wasNotQueued || this.tripMs < this.distanceMs) this.distanceMs = this.tripMs;
    this.sendWaiting();
    return true;
  }

  private async write(request: RedisRequest, isAsking: boolean, isRetry = false): Promise<unknown> {
    const { script } = request;
    const isCached = !isRetry && !isAsking && script !== undefined && this.cached.has(script);
    if (script && !isCached && !isAsking) this.cached.add(script);
    if (isAsking) sendCommand(this.client, plainRequest('asking').command(false)).catch(() => {});
    try {
      return await sendCommand(this.client, request.command(isCached));
    } catch (error) {
      if (!(isCached && (error as Error).message.startsWith('NOSCRIPT'))) throw failureFrom(this.name, error as Error);
      // Nothing ran, so it is safe to send again, unless the caller has been given another answer meanwhile.
      if (!this.accepts(request)) throw this.failure;
      return this.write(request, false, true);
    }
  }

  private isOverdue({ request: { startedAt = Infinity } }: Pending, inMs = 0): boolean {
    return this.stopwatch.elapsedMs + inMs - startedAt >= WAITING_SHARE * this.owner.timeoutMs && !this.isStarting;
  }

  private tooLate(mayHaveRun: boolean): Failure {
    return unreachable(this.name, `could not answer within ${this.owner.timeoutMs} ms`, mayHaveRun);
  }

  /** A decision's time counts from its call. The server is down only if one request has had all of that time there. */
  private readonly checkDeadlines = (): boolean => {
    if (this.sent.length === 0) for (const pending of this.late.splice(0)) pending.reject(this.tooLate(false));
    const [oldest = this.waiting[0]] = this.sent;
    if (!oldest) return this.isProbing && !this.isClosed;
    const limitMs = Math.max(this.owner.timeoutMs, this.isStarting ? FIRST_CONNECTION_MS : 0);
    if (this.stopwatch.elapsedMs - oldest.since >= WAITING_SHARE * limitMs) {
      this.goDown(unreachable(this.name, `did not answer within ${limitMs} ms`, true));
      return false;
    }
    for (const pending of this.sent) if (this.isOverdue(pending)) pending.reject(this.tooLate(true));
    // Making an error takes as long as a trip, so a healthy link makes none.
    if (this.waiting.length + this.late.length > 0)
      this.rejectWaiting((pending) => this.isOverdue(pending), this.tooLate(false));
    return true;
  };

  private rejectWaiting(isChosen: (pending: Pending) => boolean, failure: Failure): void {
    const chosen = [...this.late, ...this.waiting].filter(isChosen);
    this.late = this.late.filter((pending) => !isChosen(pending));
    this.waiting = this.waiting.filter((pending) => !isChosen(pending));
    for (const pending of chosen) pending.reject(failure);
  }

  private goDown(failure: Failure): void {
    const isNews = !this.failure || (this.failure.code !== failure.code && failure.code !== 'STORE_UNAVAILABLE');
    this.isReadable = failure.refusesOnlyWrites;
    if (isNews) {
      this.failure = failure.withRun(false);
      this.isStarting = false;
      this.replacer.restartWait(failure.reply?.includes('READONLY'));
    }
    // A server that replies will tell the requests on their way whether they ran.
    if (failure.reply === undefined) {
      const lost = failure.withRun(true);
      for (const pending of this.sent) pending.reject(lost);
      const hasDecisions = this.sent.some(({ request }) => request.startedAt !== undefined);
      if (hasDecisions && this.client.status === 'ready') this.replacer.expectLateReplies();
      this.sent = [];
      this.load = 0;
    }
    this.rejectWaiting(({ request }) => !this.accepts(request), this.failure!);
    if (isNews && !this.isClosed) this.owner.changed(this);
  }

  private retry(): void {
    const { status } = this.client;
    if (!this.failure || (status !== 'ready' && status !== 'connect')) return;
    if (!this.replacer.replaceIfDue(this.isReadable) && status === 'ready' && !this.isProbing) void this.probe();
  }

  private async probe(): Promise<void> {
    const startedAt = this.stopwatch.elapsedMs;
    let { runId } = this;
    this.isProbing = true;
    this.stopwatch.watch(this.checkDeadlines);
    try {
      // Once by its source and once by its hash, as each takes a permission.
      runId = await this.owner.probe(this, async (request) => {
        return (await Promise.all([this.write(request, false, true), this.write(request, false)]))[0];
      });
    } catch (error) {
      const failure = error as Failure;
      if (!REDIRECT.test(failure.reply ?? '')) {
        this.goDown(failure);
        // A server that is only full still answers the reads.
        return this.resume();
      }
    } finally {
      // Replies come in order, so none is outstanding now.
      this.replacer.expectNoReplies();
      this.isProbing = false;
    }
    if (this.isClosed || (this.failure && this.stopwatch.elapsedMs - startedAt > 0.8 * this.owner.timeoutMs)) return;
    // These decisions would overtake the usage that is about to be restored.
    if (this.runId && runId !== this.runId)
      this.rejectWaiting(({ request }) => request.startedAt !== undefined, this.tooLate(false));
    this.runId = runId;
    this.failure = undefined;
    this.isStarting = false;
    this.resume();
    this.owner.changed(this);
  }

  private resume(): void {
    this.isUnchecked = false;
    this.sendWaiting();
  }
}
