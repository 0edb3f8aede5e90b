// What the commands print. Every text that a client or a file supplied passes through `printable` or `table`.
import type {
  Addition,
  Inspection,
  Lifting,
  Listing,
  Page,
  Quota,
  Reset,
  RuleSummary,
  StoredPlan,
  Usage,
} from '../../admin/api.ts';
import {
  billingDate,
  limitersNamed,
  limitName,
  limitsOf,
  listingPhrase,
  NO_SUCH_LIMIT,
  origin,
  planRules,
  quotaHolder,
  span,
  stillHeld,
  timeLeft,
} from '../../admin/wording.ts';
import { printable } from '../../common/printable.ts';
import { type Cell, table } from '../terminal.ts';

/** The operation's result for `--json`, and the same for people. */
export type Output = [result: object, text: () => string];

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
    ['NOTE', ({ hasConflict }) => hasConflict && 'definitions differ', 'if used'],
  ]);
}

export function listingsView({ entries, now }: Page<Listing>, whenEmpty: string): string {
  if (entries.length === 0) return whenEmpty;
  return tableOf(entries, [
    ['SUBJECT', ({ key }) => key],
    ['KIND', ({ kind }) => kind],
    ['LIMITER', ({ limiter }) => limiter, 'if used'],
    ['TIME LEFT', (listing) => timeLeft(listing, now)],
    ['ORIGIN', origin],
    ['REASON', ({ reason }) => reason],
  ]);
}

export function quotasView({ entries, now }: Omit<Page<Quota>, 'total'>): string {
  if (entries.length === 0) return 'No client has a quota of its own.';
  return tableOf(entries, [
    ['SUBJECT', quotaHolder],
    ['LIMIT', limitName],
    ['QUOTA', ({ quota }) => quota],
    ['TIME LEFT', ({ until }) => until && span(until - now), 'if used'],
    ['COUNTS BY', ({ countsBy }) => countsBy ?? `(${NO_SUCH_LIMIT})`],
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
    ['USED', ({ used, isUsageUnknown }) => (isUsageUnknown ? 'unknown' : used)],
    ['REMAINING', (row) => (row.isCountKnown && !row.isUnlimited && !row.isUsageUnknown ? row.remaining : undefined)],
    ['FREES UP IN', ({ used, resetMs }) => (used > 0 ? span(resetMs) : undefined)],
    ['BILLING DATE', billingDate, 'if used'],
    ['COUNTS BY', ({ countsBy }) => countsBy],
    ['MODE', ({ isShadow }) => isShadow && 'shadow', 'if used'],
  ]);
}

/** Undefined where the rate tells it. */
function countInForce({ isUnlimited, quota, quotaForAll, plan, count, isCountKnown }: Usage): Cell {
  if (isUnlimited) return 'unlimited';
  return quota ?? quotaForAll ?? (plan !== undefined && isCountKnown ? count : undefined);
}

/** `subject` is what the operator wrote. */
export function additionView(verb: string, addition: Addition, subject: string, rule: string | undefined): string {
  const { isKept, kind, key, since } = addition;
  if (isKept)
    return printable(
      `Already ${verb.toLowerCase()}: ${listingPhrase(addition, addition.now)}. That term stays, unless you add --replace.`,
    );
  const isHidden = kind === 'key' && key !== subject.trim() && rule === undefined;
  const note = '\nThe key is listed by its digest, as it may be a credential. With --rule, that rule decides.';
  return `${verb} ${printable(listingPhrase(addition, since))}.${isHidden ? note : ''}`;
}

/** The subject is not repeated, as it may be a credential. */
export function liftingView(lifting: Lifting, list: string): string {
  const done = lifting.lifted ? `Taken off the ${list}.` : `The ${list} has no such entry for that subject.`;
  const limiter = lifting.remaining.find((listing) => listing.limiter !== undefined)?.limiter;
  return printable(
    [done, stillHeld(lifting), limiter && `Add --rule ${limiter} for that limiter.`].filter(Boolean).join(' '),
  );
}

export function resetView({ reset, skippedLimiters, isUsageUnknown }: Reset): string {
  const notes = [
    skippedLimiters.length > 0 && `Usage under ${limitersNamed(skippedLimiters)} stays, unless named with --rule.`,
    isUsageUnknown && 'The usage of a public key is unknown from its digest. To reset that, give the key itself.',
  ].filter(Boolean);
  const nothing = notes.length > 0 ? 'Nothing was reset.' : 'Nothing was in use.';
  const done = reset.length > 0 ? `Reset the usage of ${[...new Set(reset.map(limitName))].join(', ')}.` : nothing;
  return printable([done, ...notes].join(' '));
}

export function inspectionView({ bans, allowlist, usage, now }: Inspection): string {
  const standing = [
    ...bans.map((listing) => `Banned (${printable(origin(listing))}): ${printable(listingPhrase(listing, now))}`),
    ...allowlist.map((listing) => `On the allowlist: ${printable(listingPhrase(listing, now))}`),
  ];
  const endings = usage.flatMap((row) => [
    ...(row.planUntil ? [`The plan under ${row.rule} ends in ${span(row.planUntil - now)}.`] : []),
    ...(row.quotaUntil ? [`The quota for ${limitName(row)} ends in ${span(row.quotaUntil - now)}.`] : []),
  ]);
  const notes = [...new Set(endings)].map((line) => `\n${printable(line)}`).join('');
  return `${standing.join('\n') || 'On neither list.'}${notes}\n\n${usageView(usage)}`;
}
