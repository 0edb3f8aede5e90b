import { digest } from '../common/keys.ts';
import { PRIORITIES, type Priority } from '../common/priorities.ts';
import { detach } from '../common/text.ts';

/** Within a priority, clients are ranked by their usage, in steps of 19%. */
const RANKS = 64;
const RANKS_PER_DOUBLING = 4;

const MAX_CLIENTS = 10_000;
const LONGEST_KEY = 100;
const HALF_LIFE_MS = 2000;

/** What a client has had lately, in requests of average length. */
export class Usage {
  waiting = 0;
  private amount = 0;
  private changedAt = 0;

  add(now: number, amount: number): number {
    this.amount = Math.max(0, this.amount * 2 ** ((this.changedAt - now) / HALF_LIFE_MS) + amount);
    this.changedAt = now;
    return this.amount;
  }
}

export interface Queued {
  readonly priority: Priority;
  readonly usage: Usage;
}

/** Orders waiting requests by priority, and within one by how little their clients have had. */
export class FairQueue<T extends Queued> {
  /** Each item's level, the oldest first. */
  private readonly items = new Map<T, number>();
  private readonly levels: (Set<T> | undefined)[] = Array.from({ length: PRIORITIES.length * RANKS });
  /** Clients move from `earlier` to `recent` when they are seen, so those that are dropped have been away longest. */
  private recent = new Map<string, Usage>();
  private earlier = new Map<string, Usage>();

  get size(): number {
    return this.items.size;
  }

  /** The oldest first. */
  [Symbol.iterator](): Iterator<T> {
    return this.items.keys();
  }

  usageOf(client: string): Usage {
    const key = client.length > LONGEST_KEY ? digest(client) : client;
    let usage = this.recent.get(key);
    if (usage) return usage;
    usage = this.earlier.get(key) ?? new Usage();
    if (this.recent.size === MAX_CLIENTS) [this.earlier, this.recent] = [this.recent, new Map()];
    this.recent.set(detach(key), usage);
    return usage;
  }

  add(item: T, now: number): void {
    const { usage, priority } = item;
    const rank = Math.floor(RANKS_PER_DOUBLING * Math.log2(1 + usage.add(now, 0) + usage.waiting++));
    const level = PRIORITIES.indexOf(priority) * RANKS + Math.min(rank, RANKS - 1);
    this.items.set(item, level);
    (this.levels[level] ??= new Set()).add(item);
  }

  /** Returns whether it was in the queue. */
  delete(item: T): boolean {
    const level = this.items.get(item);
    if (level === undefined) return false;
    item.usage.waiting--;
    this.items.delete(item);
    this.levels[level]!.delete(item);
    if (this.levels[level]!.size === 0) this.levels[level] = undefined;
    return true;
  }

  /** The one to serve next. */
  get first(): T | undefined {
    return this.size > 0 ? this.levels.find(Boolean)!.values().next().value : undefined;
  }

  /** The oldest of the last rank, or `newcomer` if that is among them. */
  nextToShed(newcomer: T): T {
    const level = this.levels.findLast(Boolean)!;
    return level.has(newcomer) ? newcomer : level.values().next().value!;
  }
}
