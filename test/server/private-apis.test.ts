// Fails when Node changes what src/server/node-internals.ts relies on.
import { createServer } from 'node:http';
import type { Socket } from 'node:net';
import { expect, test } from 'vitest';
import { closeAfter, isUpgrade, responseOn, upgradingOnly } from '../../src/server/node-internals.ts';
import { open, raw } from '../support/server.ts';

async function answerTo(upgrade: string) {
  const IncomingMessage = upgradingOnly(({ headers }) => headers.upgrade === 'wanted');
  const server = createServer({ IncomingMessage }, (request, response) => {
    closeAfter(response);
    response.end(`request ${isUpgrade(request)}`);
  }).on('upgrade', (request, socket) => {
    responseOn(request, socket as Socket)!.end(`upgrade ${isUpgrade(request)}`, () => socket.destroy());
  });
  return raw(
    (await open(server)).url,
    `GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: ${upgrade}\r\n\r\n`,
  ).closed;
}

test('an upgrade that is not accepted is a plain request, whose connection can be made to close', async () => {
  expect(await answerTo('h2c')).toMatch(/^HTTP\/1.1 200 .*Connection: close.*request false$/s);
});

test('one that is accepted can be given a response', async () => {
  expect(await answerTo('wanted')).toMatch(/^HTTP\/1.1 200 .*upgrade true$/s);
});
