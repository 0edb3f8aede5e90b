import { describe, expect, it } from 'vitest';
import { readPolicy } from '../../src/options/policy.ts';
import { parseRate } from '../../src/options/rate.ts';
import { readRedisOptions } from '../../src/options/redis.ts';
import { parseConfig } from '../../src/server/config/load.ts';

function read(text: string, env = {}) {
  const { rules, trustedProxies, deny, headers } = readPolicy(parseConfig(text, { env }).policy);
  return { trustedProxies, deny, headers, rules: rules.map((rule) => ({ ...rule, written: undefined })) };
}

describe('a config file', () => {
  it('takes a list from one variable', () => {
    const env = { P: '127.0.0.1, 10.0.0.0/8,', D: '192.0.2.1 192.0.2.2\n', M: 'PUT,POST', U: '/a,/b', S: '401,5xx' };
    const filled = `{ trustedProxies: "\${P}", deny: ["\${D}", 192.0.2.3], headers: "ietf,draft-6", limit: 1/s,
      match: { methods: "\${M}", path: "\${U}" }, countStatuses: "\${S}" }`;
    const plain = `{ trustedProxies: [127.0.0.1, 10.0.0.0/8], deny: [192.0.2.1, 192.0.2.2, 192.0.2.3], limit: 1/s,
      headers: [ietf, draft-6], match: { methods: [PUT, POST], path: [/a, /b] }, countStatuses: [401, 5xx] }`;
    expect(read(filled, env)).toEqual(read(plain));
  });

  it('takes numbers and flags in quotes', () => {
    const quoted = `{ limits: { a: { rate: 9/s, algorithm: token-bucket, burst: "20" } }, cost: { a: "2" }, quota: "30",
      ban: { after: "20", within: 1m, for: "60000", escalate: "1.5" }, countStatuses: ["401"], publicKey: "false" }`;
    expect(read(quoted)).toEqual(read(quoted.replaceAll('"', '')));
  });

  it.each(['x-shared', '.shared'])('takes anchors from a block named %s', (name) => {
    const text = `${name}: &shared { limit: 5/1m, key: bearer }\n${name}2: \${UNSET}\nrules: [{ <<: *shared, name: a }]`;
    expect(read(text)).toEqual(read('rules: [{ name: a, limit: 5/1m, key: bearer }]'));
  });
});

describe('a rate with a fraction', () => {
  it.each([
    ['0.1/s', 1, 10_000],
    ['.5 per second', 1, 2000],
    ['0.3/s', 1, 3334],
    ['0.001/s', 1, 1_000_000],
    ['2.5/s', 2, 800],
    ['10.0/s', 10, 1000],
    ['1.5k/m', 1500, 60_000],
  ])('%s keeps its pace', (rate, count, windowMs) => expect(parseRate(rate)).toEqual({ count, windowMs }));

  it.each(['1.000/day', '0.0/s', '0,5/s', '/s'])('%s is refused', (rate) => {
    expect(() => parseRate(rate)).toThrow(expect.objectContaining({ code: 'INVALID_RATE' }));
  });
});

describe('a Redis URL', () => {
  const server = (url: string) => readRedisOptions({ url }).servers[0];
  const verified = { servername: 'h.test' };
  const sentinels = [26_379, 5000].map((port, index) => ({ host: `s${index}.test`, port }));

  it.each([
    ['redis://h.test:6380?family=0', { host: 'h.test', port: 6380, family: 0, tls: undefined }],
    ['redis://h.test/?db=2&password=p%40ss&username=u', { db: 2, password: 'p@ss', username: 'u' }],
    ['redis://h.test/1?socket_timeout=5&pool_size=10&protocol=3&client_name=a&maxRetriesPerRequest=1', { db: 1 }],
    ['redis://:p@ss@[::1]', { host: '::1', password: 'p@ss' }],
    ['redis://secret@h.test?dbindex=2', { username: '', password: 'secret', db: 2 }],
    ['redis://h.test?ssl=true', { tls: verified }],
    ['REDISS://h.test?ssl_cert_reqs=required', { tls: { ...verified, rejectUnauthorized: true } }],
    ['rediss://h.test?ssl_cert_reqs=CERT_NONE', { tls: { rejectUnauthorized: false } }],
    ['rediss://h.test?skip_verify=true', { tls: { rejectUnauthorized: false } }],
    ['rediss://h.test/#insecure', { tls: { rejectUnauthorized: false } }],
    ['tls://h.test:6380?database=3', { db: 3, tls: verified }],
    ['unix:///run/redis.sock?db=4', { path: '/run/redis.sock', db: 4 }],
    ['h.test:6380,password=a/b+c=,ssl=True,abortConnect=False', { port: 6380, password: 'a/b+c=', tls: verified }],
    [
      'redis-sentinel://:p@s0.test,s1.test:5000/2?sentinelMasterId=main',
      { sentinels, name: 'main', db: 2, password: 'p' },
    ],
    ['redis+sentinel://s0.test,s1.test:5000/main/2', { sentinels, name: 'main', db: 2 }],
  ])('%s', (url, read) => expect(server(url)).toMatchObject(read));

  it.each([
    ['redis://h.test?keyPrefix=a', /keyPrefix is not supported/],
    ['redis://h.test?family=5', /family.*0, 4 or 6/],
    ['rediss://h.test?ssl_ca_certs=/no/hunter2', /cannot read its file/],
    ['redis://user:123?hunter2@h.test', /escaped/],
    ['redis://user:123?a=hunter2@h.test', /escaped/],
    ['redis://a.test,b.test', /expected a URL/],
    ['https://hunter2.test', /expected a URL/],
  ])('%s is refused, and not repeated', (url, problem) => {
    expect(() => server(url)).toThrow(problem);
    expect(() => server(url)).not.toThrow(/hunter2/);
  });

  it('may be one of several in a text', () => {
    const hosts = (cluster: string) => readRedisOptions({ cluster }).servers.map(({ host }) => host);
    expect(hosts('a.test:7000, b.test:7001')).toEqual(['a.test', 'b.test']);
    expect(hosts('redis://:x,y@a.test,redis://:x,y@b.test')).toEqual(['a.test', 'b.test']);
  });
});
