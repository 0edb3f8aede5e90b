import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { createLimiter } from '../../src/index.ts';
import { ownRedis } from '../support/faults.ts';
import { collect, manualClock, openRedis, START } from '../support/stores.ts';

// The sample holds Redis commands whose last argument is percent-encoded. They rebuild what was stored after user:42
// had spent 2 units at START and 3 more five seconds later.
it('reads all that version 1 of the format stored', async () => {
  const redis = await ownRedis();
  for (const line of readFileSync('test/engine/stored-format-1.jsonl', 'utf8').trim().split('\n')) {
    const [command, ...args]: string[] = JSON.parse(line);
    await redis.call(command, ...args.slice(0, -1), Buffer.from(unescape(args.at(-1)!), 'latin1'));
  }
  const store = openRedis({ url: redis.url, prefix: undefined, clock: manualClock(START + 10_000) });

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
