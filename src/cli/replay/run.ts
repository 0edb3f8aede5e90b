import { accessSync, constants, existsSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { inField } from '../../common/errors.ts';
import { printable } from '../../common/printable.ts';
import type { PolicyOptions } from '../../http/options.ts';
import { parseDuration } from '../../options/duration.ts';
import { parseLogFormat } from '../../replay/log/layouts/log-format.ts';
import { logReaderOf } from '../../replay/log/reading.ts';
import { logAt } from '../../replay/log/source.ts';
import { renderPage } from '../../replay/page/page.ts';
import type { Report } from '../../replay/report.ts';
import { replayInThread } from '../../replay/thread.ts';
import { loadConfig } from '../../server/config/load.ts';
import { CliError } from '../conventions.ts';
import { printableJson } from '../terminal.ts';
import { ProgressLine } from './progress.ts';
import { renderText } from './text.ts';

export interface ReplayFlags {
  config: string;
  json?: boolean;
  html?: string;
  reorder?: string;
  logFormat?: string;
}

/** Before the run, so that a long one is not wasted. */
function checkPagePath(path: string): void {
  // `--html *.log` would otherwise replace the first log.
  if (existsSync(path) && !/\.html?$/i.test(path)) {
    throw new CliError(`--html would replace ${printable(path)}. Name a page, such as --html report.html.`);
  }
  try {
    accessSync(dirname(path), constants.W_OK);
  } catch {
    throw new CliError(`Cannot write ${printable(path)}: its folder is missing or not writable.`);
  }
}

function readPaths(paths: string[]): string[] {
  if (paths.length === 0 && process.stdin.isTTY) throw new CliError('Name one or more logs, or pipe one in.');
  if (paths.indexOf('-') !== paths.lastIndexOf('-')) throw new CliError('Standard input (-) can be read only once.');
  return paths.length > 0 ? paths : ['-'];
}

/** Invisible characters mislead on a page as they do in a terminal. */
function spelledOut(report: Report): Report {
  const spell = (_: string, value: unknown): unknown => (typeof value === 'string' ? printable(value) : value);
  return JSON.parse(JSON.stringify(report), spell) as Report;
}

export async function run(named: string[], flags: ReplayFlags): Promise<void> {
  const { config, json, html, reorder, logFormat } = flags;
  const paths = readPaths(named);
  const reorderMs = reorder === undefined ? undefined : inField('--reorder', () => parseDuration(reorder, 0));
  const layout = logFormat === undefined ? undefined : inField('--log-format', () => parseLogFormat(logFormat));
  if (html !== undefined) checkPagePath(html);
  const { policy } = loadConfig(config, ['policy']);
  if (!policy) throw new CliError(`${config} has no rules. Add some, such as rules: [{ name: api, limit: 100/1m }].`);

  const progress = process.stderr.isTTY ? new ProgressLine(paths, process.stderr) : undefined;
  const reading = logReaderOf(paths.map(logAt), layout);
  const report = await replayInThread(reading, policy as PolicyOptions<unknown>, { reorderMs }, (state) =>
    progress?.show(state),
  ).finally(() => progress?.clear());

  if (html !== undefined) writeFileSync(html, renderPage(spelledOut(report)));
  console.log(json ? printableJson(report) : renderText(report));
  if (html !== undefined) console.error(`Wrote ${printable(html)}.`);
  if (report.requests === 0 && report.unreadable > 0) {
    const fix = layout
      ? 'Check that --log-format is the log_format that wrote the log, from its first field to its last.'
      : `Logs must be UTF-8, plain or gzip. For a layout that replay does not know, pass --log-format '$remote_addr …'.`;
    throw new CliError(`No line could be read. ${fix}`);
  }
}
