import { hash } from 'node:crypto';
import type { ReplayedRule, Report } from '../report.ts';
import {
  bansTable,
  bansTitle,
  caveats,
  counted,
  hardestHitTable,
  limitTitle,
  number,
  peaksTable,
  percent,
  period,
  reasons,
  replayed,
  rulesTable,
  ruleTitle,
  type Table,
} from '../wording.ts';
import { type Content, Markup, markup } from './markup.ts';
import { peakPlot, trafficPlot } from './plots.ts';
import { STYLE } from './style.ts';

/** The page has no script and loads nothing, and the browser holds it to that. */
const SECURITY_POLICY = `default-src 'none'; style-src 'sha256-${hash('sha256', STYLE, 'base64')}'`;

const LONG_CELL = 40;
const NAMED_LOGS = 3;

function table({ header, rows, alignRight = [] }: Table): Markup {
  const isRight = header.map((title, column) => alignRight.includes(title) || typeof rows[0][column] === 'number');
  const head = header.map((title, column) => markup`<th class="${isRight[column] && 'right'}">${title}</th>`);
  const body = rows.map((row) => {
    const cells = row.map((cell, column) => {
      const text = typeof cell === 'number' ? number(cell) : cell;
      return markup`<td class="${isRight[column] ? 'right' : text.length > LONG_CELL && 'long'}">${text}</td>`;
    });
    return markup`<tr>${cells}</tr>`;
  });
  return markup`<div class="scroll" tabindex="0"><table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table></div>`;
}

function totals(report: Report): Markup {
  const { requests, allowed, refused, bans, timeline } = report;
  const figure = (label: string, count: number, isShare = false): Markup =>
    markup`<div><dt>${label}</dt><dd>${number(count)} ${isShare && markup`<small>${percent(count, requests)}</small>`}</dd></div>`;
  return markup`<section>
<dl>${figure('Requests', requests)}${figure('Allowed', allowed, true)}${figure('Refused', refused, true)}${figure('Bans', bans)}</dl>
${refused > 0 && markup`<p>Refused: ${reasons(report)}.</p>`}
${requests > 0 && trafficPlot(timeline)}
</section>`;
}

function notes(report: Report): Content {
  const items = caveats(report).map(({ text, details }) => {
    const lines = details.map((detail) => markup`<li>${detail}</li>`);
    return markup`<li>${text}${lines.length > 0 && markup`<ul>${lines}</ul>`}</li>`;
  });
  return items.length > 0 && markup`<section class="notes"><h2>Notes</h2><ul>${items}</ul></section>`;
}

function ruleSection(rule: ReplayedRule): Markup {
  const { key, limits, requests, refused, clients, clientsRefused, hardestHit, shadow, timeline } = rule;
  const peaks = peaksTable([rule]);
  const plots = limits.map((limit) => peakPlot(limit, limits.length > 1 ? ` (${limit.name})` : ''));
  return markup`<section>
<h2>${ruleTitle(rule)}</h2>
<p>${limits.map(limitTitle).join('; ')} by ${key}. ${shadow ? 'Would refuse' : 'Refused'} ${number(refused)} of
${counted(requests, 'request')}, from ${number(clientsRefused)} of ${counted(clients, 'client')}.</p>
<div class="plots ${limits.length % 2 === 0 && 'odd'}">${trafficPlot(timeline, shadow ? 'would be refused' : 'refused')}${clients > 0 && plots}</div>
${
  clients > 0 &&
  markup`<h3>Each client's peak use, refused requests included</h3>
${table({ ...peaks, header: peaks.header.slice(1), rows: peaks.rows.map((row) => row.slice(1)) })}`
}
${hardestHit.length > 0 && markup`<h3>Hit hardest</h3>${table(hardestHitTable(rule))}`}
${rule.bans > 0 && markup`<h3>${bansTitle(rule)}</h3>${table(bansTable(rule))}`}
</section>`;
}

/** One HTML page that needs nothing else. */
export function renderPage(report: Report): string {
  const rules = replayed(report);
  const names = report.logs.slice(0, NAMED_LOGS).map(({ name }) => name);
  const logs =
    names.join(', ') + (report.logs.length > NAMED_LOGS ? ` and ${report.logs.length - NAMED_LOGS} more` : '');
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${SECURITY_POLICY}">
<title>weirgate replay: ${logs}</title>
<style>${new Markup(STYLE)}</style>
</head>
<body><main>
<h1>What the policy would have done</h1>
<p>weirgate replay of ${logs}</p>
<p>${period(report)}</p>
${totals(report)}
${notes(report)}
${rules.length > 0 && markup`<section><h2>Rules</h2>${table(rulesTable(report))}</section>`}
${rules.filter(({ requests }) => requests > 0).map(ruleSection)}
</main></body>
</html>
`.source;
}
