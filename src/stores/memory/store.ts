import { Engine, type Store } from '../../engine/engine.ts';
import { type MemoryStoreOptions, memoryStoreSchema } from '../../options/store.ts';
import { readOptions } from '../../options/schema.ts';
import { MemoryCounters } from './counters.ts';
import { MemoryLists } from './lists.ts';
import { MemoryPages } from './pages.ts';

export interface MemoryStore extends Store {
  readonly kind: 'memory';
}

function wallClock(): number {
  return Date.now();
}

/** State in this process alone. It sets no timer, so it needs no closing. */
export function memoryStore(options: MemoryStoreOptions = {}): MemoryStore {
  const { maxKeys, clock = wallClock } = readOptions(memoryStoreSchema, options);
  const engine = new Engine({
    clock,
    counters: new MemoryCounters(maxKeys, clock),
    listStore: new MemoryLists(clock),
    pages: new MemoryPages(clock),
  });
  return { kind: 'memory', engine, close: () => engine.runClosers() };
}
