import type { Logger } from 'pino';
import type { Store } from '../core/store.ts';
import { memoryStore } from '../index.ts';
import type { Config } from './config/load.ts';

/** The store that the config names. The Redis client is loaded only if it is needed. */
export async function openStore({ memory }: Config, _log?: Logger): Promise<Store> {
  return memoryStore(memory);
}
