import type { MaybePromise } from '../common/maybe-promise.ts';
import type { Clock } from '../options/store.ts';
import type { TelemetrySettings } from '../options/telemetry.ts';
import { AutoBanCounter } from './bans/auto-ban-counter.ts';
import { BanWait } from './bans/ban-wait.ts';
import type { Check } from './check.ts';
import type { CounterStore } from './counter-store.ts';
import { EventBus } from './events/event-bus.ts';
import { WatchedLists } from './events/watched-lists.ts';
import type { FeedHealth } from './feed-health.ts';
import { LimiterObservers } from './limiter-observers.ts';
import type { ListStore } from './lists/list-store.ts';
import type { Lists } from './lists/lists.ts';
import type { LogStore } from './log-store.ts';
import { OutageFallback, type OutageParts } from './outage/fallback.ts';
import type { Remote } from './outage/remote.ts';
import type { PageStore } from './page-store.ts';
import { Resets } from './resets.ts';
import { RuleNames } from './rule-names.ts';

/** What a store brings. */
export interface StoreParts {
  /** The store's time, as well as this process knows it. */
  readonly clock: Clock;
  readonly counters: CounterStore;
  readonly listStore: ListStore;
  readonly pages: PageStore;
  readonly logs: LogStore;
  readonly telemetry: TelemetrySettings | false;
  /** For a store that can fail: its state, and the counters that stand in for it. */
  readonly outage?: OutageParts;
}

/** A store's parts, with what the pipeline in decide.ts keeps beside them. There is one for each store object. */
export class Engine {
  readonly kind: 'memory' | 'redis';
  readonly counters: CounterStore;
  readonly listStore: WatchedLists;
  readonly lists: Lists;
  readonly pages: PageStore;
  readonly logs: LogStore;
  readonly telemetry: TelemetrySettings | false;
  readonly events: EventBus;
  readonly limiterObservers = new LimiterObservers();
  readonly remote: Remote | undefined;
  readonly fallback: OutageFallback | undefined;
  readonly autoBans: AutoBanCounter;
  readonly banWait: BanWait;
  readonly ruleNames = new RuleNames();
  readonly resets = new Resets();
  /** Each is told of a charge that this process has just settled, or a slot that it has released. */
  readonly settlementObservers = new Set<(check: Check) => void>();
  /** Each is awaited when the store closes, while it still works. */
  readonly closers = new Set<() => MaybePromise<void>>();
  /** Each is awaited after those, and after the last decision has been answered. */
  readonly lastReports = new Set<() => MaybePromise<void>>();
  /** Of the feeds that this process follows. `src/feeds` sets it. */
  feedHealth: () => FeedHealth[] = () => [];
  private readonly clock: Clock;

  constructor(parts: StoreParts) {
    const { clock, counters, outage } = parts;
    this.events = new EventBus(clock);
    const listStore = new WatchedLists(parts.listStore, this.events, clock);
    this.kind = outage ? 'redis' : 'memory';
    this.clock = clock;
    this.listStore = listStore;
    this.lists = listStore.lists;
    this.pages = parts.pages;
    this.logs = parts.logs;
    this.telemetry = parts.telemetry;
    this.remote = outage?.remote;
    this.fallback = outage && new OutageFallback(counters, outage, clock);
    this.counters = this.fallback ?? counters;
    this.autoBans = new AutoBanCounter(counters, outage?.standIn, listStore, clock);
    this.banWait = new BanWait(this.counters, outage?.known);
  }

  /** Undefined while all is well. */
  get outageReason(): string | undefined {
    return this.remote?.outageReason;
  }

  /** Epoch milliseconds. */
  now(): number {
    return this.clock();
  }

  runClosers(): Promise<void> {
    return runOnce(this.closers);
  }

  sendLastReports(): Promise<void> {
    this.listStore.close();
    return runOnce(this.lastReports);
  }
}

async function runOnce(jobs: Set<() => MaybePromise<void>>): Promise<void> {
  const pending = [...jobs];
  jobs.clear();
  await Promise.allSettled(pending.map(async (job) => job()));
}

/** Where state lives. Make one with `memoryStore` or `redisStore`, and share it between limiters. */
export interface Store {
  /** @internal */
  readonly engine: Engine;
  /** Ends the store's connections once the calls under way are answered. */
  close(): Promise<void>;
}
