// Instances may give one name different settings, as during a deploy. The settings that came last are in force, and
// only the instances that have them refresh the feed.
import type { Feed } from './feed.ts';
import type { FeedPage, Variant } from './page.ts';

/** Settings that a running instance has already keep their place, so that a further old instance undoes no deploy. */
export function variantOf({ name, settings, content }: Feed, page: FeedPage, now: number): Variant {
  const others = page.variantsOf(name);
  const since = Math.max(now, ...others.map((other) => other.since + 1));
  return others.find((other) => other.settings === settings) ?? { settings, content, since };
}

/** The other settings that are in force in place of the feed's own, if there are any. */
export function overriding({ name, settings }: Feed, page: FeedPage): Variant | undefined {
  const [latest] = page.variantsOf(name).sort((a, b) => b.since - a.since || (a.settings < b.settings ? -1 : 1));
  return latest && latest.settings !== settings ? latest : undefined;
}

export function hasConflict(name: string, page: FeedPage): boolean {
  return new Set(page.variantsOf(name).map(({ content }) => content)).size > 1;
}
