// Reads a list that is made of lines: single entries, the rows of a table, or directives.
import { show } from '../common/errors.ts';
import { countQuotes, type Delimiter, findRow, splitCells } from './cells.ts';
import { APACHE_SECTION, isDirective, readDirectives } from './directives.ts';
import { UNNAMED } from './field-names.ts';
import { type Findings, notAnAddress, unreadable } from './findings.ts';
import { findLayout, type Heading } from './layout.ts';
import { hasContent, isBlank, splitLines } from './lines.ts';
import { readPlainLine } from './plain-line.ts';
import { readRecord, unnamed } from './record.ts';

/** Without a heading `|` separates no columns, as it joins the parts of a key. */
const DELIMITERS: Delimiter[] = ['\t', ',', ';', ' '];
const MARKUP = /^<(?:[!?]|\/?[a-z][a-z\d]*(?:\s|\/?>|$))/i;
const NOT_UTF8 = /[^\P{Cc}\t]|\ufffd/u;

class TextReader {
  /** The lines that read as keys. They are keys only if the file turns out to be no table. */
  private readonly keyLines: number[] = [];
  private isTable = false;

  constructor(
    private readonly lines: readonly string[],
    private readonly findings: Findings,
  ) {}

  read(): void {
    const { lines, findings } = this;
    const { titles, heading, bodyAt } = findLayout(lines);
    const isDelimited = heading?.text !== undefined && heading.delimiter !== ' ';
    if (!isDelimited && lines.some(isDirective)) {
      return lines.forEach((line, index) => hasContent(line) && readDirectives(line, index + 1, findings));
    }
    for (const index of titles) findings.skip(index + 1, 'it was taken for a title');
    this.isTable = heading?.text !== undefined;
    const columns = heading && heading.names.length > 1 ? heading : undefined;
    // Under such a heading a leading semicolon is an empty cell, not a comment.
    const mayStartEmpty = columns?.delimiter === ';' && columns.names[0].addressRank === 0;
    for (let index = bodyAt; index < lines.length; index++) {
      const line = lines[index];
      const isRow = hasContent(line) || (mayStartEmpty && line.startsWith(';') && !isBlank(line));
      if (!isRow || line === heading?.text) continue;
      if (columns) index = this.readRow(index, columns);
      else this.readLine(index);
    }
    for (const index of this.isTable ? this.keyLines : []) this.lacksAddress(index);
  }

  /** Returns the index of the row's last line, as a quoted cell may have line breaks. */
  private readRow(index: number, { delimiter, names, text: heading }: Heading): number {
    const { lines, findings } = this;
    let last = index;
    let cells = splitCells(lines[index], delimiter);
    if (!cells) {
      do last++;
      while (last < lines.length && countQuotes(lines[last]) % 2 === 0);
      cells = splitCells(lines.slice(index, last + 1).join(' '), delimiter);
    }
    if (!cells) findings.mistake(index + 1, 'a quote is not closed.');
    else if (cells.length !== names.length && (heading === undefined || delimiter === ' ' || cells.length === 1))
      this.readLine(index);
    else {
      this.isTable = true;
      const before = findings.count;
      readRecord(
        cells.map((value, column) => ({ name: names[column] ?? UNNAMED, value })),
        index + 1,
        findings,
      );
      if (findings.count === before) this.lacksAddress(index);
    }
    return last;
  }

  private readLine(index: number): void {
    const { findings } = this;
    const [line, place] = [this.lines[index].trim(), index + 1];
    const plain = readPlainLine(line);
    if (plain?.span) return findings.address(place, plain.span, { reason: plain.comment });
    const row = plain ? undefined : findRow(line, DELIMITERS);
    // A count or a date may come before the address. Words may say anything about it, as in `permit 192.0.2.1`.
    if (row && (row.delimiter !== ' ' || !row.cells.slice(0, row.addressAt).some((cell) => /^\p{L}/u.test(cell)))) {
      this.isTable = true;
      return readRecord(row.cells.map(unnamed), place, findings);
    }
    if (NOT_UTF8.test(plain?.entry ?? line)) findings.mistake(place, 'this is not UTF-8 text. Save the file as UTF-8.');
    else if (plain?.isKey) {
      this.keyLines.push(index);
      findings.key(plain.entry, plain.comment);
    } else if (plain) findings.mistake(place, `${notAnAddress(plain.entry)} Put it in quotes if it is a key.`);
    else if (this.isTable) this.lacksAddress(index);
    else
      findings.mistake(
        place,
        `${show(line)} is not one entry. Put a # before a comment, and quotes around a key with spaces.`,
      );
  }

  private lacksAddress(index: number): void {
    const fix = 'Correct it, or put a # before it. Keys need a file with no heading and no columns.';
    this.findings.mistake(
      index + 1,
      `${show(this.lines[index].trim())} has no column with an address or a range. ${fix}`,
    );
  }
}

export function readTextList(text: string, findings: Findings): void {
  const lines = splitLines(text);
  const isMarkup = (line: string): boolean => MARKUP.test(line.trim()) && !APACHE_SECTION.test(line.trim());
  const markupAt = lines.findIndex(isMarkup);
  if (markupAt >= 0) {
    throw unreadable(`line ${markupAt + 1} is HTML or XML, not a list. If the file was downloaded, check its URL.`);
  }
  new TextReader(lines, findings).read();
}
