import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { STARTER } from '../../src/cli/starter.ts';
import { loadConfig, parseConfig } from '../../src/server/config/load.ts';
import { ROOT, scratchFolder } from '../support/server.ts';

function mistakes(text: string, env = {}) {
  try {
    parseConfig(text, { file: 'f', env });
    return [];
  } catch (error) {
    expect((error as Error).name).toBe('ConfigError');
    return (error as Error).message.split('\n');
  }
}

describe('a sound file', () => {
  test('binds to loopback unless told otherwise', () => {
    const config = parseConfig(
      'gateway: { upstream: "http://api.test" }\ncheck: { listen: ":9000" }\nadmin:\nlimit: 1/s',
    );
    expect([config.gateway!.listen, config.check!.listen, config.admin!.listen]).toEqual(
      [8080, 9000, 8082].map((port) => ({ host: '127.0.0.1', port })),
    );
  });

  test('may have redis and admin alone', () => {
    const config = parseConfig('redis: redis://cache.test\nadmin: { listen: "[::1]:9" }\nrules:\n');
    expect(config).toEqual({ redis: { url: 'redis://cache.test' }, admin: { listen: { host: '::1', port: 9 } } });
  });

  test('reads variables as values, never as YAML', () => {
    const text = `admin: { token: "\${T}" }\nredis: \${R:-}\nquota: \${N}\nlimit: \${L:-5}/1m\nbody: "\${B} $\${B}" # \${X}`;
    const { admin, redis, policy } = parseConfig(text, { env: { T: '123', N: '7', B: '"\nallow: private' } });
    expect([admin!.token, redis]).toEqual(['123', undefined]);
    expect(policy).toEqual({ name: 'default', quota: 7, limit: '5/1m', body: '"\nallow: private ${B}' });
  });

  test('can be read in part', () => {
    const config = parseConfig('redis: ${UNSET}\nadmin: 5\nlimit: 1/s', { parts: ['policy'], env: {} });
    expect(config).toEqual({ policy: { name: 'default', limit: '1/s' } });
  });

  test('may use anchors and merges', () => {
    const { policy } = parseConfig('rules:\n- &a { name: a, limit: 1/s }\n- { <<: *a, name: b }');
    expect(policy!.rules![1]).toEqual({ name: 'b', limit: '1/s' });
  });

  test.each(['\r\n', '\r'])('reads alike with a byte order mark and %j', (lineEnd) => {
    const folder = scratchFolder({ windows: `\uFEFF${STARTER.replaceAll('\n', lineEnd)}` });
    expect(loadConfig(join(folder, 'windows'))).toEqual(parseConfig(STARTER));
  });

  test.each(['start', 'forward-auth', 'json-api'])('examples/%s.yaml', (name) => {
    expect(loadConfig(join(ROOT, `examples/${name}.yaml`)).policy!.rules![0].name).toBe('resource');
  });

  test('the starter is still sound with its commented rules and lists switched on', () => {
    const text = STARTER.replace(/^( *)# (?=- |  \w|redis:|trustedProxies:|allow:|deny:)(?!  listen)/gm, '$1');
    expect(parseConfig(text).policy).toMatchObject({ deny: ['203.0.113.0/24'], rules: { length: 8 } });
  });
});

describe('mistakes', () => {
  test('are all reported, each with its line', () => {
    const text = `gateway:
  listen: 99999
  upstream: localhost:3000
  timout: 5s
deny:
  - nonsense
  - 192.0.2.1
  - 10.0.0.0/33
rules:
  - name: a
    limit: 5/fortnight
    key: body
  - limit: 1/s
  - name: a
    limit: 1/s
  - name: c
    limt: 1/s
  - name: d
    limit: 1/s
    ban: { after: 0, within: 1m, for: 1m }
rulez: []
`;
    expect(mistakes(text).map((line) => /^f:(\d+):\d+: (\S+):/.exec(line)!.slice(1).join(' '))).toEqual([
      '2 gateway.listen',
      '3 gateway.upstream',
      '4 gateway.timout',
      '6 deny[0]',
      '8 deny[2]',
      '11 rules[0].limit',
      '12 rules[0].key',
      '13 rules[1].name',
      '14 rules[2].name',
      '17 rules[3].limt',
      '20 rules[4].ban.after',
      '21 rulez',
    ]);
  });

  test.each([
    ['', /f:1:1: expected settings/],
    ['rules:\n\t- a', /f:2:1: .*Indent with spaces/],
    ['limit: 1/s\nlimit: 2/s', /f:2:1: .*Remove one/],
    ['admin: { token: ${T} }', /f:1:\d+: .*quotes/],
    ['limit: 1/s\nredis: ${NOPE}', /f:2:1: redis: .*NOPE is not set/],
    ['limit: "${constructor}"', /constructor is not set/],
    ['limit: 1/s\nmatch: { host: *.a.test }', /f:2:16: .*in quotes/],
    ['limit: "${ X }"', /write a variable as/],
    ['windowMs: 1000\nlimit: 5', /f:1:1: windowMs: .*'5\/1s'/],
    ['gateway: { upstream: "http://a.test" }', /no rules/],
    ['gateway:\nlimit: 1/s', /f:1:1: gateway.upstream: expected the URL/],
    ['gateway: { upstream: "http://a.test/v1" }\nlimit: 1/s', /origin alone: http:\/\/a.test/],
    ['gateway: { upstream: "http://localhost:8082" }\nadmin:\nlimit: 1/s', /own admin listener/],
    ['check: { listen: 9 }\nadmin: { listen: "0.0.0.0:9" }\nlimit: 1/s', /f:2:\d+: admin.listen: check has this port/],
    ['check: { listen: "0.0.0.0:9" }\nlimit: 1/s', /check.listen: .*needs a token/],
    ['check: { listen: "api.test:9", token: "" }\nlimit: 1/s', /needs a token/],
    ['redis: redis://a.test\nmemory: { maxKeys: 5 }', /Remove one/],
    ['__proto__: { limit: 1/s }', /__proto__: unknown option/],
    ['deny: &a [*a, *a, *a, *a, *a, *a, *a, *a]', /levels deep|alias/i],
    [`deny: ${'['.repeat(30)}`, /f:1:.*levels deep/],
    ['limit: 1/s\n---\nlimit: 2/s', /f:2:1: a second document/],
    ['admin:\u00a0\n  listen: 1', /no-break spaces/],
  ])('%j', (text, message) => {
    expect(mistakes(text)[0]).toMatch(message);
  });

  test.each([
    'admin:\n  token: hunter2 hunter2',
    'admin:\n  token: |hunter2',
    'admin: hunter2',
    'redis: http://:hunter2@a.test',
    'redis: ["redis://:hunter2@a.test"]',
    'admin: { token: *hunter2 }',
    'gateway: { upstream: "http://me:hunter2@a.test" }\nlimit: 1/s',
  ])('show no secret of %j', (text) => {
    expect(mistakes(text)).toEqual([expect.not.stringContaining('hunter2')]);
  });

  test('a rule that forward-auth cannot serve is refused', () => {
    const rules = `rules:
- { name: a, limit: 1/s, countStatuses: [401] }
- { name: b, limit: 1/s, costHeader: X-Cost }
- { name: c, limit: { algorithm: concurrency, max: 1 } }
- { name: d, limit: { algorithm: concurrency, max: 1 }, skip: true }`;
    expect(mistakes(`check:\n${rules}`)).toEqual([
      expect.stringMatching(/^f:3:.*countStatuses cannot work through forward-auth/),
      expect.stringMatching(/^f:4:.*costHeader cannot/),
      expect.stringMatching(/^f:5:.*concurrency cannot/),
    ]);
    expect(mistakes(`check: { forwardAuth: false }\n${rules}`)).toEqual([]);
  });

  test('fifty typos in a thousand rules are found in one reading', () => {
    const rule = (index: number) => `- { name: r${index}, ${index % 20 === 0 ? 'limt' : 'limit'}: 1/s }`;
    const found = mistakes(['rules:', ...Array.from({ length: 1000 }, (_, index) => rule(index))].join('\n'));
    expect(found.map((line) => Number(line.split(':')[1]))).toEqual(Array.from({ length: 50 }, (_, at) => 2 + 20 * at));
  });

  test.each([
    ['a flow list', `deny: [${'1,'.repeat(2e6)}]`],
    ['a block list', `deny:\n${'- 1\n'.repeat(1e6)}`],
    ['a map', 'a:\n'.repeat(1e6)],
    ['empty lines', '\n'.repeat(4e6)],
    ['comments', '#\n'.repeat(2e6)],
    ['anchors', `a: ${'&a '.repeat(1e6)}`],
    ['quotes', `a: ${'"" '.repeat(1e6)}`],
  ])('4 MB of %s is refused before it is parsed', (_name, text) => {
    expect(mistakes(text)).toEqual([expect.stringMatching(/^f: .*at most [\d,]+ /)]);
  });

  test.each([
    ['gateway: { upstream: "http://a.test/x", timeout: x }\nadmin: { listen: 8080 }\nlimit: 1/s', /has this port/],
    ['check: {}\nrules: [{ name: a, limit: 5/1x, countStatuses: [401] }]', /cannot work through forward-auth/],
    ['check: {}\nlimits: { one: { rate: 5/s, brust: 3 } }\ncost: { two: 3 }', /'two' is not the name of a limit/],
  ])('do not hide each other in %j', (text, second) => {
    expect(mistakes(text).length).toBeGreaterThan(1);
    expect(mistakes(text).join()).toMatch(second);
  });

  test.each(['cost:', 'quota:', 'anchor:', 'ban: { after: 1, within: 1s, for: 1s, escalate: }'])(
    'include the forgotten value in %j',
    (field) => expect(mistakes(`check: {}\nrules:\n  - name: a\n    limit: 1/s\n    ${field}`)).toHaveLength(1),
  );

  test('stop at fifty', () => {
    expect(mistakes(`deny: [${'x, '.repeat(5000)}]`)).toHaveLength(50);
  });

  test('a file that is missing, too large or not UTF-8', () => {
    const folder = scratchFolder({ large: '', wide: Buffer.from('\uFEFFlimit: 1/s', 'utf16le') });
    truncateSync(join(folder, 'large'), 5e6);
    expect(() => loadConfig(join(folder, 'none'))).toThrow(/weirgate init/);
    expect(() => loadConfig(join(folder, 'large'))).toThrow(/at most 4 MiB/);
    expect(() => loadConfig(join(folder, 'wide'))).toThrow(/not in UTF-8/);
  });
});
