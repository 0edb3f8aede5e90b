// Splits a row of a table into its cells.
import { joinRange, parseSpan, SCOPE_PREFIX } from './notation.ts';

/** A space stands for any run of white space. */
export type Delimiter = '\t' | ',' | ';' | '|' | ' ';

export interface Row {
  readonly delimiter: Delimiter;
  readonly cells: string[];
  /** The first cell with an address. */
  readonly addressAt: number;
}

/** A cell in quotes may hold delimiters, line breaks and doubled quotes. Gives undefined if its quote is not closed. */
function splitDelimited(text: string, delimiter: Delimiter): string[] | undefined {
  const cells: string[] = [];
  let open: string | undefined;
  let quotes = 0;
  for (const piece of text.split(delimiter)) {
    if (open === undefined && !piece.trimStart().startsWith('"')) {
      cells.push(piece.trim().replace(/^'(.*)'$/, '$1'));
      continue;
    }
    open = open === undefined ? piece : open + delimiter + piece;
    if ((quotes += countQuotes(piece)) % 2 === 1) continue;
    cells.push(open.trim().replace(/^"|"$/g, '').replaceAll('""', '"').trim());
    open = undefined;
  }
  return open === undefined ? cells : undefined;
}

function countQuotes(text: string): number {
  return text.includes('"') ? text.split('"').length - 1 : 0;
}

/** The row that starts at `index`, and the index of its last line: a cell in quotes may have line breaks. */
export function rowText(lines: readonly string[], index: number): { text: string; last: number } {
  const isOpen = countQuotes(lines[index]) % 2 === 1 && /(?:^|[\t,;]) ?"/.test(lines[index]);
  for (let last = index + 1; isOpen && last < lines.length; last++) {
    if (countQuotes(lines[last]) % 2 === 1) return { text: lines.slice(index, last + 1).join(' '), last };
  }
  return { text: lines[index], last: index };
}

/** Undefined if the row ends inside a quoted cell. Cells that are separated by spaces end at a comment. */
export function splitCells(text: string, delimiter: Delimiter): string[] | undefined {
  if (delimiter !== ' ') return splitDelimited(text, delimiter);
  const [beforeComment] = joinRange(text.trim()).split(/\s(?:[#;]|\/\/)/, 1);
  return beforeComment.match(/[^\s"']+/g)?.map((word) => word.replace(/[,;]$/, '')) ?? [];
}

/** Splits at the first of `delimiters` that leaves an address in a cell of its own. */
export function findRow(text: string, delimiters: readonly Delimiter[]): Row | undefined {
  for (const delimiter of delimiters) {
    if (delimiter !== ' ' && !text.includes(delimiter)) continue;
    const cells = splitCells(text, delimiter);
    if (!cells) return undefined;
    const addressAt = cells.findIndex((cell) => parseSpan(cell.replace(SCOPE_PREFIX, '')));
    if (addressAt >= 0) return { delimiter, cells, addressAt };
  }
  return undefined;
}

/**
 * Whether the row is rather a sentence, such as `permit 192.0.2.1` or `Attacks on 192.0.2.1`, which may say anything
 * about its address. A count or a date before the address is no word.
 */
export function followsWords({ delimiter, cells, addressAt }: Row): boolean {
  return delimiter === ' ' && cells.slice(0, addressAt).some((cell) => /^\p{L}/u.test(cell));
}
