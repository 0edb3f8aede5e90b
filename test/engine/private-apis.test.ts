// Fails when ioredis changes what src/stores/redis/connection/ioredis-internals.ts relies on.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { Redis } from 'ioredis';
import { expect, inject, it, onTestFinished } from 'vitest';
import { EncodedCommand, inOneWrite, sendCommand } from '../../src/stores/redis/connection/ioredis-internals.ts';

async function connected() {
  const client = new Redis(inject('redisUrl'));
  onTestFinished(() => client.disconnect());
  await once(client, 'ready');
  return client;
}

const echo = () => new EncodedCommand('echo', Buffer.from('*2\r\n$4\r\necho\r\n$2\r\nhi\r\n'));

it('package.json pins ioredis', () => {
  expect(JSON.parse(readFileSync('package.json', 'utf8')).devDependencies.ioredis).toMatch(/^\d+\.\d+\.\d+$/);
});

it('a command is sent as the bytes that it holds, and answered with bytes', async () => {
  expect(await sendCommand(await connected(), echo())).toEqual(Buffer.from('hi'));
});

it('commands are held back until all of them are written', async () => {
  const client = await connected();
  const socket = client.stream as Socket;
  let [held, replies] = [0, [] as Promise<unknown>[]];
  inOneWrite([client], () => {
    replies = [sendCommand(client, echo()), sendCommand(client, echo())];
    held = socket.writableLength;
  });
  expect([held, socket.writableCorked, (await Promise.all(replies)).join()]).toEqual([44, 0, 'hi,hi']);
});
