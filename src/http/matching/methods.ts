import { METHODS } from 'node:http';
import { decode, isEncoded } from '../../common/content-coding.ts';
import { after, type MaybePromise } from '../../common/maybe-promise.ts';
import { fromUtf8 } from '../../common/text.ts';
import { isRecord } from '../../common/values.ts';
import type { Body, RequestReader } from '../request.ts';
import { laxName, queryOf } from './target.ts';

/** The other methods that a POST may stand for. */
export interface Overrides {
  readonly methods: readonly string[];
  /** Whether it has a form that could name one, and that could not be read. */
  readonly hasUnreadForm: boolean;
  /** Whether that was for want of memory, so that nothing can be said of the request. */
  readonly lackedMemory?: boolean;
}

export const NO_OVERRIDES: Overrides = { methods: [], hasUnreadForm: false };

/** CGI-style servers read an underscore as a hyphen, at any of these places. */
const HEADERS = ['x-http-method-override', 'x-http-method', 'x-method-override'].flatMap((name) =>
  name.split('-').reduce((starts: string[], word) => {
    return starts.length === 0 ? [word] : starts.flatMap((start) => [`${start}-${word}`, `${start}_${word}`]);
  }, []),
);

const FIELD = '_method';
const MAX_FORM_BYTES = 256 * 1024;
/** PHP takes no larger body by default. */
const MAX_JSON_BYTES = 8 * 2 ** 20;
/** Lower, as a few bytes from a client can unpack to this much. */
const MAX_UNPACKED_BYTES = 2 ** 20;
/** The field's name, with any of its letters escaped. */
const JSON_FIELD = /"(_|\\u005f)(m|\\u006d)(e|\\u0065)(t|\\u0074)(h|\\u0068)(o|\\u006f)(d|\\u0064)"\s*:/i;
const MULTIPART_FIELD =
  /name\*?=\s?["'[\\]{0,3}(?:[\w-]{1,12}'\w{0,5}')?(?:[ ._]|%5f)method\b(?:[^]{0,500}?\n\r?\n\s{0,100}([\w-]{1,20}))?/gi;

export function isPreflight<Req>(request: Req, reader: RequestReader<Req>): boolean {
  return (
    reader.method(request) === 'OPTIONS' &&
    reader.header(request, 'origin') !== undefined &&
    reader.header(request, 'access-control-request-method') !== undefined
  );
}

function methodsIn(values: readonly string[]): string[] {
  const names = new Set(values.flatMap((value) => value.toUpperCase().split(/[\s,]+/)));
  return METHODS.filter((method) => names.has(method));
}

function fieldValues(query: string): string[] {
  if (!/method|%/i.test(query)) return [];
  return [...new URLSearchParams(query)].filter(([name]) => laxName(name) === FIELD).map(([, value]) => value);
}

/** What the headers and the query of a POST name. */
export function statedOverrides<Req>(request: Req, reader: RequestReader<Req>): Overrides {
  const values = fieldValues(queryOf(reader.target(request)));
  for (const name of HEADERS) {
    const value = reader.header(request, name);
    if (value) values.push(value);
  }
  return values.length > 0 ? { methods: methodsIn(values), hasUnreadForm: false } : NO_OVERRIDES;
}

type FormKind = 'urlencoded' | 'multipart' | 'untyped' | 'json';

/** Rack reads a body that has no type as a form, and Laravel one in JSON. */
function formKind<Req>(request: Req, reader: RequestReader<Req>): FormKind | undefined {
  const type = reader.header(request, 'content-type')?.trim().toLowerCase();
  const length = reader.header(request, 'content-length');
  if (length === '0') return undefined;
  if (!type) return (length ?? reader.header(request, 'transfer-encoding')) ? 'untyped' : undefined;
  if (type.startsWith('application/x-www-form-urlencoded')) return 'urlencoded';
  if (/^[^;]*[/+]json\b/.test(type)) return 'json';
  return type.startsWith('multipart/') ? 'multipart' : undefined;
}

function fieldOf(parsed: unknown): string[] {
  return isRecord(parsed) ? [parsed[FIELD]].flat().filter((value) => typeof value === 'string') : [];
}

function valuesInJsonText(text: string): readonly string[] {
  if (!JSON_FIELD.test(text)) return [];
  // Parsing so much would hold up other requests.
  if (text.length > MAX_FORM_BYTES) return METHODS;
  try {
    return fieldOf(JSON.parse(text));
  } catch {
    return [];
  }
}

/** Undefined if it is too large to search. JSON that is only slow may be held back so as to hide the field. */
function valuesInJson(body: Body, coding: string | undefined): readonly string[] | undefined {
  if (!('bytes' in body)) return fieldOf(body.parsed);
  if (!body.isWhole) return body.bytes.length > MAX_FORM_BYTES ? undefined : METHODS;
  try {
    return valuesInJsonText(fromUtf8(body.isDecoded ? body.bytes : decode(body.bytes, coding, MAX_UNPACKED_BYTES)));
  } catch (error) {
    return error instanceof RangeError ? undefined : METHODS;
  }
}

function valuesInForm(body: Body, kind: FormKind): readonly string[] {
  if (!('bytes' in body)) return fieldOf(body.parsed);
  const text = fromUtf8(body.bytes);
  if (kind !== 'multipart') return fieldValues(text);
  const values = [...text.matchAll(MULTIPART_FIELD)].map(([, value]) => value);
  return values.every(Boolean) ? values : METHODS;
}

/** What a POST names, with the `_method` field of its form. Undefined if it has no form. */
export function overridesWithForm<Req>(request: Req, reader: RequestReader<Req>): MaybePromise<Overrides> | undefined {
  const kind = formKind(request, reader);
  if (!kind) return undefined;
  const coding = reader.header(request, 'content-encoding');
  const naming = (values: readonly string[], hasUnreadForm: boolean): Overrides => ({
    methods: methodsIn([...statedOverrides(request, reader).methods, ...values]),
    hasUnreadForm,
  });
  return after(reader.body?.(request, kind === 'json' ? MAX_JSON_BYTES : MAX_FORM_BYTES), (body) => {
    if (body && 'bytes' in body && body.lackedMemory) return { ...naming([], true), lackedMemory: true };
    if (kind === 'json') {
      // JSON is what most POSTs carry, and seldom a method, so where no body can be seen it has the benefit of the doubt.
      const values = body ? valuesInJson(body, coding) : [];
      return naming(values ?? [], !values);
    }
    const hasUnreadForm = !body || ('bytes' in body && (!body.isWhole || isEncoded(coding)));
    // Uploads are often large and slow. A plain form that is may be padded so as to hide the field.
    const isPadded = body && hasUnreadForm && kind === 'urlencoded';
    return naming(isPadded ? METHODS : body ? valuesInForm(body, kind) : [], hasUnreadForm);
  });
}
