// What the command line and the dashboard say of imports and feeds.
import type { Feed, ImportBatch, ImportReport } from './api.ts';
import { count, plural, share, span } from './wording.ts';

/** A file that names more of the internet than this gets a remark. */
const REMARKABLE_SHARE = 0.01;

/** Names the entries that are taken for keys, so that a heading or a slip in the file does not pass unseen. */
function contents({ addresses, keys, firstKeys }: ImportReport): string {
  const named = `${firstKeys.join(', ')}${keys > firstKeys.length ? ', …' : ''}`;
  const ranges = plural(addresses, 'address or range', 'addresses or ranges');
  return keys > 0 ? `${ranges} and ${plural(keys, 'key')} (${named})` : ranges;
}

export function importSummary(report: ImportReport): string {
  return `Imported ${contents(report)}.`;
}

export function previewSummary(report: ImportReport): string {
  return `Would import ${contents(report)}. Nothing has been changed.`;
}

/** Why an import needs force, and what else that would let through. */
export function widthProblem(part: number, needForce: number): string {
  const own = needForce > 0 ? ', and private networks or trusted proxies' : '';
  return `The file names ${share(part, 1)} of the internet${own}.`;
}

/** What deserves a second look before the import. `howToForce` starts the sentence that tells how to insist. */
export function previewWarnings(report: ImportReport, howToForce: string): string[] {
  const { addresses, keys, keyLines } = report;
  const lines = `${keyLines.join(', ')}${keys > keyLines.length ? ' and more' : ''}`;
  const strays =
    keys === 1
      ? `Line ${lines} is not an address, and is taken for a key.`
      : `Lines ${lines} are not addresses, and are taken for keys.`;
  return [
    ...(addresses > 0 && keys > 0 ? [strays] : []),
    ...(report.share > REMARKABLE_SHARE ? [widthProblem(report.share, report.needForce)] : []),
    ...(report.isTooWide ? [`That is too much, so the import would be refused. ${howToForce} if you mean it.`] : []),
  ];
}

/** Lines on the entries that were listed already. `howToReplace` starts the sentence that tells how to insist. */
export function overlapSummary({ changed, kept }: ImportReport, howToReplace: string): string[] {
  return [
    ...(changed > 0 ? [`Listed already, and given the new term: ${count(changed)}.`] : []),
    ...(kept > 0
      ? [`Listed already for at least as long, and kept: ${count(kept)}. ${howToReplace} to replace them.`]
      : []),
  ];
}

/** Lines that name what an import skipped. `howToForce` starts the sentence that tells how to insist. */
export function skippedSummary({ skipped, needForce, firstSkipped }: ImportReport, howToForce: string): string[] {
  if (skipped === 0) return [];
  const more = skipped > firstSkipped.length ? [`and ${count(skipped - firstSkipped.length)} more`] : [];
  return [
    `Skipped ${count(skipped)}:`,
    ...[...firstSkipped, ...more].map((line) => `  ${line}`),
    ...(needForce > 0 ? [`${howToForce} to ban private networks and trusted proxies too.`] : []),
  ];
}

/** "At least", as the slice that was under way may have been stored too. */
export function stoppedMessage({ id, done, total, problem }: Omit<ImportBatch, 'entries'>): string {
  const progress = `import ${id} stopped after at least ${count(done)} of ${count(total)} entries`;
  return `${progress}: ${problem?.replace(/\.$/, '')}. What was done stays so. Try again, or remove the import.`;
}

/** `unnamed` stands for a batch that never had a name. */
export function batchName({ name, isRecordLost }: ImportBatch, unnamed: string): string {
  return name ?? (isRecordLost ? '(name lost)' : unnamed);
}

export function batchStatus({ status, done, total, problem, isRecordLost }: ImportBatch): string {
  if (status === 'imported' && isRecordLost) return 'in force; the store has lost its record';
  if (status === 'imported' || status === 'removed') return status;
  const progress = `${count(done)} of ${count(total)}`;
  if (status === 'stopped') return `stopped at ${progress}: ${problem}`;
  return `${status}: ${progress}${problem ? `; waiting, as ${problem}` : ''}`;
}

export function removalSummary({ id, total }: ImportBatch): string {
  return `Removed import ${id}, which had ${plural(total, 'entry', 'entries')}.`;
}

export function feedAge({ refreshedAt, entries }: Feed, now: number): string {
  if (refreshedAt !== undefined) return `${span(now - refreshedAt)} ago`;
  return entries > 0 ? 'at an unknown time' : 'never';
}

/** Undefined while all is well. */
export function feedNote({ status, problem, entries, hasConflict }: Feed): string | undefined {
  if (status === 'unused') return 'No running instance has this feed, so it will be removed.';
  if (status === 'unknown')
    return 'The store has lost its record of this feed. Its entries are in force, and an instance that has it will refresh it within a minute.';
  const notes = [
    status === 'failing' &&
      `Not refreshed: ${problem}. ${entries > 0 ? 'The last good copy stays in force.' : 'It has no entries.'}`,
    hasConflict && 'Instances give this name to different URLs, files or lists. The one that came last is in force.',
  ];
  return notes.filter(Boolean).join(' ') || undefined;
}
