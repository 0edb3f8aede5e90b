import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';
import { ownRedis } from '../support/faults.ts';
import { call, statuses as statusesOf } from '../support/server.ts';
import { clientOf, latch, listen } from './support/client.ts';

const root = join(import.meta.dirname, '../..');

/** Loads the code under a heading of the recipes page, with `own` for what it only declares. */
async function recipe(heading: string, own: Record<string, unknown>) {
  const section = readFileSync(join(root, 'docs/recipes.md'), 'utf8').split(`## ${heading}\n`)[1];
  const code = /```ts\n(.*?)```/s
    .exec(section)![1]
    .replace(`'weirgate'`, `'../../src/index.ts'`)
    .replaceAll(/'weirgate\/(redis|outbound)'/g, `'../../src/$1.ts'`)
    .replaceAll(/'weirgate\/(\w+)'/g, `'../../src/adapters/$1.ts'`);
  mkdirSync(join(root, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(root, '.cache/recipe-'));
  writeFileSync(join(folder, 'recipe.ts'), code);
  for (const [name, value] of Object.entries(own)) vi.stubGlobal(name, value);
  onTestFinished(() => {
    vi.unstubAllGlobals();
    rmSync(folder, { recursive: true });
  });
  return import(join(folder, 'recipe.ts'));
}

async function post(url: string, body: object, headers = {}) {
  const json = { 'content-type': 'application/json', ...headers };
  return (await call(url, { method: 'POST', body: JSON.stringify(body), headers: json })).status;
}

it('login guard', async () => {
  const { app } = await recipe('Login guard', {
    passwordIsRight: async (_: string, password: string) => password === 'right',
  });
  const { url } = await listen(createServer(app));
  const login = (user: string, password: string, headers = {}) => post(`${url}/login`, { user, password }, headers);
  const first = await call(`${url}/login`, {
    method: 'POST',
    body: JSON.stringify({ user: 'Ann', password: 'right' }),
    headers: { 'content-type': 'application/json' },
  });
  const cookie = first.headers['set-cookie']![0].split(';')[0];
  const statuses: number[] = [];
  for (const user of [...Array(6).fill('Ann'), ...Array(5).fill(' ÁNN')]) statuses.push(await login(user, 'wrong'));
  expect(statuses).toEqual([...Array(10).fill(401), 429]);
  expect([await login('ann', 'right'), await login('ann', 'right', { cookie })]).toEqual([429, 200]);
  statuses.length = 0;
  for (const user of 'bcdefghijk') statuses.push(await login(user, 'wrong'));
  expect(statuses).toEqual([...Array(4).fill(401), ...Array(5).fill(429), 403]);
});

it('plans', async () => {
  const account = {
    id: 'acme',
    plan: undefined as string | undefined,
    billingDate: new Date(Date.now() - 86_400_000).toISOString(),
  };
  const { app, limit } = await recipe('Plans', { accountOf: () => account });
  const { statuses, send } = await listen(createServer(app));
  expect(await statuses(...Array(11).fill('/usage'))).toEqual([...Array(10).fill(200), 429]);
  account.plan = 'pro';
  const usage = JSON.parse((await send('/usage')).body);
  expect(usage).toMatchObject({ limit: 1_000_000, remaining: 999_989 });
  expect(usage.resetMs).toBeGreaterThan(26 * 86_400_000);
  await limit.setQuota('acme', { month: 5_000_000 });
  expect(JSON.parse((await send('/usage')).body)).toMatchObject({ limit: 5_000_000, remaining: 4_999_988 });
});

it('LLM token budget', async () => {
  const held = latch();
  const { app } = await recipe('LLM token budget', {
    complete: () => held.wait().then(() => ({ text: 'hi', tokens: 1500 })),
  });
  const { url } = await listen(createServer(app));
  const ask = () => post(`${url}/complete`, { prompt: 'hello' }, { authorization: 'Bearer secret' });
  const parallel = [ask(), ask(), ask()];
  await vi.waitFor(() => expect(held.entered).toBe(2), 10_000);
  held.open();
  expect(await Promise.all(parallel)).toEqual([200, 200, 200]);
  expect([await ask(), await ask(), await ask(), held.entered]).toEqual([200, 200, 429, 5]);
});

it('protecting a database', async () => {
  const held = latch();
  const { app } = await recipe('Protecting a database', { runReport: () => held.wait().then(() => ({})) });
  const ask = async (host: number) =>
    (await app.inject({ url: '/reports/sales', remoteAddress: `192.0.2.${host}` })).statusCode;
  const greedy = Array.from({ length: 10 }, () => ask(0));
  await vi.waitFor(() => expect(held.entered).toBe(4), 10_000);
  const others = Array.from({ length: 30 }, (_, index) => ask(index + 1));
  await vi.waitFor(() => expect(held.entered).toBe(20), 10_000);
  held.open();
  const served = async (calls: Promise<number>[]) =>
    (await Promise.all(calls)).filter((status) => status === 200).length;
  expect([await served(greedy), await served(others), await ask(0)]).toEqual([4, 16, 200]);
});

it('trying a limit first', async () => {
  const log = vi.fn();
  const { app } = await recipe('Trying a limit first', { log });
  const { statuses } = await listen(createServer(app));
  expect(await statuses(...Array(21).fill('/'))).toEqual(Array(21).fill(200));
  expect(log.mock.calls).toEqual([['stricter would refuse 127.0.0.1']]);
});

it('calling a third party politely', async () => {
  let calls = 0;
  const crm = createServer(({ url }, response) => {
    if (++calls === 2) response.writeHead(429, { 'retry-after-ms': '30' }).end();
    else response.end(JSON.stringify(url));
  });
  const { contact } = await recipe('Calling a third party politely', { crmUrl: (await listen(crm)).url });
  expect(await Promise.all([1, 2, 3].map((id) => contact(id)))).toEqual(['/contacts/1', '/contacts/2', '/contacts/3']);
  expect(calls).toBe(4);
});

it('user and organisation limits', async () => {
  const { mayExport } = await recipe('User and organisation limits', {});
  const answers: string[] = [];
  for (const user of 'aaaaaaabbbbbccc') answers.push(await mayExport(user, 'acme'));
  expect(answers).toEqual([
    ...Array(5).fill('yes'),
    ...Array(2).fill('your limit is spent'),
    ...Array(7).fill('yes'),
    `your organisation's limit is spent`,
  ]);
});

it('WebSocket messages', async () => {
  const { server } = await recipe('WebSocket messages', { userOf: () => 'ann', chatPort: 0 });
  onTestFinished(() => server.close());
  if (!server.address()) await once(server, 'listening');
  const socket = new WebSocket(`ws://127.0.0.1:${server.address().port}`);
  const answers: string[] = [];
  socket.on('message', (data: Buffer) => answers.push(Object.keys(JSON.parse(data.toString()))[0]));
  await once(socket, 'open');
  for (let sent = 0; sent < 31; sent++) socket.send('hi');
  expect((await once(socket, 'close'))[0]).toBe(1008);
  expect(answers).toEqual([...Array(20).fill('echo'), ...Array(10).fill('error')]);
});

it('testing your application', async () => {
  const { testTheLimit } = await recipe('Testing your application', {});
  for (let run = 0; run < 2; run++) await expect(testTheLimit()).resolves.toBeUndefined();
});

it('several instances behind nginx', async () => {
  const settings = { redisUrl: (await ownRedis()).url, port: 0 };
  const instances: ReturnType<typeof clientOf>[] = [];
  while (instances.length < 3) {
    const { server, store } = await recipe('Several instances behind nginx', { settings });
    onTestFinished(() => (server.close(), store.close()));
    if (!server.listening) await once(server, 'listening');
    instances.push(clientOf({ port: server.address().port }));
  }
  const logIn = (attempt: number, address: string) =>
    instances[attempt % 3].send('/login', { method: 'POST', headers: { 'x-forwarded-for': address } });
  expect(await statusesOf(6, (attempt) => logIn(attempt, '192.0.2.1'))).toEqual([401, 401, 401, 401, 401, 429]);
  expect((await logIn(0, '192.0.2.2')).status).toBe(401);
});
