// What the commands print. Every text that a client or a file supplied passes through `printable` or `table`.
import type { Inspection, Listing, Page, Quota, RuleSummary, StoredPlan, Usage } from '../../admin/api.ts';
import {
  billingDate,
  limitName,
  limitsOf,
  origin,
  planRules,
  quotaHolder,
  span,
  timeLeft,
} from '../../admin/wording.ts';
import { printable } from '../../common/printable.ts';
import { table } from '../terminal.ts';

type Cell = string | number | undefined;

/** A column marked `if used` is left out while all its cells are empty. */
type Column<Row> = [title: string, cell: (row: Row) => Cell, shown?: 'if used'];

function tableOf<Row>(rows: Row[], columns: Column<Row>[]): string {
  const kept = columns.filter(([, cell, shown]) => !shown || rows.some((row) => cell(row) !== undefined));
  return table(
    kept.map(([title]) => title),
    rows.map((row) => kept.map(([, cell]) => cell(row))),
  );
}

export function rulesView(rules: RuleSummary[]): string {
  if (rules.length === 0) return 'No rule is known: the config file has none, and no instance ran in the last hour.';
  return tableOf(rules, [
    ['RULE', ({ name }) => name],
    ['MATCH', ({ match }) => match],
    ['KEY', ({ key }) => key],
    ['LIMIT', ({ limits }) => limitsOf(limits)],
    ['PLANS', ({ plans }) => plans?.join(', '), 'if used'],
    ['BAN', ({ ban }) => ban],
    ['MODE', ({ mode }) => mode],
    ['INSTANCES', ({ instances }) => instances],
  ]);
}

export function listingsView({ entries, now }: Page<Listing>, whenEmpty: string): string {
  if (entries.length === 0) return whenEmpty;
  return table(
    ['SUBJECT', 'KIND', 'TIME LEFT', 'ORIGIN', 'REASON'],
    entries.map((listing) => [listing.key, listing.kind, timeLeft(listing, now), origin(listing), listing.reason]),
  );
}

export function quotasView({ entries, now }: Omit<Page<Quota>, 'total'>): string {
  if (entries.length === 0) return 'No client has a quota of its own.';
  return tableOf(entries, [
    ['SUBJECT', quotaHolder],
    ['LIMIT', limitName],
    ['QUOTA', ({ quota }) => quota],
    ['TIME LEFT', ({ until }) => until && span(until - now), 'if used'],
  ]);
}

export function plansView({ entries, now }: Page<StoredPlan>): string {
  if (entries.length === 0) return 'Found no stored plan.';
  return tableOf(entries, [
    ['SUBJECT', ({ key }) => key],
    ['PLAN', ({ plan }) => plan],
    ['RULES', planRules],
    ['BILLING DATE', billingDate, 'if used'],
    ['TIME LEFT', ({ until }) => until && span(until - now), 'if used'],
  ]);
}

export function usageView(usage: Usage[]): string {
  if (usage.length === 0) return 'No rule counts by such a subject.';
  return tableOf(usage, [
    ['LIMIT', limitName],
    ['KEY', ({ key }) => key],
    ['RATE', ({ rate }) => rate],
    ['PLAN', ({ plan }) => plan, 'if used'],
    ['QUOTA', countInForce],
    ['USED', ({ used }) => used],
    ['REMAINING', (row) => (row.isCountKnown && !row.isUnlimited ? row.remaining : undefined)],
    ['FREES UP IN', ({ used, resetMs }) => (used > 0 ? span(resetMs) : undefined)],
    ['BILLING DATE', billingDate, 'if used'],
  ]);
}

/** Undefined where the rate tells it. */
function countInForce({ isUnlimited, quota, quotaForAll, plan, capacity, isCountKnown }: Usage): Cell {
  if (isUnlimited) return 'unlimited';
  return quota ?? quotaForAll ?? (plan !== undefined && isCountKnown ? capacity : undefined);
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
  const endings = usage.flatMap((row) => [
    ...(row.planUntil ? [`The plan under ${row.rule} ends in ${span(row.planUntil - now)}.`] : []),
    ...(row.quotaUntil ? [`The quota for ${limitName(row)} ends in ${span(row.quotaUntil - now)}.`] : []),
  ]);
  const notes = [...new Set(endings)].map((line) => `\n${printable(line)}`).join('');
  return `${standing.join('\n') || 'On neither list.'}${notes}\n\n${usageView(usage)}`;
}
