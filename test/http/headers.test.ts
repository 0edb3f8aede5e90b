import got from 'got';
import { getRateLimit } from 'ratelimit-header-parser';
import { parseList } from 'structured-headers';
import { Agent, request, RetryAgent } from 'undici';
import { describe, expect, it } from 'vitest';
import { mergeHeaders } from '../../src/http/answers/headers.ts';
import { frameworks, serve } from './support/frameworks.ts';
import { plainPolicy, START } from './support/plain.ts';

describe('quota headers', () => {
  it.each([
    ['10/100ms', '"api";q=10;w=1', '"api";r=9;t=1'],
    [{ rate: '10/s', algorithm: 'token-bucket', burst: 50 }, '"api";q=50;w=5', '"api";r=49;t=1'],
    [{ rate: '9/month', algorithm: 'calendar' }, `"api";q=9;w=${31 * 86_400}`, `"api";r=8;t=${17 * 86_400}`],
    [{ algorithm: 'concurrency', max: 3 }, '"api";q=3;qu="concurrent-requests"', '"api";r=2'],
  ])('describe %j', (limit: any, policy, state) => {
    expect(plainPolicy({ limit }).ask().headers()).toEqual({ 'ratelimit-policy': policy, ratelimit: state });
  });

  it('come in other dialects, or not at all', () => {
    const headersIn = (headers: any) => plainPolicy({ limit: '5/1m', headers }).ask().headers();
    expect(headersIn(['draft-6', 'x-ratelimit'])).toEqual({
      'ratelimit-limit': '5',
      'ratelimit-remaining': '4',
      'ratelimit-reset': '60',
      'x-ratelimit-limit': '5',
      'x-ratelimit-remaining': '4',
      'x-ratelimit-reset': `${START / 1000 + 60}`,
    });
    expect([headersIn('none'), headersIn(false)]).toEqual([{}, {}]);
  });

  it('list the tightest limit first, and on a refusal only what refused', () => {
    const { ask, clock } = plainPolicy({ limits: { day: '100/day', minute: '1/1m' } });
    expect(ask().headers().ratelimit).toBe('"api.minute";r=0;t=60, "api.day";r=99;t=86400');
    clock.now += 1;
    expect(ask().headers()).toMatchObject({ 'retry-after': '60', 'ratelimit-policy': '"api.minute";q=1;w=60' });
  });

  it('promise no retry where waiting cannot help', () => {
    const outcome = plainPolicy({ limit: '5/1m', cost: () => 6 }).ask();
    expect(outcome).toMatchObject({ status: 429, reason: 'too-costly' });
    expect(outcome.headers()).not.toHaveProperty('retry-after');
  });

  it('stay well formed whatever a rule is called', () => {
    const { ratelimit } = plainPolicy({ name: 'a"\\\r\né', limit: '5/1m' }).ask().headers();
    expect(parseList(ratelimit)[0][0]).toBe('a"\\%0D%0A%C3%A9');
  });

  it('never loosen those that are already there', () => {
    const ours = { 'x-ratelimit-limit': '100', 'x-ratelimit-remaining': '50', ratelimit: '"a";r=50' };
    const theirs: Record<string, string> = {
      'x-ratelimit-limit': '10',
      'x-ratelimit-remaining': '3',
      ratelimit: '"b";r=3',
    };
    expect(mergeHeaders(ours, false, (name) => theirs[name])).toEqual({ ratelimit: '"b";r=3, "a";r=50' });
  });
});

describe('real clients', () => {
  it.each(['ietf', 'draft-6', 'x-ratelimit'] as const)('ratelimit-header-parser reads %s', async (headers) => {
    const app = await serve(frameworks.node, { limits: { hour: '50/1h', minute: '5/1m' }, headers });
    const info = getRateLimit(await fetch(app.url))!;
    expect(info).toMatchObject({ limit: 5, remaining: 4 });
    expect(info.reset!.getTime()).toBeGreaterThan(Date.now());
  });

  it.each([
    ['got', (url: string) => got(url, { retry: { limit: 1 } })],
    [
      'undici',
      (url: string) => request(url, { dispatcher: new RetryAgent(new Agent(), { maxRetries: 1, minTimeout: 1 }) }),
    ],
  ])('%s waits as it is told, and succeeds with its only retry', async (_, get) => {
    let refusals = 0;
    const app = await serve(frameworks.node, { limit: '1/1500ms', onRefused: () => refusals++ });
    await app.send();
    expect([(await get(app.url)).statusCode, refusals]).toEqual([200, 1]);
  });
});
