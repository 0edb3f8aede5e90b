import { Engine, type Store } from '../../engine/engine.ts';
import { readOptions } from '../../options/schema.ts';
import { type MemoryStoreOptions, memoryStoreSchema } from '../../options/store.ts';
import { MemoryCounters } from './counters.ts';
import { openStateFile } from './file/state-file.ts';
import { MemoryLists } from './lists.ts';
import { MemoryPages } from './pages.ts';

export interface MemoryStore extends Store {
  readonly kind: 'memory';
}

function wallClock(): number {
  return Date.now();
}

/** State in this process alone. It needs closing only if it has a `stateFile`. */
export function memoryStore(options: MemoryStoreOptions = {}): MemoryStore {
  const { maxKeys, stateFile, clock = wallClock } = readOptions(memoryStoreSchema, options);
  const parts = {
    counters: new MemoryCounters(maxKeys, clock, stateFile ? 'changes' : 0),
    listStore: new MemoryLists(clock),
    pages: new MemoryPages(clock),
  };
  const file = stateFile ? openStateFile(stateFile, parts, clock) : undefined;
  const engine = new Engine({ ...parts, clock, counters: file?.counters ?? parts.counters });
  return { kind: 'memory', engine, close: () => engine.runClosers().then(() => file?.close()) };
}
