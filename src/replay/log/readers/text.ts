import { type Emit, FORWARDED_FOR, type LogEntry, type Problem } from '../entry.ts';
import { NGINX_FIELDS } from '../layouts/fields.ts';
import { compile, parseFormat } from '../layouts/template.ts';
import type { TextLayout } from '../layouts/text.ts';
import { type Candidate, LeadVote } from './lead-vote.ts';
import { columnReader, namesRead } from './row.ts';

/** The line fits no layout. */
export const NO_FIT = Symbol('no fit');

interface Matcher {
  readonly layout: TextLayout;
  /** Undefined if the line does not fit. */
  readonly read: (line: string) => LogEntry | string | undefined;
}

function matcherOf(layout: TextLayout, wanted: readonly string[]): Matcher {
  const fields = { ...NGINX_FIELDS, ...layout.fields };
  const { variables } = parseFormat(layout.format);
  const names = variables.map(({ name }) => name);
  // The forwarded list is worth no search through the optional fields, unless it is wanted.
  const lists = fields.header(FORWARDED_FOR);
  const needed = namesRead(fields, wanted).filter((name) => !lists.includes(name) || wanted.includes(FORWARDED_FOR));
  const { pattern, groups } = compile(layout, new Set([...needed, ...lists.filter((name) => names.includes(name))]));
  const readRow = columnReader(fields, wanted, ['', ...groups]);
  // Spares most lines the expression.
  const ending = layout.optional === undefined ? variables.at(-1)!.after : '';
  return {
    layout,
    read(line) {
      const row = ending === '' || line.endsWith(ending) ? pattern.exec(line) : null;
      return row ? readRow(row) : undefined;
    },
  };
}

/** Reads the lines of one log by text layouts. */
export class TextReader {
  readonly vote: LeadVote;
  private readonly matchers: readonly Matcher[];
  private readonly twoAddressMatchers: readonly Matcher[];

  constructor(layouts: readonly TextLayout[], wanted: readonly string[], emit: Emit) {
    this.vote = new LeadVote(emit);
    this.matchers = layouts.map((layout) => matcherOf(layout, wanted));
    this.twoAddressMatchers = this.matchers.filter(({ layout }) => layout.startsWithTwoAddresses);
  }

  /** A line that `looksWrapped` is tried only against the layouts that do. */
  read(line: string, looksWrapped: boolean): Problem | typeof NO_FIT {
    let problem: string | undefined;
    for (const matcher of this.matchers) {
      const { layout } = matcher;
      if (looksWrapped && !layout.looksWrapped) continue;
      const entry = matcher.read(line);
      if (typeof entry !== 'object') {
        problem ??= entry;
        continue;
      }
      const candidates: Candidate[] = [{ layout, entry }];
      if (layout.startsWithTwoAddresses) {
        for (const alternative of this.twoAddressMatchers.slice(this.twoAddressMatchers.indexOf(matcher) + 1)) {
          const other = alternative.read(line);
          if (typeof other === 'object') candidates.push({ layout: alternative.layout, entry: other });
        }
      }
      this.vote.add(candidates);
      return undefined;
    }
    return problem ?? NO_FIT;
  }
}
