// Which feeds a store's policies have. The code that refreshes them is loaded only once there is one.
import { show, WeirgateError } from '../common/errors.ts';
import { warn } from '../common/warning.ts';
import type { Engine } from '../engine/engine.ts';
import { feedScope } from '../engine/lists/lists.ts';
import type { FeedKeeper } from '../feeds/keeper.ts';
import type { PolicyDefinition } from '../options/policy.ts';

/** How often a process with no feeds looks for one in its copy of the lists. */
const WATCH_MS = 5000;

const byEngine = new WeakMap<Engine, StoreFeeds>();

class StoreFeeds {
  private readonly policies = new Map<object, PolicyDefinition>();
  private readonly watch: NodeJS.Timeout | undefined;
  private loading: Promise<void> | undefined;
  private keeper: FeedKeeper | undefined;
  private isClosed = false;

  constructor(private readonly engine: Engine) {
    // A shared store may hold a feed that no instance has any more, and any instance may have to remove it.
    this.watch = engine.remote && setInterval(() => void this.loadIfNeeded(), WATCH_MS).unref();
    engine.closers.add(() => this.close());
  }

  follow(owner: object, policy: PolicyDefinition | undefined): void {
    const feeds = policy?.feeds ?? [];
    const others = [...this.policies].flatMap(([other, theirs]) => (other === owner ? [] : theirs.feeds!));
    const clash = feeds.find(({ name, url, file, list }) =>
      others.some((other) => other.name === name && (other.url !== url || other.file !== file || other.list !== list)),
    );
    if (clash)
      throw new WeirgateError('NAME_CONFLICT', `this store has another feed named ${show(clash.name)}`, ['feeds']);
    if (feeds.length > 0) this.policies.set(owner, policy!);
    else this.policies.delete(owner);

    const listsByName = new Map([...feeds, ...others].map(({ name, list }) => [name, list]));
    this.engine.lists.expectedFeeds = [...listsByName].map(([name, list]) => ({ list, scope: feedScope(name) }));
    this.keeper?.follow([...this.policies.values()]);
    void this.loadIfNeeded();
  }

  async catchUp(): Promise<void> {
    await this.loadIfNeeded();
    await this.keeper?.catchUp();
  }

  private async loadIfNeeded(): Promise<void> {
    const { lists } = this.engine;
    if (this.policies.size + lists.feeds('ban').length + lists.feeds('allow').length === 0) return;
    await (this.loading ??= this.load().catch((error: Error) => {
      const warning = `no feed will be refreshed, as their code could not be loaded: ${error.message}`;
      warn('WEIRGATE_FEED', warning);
    }));
  }

  private async load(): Promise<void> {
    clearInterval(this.watch);
    const { FeedKeeper } = await import('../feeds/keeper.ts');
    if (this.isClosed) return;
    this.keeper = new FeedKeeper(this.engine);
    this.keeper.follow([...this.policies.values()]);
  }

  private async close(): Promise<void> {
    this.isClosed = true;
    clearInterval(this.watch);
    await Promise.all([this.loading, this.keeper?.close()]);
  }
}

/**
 * Has the store follow the policy's feeds, in place of those that `owner` gave before. Throws, and changes nothing, if
 * another owner has a different feed of the same name.
 */
export function followFeeds(engine: Engine, owner: object, policy: PolicyDefinition | undefined): void {
  if (!byEngine.has(engine)) byEngine.set(engine, new StoreFeeds(engine));
  byEngine.get(engine)!.follow(owner, policy);
}

/** Does all that is due for the store's feeds, and resolves when that has ended. */
export async function catchUpOnFeeds(engine: Engine): Promise<void> {
  await byEngine.get(engine)?.catchUp();
}
