import { expect, test } from 'vitest';
import { parseLogFormat } from '../../src/replay/log/layouts/log-format.ts';
import { combined, hit, read, START } from './logs.ts';

const LOCAL = '01/Mar/2026:00:00:00 +0000';
const ISO = '2026-03-01T00:00:00+00:00';
const MSEC = `${START / 1000}.000`;
const REQUEST = 'GET /a?b=c HTTP/1.1';
const ENTRY = { time: START, peer: '192.0.2.1', method: 'GET', target: '/a?b=c' };

test.each([
  `$remote_addr [$time_local] "$request"`,
  '${remote_addr} [${time_local}] \\"${request}\\"',
  `'$remote_addr [$time_local] ' '"$request"'`,
  `main '$remote_addr [$time_local] "$request"';`,
  `"$remote_addr [$time_local] \\"$request\\"";`,
  `  log_format  main  escape=default '$remote_addr ' # it's the peer\n   "[$time_local] "\n  '"$request"'; # done\n`,
])('takes the format as it is pasted: %s', async (format) => {
  expect((await read([`192.0.2.1 [${LOCAL}] "${REQUEST}"`], [], { format })).entries).toMatchObject([ENTRY]);
});

test.each([
  ['$time_iso8601 $remote_addr $request $http_user_agent', `${ISO} 192.0.2.1 ${REQUEST} a b`, { 'user-agent': 'a b' }],
  [
    '$msec\\t$http_user_agent\\t$remote_addr\\t$request',
    `${MSEC}\ta b\t192.0.2.1\t${REQUEST}`,
    { 'user-agent': 'a b' },
  ],
  ['$remote_addr | $time_local | $request | $http_x_key', `192.0.2.1 | ${LOCAL} | ${REQUEST} | k`, { 'x-key': 'k' }],
  ['"$remote_addr","$msec","$request","$http_x_key"', `"192.0.2.1","${MSEC}","${REQUEST}","\\x22"`, { 'x-key': '"' }],
  [
    '$msec $remote_addr:$remote_port $request_method $scheme://$host$request_uri',
    `${MSEC} 192.0.2.1:80 GET https://example.com/a?b=c`,
    { host: 'example.com' },
  ],
  ['$msec $remote_addr $request_method $uri$is_args$args $geo$pipe', `${MSEC} 192.0.2.1 GET /a?b=c de.`, {}],
  ['ip=$remote_addr t=$msec m=$request_method u=$uri q=$args', `ip=192.0.2.1 t=${MSEC} m=GET u=/a q=b=c`, {}],
  [
    '$upstream_addr $upstream_status $remote_addr $msec "$request" $sent_http_x_cost',
    `10.0.1.5:80, 10.0.1.6:80 : unix:/a 502, 502 : 200 192.0.2.1 ${MSEC} "${REQUEST}" 3`,
    { 'response:x-cost': '3' },
  ],
  [
    '$http_x_forwarded_for $msec "$request"',
    `192.0.2.66, 192.0.2.1 ${MSEC} "${REQUEST}"`,
    { 'x-forwarded-for': '192.0.2.66' },
  ],
  [
    '$http_x_forwarded_for $remote_addr $msec "$request"',
    `192.0.2.66 192.0.2.1 ${MSEC} "${REQUEST}"`,
    { 'x-forwarded-for': '192.0.2.66' },
  ],
  [
    `log_format a escape=json '{"who":"$remote_addr","at":$msec,' '"http":{"line":"$request","key":"$http_x_key"}}';`,
    `{"who":"192.0.2.1","at":${MSEC},"http":{"line":"${REQUEST}","key":"\\"\\u0009"}}`,
    { 'x-key': '"\t' },
  ],
  [
    `log_format a escape=json '$http_x_key $remote_addr $msec "$request" $http_user_agent';`,
    ` 192.0.2.1 ${MSEC} "${REQUEST}" `,
    { 'x-key': '', 'user-agent': '' },
  ],
  [
    `log_format a escape=none '$remote_addr $msec "$request" "$http_x_key" $status';`,
    `192.0.2.1 ${MSEC} "${REQUEST}" "a"b\\" 200`,
    { 'x-key': 'a"b\\' },
  ],
])('reads %s', async (format, line, headers) => {
  const wanted = ['host', 'user-agent', 'x-key', 'x-forwarded-for', 'response:x-cost'];
  const { entries } = await read([line], wanted, { format });
  expect(entries).toMatchObject([ENTRY]);
  expect({ ...entries[0].headers }).toEqual(headers);
});

test('tries no other layout, and reads no line whose fields have shifted', async () => {
  const rest = `${MSEC}|${REQUEST}|-`;
  const lines = [combined(hit(0)), `a|192.0.2.66|${rest}|192.0.2.1|${rest}`];
  const { source } = await read(lines, [], { format: '$http_user_agent|$remote_addr|$msec|$request|$http_referer' });
  expect(source.firstUnreadable.map(({ reason }) => reason)).toEqual(Array(2).fill('does not fit --log-format'));
});

test('many free fields cost linear time', async () => {
  const format =
    '$http_a $http_b - $upstream_a $upstream_b $c:$d $host$uri $remote_user [$time_local] $remote_addr "$request"';
  const lines = ['a ', ' - ', 'a, : ', ':', 'a'].map((filler) => `a b - c d e:f ${filler.repeat(2e5)}"`);
  const before = process.cpuUsage();
  expect((await read(lines, [], { format })).source.unreadable).toBe(5);
  expect(process.cpuUsage(before).user / 1e6).toBeLessThan(5);
});

test.each([
  [' -  [] "" ', 'in single quotes so that the shell keeps each $'],
  ['%h %l %u %t "%r"', `Pass the string of nginx's log_format`],
  ['$msec "$request"', 'lacks the client'],
  ['$remote_addr $uri', 'lacks the time ($time_local, $time_iso8601 or $msec) and the request'],
  ['$remote_addr$msec "$request"', 'each with a separator'],
  [`log_format a '$remote_addr $msec`, 'a quote is not closed'],
  ['$remote_addr $msec\n"$request"', 'has a line break'],
])('refuses %s', (format, message) => expect(() => parseLogFormat(format)).toThrow(message));
