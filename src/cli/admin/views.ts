// What the commands print. Every text that a client or a file supplied passes through `printable` or `table`.
import type { Inspection, Listing, Page, Quota, RuleSummary, Usage } from '../../admin/api.ts';
import { limitName, limitsOf, origin, span, timeLeft } from '../../admin/wording.ts';
import { printable } from '../../common/printable.ts';
import { table } from '../terminal.ts';

export function rulesView(rules: RuleSummary[]): string {
  if (rules.length === 0) return 'No rule is known: the config file has none, and no instance ran in the last hour.';
  return table(
    ['RULE', 'MATCH', 'KEY', 'LIMIT', 'BAN', 'MODE', 'INSTANCES'],
    rules.map((rule) => [rule.name, rule.match, rule.key, limitsOf(rule.limits), rule.ban, rule.mode, rule.instances]),
  );
}

export function listingsView({ entries, now }: Page<Listing>, whenEmpty: string): string {
  if (entries.length === 0) return whenEmpty;
  return table(
    ['SUBJECT', 'KIND', 'TIME LEFT', 'ORIGIN', 'REASON'],
    entries.map((listing) => [listing.key, listing.kind, timeLeft(listing, now), origin(listing), listing.reason]),
  );
}

export function quotasView({ entries }: Page<Quota>): string {
  if (entries.length === 0) return 'No client has a quota of its own.';
  return table(
    ['SUBJECT', 'LIMIT', 'QUOTA'],
    entries.map((entry) => [entry.key, limitName(entry), entry.quota]),
  );
}

export function usageView(usage: Usage[]): string {
  if (usage.length === 0) return 'No rule counts by such a subject.';
  return table(
    ['LIMIT', 'KEY', 'RATE', 'QUOTA', 'USED', 'REMAINING', 'FREES UP IN'],
    usage.map((row) => [
      limitName(row),
      row.key,
      row.rate,
      row.quota,
      row.used,
      row.isCountKnown ? row.remaining : undefined,
      row.used > 0 ? span(row.resetMs) : undefined,
    ]),
  );
}

/** Such as `203.0.113.7 for 1h (scraping)`. */
export function listingPhrase({ key, until, reason }: Listing, now: number): string {
  return printable(
    `${key} ${until === undefined ? 'until lifted' : `for ${span(until - now)}`}${reason ? ` (${reason})` : ''}`,
  );
}

export function inspectionView({ bans, allowlist, usage, now }: Inspection): string {
  const standing = [
    ...bans.map((listing) => `Banned (${printable(origin(listing))}): ${listingPhrase(listing, now)}`),
    ...allowlist.map((listing) => `On the allowlist: ${listingPhrase(listing, now)}`),
  ];
  return `${standing.join('\n') || 'On neither list.'}\n\n${usageView(usage)}`;
}
