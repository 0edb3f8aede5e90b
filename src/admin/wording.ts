// Phrases that the command line and the dashboard share.
import type { Counts, Instance, Lifting, Listing, Quota, StoredPlan, Usage } from './api.ts';

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

/** A duration in its two largest units, such as `1h 5m`, rounded up to a second. */
export function span(ms: number): string {
  const seconds = Math.max(1, Math.ceil(ms / 1000));
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  const [[symbol, size], next] = [UNITS[first], UNITS.at(first + 1)];
  const rest = next ? Math.floor((seconds % size) / next[1]) : 0;
  return `${Math.floor(seconds / size)}${symbol}${rest > 0 ? ` ${rest}${next![0]}` : ''}`;
}

export function count(value: number): string {
  return value.toLocaleString('en-US', { maximumFractionDigits: value < 10 ? 1 : 0 });
}

export function plural(value: number, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

/** Never rounds to none or to all. */
export function share(part: number, whole: number): string {
  const percent = part > 0 ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.1) return '<0.1%';
  return percent > 99 && percent < 100 ? '>99%' : `${count(percent)}%`;
}

export function requestsIn({ allowed, refused, banned }: Counts): number {
  return allowed + refused + banned;
}

export function timeLeft({ until }: { until?: number }, now: number): string {
  return until === undefined ? 'until lifted' : span(until - now);
}

export function origin({ origin, rule, feed }: Pick<Listing, 'origin' | 'rule' | 'feed'>): string {
  if (feed !== undefined) return `feed ${feed}`;
  return rule === undefined ? origin : `rule ${rule}`;
}

/** Undefined for an entry that binds the policies. */
export function binding({ limiter }: Pick<Listing, 'limiter'>): string | undefined {
  return limiter === undefined ? undefined : `limiter ${limiter}`;
}

/** Such as `203.0.113.7 for 1h under limiter jobs (scraping)`. */
export function listingPhrase(listing: Listing, now: number): string {
  const { key, until, reason, limiter } = listing;
  const term = until === undefined ? 'until lifted' : `for ${span(until - now)}`;
  return `${key} ${term}${limiter === undefined ? '' : ` under ${binding(listing)}`}${reason ? ` (${reason})` : ''}`;
}

const NAMES_SHOWN = 5;

export function limitersNamed(names: readonly string[]): string {
  const more = names.length > NAMES_SHOWN ? ` and ${count(names.length - NAMES_SHOWN)} more` : '';
  return `the ${names.length > 1 ? 'limiters' : 'limiter'} ${names.slice(0, NAMES_SHOWN).join(', ')}${more}`;
}

/** Undefined if nothing holds the subject any more. */
export function stillHeld({ remaining }: Lifting): string | undefined {
  const entries = remaining.map((listing) => {
    const source = (listing.rule ?? listing.feed) === undefined ? binding(listing) : origin(listing);
    return source === undefined ? listing.key : `${listing.key} (${source})`;
  });
  const hint = remaining.some(({ feed }) => feed !== undefined) ? ` ${FEED_ENTRY_HINT}` : '';
  return entries.length > 0 ? `It is still held by the entry for ${entries.join(', ')}.${hint}` : undefined;
}

const FEED_ENTRY_HINT = `Only its source can change a feed's entry. The allowlist overrides a feed's ban.`;

export const NO_SUCH_LIMIT = 'no rule has this limit';

export function limitName({ rule, limit }: Pick<Usage, 'rule' | 'limit'>): string {
  return limit === 'default' ? rule : `${rule}.${limit}`;
}

export function quotaHolder({ key, isForAll }: Quota): string {
  return isForAll ? '(all)' : key;
}

export function billingDate({ anchor }: Pick<StoredPlan, 'anchor'>): string | undefined {
  return typeof anchor === 'number' ? new Date(anchor).toISOString() : anchor;
}

export function planRules({ rules }: Pick<StoredPlan, 'rules'>): string {
  return rules.join(', ') || '(no rule has this plan)';
}

export function limitsOf(limits: Record<string, string>): string {
  return Object.values(limits).join(', ');
}

/** Trouble that is older than this is no longer shown. */
const RECENT_MS = 15 * 60_000;

export function health({ status, seenAt, lastTrouble }: Instance, now: number): string {
  if (status === 'silent') return `silent for ${span(now - seenAt)}`;
  if (!lastTrouble || now - lastTrouble.at > RECENT_MS) return 'up';
  return `up; degraded ${span(now - lastTrouble.at)} ago: ${lastTrouble.cause}`;
}

export function capacity({ limit, isEventLoopSaturated }: NonNullable<Instance['overload']>[number]): string {
  const bounds = [limit !== undefined && `${count(limit)} at once`, isEventLoopSaturated && 'event loop full'];
  return bounds.filter(Boolean).join(', ') || 'healthy';
}
