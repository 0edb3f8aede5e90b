import { METHODS } from 'node:http';
import { domainToASCII } from 'node:url';
import * as s from './schema.ts';
import { invalidOption, type WeirgateError } from '../common/errors.ts';
import { canonicalHost } from '../common/text.ts';
import { expected } from '../common/values.ts';
import { EVERY_PATH, type Pattern, readPattern } from './pattern.ts';

/** A rule's `match`, read. No methods or no hosts means any. */
export interface RequestMatch {
  readonly patterns: readonly Pattern[];
  readonly methods: ReadonlySet<string>;
  readonly hosts: readonly string[];
}

function readMethod(method: unknown): string[] {
  const name = typeof method === 'string' ? method.trim().toUpperCase() : '';
  if (!METHODS.includes(name)) throw expected(`an HTTP method such as 'POST'`, method);
  return name === 'GET' ? ['GET', 'HEAD'] : [name];
}

/** A wildcard is kept as its suffix, dot included. */
function readHost(host: unknown): string {
  const [, wildcard, name] = /^(\*\.)?([^\s/*@:]+|\[[\da-f:.]+\])$/i.exec(typeof host === 'string' ? host : '') ?? [];
  const ascii = name && canonicalHost(domainToASCII(name));
  if (!ascii) throw expected(`a host with no scheme or port, such as 'api.example.com' or '*.example.com'`, host);
  return wildcard ? `.${ascii}` : ascii;
}

export const EVERY_REQUEST: RequestMatch = { patterns: [EVERY_PATH], methods: new Set(), hosts: [] };

const entries = {
  path: s.option('Such as /login, /users/:id or /reports/*.', s.oneOrMore(s.parsed(readPattern), /,\s*(?=\/)/)),
  methods: s.option('Such as POST. GET includes HEAD.', s.oneOrMore(s.parsed(readMethod), s.COMMAS)),
  host: s.option('Such as api.example.com or *.example.com.', s.oneOrMore(s.parsed(readHost), s.COMMAS)),
};
const hints = (): Record<string, string> => ({ method: 'Use methods.', paths: 'Use path.', hosts: 'Use host.' });

function defineMatch({ path, methods, host }: s.Fields<typeof entries>): RequestMatch {
  return { patterns: path ?? [EVERY_PATH], methods: new Set(methods?.flat()), hosts: host ?? [] };
}

export const matchSchema = s.converted(s.objectOf(entries, hints), defineMatch);

/** To leave such a field out, as for a variable that is not set, would exempt more than was meant. */
function* emptyFields(_: unknown, written: s.Written): Generator<WeirgateError> {
  for (const field in written) if (written[field] === undefined) yield invalidOption('this has no value.', field);
}

const exceptionSchema = s.converted(s.objectOf(entries, hints, [[], emptyFields]), (fields) => {
  const match = defineMatch(fields);
  const isEveryPath = match.patterns.some(({ segments, isOpen }) => isOpen && segments.length === 0);
  if (!isEveryPath || match.methods.size + match.hosts.length > 0) return match;
  throw invalidOption(`this would exempt every request. Name some, as in except: { path: '/healthz' }.`);
});

export const exceptSchema = s.oneOrMore(exceptionSchema);
