import { randomBytes } from 'node:crypto';
import { inField, invalidOption, show, WeirgateError } from '../common/errors.ts';
import { checkOptions, readFlag, readText } from '../common/values.ts';
import type { Engine } from '../engine/engine.ts';
import { belongsTo, withoutBatch } from '../engine/lists/batches.ts';
import { findEntries, reviseSlice, slicesOf, syncAndSweep } from '../engine/lists/revise.ts';
import type { ImportApi, ImportBatch } from './api.ts';
import { listFeeds } from './feeds.ts';
import type { Fleet } from './fleet.ts';
import { ImportJobs } from './import-jobs.ts';
import { type BatchRecord, forgetOldRecords, isUnderWay, readBatches, withEntries } from './import-records.ts';
import { planImport } from './import.ts';

const MAX_ID_LENGTH = 64;

/** Says that a failure of the store came before any change. */
function beforeAnyChange(error: unknown): never {
  const isOutage = error instanceof WeirgateError && error.code.startsWith('STORE_');
  throw isOutage ? new WeirgateError(error.code, `nothing was imported: ${error.message}`) : error;
}

export function importOperations(engine: Engine, fleet: Fleet): ImportApi {
  const jobs = new ImportJobs(engine);

  async function allBatches(): Promise<ImportBatch[]> {
    await syncAndSweep(engine);
    return readBatches(engine, jobs.records.values());
  }

  async function batchWith(given: unknown): Promise<ImportBatch> {
    const id = inField('id', () => readText(given, MAX_ID_LENGTH));
    // A job of this process can be followed while the store is down.
    const own = jobs.records.get(id);
    const batch = own ? withEntries(engine, own) : (await allBatches()).find((each) => each.id === id);
    if (batch) return batch;
    throw invalidOption(`there is no import ${show(id)}`, 'id');
  }

  return {
    async import(input) {
      const batch = randomBytes(5).toString('hex');
      const { report, record, steps } = await planImport(engine, fleet, input, batch).catch(beforeAnyChange);
      if (input.dryRun || steps.length === 0) return report;
      await forgetOldRecords(engine).catch(beforeAnyChange);
      const { finished } = await jobs.start(record, steps).catch(beforeAnyChange);
      if (!input.background) await finished;
      return { batch, ...report };
    },

    async imports(query = {}) {
      checkOptions(query, ['id']);
      const imports = query.id === undefined ? await allBatches() : [await batchWith(query.id)];
      return { now: engine.now(), imports };
    },

    async removeImport(input) {
      checkOptions(input, ['id', 'background']);
      const isBackground = readFlag(input, 'background');
      await syncAndSweep(engine);
      const batch = await batchWith(input.id);
      const { id, list, name, startedAt, isRecordLost } = batch;
      if (isUnderWay(batch)) throw invalidOption(`import ${id} is still ${batch.status}. Wait until that has ended.`);
      const now = engine.now();
      const entries = await findEntries(engine, (entry) => entry.until > now && belongsTo(entry, id));
      const record: BatchRecord = {
        id,
        list,
        name,
        startedAt,
        isRecordLost,
        status: 'removing',
        done: 0,
        total: entries.length,
      };
      const steps = [...slicesOf(entries)].map((slice) => async () => {
        await reviseSlice(engine, slice, (current) => withoutBatch(current, id, engine.now()));
        return slice.length;
      });
      const { finished } = await jobs.start(record, steps);
      if (!isBackground) await finished;
      return withEntries(engine, record);
    },

    async stopImport(input) {
      checkOptions(input, ['id']);
      const batch = await batchWith(input.id);
      if (isUnderWay(batch)) await jobs.stop(batch.id);
      return batch;
    },

    feeds: () => listFeeds(engine),
  };
}
