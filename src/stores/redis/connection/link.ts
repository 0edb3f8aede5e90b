import type { Redis, RedisOptions } from 'ioredis';
import { connect, describeServer } from './client.ts';
import { plainRequest, type RedisRequest, type Script } from './command.ts';
import { type Failure, failureFrom, REDIRECT, unreachable } from './failure.ts';
import { sendCommand } from './ioredis-internals.ts';
import { Stopwatch } from './stopwatch.ts';

const FIRST_CONNECTION_MS = 1000;
const PROBE_EVERY_MS = 200;
/** A connection that is open but of no use is replaced this often: the name may lead to another server by now. */
const REPLACE_EVERY_MS = 1000;
/** The most weight on its way at once. A deep queue waits here, where it cannot be mistaken for a slow server. */
const MAX_WEIGHT_SENT = 2048;
/** A decision may have to try, read the lists, try again, count a refusal and store a ban. */
const MOST_TRIPS = 5;

export interface LinkOwner {
  readonly timeoutMs: number;
  /** Sends a request that succeeds only on a server that is fit to decide. */
  probe(link: Link, send: (request: RedisRequest) => Promise<unknown>): Promise<void>;
  /** The link went up or down. */
  changed(link: Link): void;
  /** The link has a new connection, perhaps to a server with other data. */
  connected(link: Link): void;
}

interface Pending {
  readonly request: RedisRequest;
  readonly isAsking: boolean;
  /** On the stopwatch. */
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
  private isStarting = true;
  private isClosed = false;
  private readonly owner: LinkOwner;
  private readonly stopwatch: Stopwatch;
  private readonly prober: NodeJS.Timeout;
  private readonly cached = new Set<Script>();
  private readonly waiting: Pending[] = [];
  private readonly sent = new Set<Pending>();
  private load = 0;
  /** In a row, leaving out those that had to queue behind others. */
  private slowReplies = 0;
  private isProbing = false;
  private uselessSince = 0;

  constructor(server: RedisOptions, owner: LinkOwner) {
    this.name = describeServer(server);
    this.owner = owner;
    this.stopwatch = new Stopwatch(Math.min(owner.timeoutMs / 16, 20), () => this.checkDeadline());
    this.prober = setInterval(() => this.retry(), PROBE_EVERY_MS);
    this.client = connect(server)
      .on('error', (error) => {
        // ioredis's own timers also run out when the event loop is blocked, so the stopwatch decides.
        if (/ETIMEDOUT|timed out/.test(error.message)) return;
        this.goDown(failureFrom(this.name, error));
        // ioredis would carry on in database 0 after a refused SELECT.
        if (error.name === 'ReplyError' && this.client.status === 'connect') this.client.disconnect(true);
      })
      .on('ready', () => {
        this.cached.clear();
        this.isProbing = false;
        this.uselessSince = performance.now();
        owner.connected(this);
        if (this.isStarting || this.failure) void this.probe();
        else this.sendWaiting();
      });
  }

  /** Rejects with a `Failure`. `isAsking` follows a Cluster's ASK redirection. */
  send(request: RedisRequest, isAsking = false): Promise<unknown> {
    if (this.failure) return Promise.reject(this.failure);
    return new Promise((resolve, reject) => {
      this.waiting.push({ request, isAsking, since: this.stopwatch.elapsedMs, wasNotQueued: false, resolve, reject });
      this.stopwatch.run();
      this.sendWaiting();
    });
  }

  /** Whether trips take so long that a decision has time for only one. */
  get isSlow(): boolean {
    return this.slowReplies >= 2;
  }

  get isIdle(): boolean {
    return this.sent.size + this.waiting.length === 0;
  }

  close(): void {
    this.isClosed = true;
    this.goDown(unreachable(this.name, 'is no longer in use', true));
    clearInterval(this.prober);
    this.stopwatch.stop();
    this.client.disconnect();
  }

  private sendWaiting(): void {
    while (
      this.waiting.length > 0 &&
      this.load < MAX_WEIGHT_SENT &&
      !this.isStarting &&
      this.client.status === 'ready'
    ) {
      const pending = this.waiting.shift()!;
      pending.since = this.stopwatch.elapsedMs;
      pending.wasNotQueued = this.load < MAX_WEIGHT_SENT / 8;
      this.sent.add(pending);
      this.load += pending.request.weight;
      this.write(pending.request, pending.isAsking).then(
        (reply) => this.finish(pending) && pending.resolve(reply),
        (failure: Failure) => {
          if (!this.sent.has(pending)) return;
          pending.reject(failure);
          // The others on their way are given the chance to say that they did not run either.
          if (!failure.isIsolated) this.goDown(failure, failure.reply === undefined);
          this.finish(pending);
        },
      );
    }
  }

  private finish(pending: Pending): boolean {
    if (!this.sent.delete(pending)) return false;
    this.load -= pending.request.weight;
    if (this.stopwatch.elapsedMs - pending.since < this.owner.timeoutMs / MOST_TRIPS) this.slowReplies = 0;
    else if (pending.wasNotQueued) this.slowReplies++;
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
      if (this.failure) throw this.failure;
      return this.write(request, false, true);
    }
  }

  private checkDeadline(): boolean {
    const [oldest = this.waiting[0]] = this.sent;
    if (!oldest) return this.isProbing;
    const limitMs = Math.max(this.owner.timeoutMs, this.isStarting ? FIRST_CONNECTION_MS : 0);
    // The rest of the timeout is for the ticks and the local decision.
    if (this.stopwatch.elapsedMs - oldest.since < 0.85 * limitMs) return true;
    this.goDown(unreachable(this.name, `did not answer within ${limitMs} ms`, true));
    return false;
  }

  private goDown(failure: Failure, abandonSent = true): void {
    const isNews = !this.failure || (this.failure.code !== failure.code && failure.code !== 'STORE_UNAVAILABLE');
    if (isNews) {
      this.failure = failure.withRun(false);
      this.isStarting = false;
      this.uselessSince = failure.reply?.includes('READONLY') ? -Infinity : performance.now();
    }
    if (abandonSent) {
      const lost = failure.withRun(true);
      for (const pending of this.sent) pending.reject(lost);
      this.sent.clear();
      this.load = 0;
    }
    for (const pending of this.waiting.splice(0)) pending.reject(this.failure!);
    if (isNews && !this.isClosed) this.owner.changed(this);
  }

  private retry(): void {
    const { status } = this.client;
    if (!this.failure || (status !== 'ready' && status !== 'connect')) return;
    if (performance.now() - this.uselessSince > Math.max(REPLACE_EVERY_MS, 3 * this.owner.timeoutMs)) {
      this.uselessSince = performance.now();
      this.client.disconnect(true);
    } else if (status === 'ready' && !this.isProbing) {
      void this.probe();
    }
  }

  private async probe(): Promise<void> {
    const startedAt = this.stopwatch.elapsedMs;
    this.isProbing = true;
    this.stopwatch.run();
    try {
      // Once by its source and once by its hash, as each takes a permission.
      await this.owner.probe(this, async (request) => {
        return (await Promise.all([this.write(request, false, true), this.write(request, false)]))[0];
      });
    } catch (error) {
      const failure = error as Failure;
      if (!REDIRECT.test(failure.reply ?? '')) return this.goDown(failure);
    } finally {
      this.isProbing = false;
    }
    if (this.isClosed || (this.failure && this.stopwatch.elapsedMs - startedAt > 0.8 * this.owner.timeoutMs)) return;
    this.failure = undefined;
    this.isStarting = false;
    this.sendWaiting();
    this.owner.changed(this);
  }
}
