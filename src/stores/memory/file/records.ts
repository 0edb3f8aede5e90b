// What the lines of a state file say. Each holds the state after a change, and they are applied in order.
import { type Entry, withEndlessTimes } from '../../../engine/lists/lists.ts';
import type { LogBounds, LogUpdate } from '../../../engine/log-store.ts';
import type { PageUpdate } from '../../../engine/page-store.ts';
import { DAY_MS } from '../../../options/duration.ts';
import type { MemoryCounters } from '../counters.ts';
import type { MemoryLists } from '../lists.ts';
import type { MemoryLogs } from '../logs.ts';
import type { MemoryPages } from '../pages.ts';
import { type CounterRecord, counterRecords, isLasting, loadCounters } from './counter-records.ts';

export interface MemoryParts {
  readonly counters: MemoryCounters;
  readonly listStore: MemoryLists;
  readonly pages: MemoryPages;
  readonly logs: MemoryLogs;
}

export type StateRecord =
  | CounterRecord
  /** The entries to put, and the ids of those to remove first. */
  | [type: 'entries', put: readonly Entry[], remove: readonly string[]]
  | [type: 'pages', at: number, updates: readonly PageUpdate[]]
  /** A whole page, in place of what it had. */
  | [type: 'page', name: string, expires: number, fields: [string, string][]]
  | [type: 'logs', at: number, updates: readonly LogUpdate[], bounds: LogBounds]
  /** A whole log, in place of what it had. */
  | [type: 'log', name: string, lines: LogUpdate['add']];

const ENTRIES_PER_RECORD = 1000;

/** Live statistics are not worth a write every second. Long charts and secrets are. */
export const LASTING_PAGE_MS = DAY_MS;

export function load({ counters, listStore, pages, logs }: MemoryParts, record: StateRecord, now: number): void {
  if (record[0] === 'counters') return loadCounters(counters.tables, record, now);
  if (record[0] === 'pages') return pages.apply(record[2], record[1]);
  if (record[0] === 'logs') return logs.apply(record[2], record[3], record[1]);
  if (record[0] === 'log') return void logs.all.set(record[1], [...record[2]]);
  if (record[0] === 'page')
    return void pages.all.set(record[1], { expires: record[2], fields: new Map(record[3]), ttlMs: LASTING_PAGE_MS });
  for (const id of record[2]) listStore.lists.delete(id);
  for (const entry of record[1]) listStore.lists.put(withEndlessTimes(entry));
}

/** All that is to be kept. The parts may change between two records. */
export function* snapshotOf({ counters, listStore, pages, logs }: MemoryParts, now: number): Generator<StateRecord> {
  let entries: Entry[] = [];
  for (const entry of listStore.lists.entries.values()) {
    if (entry.keepUntil <= now || entries.push(entry) < ENTRIES_PER_RECORD) continue;
    yield ['entries', entries, []];
    entries = [];
  }
  if (entries.length > 0) yield ['entries', entries, []];
  for (const [name, { expires, fields, ttlMs }] of pages.all)
    if (expires > now && ttlMs >= LASTING_PAGE_MS) yield ['page', name, expires, [...fields]];
  for (const [name, lines] of logs.all) if (lines.length > 0) yield ['log', name, [...lines]];
  for (const table of counters.tables.all) if (isLasting(table.limit)) yield* counterRecords(table, 'all', now);
}
