// A line that holds one entry and perhaps a comment. Only such a line can give a key.
import { looksLikeRange } from '../common/address.ts';
import { joinRange, parseSpan } from './notation.ts';
import type { Span } from './spans.ts';

export interface PlainLine {
  /** Without its quotes. */
  readonly entry: string;
  /** Undefined for a key, and for a malformed address. */
  readonly span: Span | undefined;
  readonly isKey: boolean;
  readonly comment: string | undefined;
}

export const COMMENT_START = /^(?:[#;]|\/\/)[#;/]*/;
/** An entry in quotes, or a run of anything but spaces and separators; then the separators that lists leave behind. */
const ENTRY = /^(?:"([^"]+)"|'([^']+)'|([^\s,;"']+))[\s,]*/;
/** The start of an address: an entry that begins so and is none is a slip, not somebody's key. */
const LIKE_AN_ADDRESS = /^(?:[a-z]+:\/\/|\[|[a-z]?\d+\.\d*\.|[\da-f]{0,4}:[\da-f]{0,4}:|[\da-f:]*::)/i;
/** The P2P format: a name, which may hold any character, and then `:first-last`. */
const NAMED_RANGE = /:\s?((?:\d{1,3}\.){3}\d{1,3}\s?-\s?(?:\d{1,3}\.){3}\d{1,3})$/;

/** Whether a semicolon that could start a comment rather separates columns, one of which is another address. */
function hasColumns(taken: string, span: Span | undefined, rest: string): boolean {
  if (!rest.startsWith(';')) return false;
  const cells = rest.replace(COMMENT_START, '').split(';', span || /\s$/.test(taken) ? 1 : undefined);
  return cells.some((cell) => parseSpan(cell.replaceAll('"', '').trim()));
}

function readEntryAndComment(line: string): PlainLine | undefined {
  const [taken = '', double, single, bare] = ENTRY.exec(line) ?? [];
  let [entry, rest] = [double ?? single ?? bare, line.slice(taken.length)];
  if (bare?.includes('#') && LIKE_AN_ADDRESS.test(bare)) {
    [entry, rest] = [bare.slice(0, bare.indexOf('#')), line.slice(bare.indexOf('#'))];
  }
  if (!entry || (rest !== '' && !COMMENT_START.test(rest))) return undefined;
  const span = parseSpan(entry.trim());
  if (hasColumns(taken, span, rest)) return undefined;
  const isKey = !span && !looksLikeRange(entry) && !(bare && LIKE_AN_ADDRESS.test(entry));
  return { entry, span, isKey, comment: rest.replace(COMMENT_START, '') };
}

/** Undefined if the line has more than one entry and its comment. */
export function readPlainLine(line: string): PlainLine | undefined {
  const plain = readEntryAndComment(joinRange(line));
  const named = plain?.span || (plain?.isKey && plain.comment) ? null : NAMED_RANGE.exec(line);
  if (!named) return plain;
  return { entry: named[1], span: parseSpan(named[1]), isKey: false, comment: line.slice(0, named.index) };
}
