import { entryId, type EntryPlace } from '../../../engine/lists/lists.ts';
import { plainRequest } from '../connection/command.ts';
import type { Connection } from '../connection/connection.ts';

/** The most entries that one command reads, and the most that are remembered as read. */
const MOST_FIELDS = 1000;
const MAX_REMEMBERED = 200_000;

/** Reads single entries ahead of a copy that is still loading. It names one key, so it works while the slot moves. */
export class ListLookUps {
  /** The trip on which each id was read. */
  private readonly asked = new Map<string, Promise<void>>();
  private next: { ids: string[]; trip: Promise<void> } | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly found: (id: string, value: string) => void,
  ) {}

  /** Never rejects. If one place of a run has been asked for before, so has the rest of that run. */
  async read(runs: Iterable<Iterable<EntryPlace>>): Promise<void> {
    if (this.asked.size > MAX_REMEMBERED) this.clear();
    const trips = new Set<Promise<void>>();
    for (const run of runs) {
      for (const place of run) {
        const id = entryId(place);
        const earlier = this.asked.get(id);
        trips.add(earlier ?? this.ask(id));
        if (earlier) break;
      }
    }
    await Promise.all(trips);
  }

  clear(): void {
    this.asked.clear();
  }

  private ask(id: string): Promise<void> {
    if (!this.next || this.next.ids.length === MOST_FIELDS) {
      const ids: string[] = [];
      this.next = { ids, trip: new Promise(setImmediate).then(() => this.send(ids)) };
    }
    this.next.ids.push(id);
    this.asked.set(id, this.next.trip);
    return this.next.trip;
  }

  private async send(ids: string[]): Promise<void> {
    if (this.next?.ids === ids) this.next = undefined;
    try {
      const request = plainRequest('hmget', this.connection.keyspace.entries, ...ids);
      const values = (await this.connection.sendToLists(request)) as (string | null)[];
      for (const [index, value] of values.entries()) if (value) this.found(ids[index], value);
    } catch {
      this.clear();
    }
  }
}
