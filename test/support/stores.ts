import { randomUUID } from 'node:crypto';
import { inject, onTestFinished } from 'vitest';
import { memoryStore, type Store } from '../../src/index.ts';
import { redisStore, type RedisStoreOptions } from '../../src/redis.ts';

/** Midnight UTC on Monday 5 January 2026, where every window that the tests use begins. */
export const START = Date.UTC(2026, 0, 5);

export function manualClock(start = START) {
  const clock = Object.assign(() => clock.now, { now: start });
  return clock as { (): number; now: number };
}

export function uniquePrefix() {
  return `test-${randomUUID()}`;
}

/** A store that closes with the test. Its timeout is long, as a loaded machine can starve the server. */
export function openRedis(options: RedisStoreOptions = {}) {
  const url = options.cluster || options.sentinel ? undefined : inject('redisUrl');
  const store = redisStore({ url, prefix: uniquePrefix(), timeout: '10s', log: false, ...options });
  onTestFinished(() => store.close());
  return store;
}

export type OpenStore = (clock?: () => number) => Store;

export const stores: [string, OpenStore][] = [
  ['memory', (clock) => memoryStore({ clock })],
  ['Redis', (clock) => openRedis({ clock })],
];

export async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export function times<T>(count: number, call: (index: number) => T) {
  return Promise.all(Array.from({ length: count }, async (_, index) => call(index)));
}

export function admitted(decisions: { allowed: boolean }[]) {
  return decisions.filter(({ allowed }) => allowed).length;
}

/** Bans `k0`, `k1`… for the limiter named `api`, in one edit. */
export function banInBulk({ engine }: Store, count: number) {
  const entry = {
    list: 'ban',
    scope: 'limiter:api',
    kind: 'key',
    since: 1,
    until: Infinity,
    keepUntil: Infinity,
  } as const;
  return engine.listStore.edit(
    Array.from({ length: count }, (_, index) => ({ ...entry, subject: `k${index}` })),
    [],
  );
}
