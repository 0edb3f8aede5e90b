import { METHODS } from 'node:http';
import { domainToASCII } from 'node:url';
import { canonicalHost, percentDecode } from '../common/text.ts';
import { expected } from '../common/values.ts';
import * as s from './schema.ts';

export interface Pattern {
  /** In lower case; undefined stands for any one segment. */
  readonly segments: readonly (string | undefined)[];
  /** Whether it ends in `*`, and so takes in everything below. */
  readonly isOpen: boolean;
  /** The place of each `:param` among the segments. */
  readonly params: ReadonlyMap<string, number>;
}

/** A rule's `match`, read. No methods or no hosts means any. */
export interface RequestMatch {
  readonly patterns: readonly Pattern[];
  readonly methods: ReadonlySet<string>;
  readonly hosts: readonly string[];
}

const EVERY_PATH: Pattern = { segments: [], isOpen: true, params: new Map() };
const MAX_SEGMENTS = 64;

function readPattern(path: unknown): Pattern {
  if (path === '*') return EVERY_PATH;
  if (typeof path !== 'string' || !path.startsWith('/') || /[?#\s]/.test(path) || !path.isWellFormed()) {
    throw expected(`a path with no query or spaces, such as '/login', '/users/:id' or '/reports/*'`, path);
  }
  const parts = path.split('/').filter((part) => part !== '');
  if (parts.length > MAX_SEGMENTS) throw expected(`at most ${MAX_SEGMENTS} segments`, path);
  const isOpen = parts.at(-1) === '*';
  const params = new Map<string, number>();
  const segments = parts.slice(0, isOpen ? -1 : undefined).map((part, index) => {
    if (/^:\w+$/.test(part)) params.set(part.slice(1), index);
    if (/^(:\w+|\*)$/.test(part)) return undefined;
    if (/^:|[*{}\\;]|^\.\.?$/.test(part)) {
      throw expected(`each segment to be plain text, a whole :param or a whole *, as in '/users/:id/*'`, path);
    }
    return percentDecode(part.replace(/[^ -~]+/g, encodeURIComponent)).toLowerCase();
  });
  return { segments, isOpen, params };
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
  path: s.option('Such as /login, /users/:id or /reports/*.', s.oneOrMore(s.parsed(readPattern))),
  methods: s.option('Such as POST. GET includes HEAD.', s.oneOrMore(s.parsed(readMethod))),
  host: s.option('Such as api.example.com or *.example.com.', s.oneOrMore(s.parsed(readHost))),
};
const hints = (): Record<string, string> => ({ method: 'Use methods.', paths: 'Use path.', hosts: 'Use host.' });

export const matchSchema = s.converted(s.objectOf(entries, hints), ({ path, methods, host }): RequestMatch => {
  return { patterns: path ?? [EVERY_PATH], methods: new Set(methods?.flat()), hosts: host ?? [] };
});
