import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import OpenAI from 'openai';
import { expect, it } from 'vitest';
import { createLimiter } from '../../src/index.ts';
import { limitedFetch } from '../../src/outbound.ts';
import { listen } from '../http/support/client.ts';
import { runProcess } from '../support/processes.ts';
import { manualClock, openRedis, uniquePrefix } from '../support/stores.ts';
import { until } from '../support/until.ts';

type Answer = number | ((response: ServerResponse) => unknown);

/** A server that gives `answers` in turn, and then 200. */
async function thirdParty(...answers: Answer[]) {
  const seen: { body: string; type?: string }[] = [];
  const server = createServer(async (request, response) => {
    const answer = answers[seen.push({ body: await text(request), type: request.headers['content-type'] }) - 1] ?? 200;
    if (typeof answer === 'function') return void answer(response);
    const wait = answer === 200 ? {} : { 'retry-after-ms': '1' };
    response.writeHead(answer, { 'content-type': 'application/json', ...wait }).end('{"id":"done"}');
  });
  return { url: (await listen(server)).url, seen };
}

const roomy = () => createLimiter({ limit: '1000/s' });
const oneSlot = () => createLimiter({ limit: { algorithm: 'concurrency', max: 1 } });
const hangUp: Answer = (response) => response.destroy();

it.each<[string, Answer, Record<string, string>, number]>([
  ['POST', 429, {}, 2],
  ['POST', 403, {}, 2],
  ['POST', 503, {}, 1],
  ['POST', 500, { 'Idempotency-Key': 'a' }, 2],
  ['POST', hangUp, {}, 1],
  ['put', 502, {}, 2],
  ['GET', hangUp, {}, 2],
  ['GET', 501, {}, 1],
  ['GET', 404, {}, 1],
  ['GET', (response) => response.writeHead(403).end(), {}, 1],
  ['GET', (response) => response.writeHead(429, { 'x-should-retry': 'false' }).end(), {}, 1],
])('%s answered %s with %j is sent %i times', async (method, answer, headers, sent) => {
  const { url, seen } = await thirdParty(answer);
  const response = await limitedFetch(roomy())(url, { method, headers }).catch(() => undefined);
  expect([seen.length, response?.ok ?? false]).toEqual([sent, sent === 2]);
});

it('gives the last refusal, readable, when the retries are spent', async () => {
  const { url, seen } = await thirdParty(429, 429, 429);
  const response = await limitedFetch(roomy(), { retries: 1 })(new URL(url));
  expect([response.status, await response.json(), seen.length]).toEqual([429, { id: 'done' }, 2]);
});

it('sends the body of a Request again, with its type', async () => {
  const { url, seen } = await thirdParty(429, 429);
  const body = new FormData();
  body.set('name', 'Ann');
  expect((await limitedFetch(roomy())(new Request(url, { method: 'POST', body }))).status).toBe(200);
  expect(seen).toEqual([seen[0], seen[0], seen[0]]);
  expect(seen[0].body).toContain(seen[0].type!.split('boundary=')[1]);
});

it('sends its arguments as they were when it was called', async () => {
  const echo: Answer = (response) => response.end(response.req.url);
  const { url, seen } = await thirdParty(echo, echo);
  const call = limitedFetch(oneSlot());
  const target = new URL(url);
  const init = { method: 'POST', headers: { 'content-type': '' }, body: Buffer.alloc(1) };
  const paths = ['a', 'b'].map(async (page) => {
    target.pathname = init.headers['content-type'] = page;
    init.body.write(page);
    return (await call(target, init)).text();
  });
  expect(await Promise.all(paths)).toEqual(['/a', '/b']);
  expect(seen).toEqual(['a', 'b'].map((page) => ({ body: page, type: page })));
});

it('sends a stream once', async () => {
  const { url, seen } = await thirdParty(429, 429, 429);
  const call = limitedFetch(roomy());
  const post = (body: RequestInit['body']) => ({ method: 'POST', body, duplex: 'half' }) as const;
  const responses = [
    await call(url, post(new Blob(['a']).stream())),
    await call(url, post(Readable.from([Buffer.from('b')]))),
    await call(new Request(url, post(new Blob(['c']).stream()))),
  ];
  expect([responses.map(({ status }) => status), seen.map(({ body }) => body).join('')]).toEqual([
    [429, 429, 429],
    'abc',
  ]);
});

it('closes a refusal that never ends, and frees its slot for the retry', async () => {
  let closed: Promise<unknown> | undefined;
  const { url } = await thirdParty((response) => {
    closed = once(response, 'close');
    response.writeHead(429, { 'retry-after': '0' }).write('more to come');
  });
  expect((await limitedFetch(oneSlot())(url)).status).toBe(200);
  await closed;
});

it.each(['read', 'cancelled', 'aborted', 'cut off'])('holds a slot until the body is %s', async (ending) => {
  let sender!: ServerResponse;
  const { url } = await thirdParty((response) => (sender = response).write('start'));
  const [limiter, controller] = [oneSlot(), new AbortController()];
  const response = await limitedFetch(limiter)(url, { signal: controller.signal });
  expect([response.url, (await limiter.peek(url)).allowed]).toEqual([`${url}/`, false]);
  if (ending === 'read') expect(await (sender.end(), response.text())).toBe('start');
  if (ending === 'cancelled') await response.body!.cancel();
  if (ending === 'aborted') controller.abort();
  if (ending === 'cut off') sender.destroy();
  await until(async () => (await limiter.peek(url)).allowed);
  expect(response.status).toBe(200);
});

it('frees the slot of a response that has no body, of a failed call, and of a response that is dropped', async () => {
  const { url } = await thirdParty(204, hangUp, 200, (response) => response.write('more to come'));
  const code = `
    const { limitedFetch } = await import('${new URL('../../dist/outbound.js', import.meta.url).href}');
    const call = limitedFetch(createLimiter({ limit: { algorithm: 'concurrency', max: 1 } }), { retries: 0 });
    setInterval(gc, 20);
    say(await Promise.all([1, 2, 3, 4, 5].map(() => call('${url}').then(({ status }) => status, () => 0))));`;
  expect(await runProcess(code, '--expose-gc').next()).toEqual([204, 0, 200, 200, 200]);
});

it('spaces and pauses the other processes on a Redis', async () => {
  const { url, seen } = await thirdParty((response) => response.writeHead(429, { 'retry-after': '30' }).end());
  const settings = { prefix: uniquePrefix(), clock: manualClock() };
  const [first, second] = [0, 1].map(() => createLimiter({ name: 'crm', store: openRedis(settings), limit: '50/s' }));
  await limitedFetch(first, { retries: 0 })(url);
  expect((await second.peek(url)).retryAfterMs).toBe(30_000);
  settings.clock.now += 30_000;
  await limitedFetch(second)(url);
  expect(await first.waitSpaced(url, { timeout: 0 })).toMatchObject({ allowed: false, retryAfterMs: 11 });
  settings.clock.now += 11;
  await limitedFetch(first)(url);
  expect(seen).toHaveLength(3);
});

it('counts by origin, or by the key that a function finds', async () => {
  const [one, other] = [await thirdParty(), await thirdParty()];
  const limiter = createLimiter({ limit: '9/day' });
  for (const url of [`${one.url}/a?b`, one.url, other.url]) await limitedFetch(limiter)(url);
  await limitedFetch(limiter, { key: ({ headers }) => headers.get('x-team')! })(one.url, {
    headers: { 'x-team': 'red' },
  });
  const left = await Promise.all([one.url, other.url, 'red'].map(async (key) => (await limiter.peek(key)).remaining));
  expect(left).toEqual([7, 8, 8]);
});

it('says why a call cannot be sent', async () => {
  const { url, seen } = await thirdParty();
  const limiter = roomy();
  const notSent = (cause: string) => ({ code: 'NOT_SENT', message: expect.stringContaining(cause) });
  await expect(limitedFetch(limiter, { cost: 1001 })(url)).rejects.toMatchObject(notSent('whole limit of 1000'));
  await limiter.ban(url, { for: '1h' });
  await expect(limitedFetch(limiter)(url)).rejects.toMatchObject(notSent('banned for another'));
  await expect(limitedFetch(limiter, { key: () => '' })(url)).rejects.toMatchObject({ code: 'INVALID_KEY' });
  await expect(limitedFetch(limiter)('/relative')).rejects.toThrow(TypeError);
  expect(seen).toEqual([]);
});

it.each<[object, string]>([
  [{ retries: -1 }, 'retries: expected a whole number'],
  [{ retry: 1 }, 'retry: unknown option'],
  [{ key: 7 }, 'key: a key must be'],
  [{ cost: 0.5 }, 'cost: expected a whole number'],
  [{ fetch: 'undici' }, 'fetch: expected a function'],
])('rejects the options %j', (options, message) => {
  expect(() => limitedFetch(roomy(), options)).toThrow(message);
});

it('rejects anything but a limiter', () => {
  expect(() => limitedFetch({ limit: '50/s' } as never)).toThrow('must be a limiter');
});

it('serves as the fetch of the OpenAI SDK', async () => {
  const { url, seen } = await thirdParty(429, 200, 429);
  const openai = new OpenAI({ baseURL: url, apiKey: 'test', maxRetries: 0, fetch: limitedFetch(oneSlot()) });
  expect((await openai.chat.completions.create({ model: 'm', messages: [] })).id).toBe('done');
  expect((await openai.files.create({ file: new File(['{}'], 'a.jsonl'), purpose: 'batch' })).id).toBe('done');
  expect(seen).toHaveLength(4);
});

it('does not send a POST again whose redirect was refused, nor a request that fetch would not take', async () => {
  const { url, seen } = await thirdParty((response) => response.writeHead(303, { location: '/order' }).end(), 429);
  expect([(await limitedFetch(roomy())(url, { method: 'POST' })).status, seen.length]).toEqual([429, 2]);
  const limiter = createLimiter({ limit: '5/1h' });
  await expect(limitedFetch(limiter)(url, { body: 'x' })).rejects.toThrow(TypeError);
  expect((await limiter.peek(url)).remaining).toBe(5);
});

it('keeps to a stored plan', async () => {
  const { url } = await thirdParty();
  const limiter = createLimiter({ limit: '1/1m', plans: { pro: 60_000 } });
  await limiter.setPlan(url, 'pro');
  for (let call = 0; call < 3; call++) expect((await limitedFetch(limiter)(url)).status).toBe(200);
});
