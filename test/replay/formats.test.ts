import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { readTime } from '../../src/replay/log/time.ts';
import { caddy, combined, hit, nginxJson, read, START } from './logs.ts';

const STAMP = '[01/Mar/2026:00:00:00 +0000]';
const REQUEST = `${STAMP} "GET /a?b=c HTTP/1.1"`;
const sample = hit(0, { target: '/a?b=c' });

describe('a line', () => {
  test.each([
    ['common', `192.0.2.1 - frank ${REQUEST} 200 -`],
    ['combined', combined(sample)],
    ['cut off in the user agent', combined(sample).slice(0, -20)],
    ['with more fields', `${combined(sample)} "-" rt=0.1`],
    ['vhost_combined', `example.com:443 ${combined(sample)}`],
    ['with tabs and a carriage return', `192.0.2.1\t-\t-\t${STAMP}\t"GET /a?b=c HTTP/1.1"\t200\t5\r`],
    ['after a byte order mark', `\ufeff${combined(sample)}`],
    ['with no protocol', `192.0.2.1 - - ${STAMP} "GET /a?b=c" 200 5`],
    ['with an empty user', `192.0.2.1 - "" ${REQUEST} 200 5`],
    ['with a user who forges a time', `192.0.2.1 - x [01/Jan/2030:00:00:00 +0000] \\"GET /\\" ${REQUEST} 200 5`],
    ['nginx JSON', nginxJson(sample)],
    [
      'nginx JSON in parts',
      `{"msec":"${START / 1000}.000","remote_addr":"192.0.2.1","request_method":"GET","uri":"/a","args":"b=c","status":200}`,
    ],
    ...['', '-', null].map((remote_addr) => [
      `JSON whose remote_addr is ${JSON.stringify(remote_addr)}`,
      JSON.stringify({
        ts: START,
        remote_addr,
        x_forwarded_for: '198.51.100.1, 192.0.2.1',
        request: 'GET /a?b=c',
        status: 200,
      }),
    ]),
    ['Caddy', caddy(sample)],
  ])('is read: %s', async (_, line) => {
    const { entries } = await read([line]);
    expect(entries).toMatchObject([{ time: START, peer: '192.0.2.1', method: 'GET', target: '/a?b=c', status: 200 }]);
  });

  test.each([
    ['hello', 'not in a known log format'],
    [`192.0.2.1 - - ${STAMP} "GET /cut`, 'not in a known log format'],
    [`192.0.2.1 - - ${STAMP} "-" 408 0`, 'no request method and target'],
    [`192.0.2.1 - - ${STAMP} "\\x16\\x03\\x01 \\x02" 400 0`, 'no request method and target'],
    [`crawler.example - - ${REQUEST} 200 5`, 'the client is not an IP address'],
    [combined(sample).replace('01/Mar', '30/Feb'), 'no valid time'],
    ['{"ts":', 'not valid JSON'],
    [caddy(sample, {}, { logger: 'http.log.error' }), 'not an access log entry'],
  ])('is counted and named if it cannot be read: %s', async (line, reason) => {
    const { source, entries } = await read([combined(sample), '', line, combined(sample)]);
    expect(entries).toHaveLength(2);
    expect(source.firstUnreadable).toEqual([{ log: 'a.log', line: 3, reason }]);
  });

  test.each(['\r\n', '\r'])('may end in %j', async (end) => {
    const { source, entries } = await read([[combined(sample), combined(sample), 'junk'].join(end)], [], {
      chunkBytes: 1,
    });
    expect([entries.length, source.firstUnreadable[0].line]).toEqual([2, 3]);
  });

  test('of any length or shape costs only itself', async () => {
    const shapes = ['x'.repeat(5_000_000), `a ${'['.repeat(1e6)}`, `a ${'[1] "'.repeat(2e5)}`, `a${' '.repeat(1e6)}b`];
    const { source, entries } = await read([...shapes, combined(sample)]);
    expect([entries.length, source.unreadable]).toEqual([1, 4]);
    expect(source.firstUnreadable[0].reason).toBe('longer than 1 MiB');
  });

  test('gives the same bytes however they were escaped', async () => {
    const targets = ['/caf\\xC3\\xA9\\x22', '/caf\\xc3\\xa9\\"', '/café\\"'];
    const lines = [...targets.map((target) => combined(hit(0, { target }))), caddy(hit(0, { target: '/café"' }))];
    const { entries } = await read(lines, [], { chunkBytes: 1 });
    expect(entries.map(({ target }) => target)).toEqual(Array(4).fill('/cafÃ©"'));
  });

  test('tells a header that was not sent from one that is not recorded', async () => {
    const lines = [
      `192.0.2.1 - - ${REQUEST} 200 5 "-" "curl" "203.0.113.9"`,
      nginxJson(sample, { http_referer: '', http_user_agent: 'curl', host: 'example.com' }),
      caddy(sample, { 'User-Agent': ['curl'], Authorization: ['REDACTED'] }),
    ];
    const { entries } = await read(lines, ['referer', 'user-agent', 'x-forwarded-for', 'host', 'authorization']);
    expect(entries.map(({ headers }) => ({ ...headers }))).toEqual([
      { referer: '', 'user-agent': 'curl', 'x-forwarded-for': '203.0.113.9' },
      { referer: '', 'user-agent': 'curl', host: 'example.com' },
      { referer: '', 'user-agent': 'curl', 'x-forwarded-for': '', host: 'example.com' },
    ]);
  });
});

test.each([
  ['28/Feb/2026:16:30:00 -0730', 0],
  ['2026-03-01T01:00:00.250+01:00', 250],
  ['2026-03-01T00:00:00.123456789Z', 123],
  ['2026/03/01 00:00:00', 0],
  [START / 1000 + 0.007, 7],
  [START + 7, 7],
  [(START + 7) * 1e6, 7],
  ['01/03/2026 00:00:00', NaN],
  ['2026-03-01T24:30:00Z', NaN],
  [-1, NaN],
])('the time %s', (stamp, offset) => expect(readTime(stamp) - START).toBe(offset));

describe('gzip', () => {
  const zipped = gzipSync(`${combined(sample)}\n`);

  test('is known by its content, in members and chunks of any size', async () => {
    expect((await read(Buffer.concat([zipped, zipped]), [], { chunkBytes: 1 })).entries).toHaveLength(2);
  });

  test('that is cut off is an error', async () => {
    await expect(read(zipped.subarray(0, -12))).rejects.toThrow('Cannot read a.log: the gzip data is cut off.');
  });
});
