import { generateKeyPairSync, type KeyObject } from 'node:crypto';
import { createServer } from 'node:http';
import { SignJWT, UnsecuredJWT } from 'jose';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { open } from '../support/server.ts';
import { plainPolicy, START } from './support/plain.ts';

const pairs = [1, 2].map(() => generateKeyPairSync('ec', { namedCurve: 'P-256' }));
const publicKey = pairs[0].publicKey.export({ type: 'spki', format: 'pem' }) as string;
const GOOD = { sub: 'alice', iss: 'https://id.test', aud: 'api', exp: START / 1000 + 60 };

function sign(claims: object = {}, key: KeyObject | Uint8Array = pairs[0].privateKey, header = {}) {
  return new SignJWT({ ...GOOD, ...claims })
    .setProtectedHeader({ alg: key instanceof Uint8Array ? 'HS256' : 'ES256', ...header })
    .sign(key);
}

function start(jwt: object, more = {}) {
  const plain = plainPolicy({
    jwt: { issuer: GOOD.iss, audience: 'api', ...jwt },
    key: 'jwt:sub',
    limit: '2/1h',
    ...more,
  });
  const ask = async (token?: string) => plain.ask({ headers: token ? { authorization: `Bearer ${token}` } : {} });
  const status = (token?: string) => ask(token).then((answer) => (answer.allowed ? 200 : answer.status));
  return { ...plain, ask, status };
}

afterEach(() => vi.restoreAllMocks());

it('counts all tokens of one subject together, until each expires', async () => {
  const { status, clock, inspect } = start({ publicKey });
  const [first, second, other] = await Promise.all([sign(), sign({ jti: '2' }), sign({ sub: 'bob' })]);
  expect([await status(first), await status(second), await status(first), await status(other)]).toEqual([
    200, 200, 429, 200,
  ]);
  clock.now += 70_000;
  expect([await status(other), (await inspect('bob')).remaining]).toEqual([401, 1]);
});

it('takes a plan from a token only if it verifies', async () => {
  const { ask } = start({ publicKey }, { key: 'ip', plans: { pro: 5 }, plan: 'jwt:plan' });
  const tokens = await Promise.all([sign({ plan: 'pro' }), sign({ plan: 'pro' }, pairs[1].privateKey)]);
  const answers = await Promise.all(tokens.map(ask));
  expect(answers.map((answer) => answer.headers()['ratelimit-policy'])).toEqual([
    '"api";q=5;w=3600',
    '"api";q=2;w=3600',
  ]);
});

it.each<[string, () => string | Promise<string>]>([
  ['another key', () => sign({}, pairs[1].privateKey)],
  ['no signature', () => new UnsecuredJWT(GOOD).encode()],
  ['the public key as a secret', () => sign({}, Buffer.from(publicKey))],
  ['another issuer', () => sign({ iss: 'https://other.test' })],
  ['another audience', () => sign({ aud: 'other' })],
  ['a start to come', () => sign({ nbf: START / 1000 + 30 })],
  ['no form at all', () => 'nonsense'],
])(`a token with %s gets 401, and spends nobody's quota`, async (_, token) => {
  const { ask, inspect } = start({ publicKey }, { onMissingKey: 'skip' });
  const answer = await ask(await token());
  expect([answer, answer.headers()['www-authenticate']]).toMatchObject([
    { status: 401 },
    'Bearer error="invalid_token"',
  ]);
  expect((await inspect('alice')).remaining).toBe(2);
});

it('reads a secret, and claims that are nested or named by a URL', async () => {
  const token = await sign({ org: { id: 7 }, 'https://a.test/team': 'red' }, Buffer.from('secret'));
  const { status, seen } = start({ secret: 'secret' }, { key: ['jwt:org.id', 'jwt:https://a.test/team'] });
  expect([await status(token), seen[0].key, await status()]).toEqual([200, '7|red', 401]);
});

it.each([
  [{}, /^jwt: a claim is believed only/],
  [{ jwt: {} }, /exactly one of/],
  [{ jwt: { secret: publicKey } }, /Give it as publicKey/],
  [{ jwt: { publicKey, algorithms: 'HS256' } }, /HS256 does not go/],
])('%j stops the start', (options, problem) => {
  expect(() => plainPolicy({ key: 'jwt:sub', limit: '1/s', ...options })).toThrow(problem);
});

describe('a key set', () => {
  async function issuer() {
    const state = { published: [0], isDown: false, fetches: 0, aheadMs: 0 };
    const now = performance.now.bind(performance);
    vi.spyOn(performance, 'now').mockImplementation(() => now() + state.aheadMs);
    vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const { url } = await open(
      createServer((_, response) => {
        state.fetches++;
        const keys = state.published.map((index) => ({
          ...pairs[index].publicKey.export({ format: 'jwk' }),
          kid: `${index}`,
        }));
        response.writeHead(state.isDown ? 500 : 200).end(state.isDown ? 'down' : JSON.stringify({ keys }));
      }),
    );
    const tokens = await Promise.all(pairs.map(({ privateKey }, kid) => sign({}, privateKey, { kid: `${kid}` })));
    return { state, tokens, ...start({ jwks: `${url}/${crypto.randomUUID()}` }, { limit: '999/1h' }) };
  }

  it('is fetched once, and again for a new key, but not for every unknown one', async () => {
    const { state, tokens, status } = await issuer();
    const all = (token: string) =>
      Promise.all(Array.from({ length: 20 }, () => status(token))).then((found) => [...new Set(found)]);
    expect([await all(tokens[0]), await all(tokens[1]), state.fetches]).toEqual([[200], [401], 1]);
    Object.assign(state, { published: [1], aheadMs: 3000 });
    expect([await all(tokens[1]), await all(tokens[0]), state.fetches]).toEqual([[200], [401], 2]);
  });

  it('verifies a token that names no key against each key that fits', async () => {
    const { state, status } = await issuer();
    state.published = [0, 1];
    const token = await sign({}, pairs[1].privateKey);
    expect([await status(token), await status(`${token.slice(0, -6)}AAAAAA`)]).toEqual([200, 401]);
  });

  it(`is kept through its server's outage, and until there is one a token is not blamed`, async () => {
    const { state, tokens, status } = await issuer();
    state.isDown = true;
    expect(await status(tokens[0])).toBe(503);
    Object.assign(state, { isDown: false, aheadMs: 3000 });
    expect(await status(tokens[0])).toBe(200);
    Object.assign(state, { isDown: true, aheadMs: 86_400_000 });
    expect(await status(tokens[1])).toBe(503);
    expect([await status(await sign({ jti: 'new' }, undefined, { kid: '0' })), state.fetches]).toEqual([200, 3]);
  });
});

it('warns once that good tokens have another audience', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  const { status } = start({ publicKey });
  for (const aud of ['a', 'b']) await status(await sign({ aud }));
  expect(warn.mock.calls).toEqual([[expect.stringContaining('jwt.audience'), expect.anything()]]);
});
