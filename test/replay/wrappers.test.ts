import { describe, expect, test } from 'vitest';
import { caddy, combined, dockerJson, hit, read, START } from './logs.ts';

const TIME = '2026-03-01T00:00:09.123456789Z';
const sample = hit(0, { target: '/a?b=c' });
const ENTRY = { time: START, peer: '192.0.2.1', target: '/a?b=c', status: 200 };
const FORMAT = '$http_x_key|$msec|$remote_addr|$request|$status';

const prefix = (text: string) => (line: string) => text + line;
const journal = (MESSAGE: unknown, more = {}) => JSON.stringify({ __CURSOR: 's=1', MESSAGE, ...more });

const WRAPPERS: Record<string, (line: string) => string> = {
  'RFC 3164': prefix('Mar  1 00:00:09 web1 nginx[640]: '),
  'RFC 3164 with a priority and an address': prefix('<190>Mar  1 00:00:09 10.0.0.5 nginx: '),
  'RFC 3164 with no host': prefix('<134>Mar  1 00:00:09 haproxy[1]: '),
  'RFC 5424': prefix('<190>1 2026-03-01T00:00:09Z web1 nginx - - -  '),
  'RFC 5424 with data': prefix('1 - 10.0.0.5 nginx 640 ID [a@1 b="c\\"\\] d"][e] \ufeff'),
  rsyslog: prefix('2026-03-01T01:00:09.123456+01:00 10.0.0.5 docker/web[7]: '),
  BusyBox: prefix('Mar  1 00:00:09 web1 local7.info nginx: '),
  'journalctl short-iso': prefix('2026-03-01T00:00:09+0000 web1 nginx[640]: '),
  'journalctl short-full': prefix('Sun 2026-03-01 00:00:09 UTC web1 nginx[640]: '),
  'journalctl json': (line) => journal(line),
  'journalctl json with colour': (line) => journal([...Buffer.from(`\x1b[32m${line}\x1b[0m`)]),
  'Docker json-file': (line) => dockerJson(line),
  'docker logs -t': prefix(`${TIME} `),
  'Compose v1': prefix('\x1b[36mweb_1    |\x1b[0m '),
  'Compose v2 with times': prefix(`\x1b[33;1mweb-1  | \x1b[0m${TIME} `),
  Swarm: prefix(`${TIME} shop_web.1.0a1b2c3d@node-1    | `),
  CRI: prefix(`${TIME} stdout F `),
  kubectl: prefix(`[pod/web-5d-x2/nginx] ${TIME} `),
  stern: prefix('\x1b[32mweb-5d-x2\x1b[0m \x1b[36mnginx\x1b[0m '),
  'stern with a namespace and times': prefix('shop web-5d-x2 nginx 03-01 00:00:09 '),
  'stern json': (message) => JSON.stringify({ message, podName: 'web-5d-x2' }),
  'Fluent Bit': (log) => JSON.stringify({ log, stream: 'stdout', kubernetes: {} }),
  'Cloud Logging': (textPayload) => JSON.stringify({ insertId: 'a', textPayload }),
  'several at once': (line) => `web-1  | ${dockerJson(`<134>Mar  1 00:00:09 lb haproxy[1]: ${line}`)}`,
};

describe.each(Object.entries(WRAPPERS))('%s', (_, wrap) => {
  test('is taken off text and JSON, whatever comes before', async () => {
    const noise = Array<string>(300).fill('2026/03/01 00:00:00 [notice] 1#1: start worker process 30');
    const { entries, source } = await read([...noise, combined(sample), caddy(sample)].map(wrap));
    expect(entries).toMatchObject([ENTRY, ENTRY]);
    expect(source.unreadable).toBe(300);
  });

  test('is not taken for the host, or for a part of --log-format', async () => {
    expect((await read([wrap(combined(sample))], ['host'])).entries[0].headers.host).toBeUndefined();
    const line = wrap(`k|${START / 1000}|192.0.2.1|GET /a?b=c HTTP/1.1|200`);
    expect((await read([line], ['x-key'], { format: FORMAT })).entries).toMatchObject([
      { ...ENTRY, headers: { 'x-key': 'k' } },
    ]);
  });
});

test.each<[string, (text: string, isLast: boolean, stream: string) => string]>([
  ['Docker', (text, isLast, stream) => dockerJson(text, isLast ? '\n' : '', stream)],
  ['CRI', (text, isLast, stream) => `${TIME} ${stream} ${isLast ? 'F' : 'P'} ${text}`],
  [
    'the journal',
    (text, isLast, id) => journal(text, { CONTAINER_ID: id, CONTAINER_PARTIAL_MESSAGE: String(!isLast) }),
  ],
])('a line that %s split is joined, around another stream and at spaces', async (_, part) => {
  const agent = `${'a'.repeat(16_384)}  b`;
  const line = caddy(sample, { 'User-Agent': [agent] });
  const middle = line.indexOf('  b') + 1;
  const { entries, source } = await read(
    [
      part(line.slice(0, 20), false, 'stdout'),
      part('a warning', true, 'stderr'),
      part(line.slice(20, middle), false, 'stdout'),
      part(line.slice(middle), true, 'stdout'),
      part(combined(sample).slice(0, -9), false, 'stdout'),
    ],
    ['user-agent'],
  );
  expect(entries).toMatchObject([{ ...ENTRY, headers: { 'user-agent': agent } }, ENTRY]);
  expect(source.unreadable).toBe(1);
});

test('the parts of a line are kept up to 1 MiB', async () => {
  const parts = Array<string>(100).fill(dockerJson('a'.repeat(16_384), ''));
  const { entries, source } = await read([...parts, dockerJson('a'), dockerJson(combined(sample))]);
  expect([entries.length, source.firstUnreadable[0].reason]).toEqual([1, 'longer than 1 MiB']);
});

test('whole lines that have lost their line breaks do not pass for one', async () => {
  const { entries, source } = await read(Array<string>(3).fill(dockerJson(combined(sample), '')));
  expect([entries, source.firstUnreadable[0].reason]).toEqual([[], 'the parts of a split line have no end']);
});

test('lines that rsyslog folded into one all count', async () => {
  const lines = [`message repeated 3 times: [ ${combined(sample)}]`, combined(sample)];
  expect((await read(lines.map(WRAPPERS['RFC 3164']))).entries).toHaveLength(4);
});

test(`an application's message is no wrapper`, async () => {
  expect((await read([JSON.stringify({ level: 'warn', message: combined(sample) })])).entries).toEqual([]);
});
