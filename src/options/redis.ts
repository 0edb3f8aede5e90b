import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import type { RedisOptions } from 'ioredis';
import * as v from 'valibot';
import { inField } from '../common/errors.ts';
import { expected, isRecord, readInteger } from '../common/values.ts';
import { type Clock, clockOption } from './clock.ts';
import { type Duration, durationSchema } from './duration.ts';
import {
  byShape,
  converted,
  type CrossCheck,
  type Fields,
  integerSchema,
  invalidOption,
  listOf,
  objectOf,
  option,
  parsed,
  readOptions,
  required,
  type Schema,
  textSchema,
} from './schema.ts';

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
  nodes: (string | { host: string; port: number })[];
}

/** Give one of `url`, `cluster` and `sentinel`. */
export interface RedisStoreOptions extends Credentials {
  /** `redis://user:password@host:6379/0`, `rediss://…` for TLS, or `unix:///path/to/socket`. */
  url?: string;
  /** Some of a Cluster's nodes, as URLs. */
  cluster?: string[];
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
}

export interface RedisSettings {
  /** One for a server or for Sentinel; the seeds for a Cluster. */
  readonly servers: RedisOptions[];
  readonly isCluster: boolean;
  readonly prefix: string;
  readonly timeoutMs: number;
  readonly clock: Clock | undefined;
  readonly log: (line: string) => void;
}

const USE_URL = `Use url: 'redis://host:6379'. The store makes its own connection, so that it can never resend a charge.`;
const HINTS = { host: USE_URL, port: USE_URL, client: USE_URL, keyPrefix: 'Use prefix.' };

/** No message repeats the URL, which may hold a password. */
function readUrl(value: unknown, defaultPort: number): RedisOptions {
  const text = typeof value === 'string' ? value.trim() : '';
  try {
    const url = new URL(text.includes('://') ? text : `${text.startsWith('/') ? 'unix' : 'redis'}://${text}`);
    const login = { username: decodeURIComponent(url.username), password: decodeURIComponent(url.password) };
    const isPlain = url.search === '' && url.hash === '';
    if (isPlain && /^(redis\+)?unix:$/.test(url.protocol) && url.pathname.length > 1) {
      return { ...login, path: decodeURIComponent(url.pathname) };
    }
    if (isPlain && /^(redis|valkey)s?:$/.test(url.protocol) && url.hostname && /^\/?\d*$/.test(url.pathname)) {
      const [host, port] = [url.hostname.replace(/^\[|\]$/g, ''), Number(url.port || defaultPort)];
      const tls = /^(rediss|valkeys):$/.test(url.protocol) ? {} : undefined;
      return { ...login, host, port, tls, db: Number(url.pathname.slice(1)) };
    }
  } catch {
    // Reported below.
  }
  const examples = `'redis://user:password@host:6379/0', 'rediss://host' or 'unix:///run/redis.sock'`;
  throw invalidOption(
    `expected a URL such as ${examples}, with no query and with any @ / ? # % in the password escaped`,
  );
}

function nodesSchema(defaultPort: number): Schema<RedisOptions[]> {
  const url = parsed((node) => readUrl(node, defaultPort));
  const hostAndPort = converted(
    objectOf({ host: textSchema(255), port: option('The port.', integerSchema(1, 65_535), defaultPort) }),
    ({ host, port }) => ({ host, port }),
  );
  const nodes = listOf(
    byShape<RedisOptions>([url, hostAndPort], (node) => (isRecord(node) ? hostAndPort : url)),
    '',
  );
  const noNodes = parsed((): never => {
    throw invalidOption(`expected a list of URLs, such as ['redis://host:${defaultPort}']`);
  });
  return byShape([nodes], (input) => (Array.isArray(input) && input.length > 0 ? nodes : noNodes));
}

/** These messages show no value either. */
const credentialEntries = {
  username: option('An ACL user.', v.string('expected text'), null),
  password: option('Its password.', v.string('expected text'), null),
  tls: option(
    'true, or options for tls.connect such as ca.',
    parsed(
      (tls): Credentials['tls'] => {
        if (typeof tls === 'boolean' || isRecord(tls)) return tls;
        throw invalidOption('expected true, or options for tls.connect');
      },
      { type: ['boolean', 'object'] },
    ),
  ),
};

function withCredentials(server: RedisOptions, credentials: Credentials): RedisOptions {
  const { username = server.username, password = server.password, tls } = credentials;
  const servername = server.host && !isIP(server.host) ? server.host : undefined;
  return {
    ...server,
    username,
    password,
    tls: tls || server.tls ? { servername, ...(isRecord(tls) && tls) } : undefined,
  };
}

const sentinelSchema = converted(
  objectOf({
    name: required('The name under which the sentinels watch the primary.', textSchema(255)),
    nodes: required('The sentinels.', nodesSchema(26_379)),
    ...credentialEntries,
  }),
  (sentinel): RedisOptions => {
    const { username, password, tls } = withCredentials({ ...sentinel.nodes[0], host: undefined }, sentinel);
    return {
      name: sentinel.name,
      sentinels: sentinel.nodes.map(({ host, port }) => ({ host, port })),
      sentinelUsername: username,
      sentinelPassword: password,
      sentinelTLS: tls as ConnectionOptions | undefined,
      enableTLSForSentinelMode: true,
    };
  },
);

function readPrefix(prefix: unknown): string {
  if (typeof prefix === 'string' && /^[ -z|~]{1,100}$/.test(prefix)) return prefix.replace(/(?<=.):$/, '');
  throw expected('1 to 100 ASCII characters other than braces', prefix);
}

function readLog(log: unknown): RedisSettings['log'] {
  if (typeof log === 'function') return log as RedisSettings['log'];
  if (log === false) return () => {};
  throw expected('a function that takes a line, or false', log);
}

export const redisUrlSchema = parsed((url) => readUrl(url, 6379));

const redisEntries = {
  url: option('redis://user:password@host:6379/0, rediss:// for TLS, or unix:///path.', redisUrlSchema),
  cluster: option(`Some of a Cluster's nodes.`, nodesSchema(6379)),
  sentinel: option('Finds the primary through Sentinel.', sentinelSchema),
  ...credentialEntries,
  db: option('The database number.', integerSchema(0, 2 ** 31), null),
  prefix: option('Starts every key.', parsed(readPrefix), 'weirgate'),
  timeout: option('The longest that a decision waits for Redis.', durationSchema(10, 600_000), '250ms'),
};

const crossChecks: CrossCheck<Fields<typeof redisEntries>>[] = [
  {
    needs: [],
    check(_, { url, cluster, sentinel }) {
      if ([url, cluster, sentinel].filter((given) => given !== undefined).length === 1) return;
      throw invalidOption(`give exactly one of url, cluster and sentinel, such as url: 'redis://127.0.0.1:6379'`);
    },
  },
  {
    needs: ['cluster', 'db'],
    check({ cluster = [], db }) {
      for (const node of cluster) inField('db', () => readInteger(db ?? node.db ?? 0, 0, 0));
    },
  },
];

/** The options that a config file can hold. */
export const redisSectionSchema = objectOf(
  { ...redisEntries, log: option('Has no effect in the server.', parsed(readLog, { const: false })) },
  { hints: () => HINTS, crossChecks },
);

const redisStoreSchema = objectOf(
  { ...redisEntries, clock: clockOption, log: option('Gets a line for each event.', parsed(readLog)) },
  { hints: () => HINTS, crossChecks },
);

export function readRedisOptions(options: RedisStoreOptions): RedisSettings {
  if (typeof options === 'string') throw invalidOption('expected an object, as in redisStore({ url })');
  const fields = readOptions(redisStoreSchema, options);
  const { url, cluster, sentinel, db, prefix, timeout, clock, log = (line) => console.warn(line) } = fields;
  const servers = (cluster ?? [(sentinel ?? url)!]).map((server) => ({
    ...withCredentials(server, fields),
    db: db ?? server.db ?? 0,
  }));
  return { servers, isCluster: cluster !== undefined, prefix, timeoutMs: timeout, clock, log };
}
