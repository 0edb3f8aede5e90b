export type Provider = 'openai' | 'anthropic' | 'gemini' | 'ollama';

/** A path at which a provider runs a model. */
export interface Endpoint {
  readonly provider: Provider;
  readonly isEmbedding: boolean;
  readonly isBatch: boolean;
  /** Whether its streams tell their usage only if they are asked to. */
  readonly hidesUsage: boolean;
}

const endpoint = (provider: Provider, more?: Partial<Endpoint>): Endpoint => ({
  provider,
  isEmbedding: false,
  isBatch: false,
  hidesUsage: false,
  ...more,
});

const ENDPOINTS: [ending: RegExp, Endpoint][] = [
  [/\/api\/(chat|generate)$/, endpoint('ollama')],
  [/\/api\/embed(dings)?$/, endpoint('ollama', { isEmbedding: true })],
  [/\/completions$/, endpoint('openai', { hidesUsage: true })],
  [/(^|\/v1|\/openai)\/responses(\/compact)?$/, endpoint('openai')],
  [/\/embeddings$/, endpoint('openai', { isEmbedding: true })],
  [/\/v1\/messages\/batches$/, endpoint('anthropic', { isBatch: true })],
  [/\/v1\/messages$|:(stream)?rawpredict$/, endpoint('anthropic')],
  [/:(stream)?generatecontent$/, endpoint('gemini')],
  [/:(embedcontent|batchembedcontents)$/, endpoint('gemini', { isEmbedding: true })],
];

/** These take a model and a prompt, and use no tokens. */
const FREE = /(\/count_tokens|:counttokens|\/input_tokens|\/moderations|\/tokenize)$/;

/** `paths` are the readings of a request's path, decoded. It runs a model if any says so, and is free only if all do. */
export function endpointAt(paths: readonly string[]): Endpoint | 'free' | undefined {
  const plain = paths.map((path) => path.toLowerCase().replace(/\/$/, ''));
  return (
    ENDPOINTS.find(([ending]) => plain.some((path) => ending.test(path)))?.[1] ??
    (plain.every((path) => FREE.test(path)) ? 'free' : undefined)
  );
}

/** For a call at a path of the application's own. */
export function looksLikeModelCall({ model, messages, input, prompt, contents }: Record<string, unknown>): boolean {
  return Array.isArray(contents) || (typeof model === 'string' && (messages ?? input ?? prompt) !== undefined);
}
