import { decode } from '../../common/content-coding.ts';
import { fromUtf8, upTo } from '../../common/text.ts';
import { queryOf } from '../matching/target.ts';
import type { Content, RequestContext } from './context.ts';
import { AMBIGUOUS, Fault, OVERLOADED, TOO_LARGE, UNREADABLE } from './faults.ts';
import { fieldValue, type KeyValue, scalarValue, valueAt } from './values.ts';

/** The most of a body that is read for a key. */
const MAX_KEY_BODY_BYTES = 2 ** 20;

const OTHER_CHARSET = /charset\s*=\s*"?(?!utf-?8|us-ascii|iso-8859-1)\w/i;

function parseJson(text: string): unknown {
  try {
    return /^\s*[{[]/.test(text) ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

async function readContent({ request, reader }: RequestContext<unknown>, maxBytes: number): Promise<Content | Fault> {
  if (Number(reader.header(request, 'content-length')) > maxBytes) return TOO_LARGE;
  const body = await reader.body?.(request, maxBytes);
  if (!body) return UNREADABLE;
  if (!('bytes' in body)) return { json: body.parsed };
  if (body.lackedMemory) return OVERLOADED;
  if (!body.isWhole) return body.bytes.length > maxBytes ? TOO_LARGE : UNREADABLE;
  if (OTHER_CHARSET.test(reader.header(request, 'content-type') ?? '')) return UNREADABLE;
  try {
    const bytes = body.isDecoded
      ? body.bytes
      : decode(body.bytes, reader.header(request, 'content-encoding'), maxBytes);
    const text = fromUtf8(bytes);
    return { json: parseJson(text), text, bytes };
  } catch (error) {
    return error instanceof RangeError ? TOO_LARGE : UNREADABLE;
  }
}

/** Read once for a request, unless a later rule allows more of it. */
export function contentOf(context: RequestContext<unknown>, maxBytes: number): Promise<Content | Fault> {
  const readAgain = (known: Content | Fault): Promise<Content | Fault> | Content | Fault =>
    known === TOO_LARGE ? readContent(context, maxBytes) : known;
  return (context.content = context.content?.then(readAgain) ?? readContent(context, maxBytes));
}

/** Whether an object on the way to the field has that name twice. Some parsers keep the first, and Go's ignores case. */
function isRepeatedInJson(text: string, path: readonly string[]): boolean {
  const token = /["{}[\]:]/g;
  const seen = new Set<number>();
  /** How many objects are open, and how many of those are on the path. */
  let [depth, onPath] = [0, 0];
  let name = '';
  let isFollowed = true;
  while (token.test(text)) {
    const at = token.lastIndex - 1;
    const sign = text[at];
    if (sign === '"') {
      let end = at + 1;
      while (text[end] !== '"') end += text[end] === '\\' ? 2 : 1;
      name = text.slice(at, (token.lastIndex = end + 1));
    } else if (sign === ':') {
      const wanted = depth === onPath ? path[depth - 1] : undefined;
      const found = wanted === undefined ? '' : (JSON.parse(name) as string);
      isFollowed = found.toUpperCase().toLowerCase() === wanted?.toLowerCase();
      if (isFollowed && (found !== wanted || seen.has(depth))) return true;
      if (isFollowed) seen.add(depth);
    } else if (sign === '{' || sign === '[') {
      if (depth++ === onPath && isFollowed) onPath++;
      isFollowed = false;
    } else if (depth-- === onPath) {
      onPath--;
    }
  }
  return false;
}

/** Whether some parser would put a form's field at or below `path`, as qs does with `[user]x[email]` and `user[email][]`. */
function mayLeadTo(name: string, path: readonly string[]): boolean {
  const lower = name.toLowerCase();
  const asQs = [upTo(lower, '['), ...Array.from(lower.matchAll(/\[([^[\]]*)\]/g), ([, step]) => step)];
  return [asQs, lower.split(/[[\]. ]+/)].some((steps) => {
    const named = steps.filter(Boolean);
    return path.every((step, at) => named[at] === step.toLowerCase());
  });
}

/** A form names a nested field as `user[email]` or as `user.email`. */
function valuesInForm(query: string, path: readonly string[]): KeyValue[] {
  const [first, ...rest] = path;
  const names = rest.length > 0 ? [path.join('.'), `${first}[${rest.join('][')}]`] : [first];
  const values = names.map((name) => fieldValue(query, name));
  const isRespelt = (name: string): boolean => !names.includes(name) && mayLeadTo(name, path);
  return rest.length > 0 && [...new URLSearchParams(query).keys()].some(isRespelt) ? [AMBIGUOUS] : values;
}

async function multipartAsQuery(bytes: Buffer, type: string): Promise<string> {
  const form = await new Response(bytes, { headers: { 'content-type': type } }).formData();
  const fields = [...form].map(([name, value]): [string, string] => [name, typeof value === 'string' ? value : '']);
  return `?${new URLSearchParams(fields).toString()}`;
}

/** What each parser that might be given this body would find. Some go by its type, and some take JSON whatever that says. */
async function valuesInContent(
  { json, text, bytes }: Content,
  type: string,
  path: readonly string[],
): Promise<KeyValue[]> {
  if (text === '') return [];
  const values: KeyValue[] = [];
  if (json !== undefined) {
    const isUnclear = Array.isArray(json) || (text !== undefined && isRepeatedInJson(text, path));
    values.push(isUnclear ? AMBIGUOUS : scalarValue(valueAt(json, path)));
  }
  if (text === undefined) return values;
  if (/^multipart\//i.test(type)) return [...values, ...valuesInForm(await multipartAsQuery(bytes!, type), path)];
  const isForm = type === '' || /^application\/x-www-form-urlencoded/i.test(type);
  if (isForm) values.push(...valuesInForm(`?${text}`, path));
  // What starts like JSON and is none may still satisfy a lenient parser.
  return json === undefined && (!isForm || /^\s*\{/.test(text)) ? [UNREADABLE] : values;
}

/** A field of a JSON body or a form. Dots in its name lead into objects. */
export async function bodyValue(context: RequestContext<unknown>, field: string): Promise<KeyValue> {
  const { request, reader } = context;
  const content = await contentOf(context, MAX_KEY_BODY_BYTES);
  if (content instanceof Fault) return content;
  const path = field.split('.');
  const values = await valuesInContent(content, reader.header(request, 'content-type')?.trim() ?? '', path).catch(
    () => [UNREADABLE],
  );
  const [value, other] = new Set(values.filter(Boolean));
  // Rails and Laravel read the query and the body as one.
  const isContradicted = valuesInForm(queryOf(reader.target(request)), path).some((found) => found && found !== value);
  return values.find((found) => found instanceof Fault) ?? (other || isContradicted ? AMBIGUOUS : value);
}
