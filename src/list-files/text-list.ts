// Reads a list that is made of lines: single entries, the rows of a table, or directives.
import { type Delimiter, findRow, followsWords, rowText, splitCells } from './cells.ts';
import { APACHE_SECTION, isDirective, readDirectives } from './directives.ts';
import { UNNAMED } from './field-names.ts';
import { type Findings, notAnAddress, unreadable } from './findings.ts';
import { findLayout, type Heading } from './layout.ts';
import { hasContent, isBlank, splitLines } from './lines.ts';
import { isMistypedAddress } from './mistyped.ts';
import { type PlainLine, readPlainLine } from './plain-line.ts';
import { quoted } from './quoting.ts';
import { readRecord, unnamed } from './record.ts';

/** Without a heading `|` separates no columns, as it joins the parts of a key. */
const DELIMITERS: Delimiter[] = ['\t', ',', ';', ' '];
const MARKUP = /^<(?:[!?]|\/?[a-z][a-z\d]*(?:\s|\/?>|$))/i;
/** A spreadsheet's last row, provided that it has nothing like an address. */
const SUM_ROW = /^[\s,;"]*(?:total|sum)\b(?!.*(?:\.\d{1,3}\.|:[\da-f]*:))/i;
/** eMule's `first - last , level , name`. */
const ACCESS_LEVEL = /^[\d.]{15} - [\d.]{15} , (\d{3}) ,/;
const NOT_UTF8 = /[^\P{Cc}\t]|\ufffd/u;
const SAVE_AS_UTF8 = 'this is not UTF-8 text. Save the file as UTF-8.';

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
      index = columns ? this.readRow(index, columns) : this.readLine(index);
    }
    for (const index of this.isTable ? this.keyLines : []) this.lacksAddress(index);
  }

  /** Reads a row under a heading. Returns the index of its last line. */
  private readRow(index: number, { delimiter, names, text: heading }: Heading): number {
    const { findings } = this;
    const { text, last } = rowText(this.lines, index);
    const cells = splitCells(text, delimiter);
    if (!cells) {
      findings.mistake(index + 1, 'a quote is not closed.');
      return last;
    }
    // A short row of CSV still has its cells under their names. Other rows that do not fit are read without them.
    const isAligned = cells.length === names.length || (heading !== undefined && delimiter !== ' ' && cells.length > 1);
    if (!isAligned) return this.readLine(index);
    this.isTable = true;
    const before = findings.count;
    const fields = cells.map((value, column) => ({ name: names[column] ?? UNNAMED, value }));
    if (!SUM_ROW.test(text)) readRecord(fields, index + 1, findings);
    if (findings.count === before) this.lacksAddress(index);
    return last;
  }

  /** Reads a single entry, or a row with no heading. Returns the index of its last line. */
  private readLine(index: number): number {
    const plain = readPlainLine(this.lines[index].trim());
    if (plain) {
      this.readEntry(index, plain);
      return index;
    }
    if (Number(ACCESS_LEVEL.exec(this.lines[index])?.[1]) > 127) {
      this.findings.skip(index + 1, 'its access level lets it in');
      return index;
    }
    const { text, last } = rowText(this.lines, index);
    const row = findRow(text, DELIMITERS);
    if (row && !followsWords(row)) {
      this.isTable = true;
      readRecord(row.cells.map(unnamed), index + 1, this.findings);
    } else if (this.isTable) {
      this.lacksAddress(index);
    } else {
      const fix = 'Put a # before a comment, and quotes around a key with spaces.';
      this.findings.mistake(
        index + 1,
        NOT_UTF8.test(text) ? SAVE_AS_UTF8 : `${quoted(text.trim(), 'this')} is not one entry. ${fix}`,
      );
    }
    return last;
  }

  private readEntry(index: number, { entry, span, isKey, comment }: PlainLine): void {
    const { findings } = this;
    if (span) return findings.address(index + 1, span, { reason: comment });
    if (NOT_UTF8.test(entry)) return findings.mistake(index + 1, SAVE_AS_UTF8);
    const isMistyped = !/^\s*["']/.test(this.lines[index]) && isMistypedAddress(entry);
    if (!isKey || isMistyped)
      return findings.mistake(index + 1, `${notAnAddress(entry)} Put it in quotes if it is a key.`);
    if (this.isTable) return this.lacksAddress(index);
    this.keyLines.push(index);
    findings.key(index + 1, entry, comment);
  }

  private lacksAddress(index: number): void {
    if (SUM_ROW.test(this.lines[index])) return this.findings.skip(index + 1, 'it was taken for a total');
    const fix = 'Correct it, or put a # before it. Keys need a file with no heading and no columns.';
    this.findings.mistake(
      index + 1,
      `${quoted(this.lines[index].trim(), 'this')} has no column with an address or a range. ${fix}`,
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
