import { EventEmitter } from 'node:events';
import { Engine, type Store } from '../../engine/engine.ts';
import type { StoreEvents } from '../../engine/events/event.ts';
import { readOptions } from '../../options/schema.ts';
import { type MemoryStoreOptions, memoryStoreSchema } from '../../options/store.ts';
import { MemoryCounters } from './counters.ts';
import { openStateFile } from './file/state-file.ts';
import { MemoryLists } from './lists.ts';
import { MemoryLogs } from './logs.ts';
import { MemoryPages } from './pages.ts';

export interface MemoryStore extends Store, EventEmitter<StoreEvents> {
  readonly kind: 'memory';
  /** Whether it has a `stateFile` that cannot be written at the moment. */
  isUnsaved(): boolean;
}

function wallClock(): number {
  return Date.now();
}

/** State in this process alone. It needs closing only if it has a `stateFile`. */
export function memoryStore(options: MemoryStoreOptions = {}): MemoryStore {
  const { maxKeys, stateFile, telemetry, clock = wallClock } = readOptions(memoryStoreSchema, options);
  const parts = {
    counters: new MemoryCounters(maxKeys, clock, stateFile ? 'changes' : 0),
    listStore: new MemoryLists(clock),
    pages: new MemoryPages(clock),
    logs: new MemoryLogs(),
  };
  const file = stateFile ? openStateFile(stateFile, parts, clock) : undefined;
  const engine = new Engine({ ...parts, clock, telemetry, counters: file?.counters ?? parts.counters });
  const store = new EventEmitter<StoreEvents>();
  engine.events.forwardTo(store);

  async function close(): Promise<void> {
    await engine.runClosers();
    await engine.sendLastReports();
    await file?.close();
  }

  const isUnsaved = (): boolean => file?.isFailing ?? Boolean(stateFile);
  return Object.assign(store, { kind: 'memory' as const, engine, isUnsaved, close });
}
