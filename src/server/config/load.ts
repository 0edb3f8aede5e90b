import { inField } from '../../core/errors.ts';
import { type MemoryStoreOptions, memoryStore } from '../../index.ts';
import { Draft } from './draft.ts';
import {
  type AdminConfig,
  type CheckConfig,
  type GatewayConfig,
  type LogConfig,
  readAdmin,
  readCheck,
  readGateway,
  readLog,
  readTimeout,
} from './sections.ts';
import { ConfigError, readConfigFile, Source } from './source.ts';

/** A config file, read and checked. A part that the file lacks is undefined. */
export interface Config {
  readonly policy?: Record<string, unknown>;
  readonly redis?: Record<string, unknown>;
  readonly memory?: MemoryStoreOptions;
  readonly gateway?: GatewayConfig;
  readonly check?: CheckConfig;
  readonly admin?: AdminConfig;
  readonly log?: LogConfig;
  /** Milliseconds. */
  readonly drainTimeout?: number;
}

export type Part = keyof Config;

const SECTIONS = {
  redis: (url: unknown) => (typeof url === 'string' ? { url } : url),
  memory: (options: unknown) => memoryStore(options as MemoryStoreOptions) && options,
  gateway: readGateway,
  check: readCheck,
  admin: readAdmin,
  log: readLog,
  drainTimeout: readTimeout,
};

const EVERY_PART = ['policy', ...Object.keys(SECTIONS)] as Part[];

export interface ParseOptions {
  /** Names the text in messages. */
  file?: string;
  /** The other parts are not checked, and need none of their variables. Default: all. */
  parts?: readonly Part[];
  env?: NodeJS.ProcessEnv;
}

/** Throws a `ConfigError` that lists every mistake. */
export function parseConfig(text: string, options: ParseOptions = {}): Config {
  const { file = 'weirgate.yaml', parts = EVERY_PART, env = process.env } = options;
  const source = new Source(text, file);
  const draft = new Draft(source, env);
  const config: Record<string, unknown> = {};
  for (const [name, read] of Object.entries(SECTIONS)) {
    if (!parts.includes(name as Part) || !Object.hasOwn(source.data, name)) continue;
    config[name] = draft.read([name], (data) =>
      data[name] === undefined ? undefined : inField(name, () => read(data[name])),
    );
  }
  const policyFields = Object.keys(source.data).filter((field) => !Object.hasOwn(SECTIONS, field));
  if (parts.includes('policy') && policyFields.length > 0) config.policy = draft.read(policyFields, (data) => data);
  if (draft.mistakes.length > 0) throw new ConfigError(file, draft.mistakes);
  return config;
}

export function loadConfig(file: string, parts?: readonly Part[]): Config {
  return parseConfig(readConfigFile(file), { file, parts });
}
