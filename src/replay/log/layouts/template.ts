// Compiles a format in the notation of nginx's `log_format` to a regular expression.
//
// A line costs linear time because no variable can end in two places: it has a shape of bounded length, or it ends at
// the first place where what follows it in the format could start.

/** Text, and what it takes from a line. */
export interface Template {
  readonly format: string;
  /** Further fields. A line may stop before any of them, or go on with others. Without it, a line ends with `format`. */
  readonly optional?: string;
  /** The server writes quotes in a value as they are. */
  readonly isUnescaped?: boolean;
  /** A space stands for any run of spaces and tabs. */
  readonly hasLooseSpaces?: boolean;
  /** Patterns for variables, in place of the usual ones. They keep to the rule above. */
  readonly shapes?: Readonly<Partial<Record<string, string>>>;
}

export interface Variable {
  readonly name: string;
  /** The text between it and the next variable. */
  readonly after: string;
}

const raw = String.raw;

const IPV4 = raw`\d{1,3}(?:\.\d{1,3}){3}`;
const IPV6 = raw`(?=[\da-fA-F:]{0,39}::|(?:[\da-fA-F]{1,4}:){6})[\da-fA-F:.]{2,51}(?:%[\w.-]{1,20})?`;
export const BARE_ADDRESS = `(?:${IPV4}|${IPV6})`;
export const ADDRESS = raw`(?:(?:${IPV4}|\[${IPV6}\])(?::\d{1,5})?|${IPV6}|unix:?)`;

const CLOCK = raw`\d\d:\d\d:\d\d(?:[.,]\d{1,9})?`;
export const ISO_TIME = raw`\d{4}-\d\d-\d\dT${CLOCK}(?:Z|[+-]\d\d(?::?\d\d)?)?`;

const BOUNDED_SHAPES = new Map([
  ['remote_addr', ADDRESS],
  ['remote_port', raw`(?:\d{0,5}|-)`],
  ['time_local', raw`\d\d?/[A-Za-z]{3}/\d{4}:${CLOCK}(?: [+-]\d{4})?`],
  ['time_iso8601', ISO_TIME],
  ['msec', raw`\d{9,19}(?:\.\d{1,9})?`],
  ['status', raw`(?:\d{3}|0|-1?)`],
  ['request_method', '[A-Z_-]{0,24}'],
]);

const QUOTED = raw`[^"\\]*(?:\\.[^"\\]*)*`;
const REQUEST_LINE = raw`[A-Z_-]{1,24} \S+ HTTP/[\d.]{1,3}`;

/** nginx joins the values of several hops or attempts with `, ` or ` : `. */
const IS_LIST = /^upstream_|x_forwarded_for$/;
export const LIST = raw`\S*(?:(?<=,)(?! : ) \S+| : \S+)*(?<!,)(?! : )`;

/** Values that a client may put spaces in. */
const HAS_SPACES = /^(?:remote_user$|http_|text$)/;

/** They start with a slash, so they need no separator before them. */
export const PATHS = ['request_uri', 'uri', 'document_uri'];

export function parseFormat(format: string): { before: string; variables: Variable[] } {
  const [before, ...parts] = format.split(/\$(\{\w+\}|\w+)/);
  const variables = Array.from({ length: parts.length / 2 }, (_, index) => ({
    name: parts[2 * index].replace(/[{}]/g, '').toLowerCase(),
    after: parts[2 * index + 1],
  }));
  return { before, variables };
}

function literal(text: string, { hasLooseSpaces }: Template): string {
  const escaped = text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  // Lines are trimmed, which takes the space beside an empty value at either end.
  return escaped.replaceAll(' ', hasLooseSpaces ? raw`[ \t]{1,32}(?![ \t])` : '(?: |^|$)');
}

export function upTo(stop: string): string {
  return `(?:(?!${stop}).)*`;
}

function patternOf(template: Template, variables: readonly Variable[], index: number): string {
  const { name, after } = variables[index];
  const next = variables.at(index + 1);
  const shape = template.shapes?.[name] ?? BOUNDED_SHAPES.get(name);
  if (shape) return shape;
  if (after.startsWith('"') && !template.isUnescaped) return QUOTED;
  if (name === 'request') return REQUEST_LINE;
  if (after === '' && next) return raw`[^/\s]*(?![^/\s])`;
  const isList = IS_LIST.test(name);
  if (isList && after.startsWith(' ')) return LIST;
  if (after === '') {
    // A separator in the last value would mean that an earlier one had it, and that the fields have shifted.
    const separator = variables[index - 1]?.after || ' ';
    if (separator !== ' ') return upTo(literal(separator, template));
    return isList ? LIST : HAS_SPACES.test(name) ? '.*' : raw`\S*`;
  }
  const nextShape = next && (template.shapes?.[next.name] ?? BOUNDED_SHAPES.get(next.name));
  if (HAS_SPACES.test(name) && /^ ?\[?$/.test(after) && nextShape) {
    return upTo(literal(after, template) + nextShape + literal(next.after, template));
  }
  return after === ' ' ? raw`\S*` : upTo(literal(after, template));
}

/** The expression, with a group for each of the `needed` variables that the format has, and their names in order. */
export function compile(template: Template, needed: ReadonlySet<string>): { pattern: RegExp; groups: string[] } {
  const groups: string[] = [];
  const sourceOf = (format: string): string => {
    const { before, variables } = parseFormat(format);
    const parts = variables.map(({ name, after }, index) => {
      const isGroup = needed.has(name) && !groups.includes(name);
      if (isGroup) groups.push(name);
      return `(${isGroup ? '' : '?:'}${patternOf(template, variables, index)})${literal(after, template)}`;
    });
    return literal(before, template) + parts.join('');
  };
  let source = `^${sourceOf(template.format)}`;
  if (template.optional === undefined) return { pattern: new RegExp(`${source}$`, 's'), groups };

  const fields = template.optional.split(' ');
  const count = 1 + fields.findLastIndex((field) => parseFormat(field).variables.some(({ name }) => needed.has(name)));
  for (const field of fields.slice(0, count))
    source += `(?:${sourceOf(` ${field}`)}${field.endsWith('"') ? '' : raw`(?!\S)`}`;
  return { pattern: new RegExp(source + ')?'.repeat(count), 's'), groups };
}
