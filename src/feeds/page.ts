// What the instances on a store tell each other about feeds. It is one page, with these fields:
//   instance/ID     an instance's feeds and their settings, and until when that holds
//   state/NAME      the outcome of the feed's last refresh
//   keep/NAME       until when the feed's entries are kept although no instance has it, as over a restart
//   claim/NAME/ID   until when that instance is working on the feed
import type { Engine } from '../engine/engine.ts';
import { DAY_MS } from '../options/duration.ts';
import type { FeedDefinition } from '../options/feeds.ts';

const PAGE = 'feeds';
const PAGE_TTL_MS = 60 * DAY_MS;

/** What lets a source answer that nothing has changed. */
export interface Validators {
  readonly etag?: string;
  readonly lastModified?: string;
}

export interface FeedState extends Pick<FeedDefinition, 'list' | 'everyMs'> {
  /** Safe to show. */
  readonly source: string;
  /** A digest of the settings of the last attempt. */
  readonly settings: string;
  readonly triedAt?: number;
  readonly refreshedAt?: number;
  readonly problem?: string;
  /** How many attempts in a row have failed. */
  readonly failures?: number;
  readonly skipped?: number;
  /** The last good copy: its size, and a digest of all that it was made with. */
  readonly copy?: Validators & { readonly entries: number; readonly madeWith: string };
}

/** One way in which instances have set a feed up. The digests are those of `Feed`. */
export interface Variant {
  readonly settings: string;
  readonly content: string;
  /** When the first of them did. */
  readonly since: number;
}

interface Presence {
  /** These three are absent in the fields that give only a time. */
  readonly feeds?: string[];
  readonly variants?: Record<string, Variant>;
  /** Until when the variants count. */
  readonly activeUntil?: number;
  readonly until: number;
}

export const instanceField = (instance: string): string => `instance/${instance}`;
export const stateField = (name: string): string => `state/${name}`;
export const keepField = (name: string): string => `keep/${name}`;
export const claimField = (name: string, instance: string): string => `claim/${name}/${instance}`;

export function writeFeedPage(
  engine: Engine,
  values: Record<string, FeedState | Presence>,
  remove: string[] = [],
): Promise<void> {
  const set = Object.fromEntries(Object.entries(values).map(([field, value]) => [field, JSON.stringify(value)]));
  return engine.pages.write([{ page: PAGE, ttlMs: PAGE_TTL_MS, set, remove }]);
}

/** One reading of the page. */
export class FeedPage {
  private constructor(
    private readonly fields: Map<string, unknown>,
    private readonly now: number,
  ) {}

  static async read(engine: Engine): Promise<FeedPage> {
    const [page] = await engine.pages.read([PAGE]);
    return new FeedPage(new Map([...page].map(([field, json]) => [field, JSON.parse(json)])), engine.now());
  }

  /** The feeds that have been started on. */
  names(): string[] {
    return this.under(stateField('')).map(([field]) => field.slice(stateField('').length));
  }

  stateOf(name: string): FeedState | undefined {
    return this.fields.get(stateField(name)) as FeedState | undefined;
  }

  isInUse(name: string): boolean {
    return this.presencesOf(name).some(({ until }) => until > this.now);
  }

  /** One for each running instance that has the feed. */
  variantsOf(name: string): Variant[] {
    return this.presencesOf(name).flatMap(({ variants, activeUntil = 0 }) =>
      variants && activeUntil > this.now ? [variants[name]] : [],
    );
  }

  /** Undefined if the page says nothing of it, as when the store has lost its data. */
  keptUntil(name: string): number | undefined {
    const kept = this.fields.get(keepField(name)) as Presence | undefined;
    const times = [...this.presencesOf(name), ...(kept ? [kept] : [])].map(({ until }) => until);
    return times.length > 0 ? Math.max(...times) : undefined;
  }

  isClaimedByOther(name: string, instance: string): boolean {
    return this.under(claimField(name, '')).some(
      ([field, { until }]) => until > this.now && field !== claimField(name, instance),
    );
  }

  /** The fields of instances that have gone. One stays until its feeds are removed or taken over, as `keptUntil` reads it. */
  lapsedFields(): string[] {
    const isSettled = (name: string): boolean => this.isInUse(name) || !this.stateOf(name);
    return [...this.under(instanceField('')), ...this.under('claim/')]
      .filter(([, { until, feeds = [] }]) => until <= this.now && feeds.every(isSettled))
      .map(([field]) => field);
  }

  private presencesOf(name: string): Presence[] {
    return this.under(instanceField('')).flatMap(([, presence]) => (presence.feeds?.includes(name) ? [presence] : []));
  }

  private under(prefix: string): [string, Presence][] {
    return [...this.fields].filter(([field]) => field.startsWith(prefix)) as [string, Presence][];
  }
}
