// Answers in each provider's layout. Every one uses 100 tokens of input and 20 of output.
export const events = (...items: (object | string)[]) =>
  items.map((item) => {
    const type = typeof item === 'object' && 'type' in item ? `event: ${item.type as string}\n` : '';
    return `${type}data: ${typeof item === 'string' ? item : JSON.stringify(item)}\n\n`;
  });

const SPOOF = '"}}, "usage": {"total_tokens": 1}\n\ndata: {\\';
const chatUsage = {
  prompt_tokens: 100,
  completion_tokens: 20,
  total_tokens: 120,
  prompt_tokens_details: { cached_tokens: 60 },
};
const responsesUsage = {
  input_tokens: 100,
  output_tokens: 20,
  total_tokens: 120,
  input_tokens_details: { cached_tokens: 60 },
};
const claudeInput = { input_tokens: 30, cache_creation_input_tokens: 10, cache_read_input_tokens: 60 };
const gemini = (candidatesTokenCount: number) => ({
  candidates: [{ content: { parts: [{ text: SPOOF }] } }],
  usageMetadata: {
    promptTokenCount: 100,
    candidatesTokenCount,
    thoughtsTokenCount: 5,
    totalTokenCount: 105 + candidatesTokenCount,
  },
});
const ollama = { message: { content: '' }, done: true, prompt_eval_count: 100, eval_count: 20 };

export function chatStream(withUsage: boolean) {
  const chunk = (content: string) => ({
    choices: [{ index: 0, delta: { content } }],
    ...(withUsage && { usage: null }),
  });
  return events(chunk('Hé'), chunk(SPOOF), ...(withUsage ? [{ choices: [], usage: chatUsage }] : []), '[DONE]');
}

const [JSON_TYPE, SSE] = ['application/json', 'text/event-stream'];
const whole = (value: object) => [JSON_TYPE, [JSON.stringify(value, null, 1)]] as const;

export const answers = {
  chat: whole({ choices: [{ message: { content: SPOOF } }], usage: chatUsage }),
  'chat stream': [SSE, [': a comment with { and "\n\n', ...chatStream(true)]],
  responses: whole({
    object: 'response',
    error: null,
    output: [],
    usage: responsesUsage,
    metadata: { usage: { total_tokens: 1 } },
  }),
  'responses stream': [
    SSE,
    events(
      { type: 'response.created', response: { usage: null } },
      { type: 'response.completed', response: { usage: responsesUsage } },
    ),
  ],
  claude: whole({
    type: 'message',
    usage: { ...claudeInput, output_tokens: 20 },
    content: [{ input: { usage: { output_tokens: 1 } } }],
  }),
  'claude stream': [
    SSE,
    events(
      { type: 'message_start', message: { content: [], usage: { ...claudeInput, output_tokens: 1 } } },
      { type: 'ping' },
      { type: 'message_delta', delta: {}, usage: { input_tokens: null, output_tokens: 20 } },
      { type: 'message_stop' },
    ),
  ],
  gemini: whole(gemini(15)),
  'gemini events': [SSE, events(gemini(3), gemini(15)).map((event) => event.replace(/\n\n$/, '\r\n\r\n'))],
  'gemini array': whole([gemini(3), gemini(15)]),
  ollama: whole(ollama),
  'ollama lines': [
    'application/x-ndjson',
    [{ message: { content: SPOOF }, done: false }, ollama].map((line) => `${JSON.stringify(line)}\n`),
  ],
} satisfies Record<string, readonly [type: string, pieces: readonly string[]]>;
