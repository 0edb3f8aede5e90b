import { type AddressRange, formatRange } from '../common/address.ts';
import { digest } from '../common/keys.ts';
import type { FeedDefinition } from '../options/feeds.ts';
import type { PolicyDefinition } from '../options/policy.ts';
import type { FeedState } from './page.ts';

/** A failed refresh is tried again after this, and then after four times as long each time, up to `every`. */
const FIRST_RETRY_MS = 60_000;

/** A feed with what it needs of its policy. */
export interface Feed extends FeedDefinition {
  readonly ipv6Prefix: number;
  readonly trustedProxies: readonly AddressRange[];
  /** A digest of the settings that decide what its entries are. */
  readonly settings: string;
  /** A digest of those that make it another feed altogether: its URL or file, and its list. */
  readonly content: string;
}

export function feedsOf({ feeds = [], ipv6Prefix, trustedProxies: proxies }: PolicyDefinition): Feed[] {
  const trustedProxies = proxies?.ranges ?? [];
  return feeds.map((feed) => {
    const content = digest(JSON.stringify([feed.url, feed.file, feed.list]));
    const settings = [content, feed.maxPercent, ipv6Prefix, trustedProxies.map(formatRange)];
    return { ...feed, ipv6Prefix, trustedProxies, content, settings: digest(JSON.stringify(settings)) };
  });
}

/** The state of a feed that has not been tried. */
export function newState({ url, file, list, everyMs, settings }: Feed): FeedState {
  return { source: file ?? new URL(url!).origin, list, everyMs, settings };
}

export function nextRefreshAt({ everyMs }: Feed, state: FeedState): number {
  if (state.triedAt === undefined) return 0;
  return state.triedAt + Math.min(everyMs, state.failures ? FIRST_RETRY_MS * 4 ** (state.failures - 1) : Infinity);
}
