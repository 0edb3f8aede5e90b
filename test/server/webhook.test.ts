import { json } from 'node:stream/consumers';
import { pino } from 'pino';
import { expect, it } from 'vitest';
import type { StoreEvent } from '../../src/engine/events/event.ts';
import { Webhook } from '../../src/server/webhook.ts';
import { configOf, startUpstream } from '../support/server.ts';

it('still tells of dropped events if the batch that told of them is refused', async () => {
  const told: number[] = [];
  const receiver = await startUpstream(async (request, response) => {
    told.push(((await json(request)) as { dropped: number }).dropped);
    response.writeHead(told.length <= 2 ? 400 : 200).end();
  });
  const config = configOf({ webhook: { url: receiver.url } }).webhook!;
  const webhook = new Webhook(config, pino({ level: 'silent' }), () => {});
  // Closing sends at once what would otherwise wait for a timer.
  for (let at = 0; at < 3; at++) {
    webhook.add({ type: 'ban', at } as StoreEvent);
    await webhook.close();
  }
  expect(told).toEqual([0, 1, 2]);
});
