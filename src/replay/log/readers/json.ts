import { isRecord } from '../../../common/values.ts';
import type { Emit, Problem } from '../entry.ts';
import type { Json, JsonLayout } from '../layouts/json.ts';
import { OpenRequests } from './open-requests.ts';
import { type Getter, type RowReader, rowReader } from './row.ts';
import { NO_FIT } from './text.ts';

export const NOT_ACCESS = 'not an access log entry';

/** Servers differ in how they spell a header. */
function inAnyCase(record: Json, name: string): unknown {
  for (const key in record) if (key.length === name.length && key.toLowerCase() === name) return record[key];
  return undefined;
}

function getterOf(name: string): Getter<Json> {
  const dot = name.lastIndexOf('.');
  if (dot < 0) return (record) => record[name];
  const parentOf = getterOf(name.slice(0, dot));
  const key = name.slice(dot + 1);
  return (record) => {
    const parent = parentOf(record);
    return isRecord(parent) ? (parent[key] ?? inAnyCase(parent, key)) : undefined;
  };
}

/** Reads the records of one log by JSON layouts. */
export class JsonReader {
  /** Whether a record was in a layout that keeps no order. */
  isUnordered = false;
  readonly open: OpenRequests;
  private readonly readers: readonly { layout: JsonLayout; readRow: RowReader<Json> }[];

  constructor(
    layouts: readonly JsonLayout[],
    wanted: readonly string[],
    private readonly emit: Emit,
  ) {
    this.open = new OpenRequests(emit);
    this.readers = layouts.map((layout) => ({ layout, readRow: rowReader(layout.fields, wanted, getterOf) }));
  }

  read(record: Json): Problem | typeof NO_FIT {
    if (this.open.finish(record)) return undefined;
    const reader = this.readers.find(({ layout }) => layout.fits(record));
    if (!reader) return NO_FIT;
    const { layout, readRow } = reader;
    if (layout.isAccessEntry?.(record) === false) return NOT_ACCESS;
    const entry = readRow(record);
    if (typeof entry === 'string') return entry;
    if (layout.isUnordered) this.isUnordered = true;
    if (layout.awaitsResponse && 'reqId' in record) this.open.start(record, entry);
    else this.emit(entry);
    return undefined;
  }
}
