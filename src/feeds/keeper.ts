import { randomBytes } from 'node:crypto';
import { warn } from '../common/warning.ts';
import type { Engine } from '../engine/engine.ts';
import type { FeedHealth } from '../engine/feed-health.ts';
import type { PolicyDefinition } from '../options/policy.ts';
import { withClaim } from './claim.ts';
import { entryCount, feedsInLists, removeEntries } from './entries.ts';
import { type Feed, feedsOf, newState, nextRefreshAt } from './feed.ts';
import { FeedPage, type FeedState, instanceField, keepField, stateField, type Variant, writeFeedPage } from './page.ts';
import { overriding, variantOf } from './precedence.ts';

/** An instance announces its feeds at least this often, and an announcement is valid for so many rounds. */
const ROUND_MS = 60_000;
const ROUNDS_VALID = 10;
/** An instance that has been silent for so many rounds no longer keeps the others from using their own settings. */
const ROUNDS_ACTIVE = 3;
/** How soon an instance looks again at a feed that is due, and how often one with no feeds looks at its own lists. */
const RETRY_MS = 1000;
const WATCH_MS = 5000;

/**
 * Keeps one store's feeds current, in turn with the other instances, and removes those that no instance has any more.
 * It never keeps the process alive, and does not call a store that has no feeds.
 */
export class FeedKeeper {
  /** As last seen. They outlast the loss of the store's data. */
  private readonly states = new Map<string, FeedState>();
  private readonly id = randomBytes(8).toString('base64url');
  private feeds = new Map<string, Feed>();
  /** The feeds that a reload has taken away, until the store has been told. */
  private readonly withdrawn = new Set<string>();
  /** What this instance has told the others of each feed's settings. */
  private variants: Record<string, Variant> = {};
  private readonly conflictsTold = new Set<string>();
  private readonly jobs = new Map<string, { stop: AbortController; ended: Promise<void> }>();
  private lastRound: Promise<void> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;
  private isClosed = false;

  constructor(private readonly engine: Engine) {
    engine.feedHealth = () => this.health();
    // No other process can want the feeds that came from a state file.
    if (!engine.remote) for (const name of feedsInLists(engine.lists).keys()) this.withdrawn.add(name);
  }

  /** Replaces the feeds with those of these policies. Of several with one name, the first is taken. */
  follow(policies: readonly PolicyDefinition[]): void {
    const before = this.feeds;
    this.feeds = new Map(
      policies
        .flatMap(feedsOf)
        .reverse()
        .map((feed) => [feed.name, feed]),
    );
    for (const [name, { settings }] of before) {
      if (!this.feeds.has(name)) {
        this.withdrawn.add(name);
        this.states.delete(name);
      }
      if (this.feeds.get(name)?.settings !== settings) this.jobs.get(name)?.stop.abort();
    }
    this.schedule(0);
  }

  /** Does all that is due, and resolves when that has ended. */
  async catchUp(): Promise<void> {
    await this.nextRound();
    await Promise.all([...this.jobs.values()].map(({ ended }) => ended));
  }

  private health(): FeedHealth[] {
    return [...this.states]
      .filter(([name]) => this.feeds.has(name))
      .map(([name, { problem, refreshedAt }]) => ({
        name,
        entries: entryCount(this.engine.lists, name),
        isFailing: problem !== undefined,
        refreshedAt,
      }));
  }

  private get roundMs(): number {
    return Math.min(ROUND_MS, ...[...this.feeds.values()].map(({ everyMs }) => everyMs));
  }

  private validUntil(): number {
    return this.engine.now() + ROUNDS_VALID * this.roundMs;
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
    for (const name of new Set([...feeds.keys(), ...inLists.keys(), ...page.names()])) {
      const [feed, state] = [feeds.get(name), page.stateOf(name)];
      if (feed && state) this.states.set(name, state);
      const dueAt = feed ? this.refreshAt(feed, page) : (page.keptUntil(name) ?? (await this.keep(name)));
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
    const variants = (this.variants = await this.currentVariants());
    const feeds = Object.keys(variants);
    const activeUntil = this.engine.now() + ROUNDS_ACTIVE * this.roundMs;
    if (feeds.length > 0)
      await writeFeedPage(this.engine, {
        ...ends,
        [own]: { feeds, variants, activeUntil, until: this.validUntil() },
      });
    else if (withdrawn.length > 0) await writeFeedPage(this.engine, ends, [own]);
    for (const name of withdrawn) this.withdrawn.delete(name);
  }

  /** Reads the page only if some settings are new to this instance. */
  private async currentVariants(): Promise<Record<string, Variant>> {
    const feeds = [...this.feeds.values()];
    const isKnown = ({ name, settings }: Feed): boolean => this.variants[name]?.settings === settings;
    const page = feeds.every(isKnown) ? undefined : await FeedPage.read(this.engine);
    const now = this.engine.now();
    return Object.fromEntries(
      feeds.map((feed) => [feed.name, isKnown(feed) ? this.variants[feed.name] : variantOf(feed, page!, now)]),
    );
  }

  /** Gives the instances that have the feed time to say so, and returns when that is over. */
  private async keep(name: string): Promise<number> {
    const until = this.engine.now() + ROUNDS_VALID * ROUND_MS;
    await writeFeedPage(this.engine, { [keepField(name)]: { until } });
    return until;
  }

  private refreshAt(feed: Feed, page: FeedPage): number {
    const [other, state] = [overriding(feed, page), page.stateOf(feed.name)];
    if (!other) return state?.settings === feed.settings ? nextRefreshAt(feed, state) : 0;
    if (other.content !== feed.content) this.tellOfConflict(feed, other);
    return Infinity;
  }

  private tellOfConflict({ name, content }: Feed, other: Variant): void {
    const conflict = [name, content, other.content].join();
    if (this.conflictsTold.has(conflict)) return;
    this.conflictsTold.add(conflict);
    const warning =
      `another instance has given the feed '${name}' a different url, file or list. ` +
      'That came later, so it is in force while that instance runs. Give different feeds different names.';
    warn('WEIRGATE_FEED', warning);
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
    const [field, stored] = [stateField(feed.name), page.stateOf(feed.name)];
    if (this.refreshAt(feed, page) > engine.now()) return;
    const last = stored ?? { ...newState(feed), refreshedAt: this.states.get(feed.name)?.refreshedAt };
    if (!stored) await writeFeedPage(engine, { [field]: last });
    // An instance that only removes feeds never loads the readers of lists.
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
  async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.timer);
    for (const { stop } of this.jobs.values()) stop.abort();
    await this.catchUp();
    if (this.feeds.size === 0) return;
    const kept = [...this.feeds.keys()].map((name) => [keepField(name), { until: this.validUntil() }] as const);
    await writeFeedPage(this.engine, Object.fromEntries(kept), [instanceField(this.id)]);
  }
}
