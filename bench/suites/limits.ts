// How long Redis can be held up by one script, and how long a failure of Redis holds up a decision.
import { execFileSync } from 'node:child_process';
import { cpus } from 'node:os';
import { operationsOn } from '../../dist/admin/operations.js';
import { createLimiter, type Limiter, type LimitOptions } from '../../dist/index.js';
import { redisStore } from '../../dist/redis.js';
import { type RedisServer, startRedis } from '../../test/support/redis.ts';
import { until } from '../../test/support/until.ts';
import { median, ROUNDS, type Row } from '../harness.ts';

const times = <T>(count: number, call: (index: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, index) => call(index)));

function against(work: string, ms: number, boundMs: number): Row {
  return {
    work,
    weirgate: `${ms.toPrecision(3)} ms`,
    peer: `${boundMs} ms`,
    ratio: ms / boundMs,
    target: { atMost: 1 },
  };
}

async function timed(run: () => Promise<unknown>) {
  const start = performance.now();
  await run();
  return performance.now() - start;
}

/** The slow log counts time by the clock, so it would also count the turns that this process takes on Redis's core. */
async function* withOwnCore(redis: RedisServer, rows: AsyncIterable<Row>): AsyncIterable<Row> {
  const pin = (pid: number | string, cores: string) => execFileSync('taskset', ['-apc', cores, `${pid}`]);
  const lastCore = cpus().length - 1;
  pin(/process_id:(\d+)/.exec(await redis.call('info', 'server'))![1], '0');
  pin(process.pid, `1-${lastCore}`);
  try {
    yield* rows;
  } finally {
    pin(process.pid, `0-${lastCore}`);
  }
}

async function* longestScripts(redis: RedisServer): AsyncIterable<Row> {
  let [now, names] = [Date.now(), 0];
  const store = redisStore({ url: redis.url, timeout: '10s', clock: () => now });
  const limiter = (limit: LimitOptions) => createLimiter({ name: `n${names++}`, store, limit });
  async function spread(each: Limiter, keys: number, steps: number, stepMs: number) {
    for (let step = 0; step < steps; step++, now += stepMs) await times(2048, (index) => each.take(`k${index % keys}`));
  }
  const cases: Record<string, () => Promise<unknown>> = {
    'full sliding windows': () => spread(limiter('10000000/1m'), 128, 70, 1000),
    async 'three full sliding windows, and costly refusals'() {
      const limits = { a: '10000000/1m', b: '10000000/61s', c: '10000000/62s' };
      const three = createLimiter({ name: `n${names++}`, store, limits });
      await spread(three, 128, 70, 1000);
      await times(128, (index) => three.take(`k${index}`, { cost: 9_999_999 }));
    },
    async 'sets of 1,000 different values that expire at once'() {
      const { take } = createLimiter({ name: `n${names++}`, store, limit: '1000/1m', distinct: true });
      for (let value = 0; value <= 1000; value++) await times(32, (index) => take(`k${index}`, { distinct: value }));
      now += 61_000;
      await times(32, (index) => take(`k${index}`, { distinct: 'new' }));
    },
    async 'the history of 20,000 bans'() {
      const { ban } = limiter('1/1m');
      for (let at = 0; at < 20_000; at += 500) await times(500, (index) => ban(`k${at + index}`, { for: '1s' }));
      await operationsOn(store.engine, () => []).history({ limit: 10_000 });
    },
    async 'sliding logs of 100,000 that expire at once'() {
      for (const keys of [1, 128]) {
        const log = limiter({ rate: '10000000/1m', algorithm: 'sliding-log' });
        await spread(log, keys, 50, 10);
        await times(128, (index) => log.take(`k${index % keys}`, { cost: 9_999_990 }));
        now += 59_980;
        await spread(log, keys, 2, 1);
      }
    },
    async 'leases of 1,000 slots'() {
      const slots = limiter({ algorithm: 'concurrency', max: 10_000_000 });
      await times(128, async () => (await slots.take('k', { cost: 1000 })).release());
      await times(128, () => slots.take('k', { cost: 1000 }));
      now += 31_000;
      await slots.take('other');
      await slots.take('k');
    },
    'importing 100,000 bans'() {
      const entry = {
        list: 'ban',
        scope: `n${names++}`,
        kind: 'key',
        since: now,
        until: now + 1,
        keepUntil: now + 1,
      } as const;
      return store.engine.listStore.edit(
        Array.from({ length: 100_000 }, (_, index) => ({ ...entry, subject: `k${index}` })),
        [],
      );
    },
  };
  for (const [name, run] of Object.entries(cases)) {
    const longest = [];
    for (let round = 0; round < ROUNDS; round++, now += 60_000) {
      await redis.call('flushall');
      await redis.call('slowlog', 'reset');
      await run();
      const slow: [number, number, number, string[]][] = await redis.call('slowlog', 'get', 100_000);
      longest.push(
        Math.max(
          0,
          ...slow.filter(([, , , [command]]) => command.startsWith('eval')).map(([, , micros]) => micros / 1000),
        ),
      );
    }
    yield against(`Longest script: ${name}`, median(longest), 5);
  }
  await store.close();
}

async function* outage(redis: RedisServer): AsyncIterable<Row> {
  const store = redisStore({ url: redis.url, log: false });
  const limiter = createLimiter({ name: 'outage', store, limit: '1000000/m' });
  const [first, later, back]: number[][] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    await limiter.take('k');
    redis.freeze();
    first.push(await timed(() => limiter.take('k')));
    for (let call = 0; call < 1000; call++) later.push(await timed(() => limiter.take(`k${call}`)));
    await redis.kill();
    await redis.start();
    back.push(await until(async () => !(await limiter.take('k')).degraded));
  }
  await store.close();
  yield against('Redis frozen: the first decision, at worst', Math.max(...first), 250);
  yield against('Redis known to be down: a decision, p99', later.toSorted((a, b) => a - b)[later.length * 0.99], 1);
  yield against('Redis back: shared counting resumes, at worst', Math.max(...back), 2000);
}

export default async function* (): AsyncIterable<Row> {
  const redis = await startRedis(['slowlog-log-slower-than 100', 'slowlog-max-len 100000']);
  try {
    yield* withOwnCore(redis, longestScripts(redis));
    yield* outage(redis);
  } finally {
    await redis.stop();
  }
}
