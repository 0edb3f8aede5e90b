import { isRecord } from '../../../common/values.ts';
import type { Emit, LogEntry } from '../entry.ts';
import type { Json } from '../layouts/json.ts';

/** A request waits for its response within these bounds, which are tighter than those for lines out of order. */
const LONGEST_WAIT_MS = 60_000;
const MOST_OPEN = 10_000;

/** Each process numbers its own requests. */
function idOf({ hostname, pid, reqId }: Json): string {
  return JSON.stringify([hostname, pid, reqId]);
}

/** Joins Fastify's two lines for a request. One whose response is not logged is passed on with no status. */
export class OpenRequests {
  private readonly entries = new Map<string, LogEntry>();

  constructor(private readonly emit: Emit) {}

  start(record: Json, entry: LogEntry): void {
    const id = idOf(record);
    this.close(id);
    this.entries.set(id, entry);
    for (const [oldest, { time }] of this.entries) {
      if (this.entries.size <= MOST_OPEN && entry.time - time <= LONGEST_WAIT_MS) break;
      this.close(oldest);
    }
  }

  /** False if the record is not the response to an open request. */
  finish(record: Json): boolean {
    if (this.entries.size === 0 || !isRecord(record.res) || record.responseTime === undefined) return false;
    const { statusCode } = record.res;
    return this.close(idOf(record), typeof statusCode === 'number' ? statusCode : 0);
  }

  release(): void {
    for (const id of this.entries.keys()) this.close(id);
  }

  private close(id: string, status = 0): boolean {
    const entry = this.entries.get(id);
    if (entry) this.emit({ ...entry, status });
    return this.entries.delete(id);
  }
}
