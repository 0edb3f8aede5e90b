// Counters as records of the state file. Their numbers are the algorithms' own cells, so those are part of its format.
import { EXPIRES } from '../../../algorithms/algorithm.ts';
import type { AlgorithmName } from '../../../algorithms/index.ts';
import { NO_SLOT } from '../../../common/key-index.ts';
import { type Limit, limitWithId } from '../../../engine/rule.ts';
import { defineLimit } from '../../../options/limit.ts';
import { CHANGED, type CounterTable } from '../table.ts';
import type { CounterTables } from '../tables.ts';

/** For each key, `numbers` has its cells, how many numbers its extra has, and those. */
export type CounterRecord = [
  type: 'counters',
  limitId: string,
  algorithm: AlgorithmName,
  windowMs: number,
  keys: string[],
  numbers: number[],
];

/** A record ends at this many numbers, or after looking at this many counters, so that it takes a few milliseconds. */
const MOST_NUMBERS = 10_000;
const MOST_VISITS = 50_000;

/** Slots and reservations belong to requests that end with the process. */
export function isLasting({ id, maxHoldMs }: Limit): boolean {
  return maxHoldMs === undefined && !id.endsWith('#unsettled');
}

/** The table's counters as they are at each step, all or only the changed. A record may be empty. */
export function* counterRecords(table: CounterTable, which: 'all' | 'changed', now: number): Generator<CounterRecord> {
  const { algorithm, limit } = table;
  const empty = (): CounterRecord => ['counters', limit.id, limit.algorithm, limit.windowMs, [], []];
  let [record, visits] = [empty(), 0];
  if (which === 'changed') table.hasChanges = false;
  // Downwards, so that a flood of new keys cannot keep this going, and a compaction cannot move a counter past it.
  for (let slot = table.slots.keys.length - 1; slot > NO_SLOT; slot--) {
    const key = table.slots.keys[slot];
    if (key === undefined) continue;
    const at = slot * algorithm.width;
    if (which === 'all' ? table.cells[at + EXPIRES] > now : table.notes[slot] === CHANGED) {
      if (which === 'changed') table.notes[slot] = 0;
      const [, , , , keys, numbers] = record;
      const extra = table.extras[slot] === undefined ? [] : algorithm.pack!(table.extras[slot]);
      keys.push(key);
      for (let cell = at; cell < at + algorithm.width; cell++) numbers.push(table.cells[cell]);
      numbers.push(extra.length);
      for (const number of extra) numbers.push(number);
    }
    if (record[5].length < MOST_NUMBERS && ++visits < MOST_VISITS) continue;
    yield record;
    [record, visits] = [empty(), 0];
  }
  yield record;
}

/** Says that a counter is gone. */
export function resetRecord(table: CounterTable, key: string): CounterRecord {
  const { limit, algorithm } = table;
  return ['counters', limit.id, limit.algorithm, limit.windowMs, [key], Array<number>(algorithm.width + 1).fill(0)];
}

export function loadCounters(tables: CounterTables, record: CounterRecord, now: number): void {
  const [, id, algorithm, windowMs, keys, numbers] = record;
  const table = tables.of(limitWithId(defineLimit({ algorithm, windowMs, count: 0 }), id));
  const { width } = table.algorithm;
  for (let index = 0, at = 0; index < keys.length; index++, at += width + 1 + numbers[at + width]) {
    let slot = table.slots.find(keys[index]);
    if (numbers[at + EXPIRES] <= now) {
      if (slot !== NO_SLOT) table.delete(slot);
      continue;
    }
    if (slot === NO_SLOT) slot = tables.insert(table, keys[index], now);
    if (slot === NO_SLOT) continue;
    // JSON writes Infinity as null.
    for (let cell = 0; cell < width; cell++) table.cells[slot * width + cell] = numbers[at + cell] ?? Infinity;
    const extraLength = numbers[at + width];
    table.extras[slot] =
      extraLength > 0
        ? table.algorithm.unpack!(numbers.slice(at + width + 1, at + width + 1 + extraLength))
        : undefined;
  }
}
