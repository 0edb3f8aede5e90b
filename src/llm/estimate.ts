import { isRecord, MAX_COUNT } from '../common/values.ts';

export interface TokenEstimate {
  /** About how many tokens the prompt has. */
  input: number;
  /** The most that the call may produce. Undefined if it names no maximum. */
  maxOutput: number | undefined;
}

const BYTES_PER_TOKEN = 4;
/** Text in other scripts takes about a token for each character, which is about two more bytes than its length. */
const EXTRA_BYTES_PER_TOKEN = 2;
const TOKENS_PER_OBJECT = 3;
/** What providers charge for a large image. Its size in bytes says little. */
const TOKENS_PER_ATTACHMENT = 1600;
const SHORTEST_ATTACHMENT = 1000;

/** The fields of a request that the model reads. */
const PROMPT_FIELDS = [
  'messages',
  'input',
  'prompt',
  'suffix',
  'system',
  'instructions',
  'tools',
  'functions',
  'response_format',
  'text',
  'contents',
  'content',
  'requests',
  'systemInstruction',
  'system_instruction',
  'images',
];
const ATTACHMENT_FIELDS = new Set([
  'image_url',
  'file_data',
  'file_id',
  'file_url',
  'fileData',
  'inlineData',
  'inline_data',
  'input_audio',
]);

function textTokens(text: string): number {
  return text.length / BYTES_PER_TOKEN + (Buffer.byteLength(text) - text.length) / EXTRA_BYTES_PER_TOKEN;
}

/** Not recursive, as a client chooses the depth. */
function promptTokens(request: Record<string, unknown>): number {
  const pending = PROMPT_FIELDS.map((field): [string, unknown] => [field, request[field]]);
  let tokens = 0;
  for (let next; (next = pending.pop());) {
    const [field, value] = next;
    if (value === undefined || value === null) continue;
    if (ATTACHMENT_FIELDS.has(field)) {
      tokens += TOKENS_PER_ATTACHMENT;
    } else if (typeof value === 'string') {
      const isEncoded =
        field === 'images' || (field === 'data' && value.length > SHORTEST_ATTACHMENT && !value.includes(' '));
      tokens += isEncoded ? TOKENS_PER_ATTACHMENT : textTokens(value);
    } else if (Array.isArray(value)) {
      for (const item of value) pending.push([field, item]);
    } else if (isRecord(value)) {
      tokens += TOKENS_PER_OBJECT;
      for (const name in value) pending.push([name, value[name]]);
    } else {
      tokens++;
    }
  }
  return Math.ceil(tokens);
}

/** Servers differ on which of several they heed, and some take a number in quotes. Ollama's -1 means no maximum. */
function largest(...values: unknown[]): number | undefined {
  const counts = values
    .map((value) => (typeof value === 'string' ? Number(value) : value))
    .filter((value): value is number => typeof value === 'number' && value > 0);
  return counts.length > 0 ? Math.ceil(Math.max(...counts)) : undefined;
}

function settingsIn(request: Record<string, unknown>): Record<string, unknown> {
  return Object.assign(
    {},
    ...[request.generationConfig, request.generation_config, request.options].filter(isRecord),
  ) as Record<string, unknown>;
}

/** What a request to OpenAI, Anthropic, Gemini or Ollama may use, from its parsed body. */
export function estimateTokens(body: unknown): TokenEstimate {
  const request = isRecord(body) ? body : {};
  const settings = settingsIn(request);
  const each = largest(
    request.max_completion_tokens,
    request.max_tokens,
    request.max_output_tokens,
    settings.maxOutputTokens,
    settings.max_output_tokens,
    settings.num_predict,
  );
  const prompts = Array.isArray(request.prompt) && typeof request.prompt[0] !== 'number' ? request.prompt.length : 1;
  const answers =
    (largest(request.n, request.best_of, settings.candidateCount, settings.candidate_count) ?? 1) * (prompts || 1);
  return { input: promptTokens(request), maxOutput: each && Math.min(each * answers, MAX_COUNT / 2) };
}
