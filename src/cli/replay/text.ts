import { printable } from '../../common/printable.ts';
import type { Report } from '../../replay/report.ts';
import {
  bansTable,
  bansTitle,
  caveats,
  counted,
  hardestHitTable,
  number,
  peaksTable,
  percent,
  period,
  reasons,
  replayed,
  rulesTable,
  ruleTitle,
  type Table,
} from '../../replay/wording.ts';
import { clip, table } from '../terminal.ts';

const WIDEST_CELL = 48;

function titled(title: string, { header, rows, alignRight }: Table): string[] {
  const clipped = rows.map((row) =>
    row.map((cell) => (typeof cell === 'string' ? clip(printable(cell), WIDEST_CELL) : cell)),
  );
  return rows.length > 0 ? [`${printable(title)}\n${table(header, clipped, alignRight).replace(/^/gm, '  ')}`] : [];
}

function totals(report: Report): string {
  const { requests, allowed, refused, bans } = report;
  if (requests === 0) return 'No requests.';
  const why = refused > 0 ? `: ${reasons(report)}` : '';
  return [
    `${counted(requests, 'request')}, ${period(report)}`,
    `  ${number(allowed)} allowed (${percent(allowed, requests)})`,
    `  ${number(refused)} refused (${percent(refused, requests)})${why}`,
    ...(bans > 0 ? [`  ${counted(bans, 'ban')}`] : []),
  ].join('\n');
}

/** The report for a terminal. The notes come last, where they stay on the screen. */
export function renderText(report: Report): string {
  const rules = replayed(report);
  const notes = caveats(report).flatMap(({ text, details }) => [text, ...details.map((detail) => `  ${detail}`)]);
  return [
    totals(report),
    ...(report.requests > 0 ? titled('Rules', rulesTable(report)) : []),
    ...titled(`Each client's peak use, refused requests included`, peaksTable(rules.filter(({ clients }) => clients))),
    ...rules.flatMap((rule) => titled(`Hit hardest by ${ruleTitle(rule)}`, hardestHitTable(rule))),
    ...rules.flatMap((rule) => titled(`${bansTitle(rule)} by ${rule.name}`, bansTable(rule))),
    ...(notes.length > 0 ? [['Notes', ...notes.map(printable)].join('\n  ')] : []),
  ].join('\n\n');
}
