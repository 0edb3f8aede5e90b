// The pieces from which option schemas are built. A schema finds every mistake in one pass, words each so that it names
// the fix, and describes itself to scripts/build-schema.js.
import * as v from 'valibot';
import { type ErrorCode, invalidOption, show, WeirgateError } from '../common/errors.ts';
import { expected, isRecord, readChoice, readInteger, readText, unknownOption } from '../common/values.ts';

export type Schema<T> = v.GenericSchema<unknown, T>;
export type Entries = Record<string, Schema<unknown>>;
export type Fields<E extends Entries> = { [Field in keyof E]: Output<E[Field]> };

/** Options as the user wrote them. */
export type Written = Record<string, unknown>;

/** Checks fields against each other, unless one that it needs (`a`, or `a.b`) is wrong. It yields or throws its mistakes. */
export type CrossCheck<T> = [needs: readonly string[], (fields: T, written: Written) => Iterable<WeirgateError> | void];

export type Output<S extends Schema<unknown>> = v.InferOutput<S>;

export const MAX_MISTAKES = 50;

/** A mistake travels through valibot as the `input` of an issue, which keeps its code and its path. */
function reporting<T>(addIssue: (issue: { input: WeirgateError }) => void, run: () => T): T {
  try {
    return run();
  } catch (error) {
    if (!(error instanceof WeirgateError)) throw error;
    addIssue({ input: error });
    return undefined as T;
  }
}

/** Makes something of what `schema` has read. `convert` may throw a `WeirgateError`. */
export function converted<T, U>(schema: Schema<T>, convert: (value: T) => U): Schema<U> {
  const action = v.rawTransform<T, U>(({ dataset, addIssue }) => reporting(addIssue, () => convert(dataset.value)));
  return v.pipe(schema, action);
}

/** A value with a grammar of its own, such as a rate. `jsonSchema` is what editors are told of it. */
export function parsed<T>(parse: (value: unknown) => T, jsonSchema: Written = { type: 'string' }): Schema<T> {
  return converted(v.pipe(v.unknown(), v.metadata(jsonSchema)), parse);
}

/** Accepts nothing. */
export function refusing(mistake: (value: unknown) => WeirgateError): Schema<never> {
  return parsed((value) => {
    throw mistake(value);
  });
}

/** Chooses a schema by the input's shape, so that a mistake is told in that schema's words and not in all of theirs. */
export function byShape<T>(options: Schema<unknown>[], choose: (input: unknown) => Schema<T>): Schema<T> {
  return { ...v.lazy(choose), options } as Schema<T>;
}

/**
 * A field that may be left out. If a `fallback` is given, null counts as left out too, as YAML gives null for a value
 * that is commented out. A `fallback` of null leaves the field undefined.
 */
export function option<T>(description: string, schema: Schema<T>, fallback?: null): Schema<T | undefined>;
export function option<T>(description: string, schema: Schema<T>, fallback: unknown): Schema<T>;
export function option<T>(description: string, schema: Schema<T>, fallback?: unknown): Schema<T | undefined> {
  if (fallback === undefined) return withDefault(description, schema, undefined);
  return converted(required(description, v.nullish(schema, fallback ?? undefined)), (value) => value ?? undefined);
}

/** A field that may be left out, but not be null. */
export function withDefault<T>(description: string, schema: Schema<T>, fallback: unknown): Schema<T> {
  return required(description, v.optional(schema, fallback) as Schema<T>);
}

export function required<T>(description: string, schema: Schema<T>): Schema<T> {
  return v.pipe(schema, v.description(description));
}

export const boolean: Schema<boolean> = parsed(
  (value) => {
    if (value === true || value === 'true') return true;
    if (value === false || value === 'false') return false;
    throw expected('true or false', value);
  },
  { enum: [true, false, 'true', 'false'] },
);

export function callback<T>(): Schema<T> {
  return v.function(({ input }) => expected('a function', input).problem) as unknown as Schema<T>;
}

export function choice<const T extends string>(choices: readonly T[]): Schema<T> {
  return parsed((value) => readChoice(value, choices), { enum: choices });
}

/** A number, also if it comes as text, as from an environment variable or a template that quotes every value. */
export function unquoted(value: unknown): unknown {
  return typeof value === 'string' && /^\s*(0|[1-9]\d{0,15})(\.\d+)?\s*$/.test(value) ? Number(value) : value;
}

export function integer(minimum: number, maximum: number, code?: ErrorCode): Schema<number> {
  const jsonSchema = { type: ['integer', 'string'], pattern: '^\\d+$', minimum, maximum };
  return parsed((value) => readInteger(unquoted(value), minimum, maximum, code), jsonSchema);
}

export function text(maxLength: number): Schema<string> {
  return parsed((value) => readText(value, maxLength), { type: 'string', minLength: 1, maxLength });
}

/** Items past the first `MAX_MISTAKES` wrong ones are not read, so that a long list of nonsense is refused quickly. */
export function listOf<T>(item: Schema<T>, example: string): Schema<T[]> {
  return byShape([v.array(item)], () => {
    let wrong = 0;
    const counted = v.pipe(
      item,
      v.rawCheck(({ dataset }) => {
        if (dataset.issues) wrong++;
      }),
    );
    const next = v.lazy(() => (wrong < MAX_MISTAKES ? counted : v.any()));
    return v.array(next, ({ input }) => expected(`a list ${example}`, input).problem);
  });
}

/** Separates the items of a list that is written as one text, as an environment variable has to be. */
export const COMMAS = /[,\s]+/;

/** One value or a list of them, read as a list. With a `separator`, a text may hold several. */
export function oneOrList<T>(item: Schema<T>, separator?: RegExp): Schema<T[]> {
  const [one, list] = [converted(item, (value) => [value]), listOf(item, '')];
  const split = (value: unknown): unknown[] => {
    const parts = separator && typeof value === 'string' ? value.trim().split(separator).filter(Boolean) : [];
    return parts.length > 0 ? parts : [value];
  };
  return byShape([item, list], (input) => {
    const items = [input].flat().flatMap(split);
    const isSingle = !Array.isArray(input) && items.length === 1;
    return v.pipe(
      converted(v.unknown(), () => (isSingle ? items[0] : items)),
      isSingle ? one : list,
    );
  });
}

/** Like `oneOrList`, where an empty list would silently switch something off. */
export function oneOrMore<T>(item: Schema<T>, separator?: RegExp): Schema<T[]> {
  return converted(oneOrList(item, separator), (items) => {
    if (items.length === 0) throw invalidOption('the list is empty. Add an entry, or leave the option out.');
    return items;
  });
}

/** What to say of unknown fields, such as those of other libraries, in place of listing the known ones. */
type Hints = (written: Written) => Record<string, string>;

/** An object with no fields but these. Its output holds the input too, as `written`. */
export function objectOf<E extends Entries>(
  entries: E,
  hints?: Hints,
  ...crossChecks: CrossCheck<NoInfer<Fields<E>>>[]
): Schema<Fields<E> & { written: Written }> {
  const known = Object.keys(entries);
  const object = v.object(entries) as unknown as Schema<Fields<E>>;
  const notObject = refusing((input) => expected(`an object with any of ${known.join(', ')}`, input));
  return byShape([v.strictObject(entries)], (written) => {
    if (!isRecord(written)) return notObject;
    return v.pipe(
      // With every field present, one that is missing is reported by its own schema, which can name the fix.
      converted<unknown, unknown>(v.unknown(), () => Object.fromEntries(known.map((field) => [field, written[field]]))),
      object,
      v.rawCheck(({ dataset, addIssue }) => {
        const wrong = dataset.issues?.map(({ path = [] }) => `${path.map(({ key }) => key).join('.')}.`) ?? [];
        const unknown = Object.keys(written).filter((field) => !Object.hasOwn(entries, field));
        const fixes = new Map(Object.entries((unknown.length > 0 && hints?.(written)) || {}));
        for (const field of unknown.slice(0, MAX_MISTAKES))
          addIssue({ input: unknownOption(field, known, fixes.get(field)) });
        for (const [needs, check] of crossChecks) {
          if (needs.some((need) => wrong.some((at) => at.startsWith(`${need}.`) || need.startsWith(at)))) continue;
          reporting(addIssue, () => {
            let room = MAX_MISTAKES;
            for (const input of check(dataset.value as Fields<E>, written) ?? []) {
              if (room-- === 0) break;
              addIssue({ input });
            }
          });
        }
      }),
      v.transform((fields) => ({ ...fields, written })),
    );
  });
}

/** What `schema` makes of `input`, or else the mistakes in it: unknown options first, as they often cause the rest. */
export function validate<T>(schema: Schema<T>, input: unknown): { output: T; mistakes: WeirgateError[] } {
  const { output, issues = [] } = v.safeParse(schema, input);
  const found = issues.map(({ input: cause, message, path = [] }) => {
    const { code, problem, path: below } = cause instanceof WeirgateError ? cause : invalidOption(message);
    const whole = [...path.map(({ key }) => key as string | number), ...below];
    return new WeirgateError(code, problem + ruleSuffix(input, whole), whole);
  });
  const unknown = found.filter(({ code }) => code === 'UNKNOWN_OPTION');
  // A misspelt option explains a complaint about its object as a whole, such as that it has no limit.
  const explained = new Set(unknown.map(({ path }) => JSON.stringify(path.slice(0, -1))));
  const others = found.filter(({ code, path }) => code !== 'UNKNOWN_OPTION' && !explained.has(JSON.stringify(path)));
  return { output: output as T, mistakes: [...unknown, ...others].slice(0, MAX_MISTAKES) };
}

function ruleSuffix(input: unknown, [field, index]: (string | number)[]): string {
  const rule =
    field === 'rules' && typeof index === 'number' ? (input as { rules: unknown[] }).rules[index] : undefined;
  return isRecord(rule) && typeof rule.name === 'string' ? ` (in rule ${show(rule.name)})` : '';
}

/** Throws the first mistake, with any others on further lines of its message. */
export function readOptions<T>(schema: Schema<T>, input: unknown): T {
  const { output, mistakes } = validate(schema, input);
  if (mistakes.length === 0) return output;
  const [{ code, problem, path }, ...others] = mistakes;
  throw new WeirgateError(code, [problem, ...others.map(({ message }) => message)].join('\n'), path);
}
