import { SegmentedMap } from '../../../common/segmented-map.ts';
import { forEachInSlices } from '../../../common/slices.ts';
import type { Replaced } from '../../../engine/lists/list-store.ts';
import { type Entry, type EntryPlace, Lists } from '../../../engine/lists/lists.ts';
import { plainRequest, scriptRequest, scripts } from '../connection/command.ts';
import type { Connection } from '../connection/connection.ts';
import type { Failure } from '../connection/failure.ts';
import { LIST_SHARD } from '../keyspace.ts';
import { listKeys, readEntry } from './entry-format.ts';
import { ListLookUps } from './look-ups.ts';
import { ListRecovery } from './recovery.ts';

type ChangesPage = [epoch: string, reached: number, hasMore: number, startsOver: number, floor: number, lines: string];

/** Matches no epoch in Redis, so that reading starts over. */
const UNKNOWN_EPOCH = '?';

/** Keeps this process's copy of the lists up to date, by reading the changes since the version that it has. */
export class ListReplica {
  readonly lists = new Lists();
  /** Entries that were made here and are not in Redis yet, by id. Reloading leaves them alone. */
  readonly unwritten = new Map<string, { entry: Entry; replacedSince: Replaced }>();
  readonly recovery = new ListRecovery(this.lists);
  /** The epoch and serial number of the last change that was read. Undefined while there is more to read. */
  version: string | undefined;
  /** Whether the copy is being read from the start, or is behind and cannot be read while its slot moves. */
  isLoading = true;
  /** Whether the copy has not been checked since the process was idle. */
  isBehind = false;
  isPolling = false;
  /** How often the connection has been replaced. */
  reconnections = 0;
  private readonly keys: string[];
  private readonly lookUps: ListLookUps;
  private epoch = UNKNOWN_EPOCH;
  private serial = 0;
  /** Where the last complete reading ended. */
  private complete = { epoch: UNKNOWN_EPOCH, serial: 0 };
  /** During a reload: the entries that Redis has not yet been seen to have. */
  private unseen: SegmentedMap<string, true> | undefined;
  private reading: Promise<void> | undefined;
  private nextReading: Promise<void> | undefined;

  constructor(private readonly connection: Connection) {
    this.keys = listKeys(connection.keyspace);
    this.lookUps = new ListLookUps(connection, (id, value) => {
      // What this process has already may be newer, if Redis has lost data. Reading the lists settles that.
      const entry = readEntry(id, value);
      if (entry && this.recovery.isNews(id, entry)) this.lists.put(entry, id);
    });
  }

  /** Reads everything again, as a failover may have undone changes. */
  startOver(): void {
    this.epoch = UNKNOWN_EPOCH;
    this.version = undefined;
    this.isLoading = true;
    this.reconnections++;
    this.lookUps.clear();
  }

  /** Never rejects. Costs Redis one HGET if nothing has changed. */
  async poll(): Promise<void> {
    if (this.isPolling) return;
    this.isPolling = true;
    try {
      if ((await this.storedVersion()) !== this.version) await this.sync();
      this.isBehind = this.connection.activity.isIdle;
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

  /** While the copy is loading, reads just the entries at these places. Otherwise reads the latest changes. */
  catchUp(places: Iterable<Iterable<EntryPlace>>): Promise<void> | undefined {
    if (!this.connection.topology.linkFor(LIST_SHARD).canRead) return undefined;
    return this.isLoading ? this.lookUps.read(places) : this.readPage();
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
  run(verb: 'read' | 'write' | 'commit' | 'forget', args: string[], moreKeys: string[] = []): Promise<unknown> {
    const now = `${this.connection.clock.injected?.() ?? ''}`;
    const request = scriptRequest(scripts.lists, [...this.keys, ...moreKeys], [now, verb, ...args]);
    if (verb !== 'read') return this.connection.sendToLists(request);
    return this.connection.sendToLists({ ...request, isRead: true }, () => {
      this.isLoading = true;
      this.lookUps.clear();
    });
  }

  private async knownIds(): Promise<SegmentedMap<string, true>> {
    const ids = new SegmentedMap<string, true>();
    await forEachInSlices(this.lists.entries.keys(), (id) => ids.set(id, true));
    return ids;
  }

  private async read(): Promise<void> {
    const { recovery, epoch: known, reconnections } = this;
    const page = (await this.run('read', [known, `${this.serial}`, this.unseen ? '1' : '0'])) as ChangesPage;
    const [epoch, reached, hasMore, startsOver, floor, text] = page;
    const unseen = startsOver ? await this.knownIds() : undefined;
    if (this.reconnections !== reconnections) return;
    if (unseen) {
      this.unseen = unseen;
      recovery.changes.clear();
    }
    // Once Redis has forgotten a removal that this process never read, a missing entry may have been lifted.
    const mayRestore = floor <= (epoch === this.complete.epoch ? this.complete.serial : 0);

    const lines = text === '' ? [] : text.split('\n');
    for (let at = 0; at < lines.length; at += 2) {
      this.unseen?.delete(lines[at]);
      if (!this.unwritten.has(lines[at]))
        recovery.apply(lines[at], lines[at + 1], mayRestore && this.unseen !== undefined);
    }
    if (!hasMore && this.unseen) {
      const now = this.connection.timeAt(performance.now());
      await forEachInSlices(
        this.unseen.keys(),
        (id) => this.unwritten.has(id) || recovery.noteMissing(id, mayRestore, now),
      );
      if (this.reconnections !== reconnections) return;
    }
    this.epoch = epoch;
    this.serial = reached;
    this.version = hasMore ? undefined : epoch && `${epoch}:${reached}`;
    this.isLoading = hasMore === 1 && this.unseen !== undefined;
    if (hasMore) return;

    this.unseen = undefined;
    this.isBehind = this.connection.activity.isIdle;
    this.complete = { epoch, serial: reached };
    this.lookUps.clear();
  }
}
