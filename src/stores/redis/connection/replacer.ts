import type { Redis, RedisOptions } from 'ioredis';
import { connect } from './client.ts';

const REPLACE_EVERY_MS = 1000;
/** For a connection that can still be read from, as each new one has the lists read again. */
const REPLACE_READABLE_EVERY_MS = 30_000;

/** Replaces a connection that is open but of no use, as the server's name may lead elsewhere by now. */
export class ConnectionReplacer {
  private uselessSince = 0;
  private awaitsLateReplies = false;
  /** A second connection, to see whether only the first is dead. */
  private trial: Redis | undefined;

  constructor(
    private readonly client: Redis,
    private readonly server: RedisOptions,
    private readonly timeoutMs: number,
  ) {}

  /** Gives the connection its full time to become useful, or with `isHopeless` none. */
  restartWait(isHopeless = false): void {
    this.uselessSince = isHopeless ? -Infinity : performance.now();
  }

  /** The connection has decisions on it that were given up, and their replies would tell whether they were charged. */
  expectLateReplies(): void {
    this.awaitsLateReplies = true;
  }

  expectNoReplies(): void {
    this.awaitsLateReplies = false;
    this.trial?.disconnect();
    this.trial = undefined;
  }

  /** Call it a few times a second while the server is down. Returns whether the connection's time was up. */
  replaceIfDue(isReadable: boolean): boolean {
    const everyMs = isReadable ? REPLACE_READABLE_EVERY_MS : REPLACE_EVERY_MS;
    if (performance.now() - this.uselessSince <= Math.max(everyMs, 3 * this.timeoutMs)) return false;
    this.restartWait();
    if (this.awaitsLateReplies) this.replaceIfOthersWork();
    else this.client.disconnect(true);
    return true;
  }

  /** A frozen server answers no new connection either, and then the old one is worth keeping. */
  private replaceIfOthersWork(): void {
    const other = connect(this.server).on('error', () => {});
    const onReply = (error?: Error | null): void => {
      if (this.awaitsLateReplies && (!error || error.name === 'ReplyError')) this.client.disconnect(true);
    };
    other.once('ready', () => void other.ping(onReply));
    this.trial?.disconnect();
    this.trial = other;
  }
}
