import { setTimeout as sleep } from 'node:timers/promises';
import { WeirgateError } from '../common/errors.ts';
import type { Engine } from '../engine/engine.ts';
import { type BatchRecord, isStopRequested, setStopRequest, writeRecord } from './import-records.ts';
import { stoppedMessage } from './import-wording.ts';

/** How long a job waits for a store that has stopped answering. */
const MAX_OUTAGE_MS = 60_000;
const RETRY_MS = 250;
const PROGRESS_EVERY_MS = 500;

/** One slice of the work. It gives how many entries it dealt with, and may be run again after a failure. */
export type Step = () => Promise<number>;

const stoppedByOperator = (): Error => new WeirgateError('IMPORT_STOPPED', 'an operator stopped it');

/** Runs the imports and removals of this process to their end, whether or not anybody still waits for the answer. */
export class ImportJobs {
  /** Of the jobs that are running, and of those whose outcome the store could not be told. */
  readonly records = new Map<string, BatchRecord>();
  private readonly running = new Map<string, AbortController>();

  constructor(private readonly engine: Engine) {}

  /**
   * Rejects if nothing was begun. `finished` rejects with an error that says how far the job came; nobody has to wait
   * for it.
   */
  async start(record: BatchRecord, steps: Iterable<Step>): Promise<{ finished: Promise<void> }> {
    const { engine } = this;
    await setStopRequest(engine, record.id, false);
    await writeRecord(engine, record);
    this.records.set(record.id, record);
    const stopping = new AbortController();
    this.running.set(record.id, stopping);
    const finished = this.run(record, steps, stopping.signal).finally(() => this.running.delete(record.id));
    const ended = finished.catch(() => {}).then(() => void engine.closers.delete(stop));
    function stop(): Promise<void> {
      stopping.abort(new WeirgateError('STORE_CLOSED', 'the process was stopped'));
      return ended;
    }
    engine.closers.add(stop);
    return { finished };
  }

  /** A job of this process stops after its current slice, and another's when it next writes its progress. */
  async stop(id: string): Promise<void> {
    const own = this.running.get(id);
    if (own) own.abort(stoppedByOperator());
    else await setStopRequest(this.engine, id, true);
  }

  private async run(record: BatchRecord, steps: Iterable<Step>, stopping: AbortSignal): Promise<void> {
    const save = (): Promise<void> => writeRecord(this.engine, record);
    const isImport = record.status === 'importing';
    try {
      let savedAt = performance.now();
      for (const step of steps) {
        record.done += await this.retryDuringOutage(record, step, stopping);
        if (performance.now() - savedAt < PROGRESS_EVERY_MS) continue;
        await this.retryDuringOutage(record, save, stopping);
        if (await this.retryDuringOutage(record, () => isStopRequested(this.engine, record.id), stopping))
          await this.stop(record.id);
        savedAt = performance.now();
      }
      record.status = isImport ? 'imported' : 'removed';
    } catch (error) {
      const cause = (error as Error).message;
      Object.assign(record, {
        status: 'stopped',
        problem: `${isImport ? '' : 'while it was being removed, '}${cause}`,
      });
      throw error instanceof WeirgateError ? new WeirgateError(error.code, stoppedMessage(record)) : error;
    } finally {
      await save().then(
        () => this.records.delete(record.id),
        () => this.saveLater(record),
      );
    }
  }

  private saveLater(record: BatchRecord): void {
    const isCurrent = (): boolean => this.records.get(record.id) === record;
    const retry = (): Promise<unknown> =>
      writeRecord(this.engine, record).then(
        () => isCurrent() && this.records.delete(record.id),
        ({ code }: WeirgateError) => code === 'STORE_UNAVAILABLE' && this.saveLater(record),
      );
    setTimeout(() => isCurrent() && void retry(), 4 * RETRY_MS).unref();
  }

  private async retryDuringOutage<T>(record: BatchRecord, run: () => Promise<T>, stopping: AbortSignal): Promise<T> {
    const { engine } = this;
    for (const givesUpAt = engine.now() + MAX_OUTAGE_MS; ; await sleep(RETRY_MS)) {
      stopping.throwIfAborted();
      try {
        // A write that got no answer may have been made, so the lists are read before it is tried again.
        if (record.problem !== undefined) await engine.listStore.sync();
        const result = await run();
        record.problem = undefined;
        return result;
      } catch (error) {
        const isOutage = error instanceof WeirgateError && error.code === 'STORE_UNAVAILABLE';
        if (!isOutage || engine.now() >= givesUpAt) throw error;
        record.problem = error.message;
      }
    }
  }
}
