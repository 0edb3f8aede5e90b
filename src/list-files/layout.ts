// Tells from the top of a text file whether it is a table, and where its titles and its heading are.
import { type Delimiter, findRow, type Row, splitCells } from './cells.ts';
import { type FieldName, readFieldName } from './field-names.ts';
import { hasContent, isBlank } from './lines.ts';
import { COMMENT_START, readPlainLine } from './plain-line.ts';
import { holdsAddress } from './record.ts';

export interface Heading {
  readonly delimiter: Delimiter;
  readonly names: readonly FieldName[];
  /** Undefined if it stands in a comment, which may as well be prose. */
  readonly text: string | undefined;
}

export interface Layout {
  /** The indexes of the lines above the table, other than its heading, that are no comments. */
  readonly titles: readonly number[];
  readonly heading?: Heading;
  /** The index of the first line after the titles and the heading. */
  readonly bodyAt: number;
}

/** The first address must be among this many lines with content, or else they are all read as entries. */
const MAX_TOP_LINES = 50;
const DELIMITERS: Delimiter[] = ['\t', ',', ';', '|', ' '];
const NO_TABLE: Layout = { titles: [], bodyAt: 0 };

/** The line's names, if it names the column in which `row` has its address. */
function namesOver(row: Row, line: string): FieldName[] | undefined {
  // Names may have spaces in them, so a heading that does not split like its rows is one name.
  const split = splitCells(line, row.delimiter) ?? [];
  const cells = row.delimiter === ' ' && split.length !== row.cells.length ? [split.join(' ')] : split;
  if (cells.some(holdsAddress)) return undefined;
  const names = cells.map(readFieldName);
  const name = names.at(row.addressAt);
  const couldBeKey = readPlainLine(line.trim())?.isKey && row.addressAt === 0;
  return (couldBeKey ? name?.isHeading : name?.addressRank) ? names : undefined;
}

/** A table that has no rows yet. */
function headingOnly(lines: readonly string[], index: number | undefined): Layout {
  if (index === undefined) return NO_TABLE;
  const delimiter = DELIMITERS.find((each) => each !== ' ' && lines[index].includes(each)) ?? ',';
  const cells = splitCells(lines[index], delimiter) ?? [];
  const names = cells.map(readFieldName);
  const isHeading = names.some(
    ({ isHeading, promisesAddress, role }) => (isHeading && promisesAddress) || role === 'scope',
  );
  const isKey = readPlainLine(lines[index].trim())?.isKey && !(names[0].isHeading && names[0].promisesAddress);
  if (!isHeading || isKey || cells.some(holdsAddress)) return NO_TABLE;
  return { titles: [], heading: { delimiter, names, text: lines[index] }, bodyAt: index + 1 };
}

function commentedHeading(lines: readonly string[], rowAt: number, row: Row): Heading | undefined {
  const comment = lines.slice(0, rowAt).findLast((line) => !isBlank(line.replace(COMMENT_START, '')));
  const names = comment && row.delimiter !== ' ' ? namesOver(row, comment.replace(COMMENT_START, '')) : undefined;
  return names && names.length === row.cells.length ? { delimiter: row.delimiter, names, text: undefined } : undefined;
}

export function findLayout(lines: readonly string[]): Layout {
  const top: number[] = [];
  for (let index = 0; index < lines.length && top.length < MAX_TOP_LINES; index++) {
    if (!hasContent(lines[index])) continue;
    const plain = readPlainLine(lines[index].trim());
    const row = plain?.isKey && !plain.entry.includes('|') ? undefined : findRow(lines[index], DELIMITERS);
    // Words before an address may be a title, such as `Attacks on 192.0.2.1`, but not the first row of a table.
    const isProse = row?.delimiter === ' ' && row.addressAt > 0 && /^\s*\p{L}/u.test(lines[index]);
    if (!row && plain?.span) return NO_TABLE;
    if (!row) {
      top.push(index);
      continue;
    }
    const headingAt = top.findLast((above) => namesOver(row, lines[above]));
    if (headingAt !== undefined) {
      const heading = { delimiter: row.delimiter, names: namesOver(row, lines[headingAt])!, text: lines[headingAt] };
      return { titles: top.filter((above) => above < headingAt), heading, bodyAt: headingAt + 1 };
    }
    if (plain) return NO_TABLE;
    if (isProse) {
      top.push(index);
      continue;
    }
    const isTitle = (above: number): boolean =>
      !/^\s*"?\d+\.\d+\.\d{1,3}\b/.test(lines[above]) && !holdsAddress(lines[above].trim());
    if (!top.every(isTitle)) return NO_TABLE;
    return { titles: top, heading: commentedHeading(lines, index, row), bodyAt: index };
  }
  return headingOnly(lines, top.at(0));
}
