import { isRecord, MAX_COUNT } from '../common/values.ts';
import { JsonScanner, type Picker } from './json-scanner.ts';

export interface TokenUsage {
  /** With the tokens that were read from a cache or written to one. */
  input: number;
  /** With those of reasoning. */
  output: number;
  total: number;
}

/** The providers' names for each part. Anthropic's `input_tokens` leaves the cached ones out, and OpenAI's does not. */
const INPUT = ['prompt_tokens', 'input_tokens', 'promptTokenCount', 'prompt_eval_count'];
const MORE_INPUT = ['cache_creation_input_tokens', 'cache_read_input_tokens', 'toolUsePromptTokenCount'];
const OUTPUT = ['completion_tokens', 'output_tokens', 'candidatesTokenCount', 'eval_count'];
const MORE_OUTPUT = ['thoughtsTokenCount'];
const TOTAL = ['total_tokens', 'totalTokenCount'];
const COUNTS = [...INPUT, ...MORE_INPUT, ...OUTPUT, ...MORE_OUTPUT, ...TOTAL];

const TOP_FIELDS = new Set(['usage', 'usageMetadata', 'prompt_eval_count', 'eval_count', 'error', 'type']);
/** The events of OpenAI's Responses, and Anthropic's first event, have their usage one level down. */
const WRAPPERS = new Set(['response', 'message']);

/** Reads the usage from a model's answer as it streams by, or from the objects that an SDK yields. */
export class UsageReader {
  /** How many JSON objects it has seen. */
  events = 0;
  hasError = false;
  private readonly counts = new Map<string, number>();
  private isProvisional = false;
  private readonly scanner: JsonScanner;

  constructor(contentType = '') {
    const picker: Picker = {
      wants: (name, parent) => (parent === '' ? TOP_FIELDS.has(name) : name === 'usage' && WRAPPERS.has(parent)),
      onField: (name, value) => this.take(name, value),
      onDocument: () => this.events++,
    };
    this.scanner = new JsonScanner(picker, contentType.startsWith('text/event-stream'));
  }

  /** Undefined until the answer has told some. */
  get usage(): TokenUsage | undefined {
    if (this.counts.size === 0) return undefined;
    const counts = (names: string[]): number[] => names.map((name) => this.counts.get(name) ?? 0);
    const part = (names: string[], more: string[]): number =>
      counts(more).reduce((sum, count) => sum + count, Math.max(...counts(names)));
    const [input, output] = [part(INPUT, MORE_INPUT), part(OUTPUT, MORE_OUTPUT)];
    return { input, output, total: Math.min(MAX_COUNT, Math.max(input + output, ...counts(TOTAL))) };
  }

  /** Whether a stream that has ended has told its whole usage. Anthropic's begins with a part of it. */
  get isComplete(): boolean {
    return this.counts.size > 0 && !this.isProvisional;
  }

  /** Takes the next piece of the body, or the next parsed object. */
  write(piece: Uint8Array | string | object): this {
    if (typeof piece === 'string') return this.write(Buffer.from(piece));
    if (piece instanceof Uint8Array) this.scanner.write(piece);
    else for (const event of [piece].flat().filter(isRecord)) this.takeEvent(event);
    return this;
  }

  private takeEvent(event: Record<string, unknown>): void {
    this.events++;
    for (const name of TOP_FIELDS) this.take(name, event[name]);
    for (const name of WRAPPERS) if (isRecord(event[name])) this.take('usage', event[name].usage);
  }

  /** Counts in a stream are running totals, so the last of each stands. */
  private take(name: string, value: unknown): void {
    if (name === 'type') {
      if (value === 'message_start' || value === 'message_delta') this.isProvisional = value === 'message_start';
      this.hasError ||= value === 'error' || value === 'response.failed';
    } else if (name === 'error') {
      this.hasError ||= Boolean(value);
    } else if (isRecord(value)) {
      for (const count of COUNTS) if (typeof value[count] === 'number') this.take(count, value[count]);
    } else if (COUNTS.includes(name) && typeof value === 'number' && value >= 0) {
      this.counts.set(name, Math.ceil(value));
    }
  }
}

/** The usage in a whole answer of OpenAI, Anthropic, Gemini or Ollama: parsed, or as text or bytes, streamed or not. */
export function readUsage(answer: Uint8Array | string | object): TokenUsage | undefined {
  return new UsageReader().write(answer).usage;
}
