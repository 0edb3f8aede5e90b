import { upTo } from '../../common/text.ts';

const ORIGIN = /^[a-z][a-z\d+.-]*:[/\\]{2}([^/\\?#]*)/i;

/** The path of a request target, which may be in absolute form. */
export function pathOf(target: string): string {
  const path = upTo(upTo(target, '?'), '#');
  if (path.startsWith('/')) return path;
  const rest = path.replace(ORIGIN, '');
  return rest.startsWith('/') ? rest : `/${rest}`;
}

/** The path as it reads below a mount point such as `/tenants/:id`. */
export function pathBelow(mountPoint: string, target: string): string | undefined {
  const depth = mountPoint.match(/\/[^/*]/g)?.length;
  return depth
    ? `/${pathOf(target)
        .split('/')
        .slice(depth + 1)
        .join('/')}`
    : undefined;
}

export function queryOf(target: string): string {
  const start = target.indexOf('?');
  return start < 0 ? '' : upTo(target.slice(start), '#');
}

/** A query field as the laxest parsers name it: qs and Rack drop brackets, ASP.NET case, and PHP dots and spaces. */
export function laxName(field: string): string {
  if (!/[[\]. ]/.test(field)) return field.toLowerCase();
  const bare = upTo(upTo(field.replace(/^[[ ]+/, ''), '['), ']');
  return bare.replace(/[. ]/g, '_').toLowerCase();
}

export function authorityOf(target: string): string | undefined {
  return ORIGIN.exec(target)?.[1];
}

function resolveDots(path: string): string {
  if (!/\/(\.|%2e)/i.test(path)) return path;
  const kept: string[] = [];
  for (const segment of path.slice(1).split('/')) {
    const dots = segment.length <= 6 && segment.includes('%') ? segment.replace(/%2e/gi, '.') : segment;
    if (dots === '..') kept.pop();
    else if (dots !== '.') kept.push(segment);
  }
  return `/${kept.join('/')}`;
}

const mergeSlashes = (path: string): string => path.replace(/\/{2,}/g, '/');

/** What some routers and proxies do to a path and others do not. Each stage lists the ways in which it is done. */
const STAGES: ((path: string) => string)[][] = [
  // nginx and WSGI decode before they split; URL parsers and IIS take a backslash for a slash.
  [
    (path) => path.replace(/%2f/gi, '/'),
    (path) => path.replaceAll('\\', '/'),
    (path) => path.replace(/%2f|%5c|\\/gi, '/'),
  ],
  // Servlet containers drop each segment's parameters; Fastify 4 ends the path at the first; `new URL` finds a host.
  [(path) => path.replace(/;[^/]*/g, ''), (path) => upTo(path, ';'), (path) => path.replace(/^\/{2,}[^/]*\/?/, '/')],
  [mergeSlashes, resolveDots, (path) => resolveDots(mergeSlashes(path)), (path) => mergeSlashes(resolveDots(path))],
];

const CONTESTED = /[;\\]|\/[/.]|%(2[ef]|5c)/i;

/** How many characters the other readings of a path may add up to. It bounds the work that one request can cause. */
const MAX_READINGS_LENGTH = 16_384;

/** Whether the path has one reading, and nothing to decode. */
export function isPlain(path: string): boolean {
  return !/[%;\\\x80-\xff]|\/[/.]/.test(path);
}

/**
 * Every path that some router would take this one for; undefined if they are too many. No single normal form is safe:
 * one router sends `/reports/../login` to `/login` and another to `/reports/*`, so the rules of both must apply.
 */
export function readingsOf(path: string): Set<string> | undefined {
  const readings = new Set([path]);
  if (!CONTESTED.test(path)) return readings;
  let room = MAX_READINGS_LENGTH;
  for (const stage of STAGES) {
    for (const reading of Array.from(readings)) {
      for (const step of stage) {
        const next = step(reading);
        if (!readings.has(next) && (room -= next.length) < 0) return undefined;
        readings.add(next);
      }
    }
  }
  return readings;
}
