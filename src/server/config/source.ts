import { readFileSync, statSync } from 'node:fs';
import { type Document, isAlias, isMap, isScalar, isSeq, LineCounter, type Node, parseDocument, visit } from 'yaml';
import { isRecord } from '../../core/options.ts';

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

export const MAX_MISTAKES = 50;
const MAX_FILE_BYTES = 4 * 2 ** 20;
const MAX_ALIASES = 10_000;

const SYNTAX_FIXES: Record<string, string> = {
  TAB_AS_INDENT: 'Indent with spaces.',
  DUPLICATE_KEY: 'Remove one of the two.',
  MULTIPLE_DOCS: `Remove the '---' between them.`,
  BAD_INDENT: 'Line up the entries of one level, and close every { and [.',
};
const GENERAL_FIX = 'Check the indentation, and put quotes around a value that holds ${...}, ": " or a leading *.';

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

/** A YAML text: its data, and where each part of the data was written. */
export class Source {
  readonly data: Record<string, unknown>;
  private readonly lines = new LineCounter();
  private readonly document: Document;

  /** Throws unless the text is well-formed YAML that holds a map. */
  constructor(text: string, file: string) {
    this.document = parseDocument(text, {
      lineCounter: this.lines,
      merge: true,
      prettyErrors: false,
      logLevel: 'error',
    });
    const faults = [...this.document.errors, ...this.document.warnings].slice(0, MAX_MISTAKES).map((fault) => {
      // The parser may quote the text after a colon, and that can be a secret.
      const [problem] = fault.message.split(/: |; /);
      return this.at(fault.pos[0], `${problem}. ${SYNTAX_FIXES[fault.code] ?? GENERAL_FIX}`);
    });
    const firstOfEachLine = faults.filter(({ line }, index) => line !== faults[index - 1]?.line);
    if (faults.length > 0) throw new ConfigError(file, firstOfEachLine);

    let data: unknown;
    try {
      data = this.document.toJS({ maxAliasCount: MAX_ALIASES });
    } catch {
      throw new ConfigError(file, [this.aliasMistake()]);
    }
    if (!isRecord(data)) {
      const problem = 'expected settings such as gateway: and rules:. `weirgate init` writes a file to start from.';
      throw new ConfigError(file, [this.mistake([], problem)]);
    }
    this.data = data;
  }

  /** Places a problem at `path`, or at as much of it as the text has. */
  mistake(path: Path, problem: string): Mistake {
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

  /** Well-formed YAML fails to become data only through its aliases and merges. */
  private aliasMistake(): Mistake {
    const anchors = new Set<string | undefined>();
    let stray: Node | undefined;
    visit(this.document, {
      Node: (_, node) => {
        if (!isAlias(node)) anchors.add(node.anchor);
        else if (!anchors.has(node.source)) stray ??= node;
      },
    });
    return stray
      ? this.at(
          stray.range![0],
          'a leading * refers to an anchor, and there is none of this name. Put the value in quotes.',
        )
      : this.at(
          0,
          'an alias is used too many times over, or << merges something that is not a map. Write the values out.',
        );
  }

  private at(offset: number, problem: string): Mistake {
    const { line, col } = this.lines.linePos(offset);
    return { line: Math.max(line, 1), column: col, problem: problem.replace(/\p{Cc}/gu, '?') };
  }
}
