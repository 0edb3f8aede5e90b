import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientTraffic, Outcome, RuleSummary, Statistics } from '../../admin/api.ts';
import { capacity, count, health, limitsOf, plural, requestsIn, share } from '../../admin/wording.ts';
import { printable } from '../../common/printable.ts';
import { type Cell, clip, table } from '../terminal.ts';

const BARS = '▁▂▃▄▅▆▇█';
const SPARK_WIDTH = 30;
const KEY_WIDTH = 40;
const REFRESH_MS = 1000;
const SUMMARY_LINES = 8;
const HEADING_LINES = 2;

const ENTER_SCREEN = '\x1b[?1049h\x1b[?25l';
const LEAVE_SCREEN = '\x1b[?25h\x1b[?1049l';
const HOME = '\x1b[H';
const CLEAR_LINE = '\x1b[K';
const CLEAR_BELOW = '\x1b[J';

function sparkline(counts: number[]): string {
  const step = counts.length / SPARK_WIDTH;
  const sums = Array.from({ length: SPARK_WIDTH }, (_, index) =>
    counts.slice(Math.floor(index * step), Math.floor((index + 1) * step)).reduce((sum, value) => sum + value, 0),
  );
  const peak = Math.max(...sums);
  return sums.map((sum) => (sum === 0 ? '·' : BARS[Math.ceil((BARS.length * sum) / peak) - 1])).join('');
}

function clientRow({ key, rule, requests, refused, shadow, listed }: ClientTraffic): Cell[] {
  return [
    clip(printable(key), KEY_WIDTH),
    rule,
    requests,
    refused,
    [shadow && 'shadow', listed].filter(Boolean).join(', '),
  ];
}

function ruleNotes({ mode, hasConflict, instances }: RuleSummary): string {
  const conflict = hasConflict && `definitions differ: this one on ${plural(instances, 'instance')}`;
  return [mode === 'shadow' && 'shadow', conflict].filter(Boolean).join(', ');
}

/** The dashboard's overview as text, in at most `height` lines if that leaves a row for each table. */
export function topView(statistics: Statistics, height: number): string {
  const { now, range, store, instances, rules, totals, perSecond, series } = statistics;
  const outcomes = Object.keys(totals) as Outcome[];
  const tables: [header: string[], rows: Cell[][]][] = [
    [
      ['RULE', 'LIMIT', 'ALLOWED', 'REFUSED', 'BANNED', 'WOULD REFUSE', ''],
      rules
        .toSorted((a, b) => requestsIn(b) - requestsIn(a))
        .map((rule) => [
          rule.name,
          clip(limitsOf(rule.limits), 24),
          // The counts are those of a name, and stand beside the first of its definitions.
          ...outcomes.map((name) => (rules.find((first) => first.name === rule.name) === rule ? rule[name] : '')),
          ruleNotes(rule),
        ]),
    ],
    [
      ['OVERLOAD', 'CAPACITY', 'RUNNING', 'WAITING', ''],
      instances
        .filter(({ status }) => status === 'up')
        .flatMap(({ host, pid, overload = [] }) =>
          overload.map((load) => [
            `${host}:${pid}`,
            capacity(load),
            load.running,
            load.waiting,
            load.isShadow ? 'shadow' : '',
          ]),
        ),
    ],
    [
      ['PRIORITY', 'SHED', 'WOULD SHED'],
      Object.entries(statistics.shed).flatMap(([priority, { shed, shadow }]) =>
        shed + shadow > 0 ? [[priority, shed, shadow]] : [],
      ),
    ],
    [['MOST REFUSED', 'RULE', 'REQUESTS', 'REFUSED', ''], statistics.mostRefused.map(clientRow)],
    [['SHADOW RULES', 'RULE', 'REQUESTS', 'WOULD REFUSE', ''], statistics.wouldRefuse.map(clientRow)],
    [['HEAVIEST', 'RULE', 'REQUESTS', 'REFUSED', ''], statistics.heaviest.map(clientRow)],
    [
      ['INSTANCE', 'REQUESTS/S', 'STORE MS', 'STATUS'],
      instances.map((one) => [`${one.host}:${one.pid}`, one.requestsPerSecond, one.latencyMs, health(one, now)]),
    ],
  ];
  const warnings = [
    ...(statistics.storeProblem ? [`DEGRADED: ${printable(statistics.storeProblem)}`] : []),
    ...(statistics.isTelemetryOff ? ['Telemetry is switched off here.'] : []),
  ];
  const linesWith = (most: number): number =>
    tables.reduce(
      (sum, [, rows]) => sum + (rows.length > 0 ? HEADING_LINES + Math.min(most, rows.length) : 0),
      SUMMARY_LINES + 2 * warnings.length,
    );
  let most = Math.max(...tables.map(([, rows]) => rows.length));
  while (most > 1 && linesWith(most) > height) most--;

  const running = plural(instances.filter(({ status }) => status === 'up').length, 'instance');
  const summary = table(
    ['', `LAST ${range}`, 'SHARE', 'NOW', ''],
    outcomes.map((name) => [
      name === 'shadow' ? 'would refuse' : name,
      totals[name],
      share(totals[name], requestsIn(totals)),
      `${count(perSecond[name])}/s`,
      sparkline(series[name]),
    ]),
    ['SHARE', 'NOW'],
  );
  return [
    `weirgate: ${running} on ${store === 'redis' ? 'Redis' : 'memory'}, ${new Date(now).toLocaleTimeString('en-GB')}`,
    ...warnings,
    summary,
    ...tables.filter(([, rows]) => rows.length > 0).map(([header, rows]) => table(header, rows.slice(0, most))),
  ].join('\n\n');
}

/** Redraws the view every second until q or Ctrl-C. Through an outage it keeps the last view and names the cause. */
export async function watch(first: Statistics, load: () => Promise<Statistics>): Promise<void> {
  const { stdin, stdout } = process;
  const quit = new AbortController();
  const stop = (): void => quit.abort();
  let [statistics, problem] = [first, ''];

  function draw(): void {
    const [columns, rows] = [stdout.columns || 80, stdout.rows || 24];
    const lines = topView(statistics, rows - 1)
      .split('\n')
      .slice(0, rows - 1);
    const fitted = [...lines, problem || 'q to quit'].map((line) => CLEAR_LINE + clip(line, columns - 1));
    stdout.write(HOME + fitted.join('\n') + CLEAR_BELOW);
  }

  process.once('SIGINT', stop).once('SIGTERM', stop);
  if (stdin.isTTY) stdin.setRawMode(true).on('data', (keys) => ['q', '\x03'].includes(keys.toString()) && stop());
  stdout.on('resize', draw).write(ENTER_SCREEN);
  try {
    for (draw(); await sleep(REFRESH_MS, true, { signal: quit.signal }).catch(() => false); draw()) {
      try {
        [statistics, problem] = [await load(), ''];
      } catch (error) {
        problem = `NOT LIVE: ${printable((error as Error).message)}`;
      }
    }
  } finally {
    stdout.off('resize', draw).write(LEAVE_SCREEN);
    if (stdin.isTTY) stdin.setRawMode(false).pause();
  }
}
