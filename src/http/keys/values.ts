import type { KeyPart } from '../../options/key.ts';
import { withoutFormat } from '../../options/pattern.ts';
import type { Fit } from '../matching/router.ts';
import { laxName, queryOf } from '../matching/target.ts';

/** The request holds several candidates for a key, and the application might read any of them. */
export const AMBIGUOUS = Symbol('ambiguous');

/** Undefined and the empty text both mean that the key is missing. */
export type KeyValue = string | undefined | typeof AMBIGUOUS;

/** The usual query, which needs no parser: plain names, of which just one is like `name`, and its value plain too. */
function soleFieldPattern(name: string): RegExp {
  const anyCase = name.replace(/[a-z]/gi, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`);
  const other = `(?!${anyCase}=)[\\w-]+=[^&]*`;
  return new RegExp(`^\\?(?:${other}&){0,20}${name}=([\\w.~-]*)(?:&${other}){0,20}$`);
}

function queryReader(name: string): (target: string) => KeyValue {
  // `filter[a]` and `filter[b]` are different fields.
  const lax = name.includes('[') ? undefined : laxName(name);
  const soleField = /^\w+$/.test(name) ? soleFieldPattern(name) : undefined;
  return (target) => {
    const query = queryOf(target);
    let found: KeyValue = soleField?.exec(query)?.[1];
    if (found !== undefined) return found;
    new URLSearchParams(query).forEach((value, field) => {
      if (field === name) found = found === undefined ? value.trim() : AMBIGUOUS;
      else if (laxName(field) === lax) found = AMBIGUOUS;
    });
    return found;
  };
}

const queryReaders = new WeakMap<KeyPart, ReturnType<typeof queryReader>>();

export function queryValue(target: string, part: KeyPart): KeyValue {
  let read = queryReaders.get(part);
  if (!read) queryReaders.set(part, (read = queryReader(part.field)));
  return read(target);
}

/** Cookie parsers keep one value of a name, some the first and some the last. */
export function cookieValue(header: string | undefined, name: string): KeyValue {
  let found: string | undefined;
  for (const pair of header?.split(';') ?? []) {
    const equals = pair.indexOf('=');
    if (equals < 0 || pair.slice(0, equals).trim() !== name) continue;
    const value = pair.slice(equals + 1).trim();
    if (found !== undefined && found !== value) return AMBIGUOUS;
    found = value;
  }
  return found;
}

function segmentNamed({ pattern, segments }: Fit, name: string): string {
  const at = pattern.params.get(name)!;
  return pattern.hasFormat && at === pattern.segments.length - 1 ? withoutFormat(segments[at]) : segments[at];
}

/** Where one reading of the path has `7` and another `7;x` or `7/x`, the key is `7`. Other differences are ambiguous. */
export function paramValue(fits: readonly Fit[], name: string): KeyValue {
  const values = fits.map((fit) => segmentNamed(fit, name)).filter(Boolean);
  if (values.length < 2) return values[0];
  const [shortest] = values.sort((a, b) => a.length - b.length);
  const agrees = (value: string): boolean =>
    value.startsWith(shortest) && /^[;/\\]?$/.test(value.charAt(shortest.length));
  return values.every(agrees) ? shortest : AMBIGUOUS;
}
