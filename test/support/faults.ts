import { onTestFinished } from 'vitest';
import { createLimiter, type Limiter, type LimiterOptions } from '../../src/index.ts';
import type { RedisStoreOptions } from '../../src/redis.ts';
import { startRedis } from './redis.ts';
import { openRedis } from './stores.ts';
import { until } from './until.ts';

/** A server that ends with the test. */
export async function ownRedis(config: string[] = []) {
  const redis = await startRedis(config);
  onTestFinished(() => redis.stop());
  return redis;
}

/** A limiter on a store whose events and log lines are kept. All such limiters on one server share their counters. */
export function watched(storeOptions: RedisStoreOptions, options: LimiterOptions = { limit: '10/1h' }) {
  const [events, lines]: string[][] = [[], []];
  const store = openRedis({ prefix: 'weirgate', log: (line) => lines.push(line), ...storeOptions });
  store.on('down', (error) => events.push(error.code)).on('up', () => events.push('up'));
  return { store, events, lines, limiter: createLimiter({ name: 'api', store, ...options }) };
}

/** Waits until `key` is decided by Redis again, and gives the milliseconds that took. */
export function shared(limiter: Limiter, key = 'probe') {
  return until(async () => !(await limiter.peek(key)).degraded);
}
