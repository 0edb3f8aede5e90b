import { MAX_LINES, tooMany } from './findings.ts';
import { COMMENT_START } from './plain-line.ts';

const MAX_LINE_LENGTH = 65_536;

/** The text's lines. Spaces around them stay, as a leading tab is an empty cell. */
export function splitLines(text: string): string[] {
  // Text copied from a web page carries invisible characters, which would turn an address into a key.
  const lines = text.replace(/\p{Cf}/gu, '').split(/\r\n|[\r\n]/, MAX_LINES + 2);
  if (lines.length > MAX_LINES + 1) throw tooMany(MAX_LINES, 'lines');
  const long = lines.findIndex((line) => line.length > MAX_LINE_LENGTH);
  if (long >= 0) throw tooMany(MAX_LINE_LENGTH, `characters on a line; line ${long + 1} has more`);
  return lines;
}

/** Also a spreadsheet's empty row, and the rule under a table's heading. */
export function isBlank(line: string): boolean {
  return /^[\s,;]*$/.test(line) || /^[\s,;"]{2,}$|^[\s|+=-]{3,}$/.test(line);
}

export function hasContent(line: string): boolean {
  return !isBlank(line) && !COMMENT_START.test(line.trimStart());
}
