import { formatDuration } from '../options/duration.ts';
import { SOLE_LIMIT } from '../options/limit.ts';
import type { PolicyRefusalReason } from '../policy/decision.ts';
import type { LimitReport, ReplayedRule, Report } from './report.ts';

/** The terminal and the page show the same tables. Numbers stay numbers, and text is not yet escaped. */
export interface Table {
  readonly header: string[];
  readonly rows: (string | number)[][];
  /** The columns of text that line up like numbers. */
  readonly alignRight?: string[];
}

const REASONS: Partial<Record<PolicyRefusalReason, string>> = {
  limited: 'over a limit',
  banned: 'while banned',
  denied: 'on the deny list',
  'too-costly': 'costing more than a limit',
  unavailable: 'with the store full',
  'missing-key': 'without a key',
  'ambiguous-key': 'with an ambiguous key',
  'ambiguous-path': 'with an ambiguous path',
};

export function number(value: number): string {
  return value.toLocaleString('en-US');
}

export function counted(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Never rounds some to none, or most to all. */
export function percent(part: number, whole: number): string {
  const share = whole > 0 ? (100 * part) / whole : 0;
  if (share > 0 && share < 0.05) return '<0.1%';
  return share >= 99.95 && share < 100 ? '>99.9%' : `${share.toFixed(1)}%`;
}

function timeText(iso: string): string {
  return iso.slice(0, 19).replace('T', ' ');
}

export function period({ from, to }: Report): string | undefined {
  const [start, end] = [from, to].map((time) => (time ? timeText(time) : undefined));
  return start && `${start} to ${end} UTC`;
}

/** Such as "12 over a limit, 3 while banned". */
export function reasons({ refusedByReason }: Report): string {
  return Object.entries(refusedByReason)
    .sort(([, a], [, b]) => b - a)
    .map(([reason, count]) => `${number(count)} ${REASONS[reason as PolicyRefusalReason]}`)
    .join(', ');
}

export function replayed({ rules }: Report): ReplayedRule[] {
  return rules.filter((rule) => rule.replayable);
}

export function ruleTitle({ name, shadow }: ReplayedRule): string {
  return shadow ? `${name} (shadow)` : name;
}

/** A limit as it is, or as it would be with another count or, for a token bucket, another burst. */
export function limitText({ count, window, burst }: LimitReport, size?: number): string {
  if (burst === undefined) return `${Math.max(1, size ?? count)}/${window}`;
  return size === undefined ? `${count}/${window}, burst ${burst}` : `burst ${Math.max(1, size)}`;
}

export function limitTitle(limit: LimitReport): string {
  return limit.name === SOLE_LIMIT ? limitText(limit) : `${limit.name}: ${limitText(limit)}`;
}

export function rulesTable(report: Report): Table {
  return {
    header: ['Rule', 'Key', 'Requests', 'Refused', 'Share', 'Clients', 'Clients refused', 'Bans'],
    alignRight: ['Share'],
    rows: replayed(report).map((rule) => {
      const { key, requests, refused, clients, clientsRefused, bans } = rule;
      return [ruleTitle(rule), key, requests, refused, percent(refused, requests), clients, clientsRefused, bans];
    }),
  };
}

export function peaksTable(rules: readonly ReplayedRule[]): Table {
  return {
    header: ['Rule', 'Limit', 'Median', '90%', 'Highest', 'Spares 99%', 'Spares 99.9%'],
    alignRight: ['Spares 99%', 'Spares 99.9%'],
    rows: rules.flatMap((rule) =>
      rule.limits.map((limit) => {
        const { median, p90, p99, p999, max } = limit.peak;
        return [rule.name, limitTitle(limit), median, p90, max, limitText(limit, p99), limitText(limit, p999)];
      }),
    ),
  };
}

export function hardestHitTable({ limits, hardestHit }: ReplayedRule): Table {
  const peaks = limits.map(({ name }) => (name === SOLE_LIMIT ? 'Peak' : `Peak (${name})`));
  return {
    header: ['Client', 'Requests', 'Refused', 'Bans', ...peaks],
    rows: hardestHit.map(({ key, requests, refused, bans, peaks }) => [key, requests, refused, bans, ...peaks]),
  };
}

const SHOWN_BANS = 20;

export function bansTitle({ bans }: ReplayedRule): string {
  return bans > SHOWN_BANS ? `The first ${SHOWN_BANS} of ${counted(bans, 'ban')}` : 'Bans';
}

export function bansTable({ firstBans }: ReplayedRule): Table {
  return {
    header: ['Client', 'At (UTC)', 'For', 'After'],
    rows: firstBans
      .slice(0, SHOWN_BANS)
      .map(({ key, at, forMs, reason }) => [key, timeText(at), formatDuration(forMs), reason]),
  };
}

function ruleCaveats(rule: Report['rules'][number]): (string | false)[] {
  if (!rule.replayable) return [`Rule ${rule.name} is not replayable, and was left out. ${rule.reason}`];
  const { name, linesLacking, invalidKey, estimated } = rule;
  return [
    linesLacking > 0 && `Rule ${name} was left out for ${counted(linesLacking, 'line')} without what it needs.`,
    invalidKey > 0 && `Rule ${name} refused ${counted(invalidKey, 'request')} for a missing or ambiguous key.`,
    estimated && `Rule ${name} met too many clients to keep: the figures about its clients are estimates.`,
  ];
}

/** What a reader has to know to trust the figures, each with the lines that it names. */
export function caveats(report: Report): { text: string; details: string[] }[] {
  const { unreadable, firstUnreadable, ambiguous, late, fromProxies } = report;
  const others = [
    ambiguous > 0 &&
      `The log does not show which of two leading addresses is the peer, so the second was taken for it in ` +
        `${counted(ambiguous, 'line')}. Pass --log-format to be sure.`,
    late > 0 && `Too far out of order, and replayed late: ${counted(late, 'line')}. Raise --reorder to place them.`,
    fromProxies > 0 &&
      `The log names a trusted proxy, not the client behind it, for ${counted(fromProxies, 'request')}. ` +
        `They count as the proxy's own.`,
    ...report.rules.flatMap(ruleCaveats),
  ].flatMap((text) => (text ? [{ text, details: [] }] : []));
  if (unreadable === 0) return others;
  const text = `${counted(unreadable, 'line')} could not be read${unreadable > firstUnreadable.length ? '. The first' : ''}:`;
  return [...others, { text, details: firstUnreadable.map(({ log, line, reason }) => `${log}:${line}: ${reason}`) }];
}
