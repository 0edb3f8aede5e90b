import type { Logger } from 'pino';
import type { Store } from '../engine/engine.ts';
import { memoryStore } from '../index.ts';
import type { Config } from './config/load.ts';

/** The store that the config names. The Redis client is loaded only if it is needed. */
export async function openStore({ redis, memory, stateFile }: Config, log?: Logger): Promise<Store> {
  if (!redis) return memoryStore({ ...memory, stateFile: stateFile || undefined });
  const { redisStore } = await import('../redis.ts');
  return redisStore({ ...redis, log: false })
    .on('down', ({ code, message }) => log?.error({ code, cause: message }, 'Redis is down; deciding without it'))
    .on('up', () => log?.info('Redis is back; counting is shared again'))
    .on('warning', (message) => log?.warn(message));
}
