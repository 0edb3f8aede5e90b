import type { Entry } from '../lists/lists.ts';
import type { EventBus } from './event-bus.ts';
import type { Actor, StoreEvent } from './event.ts';

/** An import or a refresh is over when no slice of it has been written for this long. */
const QUIET_MS = 2000;

/** The import or the feed that an entry may have come from. */
export interface Source extends Pick<Entry, 'list'> {
  readonly batch?: string;
  readonly feed?: string;
}

export const sourceOf = ({ batch, feed }: Source): string | undefined => feed ?? batch;

/** The entries of one edit that share their source and their direction. */
export interface Slice {
  readonly source: Source;
  readonly direction: 'added' | 'removed';
  count: number;
}

export function slicesBySource(entries: readonly Source[], direction: Slice['direction']): Slice[] {
  const slices = new Map<string | undefined, Slice>();
  for (const source of entries) {
    const slice = slices.get(sourceOf(source));
    if (slice) slice.count++;
    else slices.set(sourceOf(source), { source, direction, count: 1 });
  }
  return [...slices.values()];
}

interface OpenChange {
  readonly id: string;
  readonly event: StoreEvent;
  writing: number;
  timer?: NodeJS.Timeout;
}

/** A refresh both adds and removes, while removing an import is a change of its own. */
function idOf({ source: { list, batch, feed }, direction }: Slice): string {
  return JSON.stringify(feed === undefined ? [list, batch, direction] : [list, feed]);
}

/** Adds up the slices of each import, and of each refresh of a feed, into one event. */
export class BulkChanges {
  private readonly open = new Map<string, OpenChange>();

  constructor(private readonly events: EventBus) {}

  isOpen(slice: Slice): boolean {
    return this.open.has(idOf(slice));
  }

  /** Runs `write`, and counts the slices if it succeeds. */
  async record(slices: readonly Slice[], actor: Actor, write: () => Promise<void>): Promise<void> {
    const changes = slices.map((slice) => this.begin(slice, actor));
    try {
      await write();
      for (const [index, { direction, count }] of slices.entries()) {
        changes[index].event[direction]! += count;
        if (count > 0) this.events.recorder?.(changes[index].event);
      }
    } finally {
      for (const change of changes)
        if (--change.writing === 0) change.timer = setTimeout(() => this.end(change.id), QUIET_MS).unref();
    }
  }

  endAll(): void {
    for (const id of this.open.keys()) this.end(id);
  }

  private begin(slice: Slice, actor: Actor): OpenChange {
    const id = idOf(slice);
    const change = this.open.get(id) ?? { id, event: this.eventFor(slice, actor), writing: 0 };
    this.open.set(id, change);
    clearTimeout(change.timer);
    change.writing++;
    return change;
  }

  private end(id: string): void {
    const change = this.open.get(id);
    if (!change) return;
    clearTimeout(change.timer);
    this.open.delete(id);
    if (change.event.added! + change.event.removed! > 0) this.events.announce(change.event);
  }

  private eventFor({ source: { list, batch, feed } }: Slice, actor: Actor): StoreEvent {
    const common = { list: list as StoreEvent['list'], added: 0, removed: 0 };
    if (feed === undefined) return this.events.create({ type: 'import', batch, ...common, by: actor });
    return this.events.create({ type: 'feed', feed, ...common, by: actor.via === 'code' ? { via: 'feed' } : actor });
  }
}
