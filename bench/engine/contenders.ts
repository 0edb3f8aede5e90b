import { memoryStore as hitlimitStore } from '@joint-ops/hitlimit/stores/memory';
import { MemoryStore } from 'express-rate-limit';
import { Cluster, Redis } from 'ioredis';
import { RedisStore } from 'rate-limit-redis';
import { RateLimiterMemory, RateLimiterRedis, RateLimiterUnion } from 'rate-limiter-flexible';
import { createClient, createCluster } from 'redis';
import { createLimiter, type LimitOptions, memoryStore } from '../../dist/index.js';
import { redisStore } from '../../dist/redis.js';

export interface Setting {
  /** None for memory; several for a Cluster. */
  urls: string[];
  count: number;
  windowMs: number;
  /** For weirgate. */
  algorithm?: string;
  /** The peers that can do the same do so. */
  feature?: keyof typeof features;
}

export interface Contender {
  /** Returns or resolves to what `isAdmitted` reads; rejects only for a peer that throws its refusals. */
  call: (key: string) => any;
  isAdmitted: (result: any) => boolean;
}

const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

/** Beside the setting's own limit, under the feature `limits`. */
const OTHER_LIMITS = [
  { count: 10_000_000, windowMs: 1000 },
  { count: 100_000_000, windowMs: 86_400_000 },
];

const rateOf = ({ count, windowMs }: { count: number; windowMs: number }) => `${count}/${windowMs}ms`;

/** Ways to use weirgate other than a plain `take`. Each gets `make`, which builds a limiter from extra options. */
const features = {
  sync: (make: any) => make().takeSync,
  ban: (make: any) => make({ ban: { after: 1e9, within: '1m', for: '10m' } }).take,
  peek: (make: any) => make().peek,
  costs(make: any) {
    const { take } = make();
    let calls = 0;
    return (key: string) => take(key, { cost: 1 + (calls++ % 7) });
  },
  limits(make: any, limit: object) {
    const [second, day] = OTHER_LIMITS.map(rateOf);
    return make({ limit: undefined, limits: { first: limit, second, day } }).take;
  },
  distinct(make: any) {
    const { take } = make({ limit: '100/1m', distinct: true });
    let calls = 0;
    return (key: string) => take(key, { distinct: `/page/${calls++ % 7}` });
  },
  plan(make: any) {
    const { take } = make({ plans: { pro: 2e9 } });
    return (key: string) => take(key, { plan: 'pro' });
  },
  settle(make: any) {
    const { take } = make();
    return (key: string) => take(key, { cost: 5 }).then((decision: any) => decision.settle(2).then(() => decision));
  },
  lease(make: any) {
    const { take } = make({ limit: { algorithm: 'concurrency', max: 10_000 } });
    return (key: string) => take(key).then((decision: any) => decision.release().then(() => decision));
  },
  calendar: (make: any) =>
    make({ limit: { rate: '100000000/month', algorithm: 'calendar', timeZone: 'Europe/Berlin' } }).take,
  async overrides(make: any) {
    const limiter = make();
    await Promise.all(times(10_000, (index) => limiter.setQuota(`user:${index * 10}`, 1e9)));
    return limiter.take;
  },
};

async function weirgate({ urls, count, windowMs, algorithm, feature }: Setting): Promise<Contender> {
  const where = urls.length > 1 ? { cluster: urls } : { url: urls[0] };
  const store = urls.length > 0 ? redisStore({ ...where, timeout: '5s' }) : memoryStore();
  const limit = { rate: rateOf({ count, windowMs }), algorithm } as LimitOptions & object;
  const make = (options?: object) => createLimiter({ name: 'api', store, limit, ...options });
  return {
    call: feature ? await features[feature](make, limit) : make().take,
    isAdmitted(decision) {
      if (decision.degraded) throw new Error('A decision was degraded.');
      return decision.allowed;
    },
  };
}

/** Without the timer that node-redis otherwise sets for each command. */
const NO_TIMEOUT = { commandOptions: { timeout: undefined } };

function nodeRedis(urls: string[]): Promise<any> {
  const rootNodes = urls.map((url) => ({ url }));
  return (
    (urls.length > 1 ? createCluster({ rootNodes, ...NO_TIMEOUT }) : createClient({ url: urls[0], ...NO_TIMEOUT }))
      // Redis may be stopped first when a suite ends. A call that fails still fails its round.
      .on('error', () => {})
      .connect()
  );
}

async function redisCounters(client: any, urls: string[], windowMs: number, index: number) {
  const prefix = index > 0 ? `rl${index}:` : undefined;
  const store = new RedisStore(
    urls.length > 1
      ? {
          prefix,
          sendCommandCluster: ({ key, isReadOnly, command }) =>
            command[0] === 'SCRIPT' ? client.scriptLoad(command[2]) : client.sendCommand(key, isReadOnly, command),
        }
      : { prefix, sendCommand: (...command) => client.sendCommand(command) },
  );
  await store.init({ windowMs } as any);
  return store;
}

/** rate-limiter-flexible's own ways to do what a feature does. It gives points back with `reward`. */
function flexibleInMemory(setting: Setting): Contender {
  const limiter = new RateLimiterMemory(flexibleOptions(setting));
  const plain = flexible(limiter, setting.count);
  const givingBack = (taken: number, given: number): Contender => ({
    ...plain,
    call: (key) => limiter.consume(key, taken).then((result) => limiter.reward(key, given).then(() => result)),
  });
  if (setting.feature === 'settle') return givingBack(5, 3);
  if (setting.feature === 'lease') return givingBack(1, 1);
  if (setting.feature !== 'limits') return plain;
  const others = OTHER_LIMITS.map(
    (limit, at) => new RateLimiterMemory({ ...flexibleOptions(limit), keyPrefix: `rlflx${at}` }),
  );
  const union = new RateLimiterUnion(limiter, ...others);
  return { call: (key) => union.consume(key), isAdmitted: (results) => plain.isAdmitted(results.rlflx) };
}

function flexible(limiter: RateLimiterMemory | RateLimiterRedis, count: number): Contender {
  return { call: (key) => limiter.consume(key), isAdmitted: (result) => result.consumedPoints <= count };
}

function flexibleOptions({ count, windowMs }: Pick<Setting, 'count' | 'windowMs'>) {
  return { points: count, duration: windowMs / 1000 };
}

export const contenders: Record<string, (setting: Setting) => Promise<Contender> | Contender> = {
  weirgate,

  async 'rate-limit-redis'({ urls, count, windowMs, feature }) {
    const client = await nodeRedis(urls);
    const windows = [windowMs, ...(feature === 'limits' ? OTHER_LIMITS.map((limit) => limit.windowMs) : [])];
    const [store, second, third] = await Promise.all(
      windows.map((ms, index) => redisCounters(client, urls, ms, index)),
    );
    if (!second) return { call: (key) => store.increment(key), isAdmitted: (result) => result.totalHits <= count };
    return {
      call: (key) => Promise.all([store.increment(key), second.increment(key), third.increment(key)]),
      isAdmitted: ([result]) => result.totalHits <= count,
    };
  },

  async 'flexible on node-redis'(setting) {
    const options = { ...flexibleOptions(setting), storeClient: await nodeRedis(setting.urls), useRedisPackage: true };
    return flexible(new RateLimiterRedis(options), setting.count);
  },

  'flexible on ioredis'(setting) {
    const { urls } = setting;
    const options = { enableAutoPipelining: true };
    const storeClient = urls.length > 1 ? new Cluster(urls, options) : new Redis(urls[0], options);
    return flexible(new RateLimiterRedis({ ...flexibleOptions(setting), storeClient }), setting.count);
  },

  async 'flexible with its block cache'(setting) {
    const options = { ...flexibleOptions(setting), storeClient: await nodeRedis(setting.urls), useRedisPackage: true };
    return flexible(new RateLimiterRedis({ ...options, inMemoryBlockOnConsumed: setting.count + 1 }), setting.count);
  },

  'rate-limiter-flexible': flexibleInMemory,

  'express-rate-limit'({ count, windowMs }) {
    const store = new MemoryStore();
    store.init({ windowMs } as any);
    return { call: (key) => store.increment(key), isAdmitted: (result) => result.totalHits <= count };
  },

  hitlimit({ count, windowMs }) {
    const store = hitlimitStore();
    return { call: (key) => store.hit(key, windowMs, count), isAdmitted: (result) => result.count <= count };
  },
};
