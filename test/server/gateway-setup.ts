import type { RequestListener } from 'node:http';
import { text } from 'node:stream/consumers';
import { serve, startUpstream } from '../support/server.ts';

export const echo: RequestListener = (request, response) => {
  const { method, url, headers } = request;
  text(request).then(
    (body) => response.end(JSON.stringify({ method, url, headers, body })),
    () => {},
  );
};

export async function gateway(listener: RequestListener, policy: object = { limit: '100/1m' }, options: object = {}) {
  const upstream = await startUpstream(listener);
  const server = await serve({
    gateway: { listen: 0, upstream: upstream.url, ...options },
    admin: { listen: 0 },
    ...policy,
  });
  return { url: server.urls.gateway!, server, upstream };
}
