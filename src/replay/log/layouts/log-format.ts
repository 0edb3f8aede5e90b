import { invalidOption } from '../../../common/errors.ts';
import { fromBackslashes } from './escapes.ts';
import { NGINX_FIELDS } from './fields.ts';
import { parseFormat, PATHS } from './template.ts';
import type { TextLayout } from './text.ts';

/** The directive, or any end of it. A bare format may start with a double quote, but not with a single one. */
const DIRECTIVE_START = /^(?:log_format\s+\S+\s+|(?:[\w-]+\s+)?(?=escape=|')|(?=".*";$))(?:escape=(\w+)\s+)?/s;

/** A word of nginx's configuration, after any space and comments. */
const WORD = /(?:\s|#.*\n)*(?:'((?:[^'\\]|\\[^])*)'|"((?:[^"\\]|\\[^])*)"|([^\s'";#][^\s;]*))/gy;

const URI_IN_PARTS = /\$\{?(?:document_)?uri\}?\$\{?is_args\}?\$(?:\{(?:args|query_string)\}|args|query_string)/g;

const CONFIG_ESCAPES: Partial<Record<string, string>> = { t: '\t', n: '\n', r: '\r' };

function joinWords(text: string): string {
  const words = [...text.matchAll(WORD)];
  const rest = text.slice(words.reduce((length, [word]) => length + word.length, 0));
  if (!/^\s*(?:;\s*(?:#.*)?)?$/.test(rest)) {
    throw invalidOption('a quote is not closed, or text follows the semicolon. Pass one log_format directive.');
  }
  return words.map(([, single, double, bare]) => single ?? double ?? bare).join('');
}

/** Variables with nothing between them cannot be told apart, so they are skipped together. */
function skipAdjacent(format: string): string {
  const { before, variables } = parseFormat(format);
  const parts = variables.map(({ name, after }, index) => {
    const next = variables.at(index + 1);
    if (after === '' && next && !PATHS.includes(next.name)) return '';
    const followsOther = variables[index - 1]?.after === '' && !PATHS.includes(name);
    return `\${${followsOther ? '_' : name}}${after}`;
  });
  return before + parts.join('');
}

function checkVariables(format: string): void {
  const { variables } = parseFormat(format);
  if (variables.length === 0) {
    const fix = `Pass the string of nginx's log_format, in single quotes so that the shell keeps each $.`;
    throw invalidOption(`the format has no variable such as $remote_addr. ${fix}`);
  }
  const has = (names: readonly string[]): boolean => variables.some(({ name }) => names.includes(name));
  const { client, time, method, target } = NGINX_FIELDS;
  const missing = [
    !has(client) && 'the client ($remote_addr or $http_x_forwarded_for)',
    !has(time) && 'the time ($time_local, $time_iso8601 or $msec)',
    !has(['request']) && !(has(method) && has(target)) && 'the request ($request, or $request_method and $request_uri)',
  ].filter((part) => part !== false);
  if (missing.length === 0) return;
  const fix = 'If it has them under other names, write these in their place, each with a separator after it.';
  throw invalidOption(`the format lacks ${missing.join(' and ')}. ${fix}`);
}

/** Reads the string of an nginx `log_format`, or the whole directive. Throws if lines in it could not be replayed. */
export function parseLogFormat(pasted: string): TextLayout {
  const text = pasted.trim();
  const start = DIRECTIVE_START.exec(text);
  const written = (start ? joinWords(text.slice(start[0].length)) : text).replace(
    /\\([tnr"'\\])/g,
    (_, letter: string) => CONFIG_ESCAPES[letter] ?? letter,
  );
  const format = skipAdjacent(written.replace(URI_IN_PARTS, () => '${request_uri}').trim());
  checkVariables(format);
  if (format.includes('\n')) throw invalidOption('the format has a line break. Join its lines, or quote each of them.');
  const isUnescaped = start?.[1] === 'none';
  return { format, isUnescaped, looksWrapped: true, fields: isUnescaped ? {} : { decode: fromBackslashes } };
}
