import { once } from 'node:events';
import { type IncomingMessage, request, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { describe, expect, test, vi } from 'vitest';
import { latch } from '../http/support/client.ts';
import { gateway } from '../server/gateway-setup.ts';
import { call, configOf, eventually, statuses } from '../support/server.ts';
import { answers, chatStream, events } from './answers.ts';

const messages = [{ role: 'user' as const, content: 'Hello' }];
const CHAT = '/v1/chat/completions';

type Upstream = (response: ServerResponse, body: any, request: IncomingMessage) => unknown;
const answering =
  (name: keyof typeof answers): Upstream =>
  (response) =>
    response.writeHead(200, { 'content-type': answers[name][0] }).end(answers[name][1].join(''));

async function start(upstream: Upstream, tokens = '10000/1h') {
  const plans = { small: { tokens: 400 }, internal: 'unlimited' };
  const rule = { name: 'llm', key: 'global', limits: { calls: '99/1m', tokens }, cost: { tokens: 'llm' }, plans };
  const { url, server } = await gateway(
    async (request, response) => upstream(response, await json(request).catch(() => {}), request),
    rule,
  );
  const used = async () => {
    const { limit, remaining } = (await server.policy!.controls.inspect('global')).limits['llm.tokens'];
    return limit - remaining;
  };
  const post = (body: object, path = CHAT, headers = {}) =>
    call(url, { path, method: 'POST', headers, body: JSON.stringify({ model: 'm', messages, ...body }) });
  const settlesAt = (tokens: number) => eventually(async () => expect(await used()).toBe(tokens), 3000);
  return {
    url,
    used,
    setPlan: server.policy!.controls.setPlan,
    post,
    settlesAt,
    openai: new OpenAI({ baseURL: `${url}/v1`, apiKey: 'k' }),
    claude: new Anthropic({ baseURL: url, apiKey: 'k' }),
  };
}

describe.each([
  ['identity', (text: string) => text],
  ['gzip', gzipSync],
  ['br', brotliCompressSync],
] as const)('in %s', (coding, encode) => {
  test.each(Object.entries(answers))('%s is settled', async (_, [type, pieces]) => {
    const { post, settlesAt } = await start((response) =>
      response.writeHead(200, { 'content-type': type, 'content-encoding': coding }).end(encode(pieces.join(''))),
    );
    await post({ max_tokens: 900 });
    await settlesAt(120);
  });

  test.each([false, true])(
    'a stream is asked for its usage, which its client gets only if it asked: %s',
    async (include_usage) => {
      const { openai, settlesAt } = await start((response, { stream_options }) =>
        response
          .writeHead(200, { 'content-type': 'text/event-stream', 'content-encoding': coding })
          .end(encode(chatStream(stream_options?.include_usage).join(''))),
      );
      const stream = await openai.chat.completions.create({
        model: 'm',
        messages,
        stream: true,
        ...(include_usage && { stream_options: { include_usage } }),
      });
      const chunks = [];
      for await (const chunk of stream) chunks.push(chunk);
      expect([...events(...chunks), 'data: [DONE]\n\n']).toEqual(chatStream(include_usage));
      await settlesAt(120);
    },
  );
});

test('parallel calls cannot overspend, and wait for each other to settle', async () => {
  const held = latch();
  const { openai, used, settlesAt } = await start((...all) => held.wait().then(() => answering('chat')(...all)));
  const calls = Array.from({ length: 6 }, () =>
    openai.chat.completions.create({ model: 'm', messages, max_tokens: 4000 }),
  );
  await eventually(() => expect(held.entered).toBe(2));
  expect(await used()).toBeCloseTo(8010, -2);
  held.open();
  await Promise.all(calls);
  await settlesAt(720);
});

test('an event goes on before the next has been written, and a hang-up is not free', async () => {
  let stream!: ServerResponse;
  const { url, used } = await start((response) =>
    (stream = response).writeHead(200, { 'content-type': 'text/event-stream' }).write(chatStream(true)[0]),
  );
  const sent = request(url + CHAT, { method: 'POST' }).end(
    JSON.stringify({ model: 'm', messages, stream: true, max_tokens: 500 }),
  );
  const [response] = await once(sent, 'response');
  expect(String(await once(response, 'data'))).toBe(chatStream(false)[0]);
  response.destroy();
  await once(stream, 'close');
  expect(await used()).toBeCloseTo(505, -1);
});

test.each<[string, Upstream, number]>([
  ['an error', (response) => response.writeHead(529).end('{"error":{}}'), 0],
  ['a broken connection', (response) => response.destroy(), 0],
  [
    'an error event',
    (response) => response.end(answers['claude stream'][1][0] + events({ type: 'error', error: {} })[0]),
    0,
  ],
  ['an answer with no usage', (response) => response.end('{"choices":[]}'), 506],
  ['a stream that ends early', (response) => response.end(answers['claude stream'][1][0]), 506],
  ['a long stream with no usage', (response) => response.end(chatStream(false)[0].repeat(1003)), 1006],
])('%s costs as it should', async (_, upstream, tokens) => {
  const { post, settlesAt } = await start(upstream);
  await post({ max_tokens: 500 });
  await settlesAt(tokens);
});

test('what runs no model costs no tokens, and no spelling of a path hides one that does', async () => {
  const { url, post, settlesAt } = await start(answering('chat'));
  await call(`${url}/v1/responses/resp_1`);
  await post({}, '/v1/messages/count_tokens', { 'content-type': 'application/json' });
  await call(`${url}/v1/files`, { method: 'POST', body: 'anything' });
  await settlesAt(0);
  for (const path of ['/v1/chat/Completions/', '/v1/x/../chat/%63ompletions?a', `${CHAT};/count_tokens`])
    await post({}, path);
  await post({}, '/own', { 'content-type': 'application/json' });
  await settlesAt(480);
  expect((await call(url + CHAT, { method: 'POST', body: '{"model":' })).status).toBe(400);
});

test('a call that names no maximum is served for as long as its prompt fits', async () => {
  const { post } = await start(answering('chat'), '380/1h');
  expect(await statuses(5, () => post({}))).toEqual([200, 200, 200, 200, 429]);
});

describe('a refusal', () => {
  test('makes the SDKs wait the right time', async () => {
    const { openai, claude, settlesAt } = await start(answering('claude'), '200/1500ms');
    await claude.messages.create({ model: 'm', messages, max_tokens: 100 });
    await settlesAt(120);
    await claude.messages.create({ model: 'm', messages, max_tokens: 100 }, { maxRetries: 1 });
    await openai.chat.completions.create({ model: 'm', messages, max_tokens: 100 }, { maxRetries: 1 });
  });

  test('stops their retries where the budget is spent, and has their own shape', async () => {
    const { url, post } = await start(answering('chat'), '200/1d');
    await post({});
    const counting = vi.fn(fetch);
    const call = { model: 'm', messages, max_tokens: 100 };
    await expect(
      new OpenAI({ baseURL: `${url}/v1`, apiKey: 'k', fetch: counting }).chat.completions.create(call),
    ).rejects.toMatchObject({ status: 429, code: 'rate_limit_exceeded' });
    await expect(
      new Anthropic({ baseURL: url, apiKey: 'k', fetch: counting }).messages.create(call),
    ).rejects.toMatchObject({ error: { type: 'error', error: { type: 'rate_limit_error' } } });
    expect(counting).toHaveBeenCalledTimes(2);
    const errorAt = async (path: string) => JSON.parse((await post({ max_tokens: 100 }, path)).body).error;
    expect(await errorAt('/v1beta/models/m:generateContent')).toMatchObject({
      status: 'RESOURCE_EXHAUSTED',
      details: [{ retryDelay: expect.stringMatching(/^\d+s$/) }],
    });
    expect(await errorAt('/api/chat')).toMatch(/^The rate limit is used up/);
  });
});

test('a costHeader that never arrives is warned of, once', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  const { url } = await gateway((_, response) => response.end(), { limit: '99/1m', costHeader: 'x-cost' });
  await statuses(12, () => call(url));
  expect(warn.mock.calls).toEqual([
    [expect.stringContaining('x-cost'), expect.objectContaining({ code: 'WEIRGATE_NO_COST_HEADER' })],
  ]);
  warn.mockRestore();
});

test.each([{ cost: 'llm' }, { key: 'body:email' }])('forward-auth refuses %j', (rule) => {
  expect(() => configOf({ check: {}, limit: '9/1m', ...rule })).toThrow(/never shows the body/);
});

test('a call that names no maximum reserves a share of its plan, not of the default', async () => {
  const { post, used, setPlan } = await start((response) => response.end('{}'));
  await setPlan('global', 'small');
  expect([(await post({})).status, (await post({})).status]).toEqual([200, 200]);
  expect(await used()).toBeLessThan(250);
  await setPlan('global', 'internal');
  expect((await post({ max_tokens: 50_000 })).status).toBe(200);
});

test('neither a batch nor JSON of another type is free', async () => {
  const { post, used } = await start((response) => response.end('{}'));
  await post({ requests: [1, 2].map(() => ({ params: { messages, max_tokens: 1000 } })) }, '/v1/messages/batches');
  expect(await used()).toBeGreaterThan(2000);
  const before = await used();
  await post({ messages: undefined, prompt: 'abcd', max_tokens: 500 }, '/own', { 'content-type': 'text/plain' });
  await eventually(async () => expect(await used()).toBeGreaterThan(before + 500), 3000);
});
