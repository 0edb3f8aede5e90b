import type { Provider } from './providers.ts';

/** OpenAI's SDK ignores a longer wait and retries at once, and Anthropic's sleeps through it however long it is. */
const LONGEST_RETRY_MS = 60_000;

type Codes = Record<number, readonly [openai: string, anthropic: string, gemini: string]>;
const CODES: Codes = {
  401: ['invalid_api_key', 'authentication_error', 'UNAUTHENTICATED'],
  403: ['permission_denied', 'permission_error', 'PERMISSION_DENIED'],
  413: ['request_too_large', 'request_too_large', 'INVALID_ARGUMENT'],
  429: ['rate_limit_exceeded', 'rate_limit_error', 'RESOURCE_EXHAUSTED'],
  503: ['server_error', 'overloaded_error', 'UNAVAILABLE'],
};
const OTHER_CODES: Codes[number] = ['invalid_request', 'invalid_request_error', 'INVALID_ARGUMENT'];

/** A refusal's body as the provider's own SDK expects it. */
export function providerError(provider: Provider, status: number, message: string, retryAfterMs: number): object {
  const [code, type, name] = CODES[status] ?? OTHER_CODES;
  if (provider === 'openai') return { error: { message, type, param: null, code } };
  if (provider === 'anthropic') return { type: 'error', error: { type, message } };
  if (provider === 'ollama') return { error: message };
  const retry = {
    '@type': 'type.googleapis.com/google.rpc.RetryInfo',
    retryDelay: `${Math.ceil(retryAfterMs / 1000)}s`,
  };
  return { error: { code: status, message, status: name, details: retryAfterMs < Infinity ? [retry] : [] } };
}

/** The headers that make the SDKs wait the right time, or stop retrying. */
export function retryHeaders(retryAfterMs: number): Record<string, string> {
  const exact = retryAfterMs < Infinity ? { 'retry-after-ms': `${Math.ceil(retryAfterMs)}` } : undefined;
  return { ...exact, 'x-should-retry': `${retryAfterMs < LONGEST_RETRY_MS}` };
}
