import { type Entry, Lists } from '../../../engine/lists/lists.ts';
import { plainRequest, scriptRequest, scripts } from '../connection/command.ts';
import type { Connection } from '../connection/connection.ts';
import type { Failure } from '../connection/failure.ts';
import { listKeys, readEntry } from './entry-format.ts';

type ChangesPage = [epoch: string, reached: number, hasMore: number, startsOver: number, lines: string];

/** Matches no epoch in Redis, so that reading starts over. */
const UNKNOWN_EPOCH = '?';

/** Keeps this process's copy of the lists up to date, by reading the changes since the version that it has. */
export class ListReplica {
  readonly lists = new Lists();
  /** Entries that were made here and are not in Redis yet, by id. Reloading leaves them alone. */
  readonly unwritten = new Map<string, { entry: Entry; replacedSince: number }>();
  /** The epoch and serial number of the last change that was read. Undefined while there is more to read. */
  version: string | undefined;
  private readonly keys: string[];
  private epoch = UNKNOWN_EPOCH;
  private serial = 0;
  /** During a reload: the entries that Redis has not yet been seen to have. */
  private unseen: Set<string> | undefined;
  private reading: Promise<void> | undefined;
  private nextReading: Promise<void> | undefined;
  private isPolling = false;

  constructor(private readonly connection: Connection) {
    this.keys = listKeys(connection.keyspace);
  }

  /** Reads everything again, as a failover may have undone changes. */
  startOver(): void {
    this.epoch = UNKNOWN_EPOCH;
    this.version = undefined;
  }

  /** Never rejects. Costs Redis one HGET if nothing has changed. */
  async poll(): Promise<void> {
    if (this.isPolling) return;
    this.isPolling = true;
    try {
      if ((await this.storedVersion()) !== this.version) await this.sync();
    } catch (error) {
      const failure = error as Failure;
      if (failure.isIsolated && failure.mayHaveRun) this.connection.listener.warn('lists', failure.message);
    }
    this.isPolling = false;
  }

  async storedVersion(): Promise<unknown> {
    return (await this.connection.sendToLists(plainRequest('hget', this.keys[0], 'stamp'))) ?? '';
  }

  /** Reads every change made before the call. */
  async sync(): Promise<void> {
    do await this.readPage();
    while (this.version === undefined);
  }

  /** Callers share a trip, but only one that starts after their call. */
  readPage(): Promise<void> {
    if (!this.reading) return (this.reading = this.read().finally(() => (this.reading = undefined)));
    const next = (): Promise<void> => {
      this.nextReading = undefined;
      return this.reading ?? this.readPage();
    };
    return (this.nextReading ??= this.reading.then(next, next));
  }

  /** Resolves once the trips that have been asked for are over. */
  async idle(): Promise<void> {
    await Promise.allSettled([this.reading, this.nextReading]);
  }

  /** Calls lists.lua. Rejects with a `Failure`. */
  run(verb: 'read' | 'write' | 'commit', args: string[], moreKeys: string[] = []): Promise<unknown> {
    const now = `${this.connection.clock.injected?.() ?? ''}`;
    return this.connection.sendToLists(scriptRequest(scripts.lists, [...this.keys, ...moreKeys], [now, verb, ...args]));
  }

  private async read(): Promise<void> {
    const { lists, epoch: known } = this;
    const page = (await this.run('read', [known, `${this.serial}`, this.unseen ? '1' : '0'])) as ChangesPage;
    if (this.epoch !== known) return;
    const [epoch, reached, hasMore, startsOver, text] = page;
    if (startsOver) this.unseen = new Set(lists.entries.keys());

    const lines = text === '' ? [] : text.split('\n');
    for (let at = 0; at < lines.length; at += 2) {
      const entry = readEntry(lines[at], lines[at + 1]);
      this.unseen?.delete(lines[at]);
      if (this.unwritten.has(lines[at])) continue;
      if (entry) lists.put(entry, lines[at]);
      else lists.delete(lines[at]);
    }
    this.epoch = epoch;
    this.serial = reached;
    this.version = hasMore ? undefined : epoch && `${epoch}:${reached}`;
    if (hasMore) return;
    for (const id of this.unseen ?? []) if (!this.unwritten.has(id)) lists.delete(id);
    this.unseen = undefined;
  }
}
