// Reads a block list or an allow list as it is published. The format is told from the content alone.
import { STATUS_CODES } from 'node:http';
import { Findings, type ListContent, type ListName, unreadable } from './findings.ts';
import { readJsonList, startsAsJson } from './json-list.ts';
import { readTextList } from './text-list.ts';

/** The comment lines that may stand above JSON. */
const TOP_COMMENTS = /^(?:\s*(?:#|\/\/)[^\r\n]*(?=[\r\n])){0,100}/;
/** Left around a list that was copied from Markdown. */
const CODE_FENCE = /^\ufeff?```\w*$/gm;

/** What a server may send as the whole body of an error, in lower case and with no separators. */
const ERROR_WORDS = new Set([
  ...Object.entries(STATUS_CODES)
    .filter(([status]) => Number(status) >= 400)
    .flatMap(([status, phrase]) => [status, phrase!.toLowerCase().replaceAll(' ', '')]),
  ...'error failed denied accessdenied blocked unauthorised unauthenticated unavailable timeout ratelimited'.split(' '),
]);

function isErrorWord(text: string): boolean {
  return /^[\w-]{1,40}[.!]?$/.test(text) && ERROR_WORDS.has(text.toLowerCase().replace(/[_.!-]/g, ''));
}

/**
 * The entries of `content` that belong on `list`. If anything in it is malformed or ambiguous, throws one error that names
 * the first few such places.
 */
export function readList(content: string, list: ListName): ListContent {
  const text = content.replace(CODE_FENCE, '');
  if (text.trim() === '') throw unreadable('the file is empty');
  if (isErrorWord(text.trim())) {
    const fix = 'If the file was downloaded, check its URL. Put the word in quotes if it is a key.';
    throw unreadable(`the file has only '${text.trim()}', which is an error message, not a list. ${fix}`);
  }
  const findings = new Findings(list);
  const [comments] = TOP_COMMENTS.exec(text)!;
  const body = text.slice(comments.length);
  if (startsAsJson(body)) readJsonList(body, comments.split(/\r\n|[\r\n]/).length, findings);
  else readTextList(text, findings);
  return findings.content();
}
