// What the commands on whole lists do.
import { createReadStream } from 'node:fs';
import { basename } from 'node:path';
import { addAbortSignal } from 'node:stream';
import {
  type AdminApi,
  type ImportBatch,
  type ImportInput,
  type ImportReport,
  MAX_IMPORT_BYTES,
} from '../../admin/api.ts';
import { followBatch, ImportError } from '../../admin/import-progress.ts';
import * as wording from '../../admin/import-wording.ts';
import { plural, span } from '../../admin/wording.ts';
import { printable } from '../../common/printable.ts';
import { CliError } from '../conventions.ts';
import { table } from '../terminal.ts';
import { interruptibly } from './list-interruption.ts';
import { hasCode } from './mistakes.ts';
import type { Output } from './views.ts';

export interface ListOptions extends Pick<ImportInput, 'rule' | 'reason' | 'force' | 'replace' | 'dryRun'> {
  for?: string;
  allowlist?: boolean;
  remove?: boolean;
}

const CLEAR_LINE = '\r\x1b[K';

async function readText(file: string, interrupted: AbortSignal): Promise<string> {
  const stream = addAbortSignal(interrupted, file === '-' ? process.stdin : createReadStream(file));
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > MAX_IMPORT_BYTES)
        throw new CliError(`a list may have at most ${MAX_IMPORT_BYTES >> 20} MB`);
      chunks.push(chunk);
    }
    interrupted.throwIfAborted();
  } catch (error) {
    throw interrupted.aborted ? new CliError('stopped. Nothing was imported.') : error;
  }
  return Buffer.concat(chunks).toString();
}

/** Shows the progress on one line of a terminal, and has the work stop if the command is interrupted. */
async function follow(api: AdminApi, id: string, interrupted: AbortSignal): Promise<ImportBatch> {
  const { stderr } = process;
  function show(text: string): void {
    if (stderr.isTTY) stderr.write(CLEAR_LINE + text.slice(0, stderr.columns - 1));
  }
  function stop(): void {
    api.stopImport({ id }).catch(({ message }: Error) => {
      console.error(`weirgate: import ${id} could not be stopped: ${printable(message)}`);
    });
  }
  if (interrupted.aborted) stop();
  else interrupted.addEventListener('abort', stop);
  try {
    return await followBatch(api, id, (batch) => show(printable(wording.batchStatus(batch))));
  } catch (error) {
    if (!(error instanceof ImportError) || !error.batch) throw error;
    const left = `${plural(error.batch.entries, 'entry', 'entries')} on the list`;
    throw new CliError(`${printable(error.message)}\nIt has ${left}. To remove it: weirgate imports ${id} --remove`);
  } finally {
    show('');
  }
}

async function runImport(
  api: AdminApi,
  file: string,
  options: ListOptions,
  interrupted: AbortSignal,
): Promise<ImportReport> {
  const { rule, reason, force, replace, dryRun } = options;
  const text = await readText(file, interrupted);
  const input: ImportInput = {
    text,
    name: file === '-' ? undefined : basename(file),
    list: options.allowlist ? 'allowlist' : 'bans',
    for: options.for,
    background: true,
    rule,
    reason,
    force,
    replace,
    dryRun,
  };
  const report = await api.import(input).catch((error: unknown) => {
    throw hasCode(error, 'WIDE_RANGE')
      ? new CliError(`${printable(error.message)} If you mean it, add --force.`)
      : error;
  });
  if (report.batch !== undefined) await follow(api, report.batch, interrupted);
  return report;
}

async function importFile(api: AdminApi, [file]: string[], options: ListOptions): Promise<Output> {
  const { dryRun } = options;
  const run = (interrupted: AbortSignal): Promise<ImportReport> => runImport(api, file, options, interrupted);
  // A dry run has nothing to end in order.
  const report = await (dryRun ? run(new AbortController().signal) : interruptibly(run));
  const overlap = wording.overlapSummary(report, 'Add --replace');
  if (report.batch !== undefined) {
    // Scripts read the report, so these notes stay out of its way.
    const undo = process.stderr.isTTY ? [`To undo the import: weirgate imports ${report.batch} --remove`] : [];
    for (const note of [...overlap, ...undo]) console.error(`weirgate: ${note}`);
  }
  const summary = dryRun
    ? [wording.previewSummary(report), ...wording.previewWarnings(report, 'Add --force'), ...overlap]
    : [wording.importSummary(report)];
  return [report, () => [...summary, ...wording.skippedSummary(report, 'Add --force')].map(printable).join('\n')];
}

async function imports(api: AdminApi, [id]: string[], { remove }: ListOptions): Promise<Output> {
  if (remove) {
    if (id === undefined) throw new CliError('--remove needs the id of an import. `weirgate imports` lists them.');
    const removed = await interruptibly(async (interrupted) => {
      await api.removeImport({ id, background: true });
      return follow(api, id, interrupted);
    });
    return [removed, () => wording.removalSummary(removed)];
  }
  const result = await api.imports({ id });
  const rows = result.imports.map((batch) => {
    const age = `${span(result.now - batch.startedAt)} ago`;
    return [batch.id, wording.batchName(batch, '-'), batch.list, age, batch.entries, wording.batchStatus(batch)];
  });
  const header = ['ID', 'FILE', 'LIST', 'STARTED', 'ENTRIES', 'STATUS'];
  return [result, () => (rows.length > 0 ? table(header, rows) : 'Nothing has been imported.')];
}

async function feeds(api: AdminApi): Promise<Output> {
  const result = await api.feeds();
  if (result.feeds.some(({ status }) => status === 'failing')) process.exitCode = 1;
  const rows = result.feeds.map((feed) => {
    const { name, list, source, entries, skipped, status } = feed;
    return [
      name,
      list,
      source || 'unknown',
      entries,
      source ? skipped : 'unknown',
      wording.feedAge(feed, result.now),
      status,
    ];
  });
  const notes = result.feeds.flatMap((feed) => {
    const note = wording.feedNote(feed);
    return note ? [printable(`${feed.name}: ${note}`)] : [];
  });
  const header = ['FEED', 'LIST', 'SOURCE', 'ENTRIES', 'SKIPPED', 'REFRESHED', 'STATUS'];
  return [result, () => (rows.length > 0 ? [table(header, rows), ...notes].join('\n') : 'No instance has a feed.')];
}

export const LIST_ACTIONS = { import: importFile, imports, feeds };
