import { invalidOption, type WeirgateError } from '../../common/errors.ts';
import { isRecord } from '../../common/values.ts';
import { MAX_MISTAKES, type Written } from '../../options/schema.ts';
import { ConfigError, MAX_DEPTH, type Path, type YamlFile } from './yaml-file.ts';

const MAX_VALUES = 1_000_000;
const VARIABLE = /\$(\$?)\{(?:([A-Za-z_]\w*)(?::-([^${}]*))?\})?/g;

/** Digits from the environment are a number, except in these fields and in their lists. */
const TEXT_FIELDS = ['token', 'username', 'password', 'name', 'prefix', 'secret', 'issuer', 'audience'];

/**
 * A copy of `data` with each `${NAME}` filled in, and the mistakes in those. Variables are filled in after parsing, so
 * that their values stay values whatever they hold.
 */
export function fillVariables(
  data: Written,
  file: YamlFile,
  env: NodeJS.ProcessEnv,
): { filled: Written; mistakes: WeirgateError[] } {
  const mistakes: WeirgateError[] = [];
  let values = 0;

  function fillText(text: string, path: Path): unknown {
    const problems: string[] = [];
    const filled = text.replace(VARIABLE, (written, escape: string, name?: string, fallback?: string) => {
      if (escape) return written.slice(1);
      const value = name && ((Object.hasOwn(env, name) && env[name]) || fallback);
      if (value !== undefined) return value;
      problems.push(
        name
          ? `the environment variable ${name} is not set. Set it, or give a default: \${${name}:-value}.`
          : 'write a variable as ${NAME} or ${NAME:-default}, and a literal ${ as $${.',
      );
      return written;
    });
    if (problems.length > 0 && mistakes.length < MAX_MISTAKES) mistakes.push(invalidOption(problems[0], ...path));
    if (filled === '') return undefined;
    if (TEXT_FIELDS.includes(path.findLast((step) => typeof step === 'string')!)) return filled;
    return /^(0|[1-9]\d{0,14}|true|false)$/.test(filled) ? JSON.parse(filled) : filled;
  }

  function fill(value: unknown, path: Path): unknown {
    // Aliases can make the data far larger or deeper than its text.
    if (++values > MAX_VALUES || path.length > MAX_DEPTH) {
      const problem = `its aliases come to more than 1,000,000 values or ${MAX_DEPTH} levels. Write the values out.`;
      throw new ConfigError(file.name, [file.locate(path.slice(0, 1), problem)]);
    }
    if (typeof value === 'string') return value.includes('${') ? fillText(value, path) : value;
    if (typeof value !== 'object' || value === null) return value;
    if (!isRecord(value)) return (value as unknown[]).map((item, index) => fill(item, [...path, index]));
    return Object.fromEntries(Object.entries(value).map(([field, item]) => [field, fill(item, [...path, field])]));
  }

  return { filled: fill(data, []) as Written, mistakes };
}
