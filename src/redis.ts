export type { RedisStoreOptions, SentinelOptions } from './stores/redis/options.ts';
export { type RedisStore, redisStore, type RedisStoreEvents } from './stores/redis/store.ts';
