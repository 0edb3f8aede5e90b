import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import type { RedisOptions } from 'ioredis';
import { type Duration, parseDuration } from '../../core/duration.ts';
import { inField, show, WeirgateError } from '../../core/errors.ts';
import { checkOptions, type Clock, isRecord, readClock, readInteger, readText } from '../../core/options.ts';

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

export interface Settings {
  /** One for a server or for Sentinel; the seeds for a Cluster. */
  readonly servers: RedisOptions[];
  readonly isCluster: boolean;
  readonly prefix: string;
  readonly timeoutMs: number;
  readonly clock: Clock | undefined;
  readonly log: (line: string) => void;
}

const CREDENTIALS = ['username', 'password', 'tls'];
const FIELDS = ['url', 'cluster', 'sentinel', ...CREDENTIALS, 'db', 'prefix', 'timeout', 'clock', 'log'];
const USE_URL = `Use url: 'redis://host:6379'. The store makes its own connection, so that it can never resend a charge.`;
const HINTS = { host: USE_URL, port: USE_URL, client: USE_URL, keyPrefix: 'Use prefix.' };

function invalid(problem: string): WeirgateError {
  return new WeirgateError('INVALID_OPTION', problem);
}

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
  throw invalid(`expected a URL such as ${examples}, with no query and with any @ / ? # % in the password escaped`);
}

function readNodes(nodes: unknown, defaultPort: number): RedisOptions[] {
  if (!Array.isArray(nodes) || nodes.length === 0)
    throw invalid(`expected a list of URLs, such as ['redis://host:${defaultPort}']`);
  return nodes.map((node: unknown, index) =>
    inField(index, () => {
      if (!isRecord(node)) return readUrl(node, defaultPort);
      checkOptions(node, ['host', 'port']);
      return { host: readText(node.host, 255), port: readInteger(node.port ?? defaultPort, 1, 65_535) };
    }),
  );
}

function withCredentials(server: RedisOptions, options: Credentials): RedisOptions {
  for (const field of ['username', 'password'] as const) {
    if (typeof (options[field] ?? '') !== 'string') throw new WeirgateError('INVALID_OPTION', 'expected text', [field]);
  }
  const { username = server.username, password = server.password, tls = server.tls ?? false } = options;
  if (typeof tls !== 'boolean' && !isRecord(tls)) {
    throw new WeirgateError('INVALID_OPTION', 'expected true, or options for tls.connect', ['tls']);
  }
  const servername = server.host && !isIP(server.host) ? server.host : undefined;
  return {
    ...server,
    username,
    password,
    tls: tls || server.tls ? { servername, ...(isRecord(tls) && tls) } : undefined,
  };
}

function readSentinel(sentinel: SentinelOptions): RedisOptions {
  checkOptions(sentinel, ['name', 'nodes', ...CREDENTIALS]);
  const nodes = inField('nodes', () => readNodes(sentinel.nodes, 26_379));
  const { username, password, tls } = withCredentials({ ...nodes[0], host: undefined }, sentinel);
  return {
    name: inField('name', () => readText(sentinel.name, 255)),
    sentinels: nodes.map(({ host, port }) => ({ host, port })),
    sentinelUsername: username,
    sentinelPassword: password,
    sentinelTLS: tls as ConnectionOptions | undefined,
    enableTLSForSentinelMode: true,
  };
}

function readServers(options: RedisStoreOptions): RedisOptions[] {
  const { url, cluster, sentinel } = options;
  if ([url, cluster, sentinel].filter((given) => given !== undefined).length !== 1) {
    throw invalid(`give exactly one of url, cluster and sentinel, such as url: 'redis://127.0.0.1:6379'`);
  }
  const servers =
    cluster !== undefined
      ? inField('cluster', () => readNodes(cluster, 6379))
      : [
          sentinel !== undefined
            ? inField('sentinel', () => readSentinel(sentinel))
            : inField('url', () => readUrl(url, 6379)),
        ];
  return servers.map((server) => ({
    ...withCredentials(server, options),
    db: inField('db', () => readInteger(options.db ?? server.db ?? 0, 0, cluster ? 0 : 2 ** 31)),
  }));
}

function readPrefix(prefix: unknown): string {
  if (typeof prefix === 'string' && /^[ -z|~]{1,100}$/.test(prefix)) return prefix.replace(/(?<=.):$/, '');
  throw invalid(`expected 1 to 100 ASCII characters other than braces; got ${show(prefix)}`);
}

export function readSettings(options: RedisStoreOptions): Settings {
  if (typeof options === 'string') throw invalid('expected an object, as in redisStore({ url })');
  checkOptions(options, FIELDS, HINTS);
  const { log = (line: string) => console.warn(line) } = options;
  if (log !== false && typeof log !== 'function') {
    throw new WeirgateError('INVALID_OPTION', `expected a function that takes a line, or false; got ${show(log)}`, [
      'log',
    ]);
  }
  return {
    servers: readServers(options),
    isCluster: options.cluster !== undefined,
    prefix: inField('prefix', () => readPrefix(options.prefix ?? 'weirgate')),
    timeoutMs: inField('timeout', () => parseDuration(options.timeout ?? 250, 10, 600_000)),
    clock: readClock(options.clock),
    log: log || (() => {}),
  };
}
