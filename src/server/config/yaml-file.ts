import { readFileSync, statSync } from 'node:fs';
import {
  Composer,
  type CST,
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  type Node,
  Parser,
  visit,
} from 'yaml';
import { isRecord } from '../../common/values.ts';
import { MAX_MISTAKES } from '../../options/schema.ts';

export type Path = readonly (string | number)[];

export interface Mistake {
  readonly line: number;
  readonly column: number;
  readonly problem: string;
}

/** Everything that is wrong with a config file, one mistake a line. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
  readonly code = 'INVALID_CONFIG';

  constructor(file: string, mistakes: string | readonly Mistake[]) {
    super(
      typeof mistakes === 'string'
        ? `${file}: ${mistakes}`
        : mistakes
            .toSorted((a, b) => a.line - b.line || a.column - b.column)
            .map(({ line, column, problem }) => `${file}:${line}:${column}: ${problem}`)
            .join('\n'),
    );
  }
}

export const MAX_DEPTH = 16;
const MAX_FILE_BYTES = 4 * 2 ** 20;
const MAX_ALIASES = 10_000;
/**
 * Parsing takes up to a kilobyte for each value, comment or line break. A list of addresses that fills the 4 MiB has
 * fewer than this.
 */
const MAX_TOKENS = 600_000;

const SYNTAX_FIXES: Record<string, string> = {
  TAB_AS_INDENT: 'Indent with spaces.',
  BAD_INDENT: 'Line up the entries of one level, and close every { and [.',
};
const GENERAL_FIX = 'Check the indentation, and put quotes around a value that holds ${...}, ": " or a leading *.';
const PASTED_FIX = 'The file has no-break spaces or ``` lines, as if pasted from a web page. Take them out.';

export function readConfigFile(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new ConfigError(file, 'there is no such file. `weirgate init` writes one to start from.');
  if (stats.size > MAX_FILE_BYTES) {
    throw new ConfigError(file, 'a config file may have at most 4 MiB. Import a long blacklist into the store.');
  }
  const bytes = readFileSync(file);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new ConfigError(file, 'the file is not in UTF-8. Save it in that encoding.');
  }
}

/** Counting words and signs bounds the work of parsing before any of it is done. */
function checkSize(text: string, file: string): void {
  const token = /\r\n?|\n|[,[\]{}"']|[^\s,[\]{}"']+/g;
  for (let count = 0; token.test(text); count++) {
    if (count < MAX_TOKENS) continue;
    const problem =
      'a config file may have at most 600,000 words, signs and lines. Import a long blacklist into the store.';
    throw new ConfigError(file, problem);
  }
}

/** A YAML text: its data, and where each part of the data was written. */
export class YamlFile {
  readonly data: Record<string, unknown>;
  readonly name: string;
  private readonly lines = new LineCounter();
  private readonly document: Document;

  /** Throws unless the text is well-formed YAML that holds a map. */
  constructor(text: string, file: string) {
    this.name = file;
    checkSize(text, file);
    // The library's own search for repeated keys takes quadratic time.
    const composer = new Composer({ merge: true, uniqueKeys: false, logLevel: 'error' });
    const [document, ...others] = composer.compose(this.tokens(text.replace(/\r\n?/g, '\n')), true);
    this.document = document;
    const second = others.find(({ contents }) => !isScalar(contents) || contents.value !== null);
    if (second) this.fail(second.range[0], `a second document begins here. Remove the '---'.`);
    const faults = this.syntaxMistakes(/\u00a0|^```/m.test(text) ? PASTED_FIX : GENERAL_FIX);
    if (faults.length === 0) faults.push(...this.nameMistakes());
    if (faults.length > 0) throw new ConfigError(file, faults);

    let data: unknown;
    try {
      data = document.toJS({ maxAliasCount: 2 * MAX_ALIASES });
    } catch {
      this.fail(0, 'aliases are nested too deeply, or << merges something that is not a map. Write the values out.');
    }
    if (!isRecord(data))
      this.fail(0, 'expected settings such as gateway: and rules:. `weirgate init` writes a file to start from.');
    this.data = data;
  }

  /** Places a problem at `path`, or at as much of it as the text has. */
  locate(path: Path, problem: string): Mistake {
    let node: unknown = this.document.contents;
    let offset = this.document.contents?.range?.[0] ?? 0;
    for (const step of path) {
      if (isAlias(node)) node = node.resolve(this.document);
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
      node = isSeq(node) ? node.get(step, true) : pair?.value;
      offset = ((pair?.key ?? node) as Node | undefined)?.range?.[0] ?? offset;
    }
    const label = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step.slice(0, 60)}`)).join('');
    return this.at(offset, label ? `${label.slice(1)}: ${problem}` : problem);
  }

  /** Parses step by step, so as to stop as soon as a limit is passed. */
  private *tokens(text: string): Generator<CST.Token> {
    const parser = new Parser(this.lines.addNewLine);
    let aliases = 0;
    this.lines.addNewLine(0);
    for (const lexeme of new Lexer().lex(text)) {
      yield* parser.next(lexeme);
      if (parser.stack.length > MAX_DEPTH + 2)
        this.fail(parser.offset, `nested more than ${MAX_DEPTH} levels deep. ${SYNTAX_FIXES.BAD_INDENT}`);
      if (lexeme.startsWith('*') && ++aliases > MAX_ALIASES)
        this.fail(parser.offset, 'a file may have at most 10,000 aliases.');
    }
    yield* parser.end();
  }

  private syntaxMistakes(generalFix: string): Mistake[] {
    return (
      [...this.document.errors, ...this.document.warnings]
        .slice(0, MAX_MISTAKES)
        // The parser may quote the text after a colon, and that can be a secret.
        .map(({ pos, message, code }) =>
          this.at(pos[0], `${message.split(/: |; /)[0]}. ${SYNTAX_FIXES[code] ?? generalFix}`),
        )
        .filter(({ line }, index, all) => line !== all[index - 1]?.line)
    );
  }

  /** Repeated keys, and aliases of no anchor. */
  private nameMistakes(): Mistake[] {
    const found: Mistake[] = [];
    const anchors = new Set<string | undefined>();
    visit(this.document, {
      Node: (_, node) => {
        if (!isAlias(node)) anchors.add(node.anchor);
        else if (!anchors.has(node.source)) {
          found.push(
            this.at(node.range![0], 'a leading * names an anchor, and there is none. Put the value in quotes.'),
          );
        }
        if (!isMap(node)) return;
        const keys = new Set<unknown>();
        for (const key of node.items.map((pair) => pair.key).filter(isScalar)) {
          if (keys.has(key.value))
            found.push(this.at(key.range![0], 'this is set twice. Remove one, or begin the next rule with "- ".'));
          keys.add(key.value);
        }
      },
    });
    return found.slice(0, MAX_MISTAKES);
  }

  private fail(offset: number, problem: string): never {
    throw new ConfigError(this.name, [this.at(offset, problem)]);
  }

  private at(offset: number, problem: string): Mistake {
    const { line, col } = this.lines.linePos(offset);
    return { line: Math.max(line, 1), column: col, problem: problem.replace(/\p{Cc}/gu, '?') };
  }
}
