import { resolve } from 'node:path';
import { invalidOption } from '../../common/errors.ts';
import type { FeedOptions } from '../../options/feeds.ts';
import type { RedisStoreOptions } from '../../options/redis.ts';
import { MAX_MISTAKES, validate, type Written } from '../../options/schema.ts';
import type { MemoryStoreOptions } from '../../options/store.ts';
import type { ServedPolicyOptions } from '../context.ts';
import { besideConfig, withTlsPaths } from './paths.ts';
import { configSchema, isPolicyField, sectionEntries, type Sections } from './schema.ts';
import { fillVariables } from './variables.ts';
import { ConfigError, type Path, readConfigFile, YamlFile } from './yaml-file.ts';

/** A config file, read and checked. A part that the file lacks is undefined. */
export interface Config extends Partial<Omit<Sections, 'redis' | 'memory' | 'telemetry'>> {
  readonly policy?: ServedPolicyOptions;
  readonly redis?: RedisStoreOptions;
  readonly memory?: MemoryStoreOptions;
}

export type ConfigPart = keyof Config;

export interface ParseOptions {
  /** Names the text in messages. */
  file?: string;
  /** The other parts are not checked, and need none of their variables. Default: all. */
  parts?: readonly ConfigPart[];
  env?: NodeJS.ProcessEnv;
}

function partOf(field: string): ConfigPart {
  // It is a setting of the store, so the commands need it wherever they need `redis`.
  if (field === 'telemetry') return 'redis';
  return Object.hasOwn(sectionEntries, field) ? (field as ConfigPart) : 'policy';
}

/** As in Compose and GitLab files, such a block only holds anchors for use elsewhere. */
const isExtension = (field: string): boolean => /^(x-|\.)/.test(field);

function pick(data: Written, isKept: (field: string, value: unknown) => boolean): Written {
  return Object.fromEntries(Object.entries(data).filter(([field, value]) => isKept(field, value)));
}

/** A field is null when everything under it is commented out: a section then takes its defaults, and the rest go. */
function withoutBlanks(data: Written): Written {
  const present = pick(data, (field, value) => value !== undefined && (value !== null || !isPolicyField(field)));
  for (const field of ['memory', 'gateway', 'check', 'admin', 'log']) if (present[field] === null) present[field] = {};
  return present;
}

function overlap(a: Path, b: Path): boolean {
  return a.every((step, index) => index >= b.length || b[index] === step);
}

/** Throws a `ConfigError` that lists every mistake. */
export function parseConfig(text: string, options: ParseOptions = {}): Config {
  const { file = 'weirgate.yaml', parts, env = process.env } = options;
  const yaml = new YamlFile(text, file);
  const wanted = pick(yaml.data, (field) => !isExtension(field) && (parts?.includes(partOf(field)) ?? true));
  const { filled, mistakes: unfilled } = fillVariables(wanted, yaml, env);
  const data = withoutBlanks(filled);
  const policy = pick(data, (field) => partOf(field) === 'policy');
  const hasPolicy = Object.keys(policy).length > 0;

  const { output, mistakes: wrong } = validate(configSchema(data), data);
  // A variable that could not be filled in leaves a value that is wrong for no other reason.
  const found = [...unfilled, ...wrong.filter(({ path }) => !unfilled.some((each) => overlap(each.path, path)))];
  if (!hasPolicy && (data.gateway ?? data.check) && (parts?.includes('policy') ?? true) && found.length === 0) {
    found.push(invalidOption('there are no rules to apply. Add some, such as rules: [{ name: api, limit: 100/1m }].'));
  }
  if (typeof data.stateFile === 'string' && besideConfig(file, data.stateFile) === resolve(file))
    found.push(invalidOption('this is the config file itself. Name another, such as weirgate.state.', 'stateFile'));
  const mistakes = found.slice(0, MAX_MISTAKES).map(({ path, problem }) => yaml.locate(path, problem));
  if (mistakes.length > 0) throw new ConfigError(file, mistakes);

  policy.feeds &&= (policy.feeds as FeedOptions[]).map((feed) =>
    feed.file === undefined ? feed : { ...feed, file: besideConfig(file, feed.file) },
  );
  if (!policy.rules && output.rules.length > 0) policy.name = output.rules[0].name;
  const { gateway, check, admin, webhook, log, idleTimeout, drainTimeout, stateFile, workers } = output;
  const withTelemetry = (store: unknown): unknown =>
    data.telemetry === undefined ? store : { telemetry: data.telemetry, ...(store as object) };
  const server = typeof data.redis === 'string' ? { url: data.redis } : data.redis;
  const redis = (server && withTelemetry(server)) as Config['redis'];
  const memory = (server ? undefined : withTelemetry(data.memory)) as Config['memory'];
  return {
    policy: hasPolicy ? policy : undefined,
    redis,
    memory,
    stateFile: stateFile && besideConfig(file, stateFile),
    workers,
    gateway: withTlsPaths(file, gateway),
    check: withTlsPaths(file, check),
    admin: withTlsPaths(file, admin),
    webhook,
    log,
    idleTimeout,
    drainTimeout,
  };
}

export function countRules({ policy }: Config): number {
  return policy?.rules?.length ?? (policy?.name === undefined ? 0 : 1);
}

export function loadConfig(file: string, parts?: readonly ConfigPart[]): Config {
  return parseConfig(readConfigFile(file), { file, parts });
}
