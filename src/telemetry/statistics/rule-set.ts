import { type AddressRange, formatRange } from '../../common/address.ts';
import { digest } from '../../common/keys.ts';
import type { PageUpdate } from '../../engine/page-store.ts';
import type { RuleDescription } from '../../policy/description.ts';
import { allowedPage, FIELDS_PER_TRIP, hourOf, PAGE_TTL_MS, proxiesPage, ruleSetPage, ruleSetsPage } from './pages.ts';

/** The rules are written again this often, in case the store has lost them. */
const RENEW_MS = 15_000;

function rangeUpdates(page: string, ranges: string[]): PageUpdate[] {
  const set = Object.fromEntries(ranges.map((range) => [range, '1']));
  return ranges.length > 0 ? [{ page, ttlMs: PAGE_TTL_MS, set }] : [];
}

/** The rules and trusted proxies of every policy that this process runs on one store. Instances with the same share pages. */
export class RuleSet {
  /** As of the last `updates`. */
  id = '';
  /** By description: how many policies have that rule. */
  private readonly users = new Map<string, number>();
  /** By range: how many policies trust it. */
  private readonly proxies = new Map<string, number>();
  private readonly allowed = new Map<string, number>();
  private writtenAt = -Infinity;

  get hasChanged(): boolean {
    return this.writtenAt === -Infinity;
  }

  /** Returns a function that takes the rules out again. */
  include(descriptions: readonly RuleDescription[]): () => void {
    return this.hold(
      this.users,
      descriptions.map((description) => JSON.stringify(description)),
    );
  }

  /** Returns a function that takes the proxies out again. */
  includeProxies(ranges: readonly AddressRange[]): () => void {
    return this.hold(this.proxies, ranges.map(formatRange));
  }

  /** The same for an `allow` option. Of a long one, only the start is published. */
  includeAllowed(ranges: readonly AddressRange[]): () => void {
    return this.hold(this.allowed, ranges.slice(0, FIELDS_PER_TRIP / 4).map(formatRange));
  }

  /** Has the next `updates` write the rules. */
  renew(): void {
    this.writtenAt = -Infinity;
  }

  updates(now: number): PageUpdate[] {
    if (Math.abs(now - this.writtenAt) < RENEW_MS) return [];
    this.writtenAt = now;
    const texts = [...this.users.keys()];
    const proxies = [...this.proxies.keys()];
    const allowed = [...this.allowed.keys()];
    const previous = this.id;
    this.id = digest([...texts, ...proxies, ...allowed.map((range) => `allow ${range}`)].join('\n'));
    const remove = previous === '' || previous === this.id ? [] : [previous];
    const ttlMs = PAGE_TTL_MS;
    return [
      { page: ruleSetPage(this.id), ttlMs, set: Object.fromEntries(texts.entries()) },
      ...rangeUpdates(proxiesPage(this.id), proxies),
      ...rangeUpdates(allowedPage(this.id), allowed),
      { page: ruleSetsPage(hourOf(now)), ttlMs, set: { [this.id]: String(now) }, remove },
      ...(remove.length > 0 ? [{ page: ruleSetsPage(hourOf(now) - 1), ttlMs, remove }] : []),
    ];
  }

  private hold(counts: Map<string, number>, texts: string[]): () => void {
    this.count(counts, texts, 1);
    return () => this.count(counts, texts.splice(0), -1);
  }

  private count(counts: Map<string, number>, texts: string[], change: number): void {
    for (const text of texts) {
      const users = (counts.get(text) ?? 0) + change;
      if (users > 0) counts.set(text, users);
      else counts.delete(text);
    }
    this.renew();
  }
}
