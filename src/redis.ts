export type { RedisStoreOptions, SentinelOptions } from './options/redis.ts';
export { type RedisStore, redisStore, type RedisStoreEvents } from './stores/redis/store.ts';
