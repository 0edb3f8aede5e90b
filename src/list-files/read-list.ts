// Reads a block list or an allow list as it is published. The format is told from the content alone.
import { Findings, type ListContent, type ListName, unreadable } from './findings.ts';
import { readJsonList, startsAsJson } from './json-list.ts';
import { readTextList } from './text-list.ts';

/** The comment lines that may stand above JSON. */
const TOP_COMMENTS = /^(?:\s*(?:#|\/\/)[^\r\n]*(?=[\r\n])){0,100}/;
/** Left around a list that was copied from Markdown. */
const CODE_FENCE = /^\ufeff?```\w*$/gm;

/**
 * The entries of `content` that belong on `list`. If anything in it is malformed or ambiguous, throws one error that names
 * the first few such places.
 */
export function readList(content: string, list: ListName): ListContent {
  const text = content.replace(CODE_FENCE, '');
  if (text.trim() === '') throw unreadable('the file is empty');
  const findings = new Findings(list);
  const [comments] = TOP_COMMENTS.exec(text)!;
  const body = text.slice(comments.length);
  if (startsAsJson(body)) readJsonList(body, comments.split(/\r\n|[\r\n]/).length, findings);
  else readTextList(text, findings);
  return findings.content();
}
