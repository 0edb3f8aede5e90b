// Turns the lines of one log into requests: it takes off the wrappers of each line, and hands what is left to a reader.
import { isRecord } from '../../common/values.ts';
import type { Emit, Problem } from './entry.ts';
import { JSON_LAYOUTS } from './layouts/json.ts';
import { TEXT_LAYOUTS, type TextLayout } from './layouts/text.ts';
import { JsonReader, NOT_ACCESS } from './readers/json.ts';
import { NO_FIT, TextReader } from './readers/text.ts';
import { W3cReader } from './readers/w3c.ts';
import { openEnvelope } from './wrappers/envelopes.ts';
import { IndentedJson } from './wrappers/indented-json.ts';
import { PartialLines } from './wrappers/partial-lines.ts';
import { afterPrefix, withoutColour } from './wrappers/prefixes.ts';
import { MAX_LINE_LENGTH, type Wrapped } from './wrappers/wrapped.ts';

/** Bounds the passes over one line. */
const MOST_WRAPPERS = 8;

/** An object, which may be part of an array or have the whole array around it. */
const JSON_START = /^(?:\[\s?)?\{/;
const ARRAY_BRACKETS = /^(?:\[\]?|\])$/;

type Outcome = Problem | typeof NO_FIT;

function parseRecords(line: string): unknown[] {
  if (line.startsWith('{') && line.endsWith('}')) return [JSON.parse(line)];
  return JSON.parse(`[${line.replace(/^\[|[,\]]$/g, '')}]`) as unknown[];
}

export class LogParser {
  private readonly text: TextReader;
  private readonly json: JsonReader;
  private readonly w3c: W3cReader | undefined;
  private readonly indented = new IndentedJson(() => this.report('not valid JSON'));
  private readonly partial = new PartialLines();
  private hasUnorderedEnvelope = false;
  /** How many equal lines the current one stands for. */
  private copies = 1;

  /** `wanted` names the headers to keep. With a `layout`, no other is tried. */
  constructor(
    wanted: readonly string[],
    private readonly layout: TextLayout | undefined,
    private readonly emit: Emit,
    private readonly onProblem: (reason: string) => void,
  ) {
    this.text = new TextReader(layout ? [layout] : TEXT_LAYOUTS, wanted, emit);
    this.json = new JsonReader(layout ? [] : JSON_LAYOUTS, wanted, emit);
    this.w3c = layout ? undefined : new W3cReader(wanted);
  }

  /** Whether the log is of a kind that keeps no order. */
  get isUnordered(): boolean {
    return this.hasUnorderedEnvelope || this.json.isUnordered;
  }

  /** The lines that could be read in several ways, with nothing in the log to tell which. */
  get ambiguous(): number {
    return this.text.vote.guesses;
  }

  add(line: string): void {
    const whole = this.indented.add(line);
    if (whole === undefined) return;
    const outcome = this.read(whole, 0);
    this.report(outcome);
    for (let left = this.copies - 1; left > 0 && outcome === undefined; left--) this.read(whole, 0);
    this.copies = 1;
  }

  /** Passes on whatever waits for a later line. */
  end(): void {
    this.indented.end();
    for (const { text, parts } of this.partial.unfinished()) {
      // Several parts may be whole lines that have lost their line breaks, and must not pass for one request.
      this.report(parts === 1 ? this.read(text, 1) : 'the parts of a split line have no end');
    }
    this.text.vote.release();
    this.json.open.release();
  }

  private report(outcome: Outcome): void {
    if (outcome === undefined) return;
    if (outcome !== NO_FIT) this.onProblem(outcome);
    else if (this.layout) this.onProblem('does not fit --log-format');
    else this.onProblem(this.w3c?.hasFields ? 'does not fit the #Fields line' : 'not in a known log format');
  }

  private read(raw: string, depth: number): Outcome {
    if (raw.length > MAX_LINE_LENGTH) return 'longer than 1 MiB';
    // Space at the end may be the middle of a line that was split.
    const untrimmed = withoutColour(raw).trimStart();
    const line = untrimmed.trimEnd();
    if (line === '' || this.w3c?.takeDirective(line)) return undefined;
    if (depth > MOST_WRAPPERS) return NO_FIT;
    if (line.length <= 2 && ARRAY_BRACKETS.test(line)) return undefined;
    if (JSON_START.test(line)) return this.readJson(line, depth);

    const row = this.w3c?.read(line);
    if (typeof row === 'object') {
      this.emit(row);
      return undefined;
    }
    const wrapped = afterPrefix(untrimmed, depth === 0);
    let outcome = wrapped ? this.readWrapped(wrapped, depth) : NO_FIT;
    if (outcome === NO_FIT) outcome = this.text.read(line, wrapped !== undefined);
    return outcome === NO_FIT ? (row ?? NO_FIT) : outcome;
  }

  private readWrapped(wrapped: Wrapped, depth: number): Outcome {
    const line = this.partial.add(wrapped, depth);
    if (line === undefined) return undefined;
    this.copies = wrapped.copies ?? this.copies;
    return this.read(line, depth + 1);
  }

  private readJson(line: string, depth: number): Outcome {
    const outcome = this.layout ? this.text.read(line, true) : NO_FIT;
    if (outcome !== NO_FIT) return outcome;
    let records: unknown[];
    try {
      records = parseRecords(line);
    } catch {
      return this.layout ? NO_FIT : 'not valid JSON';
    }
    const last = records.pop();
    for (const record of records) this.report(this.readRecord(record, depth));
    return this.readRecord(last, depth);
  }

  private readRecord(record: unknown, depth: number): Outcome {
    if (!isRecord(record)) return NOT_ACCESS;
    const outcome = this.json.read(record);
    if (outcome !== NO_FIT) return outcome;
    const wrapped = openEnvelope(record);
    if (!wrapped) return this.layout ? NO_FIT : 'no client address';
    if (wrapped.isUnordered) this.hasUnorderedEnvelope = true;
    return this.readWrapped(wrapped, depth);
  }
}
