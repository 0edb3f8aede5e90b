import { type LogEntry, NO_HEADERS } from './entry.ts';

/**
 * Entries as one text and one array. They wait and change threads in this form, because an object for each would
 * outlive the young heap and be slow to copy.
 */
export interface Pack {
  readonly length: number;
  readonly text: string;
  readonly cells: Float64Array<ArrayBuffer>;
  /** Each has a cell after `TARGET`: the length of its value, or -1 if the line does not record it. */
  readonly headers: readonly string[];
}

/** An entry's cells. The last four are places in the text: where it starts, and where each part ends. */
const TIME = 0;
const STATUS = 1;
const START = 2;
const PEER = 3;
const METHOD = 4;
const TARGET = 5;
const WIDTH = 6;

export function pack(entries: readonly LogEntry[]): Pack {
  const names = new Set<string>();
  for (const entry of entries) if (entry.headers !== NO_HEADERS) for (const name in entry.headers) names.add(name);
  const headers = [...names];
  const cells = new Float64Array(entries.length * (WIDTH + headers.length));
  const texts: string[] = [];
  let end = 0;
  let at = 0;
  for (const entry of entries) {
    texts.push(entry.peer, entry.method, entry.target);
    cells[at + TIME] = entry.time;
    cells[at + STATUS] = entry.status;
    cells[at + START] = end;
    cells[at + PEER] = end += entry.peer.length;
    cells[at + METHOD] = end += entry.method.length;
    cells[at + TARGET] = end += entry.target.length;
    at += WIDTH;
    for (const name of headers) {
      const value = entry.headers[name];
      texts.push(value ?? '');
      cells[at++] = value?.length ?? -1;
      end += value?.length ?? 0;
    }
  }
  return { length: entries.length, text: texts.join(''), cells, headers };
}

export function timeAt({ length, cells, headers }: Pack, index: number): number {
  return index < length ? cells[index * (WIDTH + headers.length) + TIME] : Infinity;
}

export function entryAt({ text, cells, headers: names }: Pack, index: number): LogEntry {
  const at = index * (WIDTH + names.length);
  const headers = (names.length > 0 ? Object.create(NO_HEADERS) : NO_HEADERS) as Record<string, string>;
  for (let column = 0, start = cells[at + TARGET]; column < names.length; column++) {
    const length = cells[at + WIDTH + column];
    if (length >= 0) headers[names[column]] = text.slice(start, (start += length));
  }
  return {
    time: cells[at + TIME],
    peer: text.slice(cells[at + START] | 0, cells[at + PEER] | 0),
    method: text.slice(cells[at + PEER] | 0, cells[at + METHOD] | 0),
    target: text.slice(cells[at + METHOD] | 0, cells[at + TARGET] | 0),
    status: cells[at + STATUS] | 0,
    headers,
  };
}
