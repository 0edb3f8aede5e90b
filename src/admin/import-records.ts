// What is known of each import. The entries themselves say which batch they belong to; a record adds its name and progress.
import type { Engine } from '../engine/engine.ts';
import { DAY_MS } from '../options/duration.ts';
import type { ImportBatch } from './api.ts';

const PAGE = 'imports';
const PAGE_TTL_MS = 400 * DAY_MS;
const STOPS_PAGE = 'import-stops';
const STOPS_TTL_MS = 120_000;
/** How many records are kept in all, and how many of batches that have no entries left. */
const MAX_RECORDS = 300;
const MAX_EMPTY_RECORDS = 20;
/** Work that has not been heard of for this long has lost its process. */
const SILENT_AFTER_MS = 15_000;

export type BatchRecord = Omit<ImportBatch, 'entries'>;

export function isUnderWay({ status }: BatchRecord): boolean {
  return status === 'importing' || status === 'removing';
}

export function withEntries({ lists }: Engine, record: BatchRecord): ImportBatch {
  return { ...record, entries: lists.batches.get(record.id)?.entries ?? 0 };
}

export function writeRecord(engine: Engine, record: BatchRecord): Promise<void> {
  const set = { [record.id]: JSON.stringify({ ...record, writtenAt: engine.now() }) };
  return engine.pages.write([{ page: PAGE, ttlMs: PAGE_TTL_MS, set }]);
}

/** Asks the process that runs the job to stop it, or withdraws that request. */
export function setStopRequest(engine: Engine, id: string, isRequested: boolean): Promise<void> {
  const change = isRequested ? { set: { [id]: '1' } } : { remove: [id] };
  return engine.pages.write([{ page: STOPS_PAGE, ttlMs: STOPS_TTL_MS, ...change }]);
}

export async function isStopRequested(engine: Engine, id: string): Promise<boolean> {
  const [page] = await engine.pages.read([STOPS_PAGE]);
  return page.has(id);
}

/** The newest first. `own` are this process's records, which may be newer than the store's. The lists must be in sync. */
export async function readBatches(engine: Engine, own: Iterable<BatchRecord> = []): Promise<ImportBatch[]> {
  const records = new Map<string, BatchRecord>();
  // Entries are restored if Redis loses its data, and records are not.
  for (const [id, { list, since, entries }] of engine.lists.batches) {
    const progress = { status: 'imported', done: entries, total: entries, isRecordLost: true } as const;
    records.set(id, { id, list: list === 'ban' ? 'bans' : 'allowlist', startedAt: since, ...progress });
  }
  const [page] = await engine.pages.read([PAGE]);
  for (const [id, json] of page) {
    const { writtenAt, ...record } = JSON.parse(json) as BatchRecord & { writtenAt: number };
    // Progress is written less often than entries are.
    if (record.status === 'importing') record.done = Math.max(record.done, engine.lists.batches.get(id)?.entries ?? 0);
    const isLost = isUnderWay(record) && engine.now() - writtenAt > SILENT_AFTER_MS;
    const problem = `the process that was ${record.status} it has ended, or cannot reach the store`;
    records.set(id, isLost ? { ...record, status: 'stopped', problem } : record);
  }
  for (const record of own) records.set(record.id, record);
  return [...records.values()].map((record) => withEntries(engine, record)).sort((a, b) => b.startedAt - a.startedAt);
}

export async function forgetOldRecords(engine: Engine): Promise<void> {
  const batches = (await readBatches(engine)).filter((batch) => !isUnderWay(batch));
  const empty = batches.filter(({ entries }) => entries === 0);
  const remove = [...empty.slice(MAX_EMPTY_RECORDS), ...batches.slice(MAX_RECORDS)].map(({ id }) => id);
  await engine.pages.write([{ page: PAGE, ttlMs: PAGE_TTL_MS, remove }]);
}
