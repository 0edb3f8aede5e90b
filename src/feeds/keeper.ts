import { randomBytes } from 'node:crypto';
import { show, WeirgateError } from '../common/errors.ts';
import type { Engine } from '../engine/engine.ts';
import { feedScope } from '../engine/lists/lists.ts';
import type { PolicyDefinition } from '../options/policy.ts';
import { withClaim } from './claim.ts';
import { feedsInLists, removeEntries } from './entries.ts';
import { type Feed, feedsOf, newState, nextRefreshAt } from './feed.ts';
import { FeedPage, type FeedState, instanceField, keepField, stateField, writeFeedPage } from './page.ts';

/** An instance says which feeds it has at least this often, and is believed for so many times as long. */
const ROUND_MS = 60_000;
const ROUNDS_BELIEVED = 10;
/** How soon an instance looks again at a feed that is due, and how often one with no feeds looks at its own lists. */
const RETRY_MS = 1000;
const WATCH_MS = 5000;

const keepers = new WeakMap<Engine, FeedKeeper>();

/**
 * Keeps one store's feeds current, in turn with the other instances, and removes those that no instance has any more.
 * It never keeps the process alive, and does not call a store that has no feeds.
 */
export class FeedKeeper {
  /** As of the last round. */
  readonly states = new Map<string, FeedState>();
  private readonly id = randomBytes(8).toString('base64url');
  private readonly byOwner = new Map<object, Feed[]>();
  private feeds = new Map<string, Feed>();
  /** The feeds that a reload has taken away, until the store has been told. */
  private readonly withdrawn = new Set<string>();
  /** The settings that have been seen in use. Instances that disagree on them must not outbid each other for ever. */
  private readonly seenSettings = new Set<string>();
  private readonly jobs = new Map<string, { stop: AbortController; ended: Promise<void> }>();
  private lastRound: Promise<void> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;
  private isClosed = false;

  constructor(private readonly engine: Engine) {
    engine.closers.add(() => this.close());
    // No other process can want the feeds that came from a state file.
    if (!engine.remote) for (const name of feedsInLists(engine.lists).keys()) this.withdrawn.add(name);
  }

  /** Replaces the feeds of `owner`. Throws, and changes nothing, if another owner has a different feed of the same name. */
  follow(owner: object, feeds: Feed[]): void {
    const others = [...this.byOwner].flatMap(([other, theirs]) => (other === owner ? [] : theirs));
    const clash = feeds.find(({ name, url, file, list }) =>
      others.some((other) => other.name === name && (other.url !== url || other.file !== file || other.list !== list)),
    );
    if (clash)
      throw new WeirgateError('NAME_CONFLICT', `this store has another feed named ${show(clash.name)}`, ['feeds']);
    if (feeds.length > 0) this.byOwner.set(owner, feeds);
    else this.byOwner.delete(owner);

    const before = this.feeds;
    this.feeds = new Map([...feeds, ...others].map((feed) => [feed.name, feed]));
    for (const [name, { settings }] of before) {
      if (!this.feeds.has(name)) this.withdrawn.add(name);
      if (this.feeds.get(name)?.settings === settings) continue;
      this.jobs.get(name)?.stop.abort();
      this.seenSettings.delete(name + settings);
    }
    this.engine.lists.expectedFeeds = [...this.feeds.values()].map(({ list, name }) => ({
      list,
      scope: feedScope(name),
    }));
    this.schedule(0);
  }

  /** Does all that is due, and resolves when that has ended. */
  async catchUp(): Promise<void> {
    await this.nextRound();
    await Promise.all([...this.jobs.values()].map(({ ended }) => ended));
  }

  private get roundMs(): number {
    return Math.min(ROUND_MS, ...[...this.feeds.values()].map(({ everyMs }) => everyMs));
  }

  private believedUntil(): number {
    return this.engine.now() + ROUNDS_BELIEVED * this.roundMs;
  }

  private schedule(delayMs: number): void {
    clearTimeout(this.timer);
    if (!this.isClosed) this.timer = setTimeout(() => void this.nextRound(), delayMs).unref();
  }

  private nextRound(): Promise<void> {
    // The store reports its own outages.
    const round = async (): Promise<void> => this.schedule(await this.round().catch(() => WATCH_MS));
    return (this.lastRound = this.lastRound.then(round));
  }

  /** Starts the work that is due, and gives the time until the next round. */
  private async round(): Promise<number> {
    const { engine, feeds } = this;
    const inLists = feedsInLists(engine.lists);
    if (this.isClosed || feeds.size + this.withdrawn.size + inLists.size === 0) return WATCH_MS;
    await this.announce();
    const page = await FeedPage.read(engine);
    await writeFeedPage(engine, {}, page.lapsedFields());
    if (feeds !== this.feeds) return 0;

    const now = engine.now();
    const times = [now + this.roundMs];
    this.states.clear();
    for (const name of new Set([...feeds.keys(), ...inLists.keys(), ...page.names()])) {
      const [feed, state] = [feeds.get(name), page.stateOf(name)];
      if (feed && state) this.states.set(name, state);
      const dueAt = feed ? this.refreshAt(feed, state) : (page.keptUntil(name) ?? (await this.keep(name)));
      if (dueAt <= now && !page.isClaimedByOther(name, this.id)) this.start(name, feed);
      // Chance keeps instances from claiming a feed at the same moment again and again.
      if (!this.jobs.has(name))
        times.push(dueAt > now ? dueAt + 100 * Math.random() : now + RETRY_MS * (0.5 + Math.random()));
    }
    return Math.min(...times) - now;
  }

  private async announce(): Promise<void> {
    const withdrawn = [...this.withdrawn];
    const ends = Object.fromEntries(withdrawn.map((name) => [keepField(name), { until: 0 }]));
    const own = instanceField(this.id);
    if (this.feeds.size > 0)
      await writeFeedPage(this.engine, {
        ...ends,
        [own]: { feeds: [...this.feeds.keys()], until: this.believedUntil() },
      });
    else if (withdrawn.length > 0) await writeFeedPage(this.engine, ends, [own]);
    for (const name of withdrawn) this.withdrawn.delete(name);
  }

  /** Gives the instances that have the feed time to say so, and returns when that is over. */
  private async keep(name: string): Promise<number> {
    const until = this.engine.now() + ROUNDS_BELIEVED * ROUND_MS;
    await writeFeedPage(this.engine, { [keepField(name)]: { until } });
    return until;
  }

  private refreshAt(feed: Feed, state: FeedState | undefined): number {
    if (state?.settings === feed.settings) this.seenSettings.add(feed.name + feed.settings);
    return this.seenSettings.has(feed.name + feed.settings) ? nextRefreshAt(feed, state) : 0;
  }

  /** Refreshes the feed or, if this instance does not have it, removes it. */
  private start(name: string, feed: Feed | undefined): void {
    if (this.jobs.has(name) || this.isClosed) return;
    const stop = new AbortController();
    const work = (page: FeedPage): Promise<void> =>
      feed ? this.refresh(feed, page, stop.signal) : this.remove(name, page, stop.signal);
    const ended = withClaim(this.engine, name, this.id, work)
      .catch(() => {})
      .then(() => {
        this.jobs.delete(name);
        this.schedule(stop.signal.aborted ? 0 : (RETRY_MS * (1 + Math.random())) / 4);
      });
    this.jobs.set(name, { stop, ended });
  }

  private async refresh(feed: Feed, page: FeedPage, signal: AbortSignal): Promise<void> {
    const { engine } = this;
    const [field, last] = [stateField(feed.name), page.stateOf(feed.name)];
    if (this.refreshAt(feed, last) > engine.now()) return;
    if (!last) await writeFeedPage(engine, { [field]: newState(feed) });
    // Most policies have no feeds, and never load the readers of lists.
    const { refresh } = await import('./refresh.ts');
    const state = await refresh(engine, feed, last, signal);
    this.states.set(feed.name, state);
    await writeFeedPage(engine, { [field]: state });
  }

  private async remove(name: string, page: FeedPage, signal: AbortSignal): Promise<void> {
    const { engine } = this;
    if ((page.keptUntil(name) ?? Infinity) > engine.now()) return;
    // The state goes first, so that a feed that is wanted again half way is not taken for current.
    await writeFeedPage(engine, { [keepField(name)]: { until: 0 } }, [stateField(name)]);
    await engine.listStore.sync();
    await removeEntries(engine, name, signal);
    await writeFeedPage(engine, {}, [keepField(name)]);
  }

  /** The entries stay for a while, as the process may only be restarting. */
  private async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.timer);
    for (const { stop } of this.jobs.values()) stop.abort();
    await this.catchUp();
    if (this.feeds.size === 0) return;
    const kept = [...this.feeds.keys()].map((name) => [keepField(name), { until: this.believedUntil() }] as const);
    await writeFeedPage(this.engine, Object.fromEntries(kept), [instanceField(this.id)]);
  }
}

/** Undefined if no policy on the store follows feeds. */
export function keeperOf(engine: Engine): FeedKeeper | undefined {
  return keepers.get(engine);
}

/**
 * Has the store follow the policy's feeds, in place of those that `owner` gave before. A lasting store is looked after
 * even with none, as it may hold a feed that was taken out of the config.
 */
export function followFeeds(engine: Engine, owner: object, policy: PolicyDefinition | undefined): void {
  const feeds = policy ? feedsOf(policy) : [];
  const mayHaveFeeds = engine.remote !== undefined || feeds.length + feedsInLists(engine.lists).size > 0;
  if (mayHaveFeeds && !keepers.has(engine)) keepers.set(engine, new FeedKeeper(engine));
  keepers.get(engine)?.follow(owner, feeds);
}
