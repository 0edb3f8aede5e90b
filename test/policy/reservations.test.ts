import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createPolicy } from '../../src/adapters/shared/mount.ts';
import type { PolicyOptions } from '../../src/http/options.ts';
import { memoryStore, type Store } from '../../src/index.ts';
import { type Plain, reader } from '../http/support/plain.ts';
import { ownRedis, watched } from '../support/faults.ts';
import { until } from '../support/until.ts';
import { collect, openRedis, times, uniquePrefix } from '../support/stores.ts';

const LOGIN = { name: 'login', limit: '5/15m', countStatuses: [401], ban: { after: 20, within: '1m', for: '10m' } };
const TOKENS = { name: 'llm', limits: { calls: '60/1m', tokens: '10,000/1h' }, cost: { tokens: 4000 } };

function served(stores: Store[], options: PolicyOptions<Plain>) {
  const policies = stores.map((store) => createPolicy({ ...options, store }, reader));
  let turn = 0;
  const ask = async () =>
    policies[turn++ % policies.length].evaluate({ method: 'POST', url: '/', peer: '192.0.2.1', headers: {} });

  /** A request whose handler takes a moment, may settle, and answers with `status`. */
  async function request(status: number, cost?: number) {
    const answer = await ask();
    if (!answer.allowed) return answer.status;
    await sleep(5);
    if (cost !== undefined) await answer.decision!.settle(cost);
    answer.finish({ status, aborted: false });
    return status;
  }

  return { ask, request, bans: () => collect(policies[0].controls.bans()) };
}

describe.each<[string, () => Store[]]>([
  ['in memory', () => [memoryStore()]],
  ['over three stores on Redis', (prefix = uniquePrefix()) => [0, 1, 2].map(() => openRedis({ prefix }))],
])('charges that may be refunded, %s', (_name, open) => {
  it('serves thirty correct logins at once', async () => {
    const { request, bans } = served(open(), LOGIN);
    expect([await times(30, () => request(200)), await bans()]).toEqual([Array(30).fill(200), []]);
  });

  it('gives parallel wrong guesses exactly the limit, and then the ban', async () => {
    const { request, bans } = served(open(), LOGIN);
    expect((await times(30, () => request(401))).filter((status) => status === 401)).toHaveLength(5);
    expect(await bans()).toHaveLength(1);
  });

  it('serves small calls whose reservations do not fit together', async () => {
    const { request } = served(open(), TOKENS);
    expect(await times(6, () => request(200, 50))).toEqual(Array(6).fill(200));
  });

  it('gives the real wait once the reservations have stood', async () => {
    const { ask } = served(open(), TOKENS);
    const held = [await ask(), await ask()];
    const late = ask();
    for (const answer of held) if (answer.allowed) answer.finish({ status: 200, aborted: false });
    expect((await late).decision!.retryAfterMs).toBeGreaterThan(3_500_000);
  });
});

it('tells a request that has waited in vain a short wait, and never bans for it', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const { ask, bans } = served([memoryStore()], LOGIN);
  const answers = times(60, ask);
  await vi.advanceTimersByTimeAsync(5100);
  const waits = (await answers).map(({ decision }) => decision!.retryAfterMs);
  expect([waits, await bans()]).toEqual([[...Array(5).fill(0), ...Array(55).fill(1000)], []]);
});

it.each([
  ['empty', 'afterwards'],
  ['empty', 'meanwhile'],
  ['with its data', 'afterwards'],
])('reservations are settled to their cost when Redis comes back %s and they end %s', async (how, when) => {
  const redis = await ownRedis();
  const { store, events } = watched({ url: redis.url });
  const policy = createPolicy({ store, name: 'llm', limit: '10000/1h', cost: 2500 }, reader);
  const reserve = async () =>
    (await policy.evaluate({ method: 'POST', url: '/', peer: '192.0.2.1', headers: {} })).decision!;
  const usage = async () => 10_000 - (await policy.controls.inspect('192.0.2.1')).remaining;
  for (let call = 0; call < 4; call++) await (await reserve()).settle(1000);
  const open = [await reserve(), await reserve()];
  const settle = () => Promise.all(open.map((decision) => decision.settle(1000)));
  if (how !== 'empty') await redis.call('save');
  await redis.kill();
  await until(() => events.length === 1);
  if (when === 'meanwhile') await settle();
  await redis.start();
  await until(() => events.length === 2);
  await until(async () => (await usage()) >= 4000);
  await settle();
  await until(async () => (await usage()) === 6000);
  expect(await usage()).toBe(6000);
});
