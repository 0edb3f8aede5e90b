import { readFileSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import type { RedisOptions } from 'ioredis';
import { inField, invalidOption, WeirgateError } from '../common/errors.ts';
import { upTo } from '../common/text.ts';

const SCHEME = /^(?:(?:redis|valkey)(s?)(?:[+-](sentinel|unix|socket|tls|ssl))?|(tcp|tls|unix))$/;
export const SENTINEL_PORT = 26_379;

/** No message repeats the URL, which may hold a password. */
function notUrl(): WeirgateError {
  const examples = `'redis://user:password@host:6379/0', 'rediss://host' or 'unix:///run/redis.sock'`;
  return invalidOption(`expected a URL such as ${examples}, with any @ / ? # % in the password escaped`);
}

/** What a parameter of the query sets. `trust` applies only if TLS is on. */
type Setting = RedisOptions & { trust?: ConnectionOptions };

function readFlag(value: string): boolean {
  if (/^(true|1|yes|on|)$/i.test(value)) return true;
  if (/^(false|0|no|off)$/i.test(value)) return false;
  throw invalidOption('expected true or false');
}

function readNumber(value: string, pattern: RegExp, what: string): number {
  if (pattern.test(value)) return Number(value);
  throw invalidOption(`expected ${what}`);
}

function readPem(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw invalidOption(`cannot read its file (${(error as NodeJS.ErrnoException).code})`);
  }
}

const ANY_NAME: ConnectionOptions = { checkServerIdentity: () => undefined };

/** The parameters of ioredis, redis-py, go-redis, Lettuce, Predis and StackExchange.Redis, without case, `_` and `-`. */
const PARAMETERS: [name: RegExp, read: (value: string) => Setting][] = [
  [
    /^(db(index)?|(default)?database|virtualhost)$/,
    (value) => ({ db: readNumber(value, /^\d{1,9}$/, 'a database number') }),
  ],
  [/^user(name)?$/, (username) => ({ username })],
  [/^(pass(word)?|auth)$/, (password) => ({ password })],
  [/^family$/, (value) => ({ family: readNumber(value, /^[046]$/, '0, 4 or 6') })],
  [/^(ssl|tls)$/, (value) => (readFlag(value) ? { tls: {} } : {})],
  [/^(sentinelmasterid|mastername|servicename)$/, (name) => ({ name })],
  [
    /^(sslcertreqs|verifypeer)$/,
    (value) => ({ trust: { rejectUnauthorized: !/^((cert_)?none|false)$/i.test(value) } }),
  ],
  [/^(skipverify|insecure)$/, (value) => ({ trust: { rejectUnauthorized: !readFlag(value) } })],
  [/^sslcheckhostname$/, (value) => ({ trust: readFlag(value) ? {} : ANY_NAME })],
  [/^sslhost$/, (servername) => ({ trust: { servername } })],
  [/^sslcacerts$/, (path) => ({ trust: { ca: readPem(path) } })],
  [/^sslcertfile$/, (path) => ({ trust: { cert: readPem(path) } })],
  [/^sslkeyfile$/, (path) => ({ trust: { key: readPem(path) } })],
];

/** Other parameters tune a client's pool, retries or timeouts, and are ignored. These would change whom it talks to. */
const CONSEQUENTIAL = /ssl|tls|cert|verify|pass|sentinel(?!.*(timeout|retry))|cluster|prefix|^(addr|host|port|path)$/;

function withParameters(server: RedisOptions, parameters: Iterable<[string, string]>): RedisOptions {
  let trust: ConnectionOptions = {};
  for (const [written, value] of parameters) {
    // An @ here is the end of a password that held a ? or a #.
    if (!/^[\w.[\]-]{1,60}$/.test(written)) throw notUrl();
    const name = written.toLowerCase().replace(/[_-]/g, '');
    const read = PARAMETERS.find(([pattern]) => pattern.test(name))?.[1];
    if (!read && (value.includes('@') || CONSEQUENTIAL.test(name))) {
      if (value.includes('@')) throw notUrl();
      throw invalidOption(`the URL's ${written} is not supported. Use the options tls, cluster, sentinel or prefix.`);
    }
    const { trust: more, ...setting } = inField(written, () => read?.(value) ?? {});
    server = { ...server, ...setting };
    trust = { ...trust, ...more };
  }
  return { ...server, tls: server.tls && trust };
}

function hostAndPort(authority: string, defaultPort: number): { host: string; port: number } {
  const { hostname, port } = new URL(`redis://${authority}`);
  if (!hostname || hostname.includes(',')) throw notUrl();
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || defaultPort) };
}

/** `host:6380,password=…,ssl=True`, as Azure gives it. */
function fromConnectionString(text: string, defaultPort: number): RedisOptions {
  const [authority, ...settings] = text.split(',').map((part) => part.trim());
  const pairs = settings.filter(Boolean).map((pair): [string, string] => {
    const name = upTo(pair, '=');
    return [name, pair.slice(name.length + 1)];
  });
  return withParameters(hostAndPort(authority, defaultPort), pairs);
}

function fromUrl(text: string, defaultPort: number): RedisOptions {
  const [, scheme, login = '', hosts, path, query = '', fragment] =
    /^([^:]+):\/\/(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(\?[^#]*)?(?:#([\w.-]*))?$/.exec(text)!;
  const [, secure, suffix, other] = SCHEME.exec(scheme.toLowerCase())!;
  const kind = suffix ?? other;
  const user = upTo(login, ':');
  const [username, password] = [user, login.slice(user.length + 1)].map(decodeURIComponent);
  const server: RedisOptions = { username, password, tls: secure || kind === 'tls' || kind === 'ssl' ? {} : undefined };
  const parameters = [...new URLSearchParams(query)];

  if (kind === 'unix' || kind === 'socket') {
    if (path.length < 2) throw notUrl();
    return withParameters({ ...server, path: decodeURIComponent(path) }, parameters);
  }
  if (kind === 'sentinel') {
    const [, name = fragment, db] = /^(?:\/([^/]*[^/\d][^/]*))?\/?(\d*)$/.exec(path)!;
    const sentinels = hosts.split(',').map((authority) => hostAndPort(authority, SENTINEL_PORT));
    const read = withParameters({ ...server, sentinels, name, db: Number(db) }, parameters);
    if (!read.name) throw invalidOption('name the primary, as in redis-sentinel://host1,host2/0?sentinelMasterId=NAME');
    return { ...read, sentinelTLS: read.tls as ConnectionOptions | undefined, enableTLSForSentinelMode: true };
  }
  if (!/^\/?\d*\/?$/.test(path) || (fragment && fragment !== 'insecure')) throw notUrl();
  if (fragment) parameters.push([fragment, '']);
  const db = Number(path.replaceAll('/', ''));
  return withParameters({ ...server, ...hostAndPort(hosts, defaultPort), db }, parameters);
}

/** Reads a server's address in the forms that the common clients take. */
export function readRedisUrl(value: unknown, defaultPort: number): RedisOptions {
  const text = typeof value === 'string' ? value.trim() : '';
  try {
    if (/^[^/,@]+,\s*\w+=/.test(text)) return fromConnectionString(text, defaultPort);
    return fromUrl(text.includes('://') ? text : `${text.startsWith('/') ? 'unix' : 'redis'}://${text}`, defaultPort);
  } catch (error) {
    throw error instanceof WeirgateError ? error : notUrl();
  }
}
