import { createHash } from 'node:crypto';
import type { IncomingMessage, RequestListener } from 'node:http';
import { onTestFinished, vi } from 'vitest';
import type { Store } from '../../src/engine/engine.ts';
import { catchUpOnFeeds } from '../../src/http/feeds.ts';
import { governed } from '../admin/support.ts';
import { startUpstream } from '../support/server.ts';

/** Publishes `text` with an ETag, unless `answer` is set. */
export async function startSource(text: string) {
  const source = {
    text,
    answer: undefined as RequestListener | undefined,
    requests: [] as IncomingMessage[],
    statuses: [] as number[],
    url: '',
  };
  const { url } = await startUpstream((request, response) => {
    source.requests.push(request);
    if (source.answer) return source.answer(request, response);
    const etag = `"${createHash('sha256').update(source.text).digest('hex')}"`;
    source.statuses.push(request.headers['if-none-match'] === etag ? 304 : 200);
    response.writeHead(source.statuses.at(-1)!, { etag }).end(source.text);
  });
  return Object.assign(source, { url: `${url}/list` });
}

/** A policy with these feeds. `catchUp` does whatever is due by the store's clock. */
export function following(store: Store, feeds: object[] | undefined, options: object = {}) {
  const policy = governed(store, { feeds, ...options } as never);
  onTestFinished(() => store.close());
  return {
    ...policy,
    store,
    catchUp: () => catchUpOnFeeds(store.engine),
    statusOf: (...peers: string[]) => Promise.all(peers.map((peer) => policy.send('/', peer))),
    feed: async () => (await policy.api.feeds()).feeds[0],
  };
}

/** Gives the warnings so far. */
export function watchWarnings() {
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([message]) => String(message));
}
