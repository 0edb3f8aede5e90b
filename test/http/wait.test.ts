import { expect, it } from 'vitest';
import { echo, gateway } from '../server/gateway-setup.ts';
import { call, eventually, raw } from '../support/server.ts';

const ban = { after: 1, within: '1m', for: '1m' };

it('holds requests that will soon fit, and none counts towards a ban', async () => {
  const { url } = await gateway(echo, { limit: '2/200ms', wait: '10s', ban });
  const answers = await Promise.all(Array.from({ length: 8 }, () => call(url)));
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200]));
});

it('refuses at once what cannot fit in time, and that does count', async () => {
  const { url } = await gateway(echo, { limit: '1/1h', wait: '5m', ban });
  expect([(await call(url)).status, (await call(url)).status, (await call(url)).status]).toEqual([200, 429, 403]);
});

it('does not wait for a rule that has no wait', async () => {
  const { url } = await gateway(echo, {
    rules: [
      { name: 'a', limit: '9/s', wait: '5m' },
      { name: 'b', limit: '1/2m' },
    ],
  });
  expect([(await call(url)).status, (await call(url)).status]).toEqual([200, 429]);
});

it('charges nothing for a client that hangs up meanwhile', async () => {
  const rules = [
    { name: 'a', limit: '1/300ms', wait: '10s' },
    { name: 'total', limit: '9/1h' },
  ];
  const { url, server } = await gateway(echo, { rules });
  await call(url);
  raw(url, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n').socket.end();
  expect((await call(url)).status).toBe(200);
  await eventually(async () => expect((await server.policy!.controls.inspect('total', '127.0.0.1')).remaining).toBe(7));
});
