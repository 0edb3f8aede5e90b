import { once } from 'node:events';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { Listener } from '../../src/server/listener.ts';
import { call, raw } from '../support/server.ts';

const ANY_PORT = { host: '127.0.0.1', port: 0 };

test('a drain waits until a slow reader has the whole answer', async () => {
  const body = 'x'.repeat(30e6);
  const listener = new Listener('test', (_, response) => void response.end(body), {}, pino({ level: 'silent' }));
  const url = await listener.listen(ANY_PORT);
  const silent = raw(url, '');
  const slow = raw(url, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n');
  slow.socket.pause();
  await once(listener.server, 'request');
  const drained = listener.drain(20_000);
  await silent.closed;
  slow.socket.resume();
  expect((await slow.closed).split('\r\n\r\n')[1].length).toBe(body.length);
  await drained;
});

test('a fault is logged, and the client is not shown it', async () => {
  let logged = '';
  const log = pino({}, { write: (line) => (logged += line) });
  const listener = new Listener('test', () => Promise.reject(new Error('private detail')), {}, log);
  const answer = await call(await listener.listen(ANY_PORT));
  await listener.drain(0);
  expect(answer).toMatchObject({ status: 500, body: expect.not.stringContaining('private detail') });
  expect(logged).toContain('private detail');
});
