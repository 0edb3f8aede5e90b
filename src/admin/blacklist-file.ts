import { parseRange } from '../common/address.ts';
import { show, WeirgateError } from '../common/errors.ts';
import { MAX_ENTRIES } from '../engine/lists/lists.ts';
import { readSubject, type Subject } from '../engine/lists/list-editor.ts';

export interface FileEntry extends Subject {
  /** As it was written. */
  text: string;
  /** What follows it on its line. */
  comment: string | undefined;
}

const MAX_MISTAKES_NAMED = 10;
const MAX_COMMENT_LENGTH = 200;

const COMMENT_START = /^(?:[#;]|\/\/)[#;/]*/;
/** An entry in quotes, or a run of anything but spaces and separators; then the separators that lists leave behind. */
const ENTRY = /^(?:"([^"]+)"|'([^']+)'|([^\s,;"']+))[\s,]*/;
/** The start of an address: an entry that begins so and is none is a slip, not somebody's key. */
const LIKE_AN_ADDRESS = /^(?:[a-z]+:\/\/|\[|[a-z]?\d+\.\d*\.|[\da-f]{0,4}:[\da-f]{0,4}:|[\da-f:]*::)/i;

function mistake(problem: string): WeirgateError {
  return new WeirgateError('INVALID_ADDRESS', problem);
}

function readLine(line: string): FileEntry | undefined {
  if (/^[\s,]*$/.test(line) || COMMENT_START.test(line)) return undefined;
  const [taken = '', double, single, bare] = ENTRY.exec(line) ?? [];
  let [text, rest] = [double ?? single ?? bare, line.slice(taken.length)];
  if (bare?.includes('#') && LIKE_AN_ADDRESS.test(bare)) {
    [text, rest] = [bare.slice(0, bare.indexOf('#')), line.slice(bare.indexOf('#'))];
  }
  if (/[^\P{Cc}\t]|\ufffd/u.test(taken)) throw mistake('this is not UTF-8 text. Save the file as UTF-8.');
  if (!text || (rest !== '' && !COMMENT_START.test(rest))) {
    throw mistake(`${show(line)} is not one entry. Put a # before a comment, and quotes around a key with spaces.`);
  }
  const subject = readSubject(text);
  if (subject.kind === 'key' && bare && LIKE_AN_ADDRESS.test(text)) {
    const fix = `Write it like 192.0.2.1 or 192.0.2.0/24, with no port, or put it in quotes if it is a key.`;
    throw mistake(`${show(text)} is not an address or a CIDR range. ${fix}`);
  }
  const comment = rest.replace(COMMENT_START, '').trim().slice(0, MAX_COMMENT_LENGTH).toWellFormed();
  if (comment && rest.startsWith(';') && parseRange(comment.split(';', 1)[0].trim())) {
    throw mistake(`${show(line)} is not one entry. Put each on a line of its own.`);
  }
  return { ...subject, text, comment: comment || undefined };
}

/**
 * Reads a list with one address, CIDR range or key on a line. Blank lines are skipped, and `#`, `;` and `//` start a
 * comment. Throws one error that names the first few bad lines. Of repeated entries the first is kept.
 */
export function readBlacklist(content: string): FileEntry[] {
  if (content.trim() === '') throw mistake('the file is empty');
  const entries = new Map<string, FileEntry>();
  const mistakes: string[] = [];
  const lines = content.split(/\r\n|[\r\n]/, MAX_ENTRIES + 2);
  if (lines.length > MAX_ENTRIES + 1) {
    throw new WeirgateError('LIST_FULL', `a list may have at most ${MAX_ENTRIES.toLocaleString('en-US')} lines`);
  }
  for (let index = 0; index < lines.length && mistakes.length <= MAX_MISTAKES_NAMED; index++) {
    try {
      // Text copied from a web page carries invisible characters, which would turn an address into a key.
      const entry = readLine(lines[index].replace(/\p{Cf}/gu, '').trim());
      const id = entry && entry.kind + entry.subject;
      if (id && !entries.has(id)) entries.set(id, entry);
    } catch (error) {
      if (!(error instanceof WeirgateError)) throw error;
      mistakes.push(`line ${index + 1}: ${error.message}`);
    }
  }
  if (mistakes.length === 0) return [...entries.values()];
  if (mistakes.length > MAX_MISTAKES_NAMED) mistakes[MAX_MISTAKES_NAMED] = 'and more';
  throw mistake(['nothing was imported:', ...mistakes].join('\n  '));
}
