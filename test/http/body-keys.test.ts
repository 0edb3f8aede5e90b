import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { digest } from '../../src/common/keys.ts';
import { echo, gateway } from '../server/gateway-setup.ts';
import { call, eventually, raw, statuses } from '../support/server.ts';
import { frameworks, lambdas, serve } from './support/frameworks.ts';

const [JSON_TYPE, FORM] = ['application/json', 'application/x-www-form-urlencoded'];
const posting = (body: string | Buffer, type = JSON_TYPE, more = {}) => ({
  method: 'POST',
  headers: { 'content-type': type, ...more },
  body,
});

describe.each(Object.entries({ ...frameworks, ...lambdas }))('%s', (_, framework) => {
  it('counts by a field of the body', async () => {
    const app = await serve(framework, { key: 'body:email', limit: '2/1m' });
    const bodies = [
      posting('{"email":"a"}'),
      posting('email=a', FORM),
      posting('{"email":"a"}'),
      posting('{"email":"b"}'),
      posting('{}'),
    ];
    expect(await app.statuses(...bodies.map((body): any => ['/', body]))).toEqual([200, 200, 429, 200, 400]);
  });

  it(`settles a model's tokens from what the handler answers`, async () => {
    const app = await serve(framework, { key: 'global', limit: '1000/1h', cost: 'llm' }, () => ({
      body: '{"usage":{"total_tokens":7}}',
    }));
    await app.send('/v1/chat/completions', posting('{"max_tokens":500}') as any);
    await eventually(async () => expect((await app.controls.inspect('global')).remaining).toBe(993), 2000);
  });
});

describe('the stored key', () => {
  async function storedKey(field: string, publicKey?: boolean) {
    const keys: unknown[] = [];
    const onRefused = ({ key }: { key?: string }) => void keys.push(key);
    const app = await serve(frameworks.node, { key: `body:${field}`, publicKey, limit: '1/1m', onRefused });
    for (const _ of [1, 2]) await app.send('/', posting(`${field}=value`, FORM) as any);
    return keys[0];
  }

  it.each(['password', 'user.newPassword', 'refresh_token', 'client_secret', 'apiKey', 'API-KEY', 'otp'])(
    'is a digest for %s',
    async (field) => {
      expect([await storedKey(field), await storedKey(field, true)]).toEqual([digest('value'), 'value']);
    },
  );

  it.each(['email', 'author', 'passenger', 'keyword'])('is the value for %s', async (field) => {
    expect(await storedKey(field)).toBe('value');
  });
});

describe('at the gateway', () => {
  const start = () => gateway(echo, { key: 'body:user.email', onMissingKey: 'skip', limit: '1/1m' });
  const ALICE = '{"user":{"email":"alice"}}';
  const part = '--b\r\nContent-Disposition: form-data; name="user[email]"\r\n\r\nalice\r\n';

  it.each([
    posting(
      '\ufeff { "other": {"email": "b", "email": "c"}, "us\\u0065r": {"list": [{"email": "d"}], "email": " alice"} }',
    ),
    posting(ALICE, 'text/plain'),
    posting(ALICE, FORM),
    posting(gzipSync(ALICE), JSON_TYPE, { 'content-encoding': 'gzip' }),
    posting(ALICE, JSON_TYPE, { 'transfer-encoding': 'chunked', expect: '100-continue' }),
    posting('user%5Bemail%5D=%61lice', FORM),
    posting('user.email=alice', FORM),
    posting(`${part}--b--\r\n`, 'multipart/form-data; boundary=b'),
  ])('another spelling is the same key: %#', async (other) => {
    const { url } = await start();
    expect(JSON.parse((await call(url, posting(ALICE))).body).body).toBe(ALICE);
    expect((await call(url, other)).status).toBe(429);
  });

  it.each([
    [posting('{"user":{"email":"x","email":"alice"}}'), 400],
    [posting('{"user":{"email":"x"},"user":{"email":"alice"}}'), 400],
    [posting('{"user":{"Email":"alice"}}'), 400],
    [posting('{"user":{"email":["alice"]}}'), 400],
    [posting('{"user":{"email":{"$ne":1}}}'), 400],
    [posting(`[${ALICE}]`), 400],
    [posting(`${ALICE} x`), 400],
    [posting(`${ALICE} x`, FORM), 400],
    [posting(Buffer.from(ALICE, 'utf16le'), `${JSON_TYPE}; charset=utf-16le`), 400],
    [posting(ALICE, JSON_TYPE, { 'content-encoding': 'zstd' }), 400],
    [posting('user[email]=x&user[email]=alice', FORM), 400],
    [posting('user[email]=x&user.email=alice', FORM), 400],
    [posting('user[email][]=alice', FORM), 400],
    [posting('user.email=x&[user][email]=alice', FORM), 400],
    [posting('user[email]x=alice', FORM), 400],
    [posting('[user]x[email]=alice', FORM), 400],
    [posting('<email>alice</email>', 'text/xml'), 400],
    [posting(`${part}${part}--b--\r\n`, 'multipart/form-data; boundary=b'), 400],
    [{ ...posting('{}'), path: '/?user[email]=alice' }, 400],
    [posting(ALICE + ' '.repeat(2 ** 20), JSON_TYPE, { connection: 'keep-alive' }), 413],
    [
      posting(ALICE + ' '.repeat(2 ** 21), JSON_TYPE, { connection: 'keep-alive', 'transfer-encoding': 'chunked' }),
      413,
    ],
    [posting(gzipSync(ALICE + ' '.repeat(2 ** 21)), JSON_TYPE, { 'content-encoding': 'gzip' }), 413],
    [posting('{"user":{"email":null}}'), 200],
    [{}, 200],
  ])('a field that is unclear is no way round the rule: %#', async (request, status) => {
    expect((await call((await start()).url, request)).status).toBe(status);
  });

  it('streams a body that no rule needs', async () => {
    const { url } = await gateway((_, response) => response.end('early'), {
      match: { path: '/login' },
      key: 'body:email',
      limit: '1/1m',
    });
    const client = raw(
      url,
      'POST /upload HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{',
    );
    await eventually(() => expect(client.received()).toContain('early'), 2000);
  });

  it(`a rule's own body replaces the policy's`, async () => {
    const rules = ['a', 'b'].map((name) => ({
      name,
      match: { path: `/${name}` },
      limit: '1/1m',
      ...(name === 'a' && { body: { error: 'own' } }),
    }));
    const { url } = await gateway(echo, { body: 'shared', rules });
    expect(await statuses(2, (index) => call(`${url}/${'ab'[index]}`))).toEqual([200, 200]);
    expect([(await call(`${url}/a`)).body, (await call(`${url}/b`)).body]).toEqual(['{"error":"own"}', 'shared']);
  });
});
