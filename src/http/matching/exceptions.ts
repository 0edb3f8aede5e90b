import type { RequestMatch } from '../../options/match.ts';
import { EVERY_PATH, type Pattern, withoutFormat } from '../../options/pattern.ts';
import type { RequestReader } from '../request.ts';
import { hostsOf } from './hosts.ts';
import type { Overrides } from './methods.ts';
import { isPlain, pathOf, readingsOf } from './target.ts';

function isSpelledAs(path: string, { spelling, isOpen, hasFormat }: Pattern): boolean {
  let start = 1;
  for (let index = 0; index < spelling.length; index++) {
    if (start > path.length) return false;
    const slash = path.indexOf('/', start);
    const segment = path.slice(start, slash < 0 ? undefined : slash);
    const wanted = spelling[index];
    const isFormatted = hasFormat && slash < 0 && withoutFormat(segment) === wanted;
    if (wanted === undefined ? segment === '' : segment !== wanted && !isFormatted) return false;
    start += segment.length + 1;
  }
  return isOpen || start > path.length;
}

/** Some routers tell `/Health`, `/health/` and `/%68ealth` from `/health`, so only the pattern's own spelling fits. */
function everyPathFits(target: string | undefined, patterns: readonly Pattern[]): boolean {
  if (target === undefined) return false;
  const path = pathOf(target);
  const fits = (reading: string): boolean => patterns.some((pattern) => isSpelledAs(reading, pattern));
  if (!fits(path)) return false;
  if (isPlain(path) || patterns.includes(EVERY_PATH)) return true;
  const readings = readingsOf(path);
  return readings !== undefined && [...readings].every(fits);
}

function everyHostFits(sent: readonly string[], hosts: readonly string[]): boolean {
  const fits = (host: string): boolean => hosts.some((each) => (each[0] === '.' ? host.endsWith(each) : host === each));
  return sent.length > 0 && sent.every(fits);
}

/**
 * Whether a request fits however it is read. That is the test for a privilege, such as `except`: if one reading led
 * elsewhere, a client could take the privilege there.
 */
export function everyReadingFits<Req>(
  { patterns, methods, hosts }: RequestMatch,
  request: Req,
  reader: RequestReader<Req>,
  overrides: Overrides,
): boolean {
  if (methods.size > 0) {
    if (!methods.has(reader.method(request)) || overrides.hasUnreadForm) return false;
    if (!overrides.methods.every((method) => methods.has(method))) return false;
  }
  if (hosts.length > 0 && !everyHostFits(hostsOf(request, reader), hosts)) return false;
  // Under a mount point, a pattern may be written for the whole path or for the part below.
  return everyPathFits(reader.target(request), patterns) || everyPathFits(reader.innerTarget?.(request), patterns);
}
