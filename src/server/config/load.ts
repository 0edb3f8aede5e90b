import { inField } from '../../core/errors.ts';
import type { MemoryStoreOptions } from '../../index.ts';
import type { RedisStoreOptions } from '../../redis.ts';
import { checkOptions } from '../../core/options.ts';
import { SOLE_LIMIT } from '../../core/rule.ts';
import { POLICY_FIELDS } from '../../http/policy.ts';
import { httpTranslations } from '../../http/translations.ts';
import { buildPolicy, type ServedPolicyOptions } from '../policy.ts';
import { checkForwardable, portConflicts } from './consistency.ts';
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
  readMemory,
  readRedis,
  readTimeout,
} from './sections.ts';
import { ConfigError, readConfigFile, Source } from './source.ts';

/** A config file, read and checked. A part that the file lacks is undefined. */
export interface Config {
  readonly policy?: ServedPolicyOptions;
  readonly redis?: RedisStoreOptions;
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
  redis: readRedis,
  memory: readMemory,
  gateway: readGateway,
  check: readCheck,
  admin: readAdmin,
  log: readLog,
  drainTimeout: readTimeout,
};

const EVERY_PART = ['policy', ...Object.keys(SECTIONS)] as Part[];

const CODE_ONLY_FIELDS = ['store', 'address', 'onRefused', 'onShadowRefused'];
const FIELDS = [...Object.keys(SECTIONS), ...POLICY_FIELDS.filter((field) => !CODE_ONLY_FIELDS.includes(field))];
const HINTS = {
  store: 'Write redis: redis://127.0.0.1:6379, or leave it out to keep state in memory.',
  listen: 'Indent it under gateway:, check: or admin:.',
  token: 'Indent it under admin: or check:.',
  upstream: 'Indent it under gateway:.',
};

export interface ParseOptions {
  /** Names the text in messages. */
  file?: string;
  /** The other parts are not checked, and need none of their variables. Default: all. */
  parts?: readonly Part[];
  env?: NodeJS.ProcessEnv;
}

function readPolicy(data: Record<string, unknown>, { check }: Config): ServedPolicyOptions | undefined {
  checkOptions(data, FIELDS, { ...httpTranslations(data), ...HINTS });
  // A field is null when everything under it is commented out.
  const options = Object.fromEntries(Object.entries(data).filter(([, value]) => value !== null && value !== undefined));
  if (Object.keys(options).length === 0) return undefined;
  // A name made from the definition would change with the limit, and a reload would lose the usage.
  if (!options.rules && (options.limit ?? options.limits)) options.name ??= SOLE_LIMIT;
  const policy = buildPolicy(options);
  if (check?.forwardAuth) checkForwardable(policy, options.rules === undefined);
  return options;
}

/** Throws a `ConfigError` that lists every mistake. */
export function parseConfig(text: string, options: ParseOptions = {}): Config {
  const { file = 'weirgate.yaml', parts = EVERY_PART, env = process.env } = options;
  const source = new Source(text, file);
  const draft = new Draft(source, env);
  const config: Config & Record<string, unknown> = {};
  for (const [name, read] of Object.entries(SECTIONS)) {
    if (!parts.includes(name as Part) || !Object.hasOwn(source.data, name)) continue;
    config[name] = draft.read([name], ({ [name]: section }) =>
      section === undefined ? undefined : inField(name, () => read(section)),
    );
  }
  for (const [path, problem] of portConflicts(config)) draft.note(path, problem);
  if (config.redis && config.memory) draft.note(['memory'], 'state is either in memory or in redis. Remove one.');

  const policyFields = Object.keys(source.data).filter((field) => !Object.hasOwn(SECTIONS, field));
  const policy = parts.includes('policy') ? draft.read(policyFields, (data) => readPolicy(data, config)) : undefined;
  if (parts.includes('policy') && !policy && (config.gateway ?? config.check)) {
    draft.note([], 'there are no rules to apply. Add some, such as rules: [{ name: api, limit: 100/1m }].');
  }
  if (draft.mistakes.length > 0) throw new ConfigError(file, draft.mistakes);
  return { ...config, policy };
}

export function loadConfig(file: string, parts?: readonly Part[]): Config {
  return parseConfig(readConfigFile(file), { file, parts });
}
