import { WeirgateError } from '../../core/errors.ts';
import { isRecord } from '../../core/options.ts';
import { ConfigError, MAX_DEPTH, MAX_MISTAKES, type Mistake, type Path, type Source } from './source.ts';

type Container = Record<string | number, unknown>;

const MAX_VALUES = 1_000_000;
const VARIABLE = /\$(\$?)\{(?:([A-Za-z_]\w*)(?::-([^${}]*))?\})?/g;

/** Digits from the environment are a number, except in these fields. */
const TEXT_FIELDS = ['token', 'username', 'password', 'name', 'prefix'];

/** What takes the place of a wrong field without which the fields beside it could not be checked. */
const STAND_INS: Record<string, (serial: number) => unknown> = {
  name: (serial) => `unnamed-${serial}`,
  limit: () => '1/s',
  upstream: () => 'http://localhost',
};

function startsWith(path: Path, start: Path): boolean {
  return start.every((step, index) => path[index] === step);
}

/**
 * A file's data while it is checked. Readers of options throw at the first mistake, so each mistake is noted and taken
 * out, and the reader runs again, until it passes.
 */
export class Draft {
  readonly mistakes: Mistake[] = [];
  private readonly source: Source;
  private readonly env: NodeJS.ProcessEnv;
  private readonly noted: Path[] = [];
  /** For each list that has lost items: the positions that the rest have in the file. */
  private readonly positions = new Map<unknown, number[]>();
  private values = 0;

  constructor(source: Source, env: NodeJS.ProcessEnv) {
    this.source = source;
    this.env = env;
  }

  /** Gives `reader` the top-level `fields`, with the environment filled in. Undefined if it never passes. */
  read<T>(fields: string[], reader: (data: Record<string, unknown>) => T): T | undefined {
    const data = Object.fromEntries(fields.map((field) => [field, this.expand(this.source.data[field], [field])]));
    for (let attempt = 0; attempt < 4 * MAX_MISTAKES && this.mistakes.length < MAX_MISTAKES; attempt++) {
      try {
        return reader(data);
      } catch (error) {
        if (!(error instanceof WeirgateError)) throw error;
        if (!this.takeOut(data, error)) break;
      }
    }
    return undefined;
  }

  /** Leaves out what follows from a mistake already noted. */
  note(path: Path, problem: string): void {
    if (this.noted.some((known) => startsWith(known, path)) || this.mistakes.length === MAX_MISTAKES) return;
    this.noted.push(path);
    this.mistakes.push(this.source.mistake(path, problem));
  }

  private takeOut(data: Container, { path, problem }: WeirgateError): boolean {
    const written = [...path];
    let holder: [Container, string | number] | undefined;
    let value: unknown = data;
    for (const [depth, step] of path.entries()) {
      if (typeof value !== 'object' || value === null || !Object.hasOwn(value, step)) break;
      written[depth] = this.positions.get(value)?.[step as number] ?? step;
      holder = [value as Container, step];
      value = (value as Container)[step];
    }
    this.note(written, problem);
    if (!holder) return false;

    const [container, step] = holder;
    const standIn = Object.hasOwn(STAND_INS, step) ? STAND_INS[step](this.noted.length) : value;
    if (Array.isArray(container)) {
      this.positions.set(container, (this.positions.get(container) ?? [...container.keys()]).toSpliced(+step, 1));
      container.splice(+step, 1);
    } else if (standIn === value) {
      delete container[step];
    } else {
      container[step] = standIn;
    }
    return true;
  }

  /** Variables are filled in after parsing, so that their values stay values whatever they hold. */
  private expand(value: unknown, path: Path): unknown {
    // Aliases can make the data far larger or deeper than its text.
    if (++this.values > MAX_VALUES || path.length > MAX_DEPTH) {
      const problem = `its aliases come to more than 1,000,000 values or ${MAX_DEPTH} levels. Write the values out.`;
      throw new ConfigError(this.source.file, [this.source.mistake(path.slice(0, 1), problem)]);
    }
    if (typeof value === 'string') return value.includes('${') ? this.fillIn(value, path) : value;
    if (typeof value !== 'object' || value === null) return value;
    if (!isRecord(value)) return (value as unknown[]).map((item, index) => this.expand(item, [...path, index]));
    return Object.fromEntries(
      Object.entries(value).map(([field, item]) => [field, this.expand(item, [...path, field])]),
    );
  }

  private fillIn(text: string, path: Path): unknown {
    const filled = text.replace(VARIABLE, (written, escape: string, name?: string, fallback?: string) => {
      if (escape) return written.slice(1);
      const value = name && ((Object.hasOwn(this.env, name) && this.env[name]) || fallback);
      if (value !== undefined) return value;
      this.note(
        path,
        name
          ? `the environment variable ${name} is not set. Set it, or give a default: \${${name}:-value}.`
          : 'write a variable as ${NAME} or ${NAME:-default}, and a literal ${ as $${.',
      );
      return written;
    });
    if (filled === '') return undefined;
    if (TEXT_FIELDS.includes(path.at(-1) as string)) return filled;
    return /^(0|[1-9]\d{0,14}|true|false)$/.test(filled) ? JSON.parse(filled) : filled;
  }
}
