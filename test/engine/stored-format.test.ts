import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { createLimiter } from '../../src/index.ts';
import { plainPolicy } from '../http/support/plain.ts';
import { ownRedis } from '../support/faults.ts';
import { collect, manualClock, openRedis, START } from '../support/stores.ts';

/** A sample holds Redis commands whose last argument is percent-encoded. */
async function storeWith(sample: string) {
  const redis = await ownRedis();
  for (const line of readFileSync(`test/engine/${sample}.jsonl`, 'utf8').trim().split('\n')) {
    const [command, ...args]: string[] = JSON.parse(line);
    await redis.call(command, ...args.slice(0, -1), Buffer.from(unescape(args.at(-1)!), 'latin1'));
  }
  return openRedis({ url: redis.url, prefix: undefined, clock: manualClock(START + 10_000) });
}

// The sample rebuilds what was stored after user:42 had spent 2 units at START and 3 more five seconds later.
it('reads all that version 1 of the format stored', async () => {
  const store = await storeWith('stored-format-1');

  const limits = {
    window: '10/1m',
    log: { rate: '10/1m', algorithm: 'sliding-log' },
    fixed: { rate: '10/1m', algorithm: 'fixed-window' },
    bucket: { rate: '10/1h', algorithm: 'token-bucket' },
    month: { rate: '10/month', algorithm: 'calendar' },
    slots: { algorithm: 'concurrency', max: 10 },
  } as const;
  expect((await createLimiter({ name: 'api', store, limits }).peek('user:42')).limits).toMatchObject({
    window: { remaining: 5, resetMs: 50_000 },
    log: { remaining: 5, resetMs: 50_000 },
    fixed: { remaining: 5, resetMs: 50_000 },
    bucket: { remaining: 5, resetMs: 350_000 },
    month: { remaining: 5, resetMs: 27 * 86_400_000 - 10_000 },
    slots: { remaining: 8 },
  });

  const login = createLimiter({ name: 'login', store, limit: '1/1h' });
  expect(await Promise.all(['Zoë', 'x'.repeat(200), 'abuser', 'paying'].map((key) => login.peek(key)))).toMatchObject([
    { reason: 'limited' },
    { reason: 'limited' },
    { reason: 'banned', retryAfterMs: 3_595_000 },
    { limit: 50 },
  ]);
  expect([await collect(login.bans()), await collect(login.allowlist())]).toMatchObject([
    [
      { key: 'abuser', origin: 'automatic' },
      { key: '203.0.113.0/24', reason: 'scraper' },
    ],
    [{ key: 'monitor' }],
  ]);
});

// Earlier versions share these lists. They skip the list `plan`, and look up no quota under a scope with `#`.
it('reads stored plans, timed quotas and quotas for all', async () => {
  const store = await storeWith('stored-format-1-plans');
  const terms = { store, limit: { rate: '10/month', algorithm: 'calendar' }, plans: { pro: 50 } } as const;
  const api = createLimiter({ name: 'api', ...terms });
  expect(await Promise.all(['paying', 'trying', 'boosted', 'other'].map((key) => api.take(key)))).toMatchObject([
    { limit: 50, resetMs: 3 * 86_400_000 - 10_000 },
    { limit: 50 },
    { limit: 70 },
    { limit: 4 },
  ]);
  const { inspect } = plainPolicy({ name: 'web', key: 'query:id', ...terms });
  expect(await Promise.all(['alice', 'bob', 'other'].map((key) => inspect(key)))).toMatchObject([
    { limit: 50 },
    { limit: 50 },
    { limit: 3 },
  ]);
});
