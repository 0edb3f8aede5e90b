// Tells from the top of a text file whether it is a table, and where its titles and its heading are.
import { type Delimiter, findRow, followsWords, type Row, rowText, splitCells } from './cells.ts';
import { type FieldName, readFieldName } from './field-names.ts';
import { hasContent, isBlank } from './lines.ts';
import { COMMENT_START, type PlainLine, readPlainLine } from './plain-line.ts';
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

interface TopLine {
  readonly index: number;
  readonly last: number;
  readonly text: string;
  readonly plain: PlainLine | undefined;
}

/** The first address must be among this many lines with content, or else none of them is a title. */
const MAX_TOP_LINES = 50;
const DELIMITERS: Delimiter[] = ['\t', ',', ';', '|', ' '];
const NO_TABLE: Layout = { titles: [], bodyAt: 0 };

function topLine(lines: readonly string[], index: number): TopLine {
  const plain = readPlainLine(lines[index].trim());
  return { index, plain, ...(plain ? { text: lines[index], last: index } : rowText(lines, index)) };
}

/** The cells of `text` as the names of `row`'s columns. There are none if it holds an address. */
function namesOver(row: Row, text: string): FieldName[] {
  // Names may have spaces in them, so a heading that does not split like its rows is one name.
  const split = splitCells(text, row.delimiter) ?? [];
  const cells = row.delimiter === ' ' && split.length !== row.cells.length ? [split.join(' ')] : split;
  return cells.some(holdsAddress) ? [] : cells.map(readFieldName);
}

function namesAnAddress({ cells }: Row, names: readonly FieldName[]): boolean {
  return names.some(({ addressRank }, column) => addressRank > 0 && holdsAddress(cells[column] ?? ''));
}

/** A line that could be a key, perhaps with a comment after `;`, needs clearer signs than any other. */
function isHeadingOf(row: Row, names: readonly FieldName[], { text, plain }: TopLine, isFirst: boolean): boolean {
  const name = names.at(row.addressAt);
  if (!name || !plain?.isKey || row.addressAt > 0) return namesAnAddress(row, names);
  if (name.isHeading) return isFirst || name.promisesAddress;
  const fitsRow = row.delimiter === ';' && names.length === row.cells.length && !/\s;/.test(text);
  return isFirst && fitsRow && names.slice(1).some(({ role }) => role !== undefined);
}

/** A table whose heading is among the lines above its first address. */
function underHeading(top: readonly TopLine[], row: Row): Layout | undefined {
  for (const line of top.toReversed()) {
    const { index, last, text } = line;
    const names = namesOver(row, text);
    if (!isHeadingOf(row, names, line, line === top[0])) continue;
    const titles = top.map((each) => each.index).filter((above) => above < index);
    return { titles, heading: { delimiter: row.delimiter, names, text }, bodyAt: last + 1 };
  }
  return undefined;
}

/** A table that starts with `row`. The nearest comment above it may name its columns. */
function withoutHeading(lines: readonly string[], top: readonly TopLine[], rowAt: number, row: Row): Layout {
  // A first row whose address is malformed must not pass for a title.
  if (top.some(({ text }) => /^\s*"?\d+\.\d+\.\d{1,3}\b/.test(text) || holdsAddress(text.trim()))) return NO_TABLE;
  const above = lines.slice(0, rowAt).map((line) => line.replace(COMMENT_START, ''));
  const { delimiter, cells } = row;
  const names = namesOver(row, above.findLast((line) => !isBlank(line)) ?? '');
  const fitsRow = delimiter !== ' ' && names.length === cells.length && namesAnAddress(row, names);
  const heading = fitsRow ? { delimiter, names, text: undefined } : undefined;
  return { titles: top.map(({ index }) => index), heading, bodyAt: rowAt };
}

/** With no address to go by, only an unmistakable heading makes a table. */
function withoutRows({ text, last, plain }: TopLine): Layout {
  const delimiter = DELIMITERS.find((each) => each !== ' ' && text.includes(each)) ?? ',';
  const cells = splitCells(text, delimiter) ?? [];
  const names = cells.map(readFieldName);
  const isHeading = plain?.isKey
    ? names.slice(0, 1).some((name) => name.isHeading && name.promisesAddress)
    : names.some((name) => (name.isHeading && name.promisesAddress) || name.role === 'scope' || name.role === 'mask');
  if (!isHeading || cells.some(holdsAddress)) return NO_TABLE;
  return { titles: [], heading: { delimiter, names, text }, bodyAt: last + 1 };
}

export function findLayout(lines: readonly string[]): Layout {
  const top: TopLine[] = [];
  for (let index = 0; index < lines.length && top.length < MAX_TOP_LINES; index++) {
    if (!hasContent(lines[index])) continue;
    const line = topLine(lines, index);
    const { text, plain } = line;
    // Under a heading, a key of several parts may be a row. Its comment never is.
    const row = plain?.isKey ? findRow(plain.entry, ['|']) : findRow(text, DELIMITERS);
    const headed = row && underHeading(top, row);
    if (headed) return headed;
    if (plain && (row || plain.span)) return NO_TABLE;
    if (row && !followsWords(row)) return withoutHeading(lines, top, index, row);
    top.push(line);
    index = line.last;
  }
  return top.length > 0 ? withoutRows(top[0]) : NO_TABLE;
}
