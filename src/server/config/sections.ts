import { parseDuration } from '../../core/duration.ts';
import { inField, WeirgateError } from '../../core/errors.ts';
import { checkOptions, isRecord, readChoice } from '../../core/options.ts';
import { readBoolean } from '../../http/fields.ts';
import { memoryStore, type MemoryStoreOptions } from '../../index.ts';
import { readSettings, type RedisStoreOptions } from '../../stores/redis/options.ts';
import { type Endpoint, isLoopback, readEndpoint } from './endpoint.ts';

export interface GatewayConfig {
  readonly listen: Endpoint;
  readonly upstream: URL;
  /** Whether the upstream is sent the client's `Host`, or else its own. */
  readonly preserveHost: boolean;
  /** The longest that the upstream may take to begin its answer. */
  readonly timeoutMs: number;
  /** The longest that a client may stall in sending its body or in reading the answer. */
  readonly clientTimeoutMs: number;
}

export interface CheckConfig {
  readonly listen: Endpoint;
  readonly token: string | undefined;
  readonly forwardAuth: boolean;
}

export interface AdminConfig {
  readonly listen: Endpoint;
  /** Undefined if the server is to make one. */
  readonly token: string | undefined;
}

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
const MAX_TIMEOUT_MS = 86_400_000;

export interface LogConfig {
  readonly level: (typeof LOG_LEVELS)[number];
}

/** A section may be left empty to take every default. */
function fieldsOf(section: unknown, known: string[]): Record<string, unknown> {
  const fields = section ?? {};
  // What stands here instead may be a token, so it is not shown.
  if (!isRecord(fields)) throw new WeirgateError('INVALID_OPTION', `expected settings under it: ${known.join(', ')}`);
  checkOptions(fields, known);
  return fields;
}

export function readTimeout(value: unknown): number {
  return parseDuration(value, 100, MAX_TIMEOUT_MS);
}

/** The message never shows the value. */
function readToken(value: unknown): string | undefined {
  if (value === undefined || value === null || value === '') return undefined;
  if (typeof value === 'string' && /^[!-~]{1,512}$/.test(value.trim())) return value.trim();
  const problem = 'expected text in quotes: up to 512 ASCII characters and no spaces, as from `openssl rand -hex 24`';
  throw new WeirgateError('INVALID_OPTION', problem);
}

function readUpstream(value: unknown): URL {
  const url = typeof value === 'string' && URL.canParse(value) ? new URL(value) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol)) {
    throw new WeirgateError('INVALID_OPTION', 'expected the URL of your API, such as http://127.0.0.1:3000');
  }
  if (url.href === `${url.origin}/`) return url;
  const problem = `requests keep their own path, query and credentials, so give the origin alone: ${url.origin}`;
  throw new WeirgateError('INVALID_OPTION', problem);
}

export function readRedis(section: unknown): RedisStoreOptions {
  const options = (isRecord(section) ? section : { url: section }) as RedisStoreOptions;
  readSettings(options);
  return options;
}

export function readMemory(section: unknown): MemoryStoreOptions {
  const options = fieldsOf(section, ['maxKeys']);
  memoryStore(options);
  return options;
}

export function readGateway(section: unknown): GatewayConfig {
  const fields = fieldsOf(section, ['listen', 'upstream', 'preserveHost', 'timeout', 'clientTimeout']);
  const listen = inField('listen', () => readEndpoint(fields.listen ?? 8080));
  const upstream = inField('upstream', () => readUpstream(fields.upstream));
  return {
    listen,
    upstream,
    preserveHost: inField('preserveHost', () => readBoolean(fields.preserveHost ?? upstream.protocol === 'http:')),
    timeoutMs: inField('timeout', () => readTimeout(fields.timeout ?? '60s')),
    clientTimeoutMs: inField('clientTimeout', () => readTimeout(fields.clientTimeout ?? '60s')),
  };
}

export function readCheck(section: unknown): CheckConfig {
  const fields = fieldsOf(section, ['listen', 'token', 'forwardAuth']);
  const listen = inField('listen', () => readEndpoint(fields.listen ?? 8081));
  const token = inField('token', () => readToken(fields.token));
  const forwardAuth = inField('forwardAuth', () => readBoolean(fields.forwardAuth ?? true));
  if (token === undefined && !isLoopback(listen)) {
    const fix = 'Add token: "${WEIRGATE_CHECK_TOKEN}", or listen on 127.0.0.1.';
    const problem = `beyond loopback this listener needs a token, as its callers can spend anyone's quota. ${fix}`;
    throw new WeirgateError('INVALID_OPTION', problem, ['listen']);
  }
  return { listen, token, forwardAuth };
}

export function readAdmin(section: unknown): AdminConfig {
  const fields = fieldsOf(section, ['listen', 'token']);
  return {
    listen: inField('listen', () => readEndpoint(fields.listen ?? 8082)),
    token: inField('token', () => readToken(fields.token)),
  };
}

export function readLog(section: unknown): LogConfig {
  const { level = 'info' } = fieldsOf(section, ['level']);
  return { level: inField('level', () => readChoice(level, LOG_LEVELS)) };
}
