import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import type { RedisOptions } from 'ioredis';
import * as v from 'valibot';
import * as s from './schema.ts';
import { inField, invalidOption } from '../common/errors.ts';
import { expected, isRecord, readInteger } from '../common/values.ts';
import { type Duration, durationSchema } from './duration.ts';
import { readRedisUrl, SENTINEL_PORT } from './redis-url.ts';
import { type Clock, clockOption } from './store.ts';
import { telemetryOption, type TelemetryOptions, type TelemetrySettings } from './telemetry.ts';

interface Credentials {
  /** An ACL user. This and `password` may stand in the URL instead. */
  username?: string;
  password?: string;
  /** Options for `tls.connect`, such as `ca`. A `rediss://` URL turns TLS on as well. */
  tls?: boolean | ConnectionOptions;
}

export interface SentinelOptions extends Credentials {
  /** The name under which the sentinels watch the primary. */
  name: string;
  /** The sentinels, as URLs or `host:port`. Credentials here are the sentinels' own. */
  nodes: string | (string | { host: string; port: number })[];
}

/** Give one of `url`, `cluster` and `sentinel`. */
export interface RedisStoreOptions extends Credentials {
  /** `redis://user:password@host:6379/0`, `rediss://…` for TLS, or `unix:///path/to/socket`. Other clients' forms are read too. */
  url?: string;
  /** Some of a Cluster's nodes, as URLs. */
  cluster?: string | string[];
  sentinel?: SentinelOptions;
  db?: number;
  /** Starts every key. Default: `'weirgate'`. */
  prefix?: string;
  /** The longest that a decision waits for Redis. Default: `'250ms'`. */
  timeout?: Duration;
  /** Epoch milliseconds, for tests. Default: Redis's own time. */
  clock?: () => number;
  /** Gets one line for each outage, recovery and warning; `false` for none. Default: `console.warn`. */
  log?: false | ((line: string) => void);
  /** `false` switches off statistics, the history and traces. Default: on. */
  telemetry?: boolean | TelemetryOptions;
}

export interface RedisSettings {
  /** One for a server or for Sentinel; the seeds for a Cluster. */
  readonly servers: RedisOptions[];
  readonly isCluster: boolean;
  readonly prefix: string;
  readonly timeoutMs: number;
  readonly clock: Clock | undefined;
  readonly log: (line: string) => void;
  readonly telemetry: TelemetrySettings | false;
}

const USE_URL = `Use url: 'redis://host:6379'. The store makes its own connection, so that it can never resend a charge.`;
const hints = (): Record<string, string> => ({
  host: USE_URL,
  port: USE_URL,
  client: USE_URL,
  keyPrefix: 'Use prefix.',
});

function nodesSchema(defaultPort: number): s.Schema<RedisOptions[]> {
  const url = s.parsed((node) => readRedisUrl(node, defaultPort));
  const entries = { host: s.text(255), port: s.option('The port.', s.integer(1, 65_535), defaultPort) };
  const hostAndPort = s.converted(s.objectOf(entries), ({ host, port }): RedisOptions => ({ host, port }));
  const node = s.byShape([url, hostAndPort], (input) => (isRecord(input) ? hostAndPort : url));
  const noNodes = s.refusing(() => invalidOption(`expected a list of URLs, such as ['redis://host:${defaultPort}']`));
  // A comma may also be part of a password.
  const nodes = s.oneOrList(node, /\s*,\s*(?=[a-z+]+:\/\/|[^@=]*$)/);
  return s.byShape([nodes], (input) => ([input].flat().length > 0 && !isRecord(input) ? nodes : noNodes));
}

function readTls(tls: unknown): Credentials['tls'] {
  if (tls === 'true' || tls === 'false') return tls === 'true';
  if (typeof tls === 'boolean' || isRecord(tls)) return tls;
  throw invalidOption('expected true, or options for tls.connect');
}

/** Their messages never show the value, which may be a secret. */
const credentialEntries = {
  username: s.option('An ACL user.', v.string('expected text'), null),
  password: s.option('Its password.', v.string('expected text'), null),
  tls: s.option('true, or options for tls.connect such as ca.', s.parsed(readTls, { type: ['boolean', 'object'] })),
};

function withCredentials(server: RedisOptions, credentials: Credentials): RedisOptions {
  const { tls } = credentials;
  let { username = server.username, password = server.password } = credentials;
  // redis-cli and Lettuce read `redis://secret@host` so.
  if (!password && !credentials.username) [username, password] = ['', username];
  const servername = server.host && !isIP(server.host) ? server.host : undefined;
  return {
    ...server,
    username,
    password,
    tls:
      tls || server.tls ? { servername, ...(server.tls as ConnectionOptions), ...(isRecord(tls) && tls) } : undefined,
  };
}

const sentinelEntries = {
  name: s.required('The name under which the sentinels watch the primary.', s.text(255)),
  nodes: s.required('The sentinels.', nodesSchema(SENTINEL_PORT)),
  ...credentialEntries,
};

const sentinelSchema = s.converted(s.objectOf(sentinelEntries), (sentinel): RedisOptions => {
  const { username, password, tls } = withCredentials({ ...sentinel.nodes[0], host: undefined }, sentinel);
  return {
    name: sentinel.name,
    sentinels: sentinel.nodes.map(({ host, port }) => ({ host, port })),
    sentinelUsername: username,
    sentinelPassword: password,
    sentinelTLS: tls as ConnectionOptions | undefined,
    enableTLSForSentinelMode: true,
  };
});

function readPrefix(prefix: unknown): string {
  if (typeof prefix === 'string' && /^[ -z|~]{1,100}$/.test(prefix)) return prefix.replace(/(?<=.):$/, '');
  throw expected('1 to 100 ASCII characters other than braces', prefix);
}

function readLog(log: unknown): RedisSettings['log'] {
  if (typeof log === 'function') return log as RedisSettings['log'];
  if (log === false) return () => {};
  throw expected('a function that takes a line, or false', log);
}

export const redisUrlSchema = s.parsed((url) => readRedisUrl(url, 6379));

const redisEntries = {
  url: s.option('redis://user:password@host:6379/0, rediss:// for TLS, or unix:///path.', redisUrlSchema),
  cluster: s.option(`Some of a Cluster's nodes.`, nodesSchema(6379)),
  sentinel: s.option('Finds the primary through Sentinel.', sentinelSchema),
  ...credentialEntries,
  db: s.option('The database number.', s.integer(0, 2 ** 31), null),
  prefix: s.option('Starts every key.', s.parsed(readPrefix), 'weirgate'),
  timeout: s.option('The longest that a decision waits for Redis.', durationSchema(10, 600_000), '250ms'),
  log: s.option('Gets a line for each event. The server has its own log.', s.parsed(readLog, { const: false })),
  telemetry: telemetryOption,
};

function checkServers({ url, cluster, sentinel, db }: s.Fields<typeof redisEntries>): void {
  if ([url, cluster, sentinel].filter((given) => given !== undefined).length !== 1) {
    throw invalidOption(`give exactly one of url, cluster and sentinel, such as url: 'redis://127.0.0.1:6379'`);
  }
  for (const node of cluster ?? []) inField('db', () => readInteger(db ?? node.db ?? 0, 0, 0));
}

/** The options that a config file can hold. */
export const redisSectionSchema = s.objectOf(redisEntries, hints, [['cluster', 'db'], checkServers]);

const redisStoreSchema = s.objectOf({ ...redisEntries, clock: clockOption }, hints, [['cluster', 'db'], checkServers]);

export function readRedisOptions(options: RedisStoreOptions): RedisSettings {
  if (typeof options === 'string') throw invalidOption('expected an object, as in redisStore({ url })');
  const fields = s.readOptions(redisStoreSchema, options);
  const { url, cluster, sentinel, db, prefix, timeout, clock, log = (line) => console.warn(line) } = fields;
  const servers = (cluster ?? [(sentinel ?? url)!]).map((server) => ({
    ...withCredentials(server, fields),
    db: db ?? server.db ?? 0,
  }));
  return {
    servers,
    isCluster: cluster !== undefined,
    prefix,
    timeoutMs: timeout,
    clock,
    log,
    telemetry: fields.telemetry,
  };
}
