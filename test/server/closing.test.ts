import { json } from 'node:stream/consumers';
import { expect, it, vi } from 'vitest';
import { startServer } from '../../src/server/server.ts';
import { configOf, post, startUpstream } from '../support/server.ts';

it('posts the last events even if the store cannot be closed', async () => {
  const types: string[] = [];
  const receiver = await startUpstream(async (request, response) => {
    const { events } = (await json(request)) as { events: { type: string }[] };
    types.push(...events.map(({ type }) => type));
    response.end();
  });
  const server = await startServer(configOf({ admin: { listen: 0 }, webhook: { url: receiver.url } }));
  vi.spyOn(server.store, 'close').mockRejectedValue(new Error('the disk is full'));
  const authorization = `Bearer ${server.adminToken}`;
  const ban = await post(`${server.urls.admin}/api/ban`, { subject: '192.0.2.1' }, { authorization });
  expect(ban.status).toBe(200);

  await expect(server.close()).rejects.toThrow('the disk is full');
  expect(types).toEqual(['ban']);
});
