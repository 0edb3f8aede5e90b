import { EventEmitter } from 'node:events';
import { Engine, type Store } from '../../engine/engine.ts';
import type { StoreEvents } from '../../engine/events/event.ts';
import { type MemoryStoreOptions, memoryStoreSchema } from '../../options/store.ts';
import { readOptions } from '../../options/schema.ts';
import { MemoryCounters } from './counters.ts';
import { MemoryLists } from './lists.ts';
import { MemoryLogs } from './logs.ts';
import { MemoryPages } from './pages.ts';

export interface MemoryStore extends Store, EventEmitter<StoreEvents> {
  readonly kind: 'memory';
}

function wallClock(): number {
  return Date.now();
}

/** State in this process alone. No timer of it keeps the process alive, so it needs no closing. */
export function memoryStore(options: MemoryStoreOptions = {}): MemoryStore {
  const { maxKeys, telemetry, clock = wallClock } = readOptions(memoryStoreSchema, options);
  const engine = new Engine({
    clock,
    counters: new MemoryCounters(maxKeys, clock),
    listStore: new MemoryLists(clock),
    pages: new MemoryPages(clock),
    logs: new MemoryLogs(),
    telemetry,
  });
  const store = new EventEmitter<StoreEvents>();
  engine.events.forwardTo(store);
  const close = (): Promise<void> => engine.runClosers().then(() => engine.sendLastReports());
  return Object.assign(store, { kind: 'memory' as const, engine, close });
}
