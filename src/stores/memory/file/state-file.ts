import { lstatSync, readlinkSync, realpathSync, renameSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { invalidOption, WeirgateError } from '../../../common/errors.ts';
import { warn } from '../../../common/warning.ts';
import type { Check } from '../../../engine/check.ts';
import type { Adjusted, CounterStore, Failed } from '../../../engine/counter-store.ts';
import { type Entry, entryId } from '../../../engine/lists/lists.ts';
import type { Clock } from '../../../options/store.ts';
import { counterRecords, isLasting, resetRecord } from './counter-records.ts';
import { Journal } from './journal.ts';
import { Lock } from './lock.ts';
import { DamagedFile, type Extent, readLogFile } from './log-file.ts';
import { LASTING_PAGE_MS, load, type MemoryParts, snapshotOf, type StateRecord } from './records.ts';

/** The pause between two saves of the changed counters. */
const SAVE_MS = 1000;

const READ_ONLY = ['EROFS', 'EACCES', 'EPERM'];
const READ_ONLY_FIX =
  'Set stateFile to a path in a folder that can be written, or to false in a server that need keep nothing.';

/** Keeps a memory store's counters, lists, logs and lasting pages in a file. */
export class StateFile {
  /** The store's counters, whose resets are acknowledged only once they are on the disk. */
  readonly counters: CounterStore;
  private readonly journal: Journal;
  private readonly timer: NodeJS.Timeout;
  private saving: Promise<void> | undefined;
  private closing: Promise<void> | undefined;
  /** Whether the last write failed. */
  isFailing = false;

  constructor(
    private readonly path: string,
    extent: Extent | undefined,
    private readonly lock: Lock,
    private readonly parts: MemoryParts,
    private readonly clock: Clock,
  ) {
    const { counters, listStore, pages, logs } = parts;
    this.journal = new Journal(path, extent, lock, () => snapshotOf(parts, clock()));
    this.counters = {
      take: counters.take.bind(counters),
      charger: counters.charger.bind(counters),
      adjust: (adjustment) => {
        const outcome = counters.adjust(adjustment);
        return adjustment.verb === 'reset' ? this.keepReset(adjustment.check, outcome) : outcome;
      },
    };
    listStore.keeper = { add: (put, remove) => this.add(['entries', put, remove]), commit: () => this.commit() };
    pages.onWrite = (updates, at) => {
      const lasting = updates.filter(({ ttlMs }) => ttlMs >= LASTING_PAGE_MS);
      if (lasting.length > 0) this.add(['pages', at, lasting]);
    };
    logs.onWrite = (updates, bounds, at) => {
      this.add(['logs', at, updates, bounds]);
      // The lines are in memory, and the next save that works will have them.
      return this.commit().catch(() => {});
    };
    this.timer = setTimeout(this.saveInTime, SAVE_MS).unref();
    process.once('beforeExit', this.saveInTime);
  }

  /** Saves all that has changed, and frees the file. Rejects if it could not be saved. */
  close(): Promise<void> {
    return (this.closing ??= this.finish());
  }

  private add(record: StateRecord): void {
    this.journal.add(record);
  }

  private async commit(): Promise<void> {
    if (this.closing) throw new WeirgateError('STORE_CLOSED', 'the store is closed, so the change could not be kept');
    await this.reporting(this.journal.commit());
  }

  private keepReset({ limit, key }: Check, outcome: Adjusted): Promise<Adjusted | Failed> {
    if (isLasting(limit)) this.add(resetRecord(this.parts.counters.tables.of(limit), key));
    return this.commit().then(
      () => outcome,
      ({ code, problem }: WeirgateError) => ({ status: 'failed', mayHaveRun: true, code, problem }),
    );
  }

  private readonly saveInTime = (): void => {
    this.saving ??= this.reporting(this.save())
      .catch(() => {})
      .finally(() => {
        this.saving = undefined;
        if (this.closing) return;
        this.timer.refresh();
        if (this.journal.isOvergrown) this.reporting(this.journal.rewrite()).catch(() => {});
      });
  };

  private async save(): Promise<void> {
    for (const table of this.parts.counters.tables.all) {
      if (!table.hasChanges || !isLasting(table.limit)) continue;
      for (const record of counterRecords(table, 'changed', this.clock())) {
        if (record[4].length > 0) this.add(record);
        await Promise.all([this.journal.write(), new Promise(setImmediate)]);
      }
    }
    await this.journal.commit();
  }

  private async finish(): Promise<void> {
    clearTimeout(this.timer);
    process.off('beforeExit', this.saveInTime);
    await this.saving;
    try {
      await this.reporting(this.save());
    } finally {
      await this.journal.close();
      this.lock.release();
    }
  }

  /** Warns once for each spell of failures. */
  private async reporting(work: Promise<void>): Promise<void> {
    try {
      await work;
      this.isFailing = false;
    } catch (error) {
      const problem = `${this.path} cannot be written: ${(error as Error).message}`;
      const effect = `Limiting goes on, but usage is not saved, and operators' changes are refused until it can be.`;
      if (!this.isFailing) warn('WEIRGATE_STATE_UNSAVED', `${problem}. ${effect}`);
      this.isFailing = true;
      throw new WeirgateError('STORE_UNAVAILABLE', problem);
    }
  }
}

/** Gives the file's extent, if there is a sound one. */
function loadFile(path: string, parts: MemoryParts, now: number, maySetAside: boolean): Extent | undefined {
  try {
    const found = readLogFile(path);
    for (const record of found?.records ?? []) load(parts, record as StateRecord, now);
    return found?.extent;
  } catch (error) {
    if (!(error instanceof DamagedFile)) throw error;
    const aside = `${path}.damaged-${new Date().toISOString().replaceAll(':', '')}`;
    if (maySetAside) renameSync(path, aside);
    const fate = `${maySetAside ? `It is now ${aside}. ` : ''}The store starts empty, with no bans, quotas or usage.`;
    warn('WEIRGATE_STATE_DAMAGED', `The state file ${path} is damaged: ${error.message}. ${fate}`);
    return undefined;
  }
}

/** Follows links, also one to a file that is not there yet. */
function targetOf(path: string, hops = 0): string {
  const isLink = hops < 10 && lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? targetOf(resolve(realpathSync(dirname(path)), readlinkSync(path)), hops + 1) : path;
}

function lockOrWarn(path: string): Lock | undefined {
  try {
    return new Lock(path);
  } catch (error) {
    if (!READ_ONLY.includes((error as NodeJS.ErrnoException).code!)) throw error;
    const effect = `usage is not saved, and operators' changes are refused`;
    warn('WEIRGATE_STATE_READ_ONLY', `The folder of ${path} is read-only, so ${effect}. ${READ_ONLY_FIX}`);
    return undefined;
  }
}

/** Refuses the changes that a restart would undo. Feeds are read again then, and an unsaved automatic ban is gone anyway. */
function refuseLastingChanges(path: string, { listStore }: MemoryParts): void {
  const isOwn = ({ feed }: Entry): boolean => feed === undefined;
  const saved = new Set([...listStore.lists.entries.values()].filter(isOwn).map(entryId));
  listStore.checkChange = (put, remove) => {
    const adds = put.some((entry) => isOwn(entry) && entry.until > 0);
    if (!adds && ![...put.map(entryId), ...remove].some((id) => saved.has(id))) return;
    const problem = `the folder of ${path} is read-only, so the change could not be kept, and was not made`;
    throw new WeirgateError('STORE_PERMISSION', `${problem}. ${READ_ONLY_FIX}`);
  };
}

/** Reads a state file into empty parts. Undefined if its folder is read-only, and so nothing can be kept. */
export function openStateFile(given: string, parts: MemoryParts, clock: Clock): StateFile | undefined {
  const path = targetOf(resolve(given));
  let lock: Lock | undefined;
  try {
    lock = lockOrWarn(path);
    const extent = loadFile(path, parts, clock(), lock !== undefined);
    if (!lock) refuseLastingChanges(path, parts);
    return lock && new StateFile(path, extent, lock, parts, clock);
  } catch (error) {
    lock?.release();
    const { syscall, code, message } = error as NodeJS.ErrnoException;
    if (!syscall) throw error;
    throw invalidOption(
      `cannot use ${path}: ${code === 'ENOENT' ? 'its folder does not exist' : message}`,
      'stateFile',
    );
  }
}
