import { isRecord } from '../../common/values.ts';
import { withoutFormat } from '../../options/pattern.ts';
import type { Fit } from '../matching/router.ts';
import { laxName } from '../matching/target.ts';
import { AMBIGUOUS, type Fault } from './faults.ts';

/** Undefined and the empty text both mean that the key is missing. */
export type KeyValue = string | undefined | Fault;

export function valueAt(value: unknown, path: readonly string[]): unknown {
  return path.reduce(
    (outer, name) =>
      Array.isArray(outer) ? outer : isRecord(outer) && Object.hasOwn(outer, name) ? outer[name] : undefined,
    value,
  );
}

/** A list or an object could be read in many ways, or be a query of its own. */
export function scalarValue(value: unknown): KeyValue {
  if (value === undefined || value === null) return undefined;
  return typeof value === 'object' ? AMBIGUOUS : `${value as string}`;
}

/** The usual query, which needs no parser: plain names, of which just one is like `name`, and its value plain too. */
function soleFieldPattern(name: string): RegExp {
  const anyCase = name.replace(/[a-z]/gi, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`);
  const other = `(?!${anyCase}=)[\\w-]+=[^&]*`;
  return new RegExp(`^\\?(?:${other}&){0,20}${name}=([\\w.~-]*)(?:&${other}){0,20}$`);
}

function queryReader(name: string): (query: string) => KeyValue {
  // `filter[a]` and `filter[b]` are different fields.
  const lax = name.includes('[') ? undefined : laxName(name);
  const soleField = /^\w+$/.test(name) ? soleFieldPattern(name) : undefined;
  return (query) => {
    let found: KeyValue = soleField?.exec(query)?.[1];
    if (found !== undefined) return found;
    new URLSearchParams(query).forEach((value, field) => {
      if (field === name) found = found === undefined ? value : AMBIGUOUS;
      else if (laxName(field) === lax) found = AMBIGUOUS;
    });
    return found;
  };
}

/** By the names that rules have. */
const queryReaders = new Map<string, ReturnType<typeof queryReader>>();

/** `query` starts with its question mark. */
export function fieldValue(query: string, name: string): KeyValue {
  let read = queryReaders.get(name);
  if (!read) queryReaders.set(name, (read = queryReader(name)));
  return read(query);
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
