import { memoryStore as hitlimitStore } from '@joint-ops/hitlimit/stores/memory';
import { MemoryStore } from 'express-rate-limit';
import { Cluster, Redis } from 'ioredis';
import { RedisStore } from 'rate-limit-redis';
import { RateLimiterMemory, RateLimiterRedis } from 'rate-limiter-flexible';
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
  feature?: keyof typeof features;
}

export interface Contender {
  /** Returns or resolves to what `isAdmitted` reads; rejects only for a peer that throws its refusals. */
  call: (key: string) => any;
  isAdmitted: (result: any) => boolean;
}

const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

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
  limits: (make: any, limit: object) =>
    make({ limit: undefined, limits: { first: limit, second: '10000000/s', day: '100000000/day' } }).take,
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
  const limit = { rate: `${count}/${windowMs}ms`, algorithm } as LimitOptions & object;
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

function flexible(limiter: RateLimiterMemory | RateLimiterRedis, count: number): Contender {
  return { call: (key) => limiter.consume(key), isAdmitted: (result) => result.consumedPoints <= count };
}

function flexibleOptions({ count, windowMs }: Setting) {
  return { points: count, duration: windowMs / 1000 };
}

export const contenders: Record<string, (setting: Setting) => Promise<Contender> | Contender> = {
  weirgate,

  async 'rate-limit-redis'({ urls, count, windowMs }) {
    const client = await nodeRedis(urls);
    const store = new RedisStore(
      urls.length > 1
        ? {
            sendCommandCluster: ({ key, isReadOnly, command }) =>
              command[0] === 'SCRIPT' ? client.scriptLoad(command[2]) : client.sendCommand(key, isReadOnly, command),
          }
        : { sendCommand: (...command) => client.sendCommand(command) },
    );
    await store.init({ windowMs } as any);
    return { call: (key) => store.increment(key), isAdmitted: (result) => result.totalHits <= count };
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

  'rate-limiter-flexible': (setting) => flexible(new RateLimiterMemory(flexibleOptions(setting)), setting.count),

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
