import { describe, expect, test } from 'vitest';
import { combined, hit, read, replayLines, ruleIn, START } from './logs.ts';

const CLIENT = '203.0.113.7';
const FORGED = '192.0.2.66';
const ISO = '2026-03-01T00:00:00.000Z';
const STAMP = '[01/Mar/2026:00:00:00 +0000]';
const REQUEST = '"GET /a?b=c HTTP/1.1"';
const REST = `${STAMP} ${REQUEST} 401 5 "-" "curl"`;
const json = JSON.stringify;

const elb = (client: string) =>
  `${ISO} shop ${client}:4711 10.0.1.5:80 0.001 0.002 -1 401 - 0 5 "GET https://example.com:443/a?b=c HTTP/1.1" "curl" - -`;
const haproxy = (client: string, captures = '') =>
  `${client}:4711 [01/Mar/2026:00:00:00.000] web~ api/one 0/0/-1/1/+2 401 5 - - ---- 1/1/0/0/0 0/0 ${captures}${REQUEST}`;
const envoy = (list: string, agent = 'curl') =>
  `[${ISO}] ${REQUEST} 401 - 0 5 2 - "${list}" "${agent}" "id" "example.com" "10.0.1.5:80"`;
const istio = (peer: string, list: string, agent = 'curl') =>
  `[${ISO}] ${REQUEST} 401 - via_upstream - "-" 0 5 2 1 "${list}" "${agent}" "id" "example.com" "10.0.1.5:80" ` +
  `outbound|80||api 10.0.1.4:5000 10.0.1.4:8080 ${peer}:4711 - default`;
const traefik = (client: string, agent = 'curl') =>
  `${client} - - ${STAMP} ${REQUEST} 401 5 "-" "${agent}" 7 "api@docker" "http://10.0.1.5:80" 2ms`;
const traefikJson = (peer: string, host: string, more = {}) =>
  json({
    ClientAddr: `${peer}:4711`,
    ClientHost: host,
    DownstreamStatus: 401,
    RequestHost: 'example.com',
    RequestMethod: 'GET',
    RequestPath: '/a?b=c',
    StartUTC: ISO,
    ...more,
  });
const pinoRequest = (remoteAddress: string, headers = {}) => ({
  id: 1,
  method: 'GET',
  url: '/a?b=c',
  headers: { host: 'example.com', ...headers },
  remoteAddress,
});
const pino = (req: object) => json({ time: START, req, res: { statusCode: 401, headers: {} }, responseTime: 2 });
const google = (remoteIp: string, time = START) => ({
  httpRequest: {
    remoteIp,
    requestMethod: 'GET',
    requestUrl: 'https://example.com/a?b=c',
    status: 401,
    userAgent: '},{',
  },
  jsonPayload: { statusDetails: 'response_sent_by_backend', list: [{}, { a: [] }] },
  logName: 'projects/shop/logs/requests',
  timestamp: new Date(time).toISOString(),
});

/** The address that a policy counts for the last request, and what became of the lines. */
async function counted(lines: string[], trustedProxies?: string[]) {
  const rule = { match: { path: '/a' }, limit: '1/1m' };
  const report = await replayLines([...lines, lines.at(-1)!], { trustedProxies, ...rule });
  return { ...report, clients: ruleIn(report).hardestHit.map(({ key }) => key) };
}

test.each([
  ['ingress-nginx', `${CLIENT} - - ${REST} 90 0.002 [shop-api-80] [] 10.0.1.5:80 5 0.002 401 0a1b`],
  ['an ISO time', `${CLIENT} - - [${ISO}] ${REQUEST} 401 5`],
  ['a bare ISO time', `${CLIENT} - - ${ISO} ${REQUEST} 401 5`],
  ['no user', `${CLIENT} ${REST}`],
  ['the status first', `${CLIENT} - - ${STAMP} 401 ${REQUEST} 5`],
  ['the host after the time', `${CLIENT} - - ${STAMP} example.com ${REQUEST} 401 5`, 'example.com'],
  ['a quoted host after the time', `${CLIENT} - - ${STAMP} "example.com" ${REQUEST} 401 5`, 'example.com'],
  ['an address as the virtual host', `192.0.2.80:443 ${CLIENT} - - ${REST}`, '192.0.2.80:443'],
  [
    'Nginx Proxy Manager',
    `${STAMP} - 502, 401 401 - GET https example.com "/a?b=c" [Client ${CLIENT}] [Length 5] [Gzip -] [Sent-to api] "curl" "-"`,
    'example.com',
  ],
  [
    'its default host',
    `${STAMP} 401 - GET http example.com "/a?b=c" [Client ${CLIENT}] [Length 5] [Gzip 1.5] "curl" "-"`,
    'example.com',
  ],
  ['classic ELB', elb(CLIENT), 'example.com:443'],
  ['ALB', `h2 ${elb(CLIENT)} arn "Root=1" "example.com"`, 'example.com:443'],
  ['HAProxy', haproxy(CLIENT)],
  ['HAProxy with captures and TLS', `${haproxy(CLIENT, `{${FORGED}|a #22b#22} {} `)} 0/0/0/0/0 a/TLSv1.3/b`],
  ['Envoy', envoy(CLIENT), 'example.com'],
  ['Istio', istio(CLIENT, '-'), 'example.com'],
  ['Istio before 1.9', istio(CLIENT, '-').replace('via_upstream - ', ''), 'example.com'],
  [
    'Istio JSON',
    json({
      start_time: ISO,
      method: 'GET',
      path: '/a?b=c',
      response_code: 401,
      response_flags: '-',
      authority: 'example.com',
      x_forwarded_for: null,
      downstream_remote_address: `${CLIENT}:0`,
    }),
    'example.com',
  ],
  ['Traefik', traefik(CLIENT)],
  ['Traefik JSON', traefikJson(CLIENT, CLIENT), 'example.com'],
  ['pino-http', pino(pinoRequest(CLIENT)), 'example.com'],
  ['Google Cloud', json(google(CLIENT)), 'example.com'],
  [
    'CloudFront JSON',
    json({
      date: '2026-03-01',
      time: '00:00:00',
      'c-ip': CLIENT,
      'cs-method': 'GET',
      'cs(Host)': 'd.example',
      'x-host-header': 'example.com',
      'cs-uri-stem': '/a',
      'cs-uri-query': 'b=c',
      'sc-status': '401',
    }),
    'example.com',
  ],
])('reads %s', async (_, line, host?: string) => {
  const { entries } = await read([line], ['host']);
  expect(entries).toMatchObject([{ time: START, method: 'GET', target: '/a?b=c', status: 401 }]);
  expect(entries[0].headers.host).toBe(host);
  expect(await counted([line])).toMatchObject({ clients: [CLIENT], ambiguous: 0 });
});

test.each([elb, haproxy])('the port is not part of an IPv6 address (%#)', async (format) => {
  expect((await read([format('2001:db8::1')])).entries).toMatchObject([{ peer: '2001:db8::1' }]);
});

test.each([elb(CLIENT).replace('401', '460'), haproxy(CLIENT).replace('401', '-1'), envoy(CLIENT).replace('401', '0')])(
  'a client that hung up is told by the status of its server (%#)',
  async (line) => expect((await read([line])).entries).toMatchObject([{ status: 499 }]),
);

describe.each<[string, (peer: string, list: string) => string]>([
  ['after the user agent', (peer, list) => `${peer} - - ${REST} "${list}"`],
  ['in place of the peer', (peer, list) => `${list}, ${peer} - - ${REST}`],
  ['in quotes in place of the peer', (peer, list) => `"${list}, ${peer}" - - ${REST}`],
  ['after the peer', (peer, list) => `${peer} ${list} - ${REST}`],
  ['between the peer and the identity', (peer, list) => `${peer} ${list} - - ${REST}`],
  ['in quotes after the peer', (peer, list) => `${peer} "${list}" - ${REST}`],
  ['in brackets after the peer', (peer, list) => `${peer} (${list}) - - ${REST}`],
  ['before the peer', (peer, list) => `${list} ${peer} - - ${REST}`],
  ['after the host', (peer, list) => `example.com ${list}, ${peer} - - ${REST}`],
  ['of Envoy', (peer, list) => envoy(`${list},${peer}`)],
  ['of Istio', istio],
  ['of Traefik', (peer, list) => traefik(`${list}, ${peer}`)],
  ['of Traefik in JSON', traefikJson],
  ['of pino-http', (peer, list) => pino(pinoRequest(peer, { 'x-forwarded-for': list }))],
])('a forwarded list %s', (_, line) => {
  test.each([
    ['10.0.0.2', ['private'], CLIENT],
    ['198.51.100.9', ['private'], '198.51.100.9'],
    ['198.51.100.9', undefined, '198.51.100.9'],
  ])('from %s with %j trusted counts %s', async (peer, trusted, client) => {
    const lines = [line(peer, `unknown, ${FORGED}, ${CLIENT}`)];
    expect(await counted(lines, trusted)).toMatchObject({ clients: [client], ambiguous: 0, fromProxies: 0 });
  });
});

describe('two addresses at the start', () => {
  test.each([
    ['the host and the peer', `example.com 192.0.2.1 - - ${REST}`, `${FORGED} ${CLIENT}`],
    ['the peer and its claim', `192.0.2.1 - - - ${REST}`, `${CLIENT} ${FORGED}`],
    ['a forwarded address and the peer', `- 192.0.2.1 - - ${REST}`, `${CLIENT} 10.0.0.2`],
  ])('are %s if a line before or after shows it', async (_, clear, start) => {
    const line = `${start} - - ${REST}`;
    for (const lines of [
      [clear, line],
      [line, clear, line],
    ]) {
      expect(await counted(lines, ['private'])).toMatchObject({ clients: [CLIENT], ambiguous: 0 });
    }
  });

  test.each([`192.0.2.80 ${CLIENT}`, `10.0.0.2 ${CLIENT}`, `${CLIENT} 10.0.0.2`])(
    'are reported if none does: %s',
    async (start) => {
      expect(await counted([`${start} - - ${REST}`], ['private'])).toMatchObject({ clients: [CLIENT], ambiguous: 2 });
    },
  );
});

describe('a client cannot choose its address', () => {
  const line = `${FORGED} - - ${STAMP}`;

  test.each([
    ['by its user name', `${CLIENT} - x: web | ${line} ${REST}`],
    ['by a list in its user name', `${CLIENT} - x, ${FORGED} - - ${REST}`],
    ['by its user agent', `${CLIENT} - - ${STAMP} ${REQUEST} 200 5 "-" "web | ${line} \\"GET /a\\" 200"`],
    ['by quotes that Envoy leaves', envoy(CLIENT, `a" "${FORGED}" "b`)],
    ['by quotes that Istio leaves', istio(CLIENT, '-', `a" "b" "c" "d" e f g ${FORGED}:1 - h`)],
  ])('%s', async (_, hostile) => expect((await counted([hostile], ['private'])).clients).toEqual([CLIENT]));

  test.each([
    ['by quotes that Traefik leaves', traefik('10.0.0.2', `a" "${FORGED}`)],
    ['by a quoted field after the peer', `10.0.0.2 "${FORGED}" ${REST}`],
    ['by a header that HAProxy captures', haproxy('10.0.0.2', `{${FORGED}} `)],
    ['by a space in its forwarded list', `10.0.0.2 ${FORGED} x, ${CLIENT} - ${REST}`],
  ])('%s behind a proxy', async (_, hostile) => {
    expect(await counted([hostile], ['private'])).toMatchObject({ clients: ['10.0.0.2'], fromProxies: 2 });
  });

  test(`by quotes in Envoy's forwarded list`, async () => {
    expect(await counted([envoy(`${FORGED}" "x,${CLIENT}`)])).toMatchObject({ requests: 0, unreadable: 2 });
  });
});

describe('a W3C log', () => {
  test('follows its #Fields lines', async () => {
    const lines = [
      '#Software: Microsoft Internet Information Services 10.0',
      '#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status X-Forwarded-For',
      `2026-03-01 00:00:00 10.0.1.5 GET /a b=c+d 10.0.0.2 "a+b 200 ${FORGED},+${CLIENT}`,
      '#Fields: s-sitename s-computername c-ip sc-status cs-uri cs-method time date cs(User-Agent)',
      `shop web1 ${CLIENT} 404 /b POST 00:00:01 2026-03-01 "a ""b"""`,
      `${CLIENT} 404 /b`,
    ];
    const { entries, source } = await read(lines, ['user-agent', 'x-forwarded-for']);
    expect(entries).toMatchObject([
      {
        time: START,
        peer: '10.0.0.2',
        target: '/a?b=c+d',
        headers: { 'user-agent': '"a b', 'x-forwarded-for': `${FORGED}, ${CLIENT}` },
      },
      { time: START + 1000, peer: CLIENT, method: 'POST', status: 404, headers: { 'user-agent': 'a "b"' } },
    ]);
    expect(source.firstUnreadable).toMatchObject([{ line: 6, reason: 'does not fit the #Fields line' }]);
  });

  test('of CloudFront loses one layer of escapes', async () => {
    const lines = [
      '#Fields: date time x-edge-location c-ip cs-method cs-uri-stem cs-uri-query sc-status cs(User-Agent)',
      ['2026-03-01', '00:00:00', 'FRA', CLIENT, 'GET', '/a%2520b', '-', '000', 'a%20b+c'].join('\t'),
    ];
    const { entries } = await read(lines, ['user-agent']);
    expect(entries).toMatchObject([{ target: '/a%20b', status: 499, headers: { 'user-agent': 'a b+c' } }]);
  });
});

describe(`an application's log counts a request once`, () => {
  test('with pino-http', async () => {
    const req = pinoRequest(CLIENT, { authorization: '[Redacted]' });
    const { entries } = await read([json({ time: START, req, msg: 'working' }), pino(req)], ['authorization', 'x-key']);
    expect(entries.map(({ headers }) => ({ ...headers }))).toEqual([{ 'x-key': '' }]);
  });

  test('with Fastify, which logs the status apart', async () => {
    const req = (url: string) => ({ method: 'GET', url, remoteAddress: CLIENT });
    const line = (pid: number, more: object) => json({ time: START, pid, reqId: 'req-1', ...more });
    const { entries } = await read([
      ...[1, 2, 3].map((pid) => line(pid, { req: req(`/${pid}`), msg: 'incoming request' })),
      line(2, { req: req('/2'), res: { statusCode: 500 }, err: {} }),
      line(2, { res: { statusCode: 500 }, responseTime: 1 }),
      line(1, { res: { statusCode: 200 }, responseTime: 2 }),
    ]);
    expect(entries.map(({ target, status }) => `${target} ${status}`)).toEqual(['/2 500', '/1 200', '/3 0']);
  });
});

describe('an export from Google Cloud', () => {
  const newestFirst = (length: number) => Array.from({ length }, (_, line) => google(CLIENT, START - 1000 * line));

  test.each<[string, (records: object[]) => string]>([
    ['an indented array', (records) => json(records, null, 2)],
    ['an array on one line', (records) => json(records)],
    ['an array with a record on each line', (records) => `[\n${records.map((one) => json(one)).join(',\n')}\n]`],
    ['indented records', (records) => records.map((one) => json(one, null, '\t')).join('\n')],
    ['an array with shared lines', (records) => `[${records.map((one) => json(one, null, 2)).join(', ')}]`],
  ])('may be %s', async (_, write) => {
    const { entries, source } = await read([write(newestFirst(3))]);
    expect([entries.map(({ time }) => time - START), source.unreadable]).toEqual([[-2000, -1000, 0], 0]);
  });

  test('is put in order however long it is', async () => {
    const report = await replayLines(
      newestFirst(20_000).map((one) => json(one)),
      { limit: '1/s' },
    );
    expect(report).toMatchObject({ requests: 20_000, late: 0, refused: 0 });
  });
});

test('a stray brace costs no other line', async () => {
  const { entries, source } = await read(['{', combined(hit(0)), combined(hit(1))]);
  expect([entries.length, source.unreadable]).toEqual([2, 1]);
});

test('hostile lines cost linear time', async () => {
  const starts = [
    '',
    `${CLIENT} `,
    `${CLIENT} - `,
    `${CLIENT} ${CLIENT} `,
    `${CLIENT} - - ${REST.slice(0, -1)}`,
    envoy(CLIENT).split('curl')[0],
    haproxy(CLIENT).split('"')[0],
    `<1>1 - a b c d `,
    '#Fields: a b\n',
  ];
  const fillers = [
    ' ',
    'a ',
    '1',
    ', ',
    'a, : ',
    `${CLIENT}, `,
    '[',
    '[a] ',
    '" "',
    '" 1 ',
    ' "',
    '\\"',
    '\x1b[1',
    '<1>',
  ];
  const lines = starts.flatMap((start) => fillers.map((filler) => `${start}${filler.repeat(2e5 / filler.length)}ms`));
  const before = process.cpuUsage();
  await read(lines, ['x-forwarded-for']);
  // A single line in quadratic time would take longer than this.
  expect(process.cpuUsage(before).user / 1e6).toBeLessThan(10);
}, 60_000);
