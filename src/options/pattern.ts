import { percentDecode } from '../common/text.ts';
import { expected } from '../common/values.ts';

/** A `match.path`, read. */
export interface Pattern {
  /** Decoded and in lower case; undefined stands for any one segment. */
  readonly segments: readonly (string | undefined)[];
  /** The same segments as a client would send them. A final slash adds an empty one. */
  readonly spelling: readonly (string | undefined)[];
  /** Whether it ends in `/*`, and so takes in everything below. */
  readonly isOpen: boolean;
  /** Whether it ends in `.*`, so that its last segment may have a format such as `.json`. */
  readonly hasFormat: boolean;
  /** The place of each `:param` among the segments. */
  readonly params: ReadonlyMap<string, number>;
}

export const EVERY_PATH: Pattern = { segments: [], spelling: [], isOpen: true, hasFormat: false, params: new Map() };

const MAX_SEGMENTS = 64;
const WILDCARD = /^(:\w+|\*)$/;

/** The signs of other routers' patterns and of regular expressions. As text they would match no request. */
const FOREIGN = /^:|[*{}\\;<>[\]()|^]|[.-]:|\.\+|\$$|^\$\w*(id|slug|name)$|^\.+$|%(?![\da-f]{2})/i;

const NOTATION =
  `each segment to be plain text, a whole :param or a whole *, as in '/users/:id/*', or the last to end in .* for ` +
  `any format. List several paths as ['/v1/login', '/v2/login'], and escape a sign that is meant as text, as %28 for (`;

export function readPattern(path: unknown): Pattern {
  if (path === '*') return EVERY_PATH;
  if (typeof path !== 'string' || !path.startsWith('/') || /[?#\s]/.test(path) || !path.isWellFormed()) {
    throw expected(`a path with no query or spaces, such as '/login', '/users/:id' or '/reports/*'`, path);
  }
  const hasFormat = /[^/*.]\.\*$/.test(path);
  const parts = (hasFormat ? path.slice(0, -2) : path).split('/').filter((part) => part !== '');
  if (parts.length > MAX_SEGMENTS) throw expected(`at most ${MAX_SEGMENTS} segments`, path);
  const isOpen = parts.at(-1) === '*';
  const params = new Map<string, number>();
  const spelling = parts.slice(0, isOpen ? -1 : undefined).map((part, index) => {
    if (/^:\w+$/.test(part)) params.set(part.slice(1), index);
    if (WILDCARD.test(part)) return undefined;
    if (FOREIGN.test(part)) throw expected(NOTATION, path);
    return part.replace(/[^ -~]+/g, encodeURIComponent);
  });
  const segments = spelling.map((part) => part && percentDecode(part).toLowerCase());
  if (path.endsWith('/') && !isOpen) spelling.push('');
  return { segments, spelling, isOpen, hasFormat, params };
}

/** A segment without its format. */
export function withoutFormat(segment: string): string {
  const dot = segment.lastIndexOf('.');
  return dot > 0 ? segment.slice(0, dot) : segment;
}
