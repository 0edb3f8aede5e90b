import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { WeirgateError } from '../common/errors.ts';
import { type ListFile, type PreparedList, prepareList } from './prepare-list.ts';

/** A file of this size is read in less time than a thread takes to start. */
const SMALL_FILE = 16 * 1024;

/** One file is read at a time, as each may take hundreds of megabytes. */
let lastReading: Promise<unknown> = Promise.resolve();

/** Undefined where a bundler has moved this code away from the package's files. */
function findWorker(): string | undefined {
  if (!import.meta.url?.startsWith('file:')) return undefined;
  const path = join(fileURLToPath(import.meta.url), '../../../dist/list-files/worker.js');
  return existsSync(path) ? path : undefined;
}

async function runWorker(path: string, file: ListFile): Promise<PreparedList> {
  // The application's own flags, such as --input-type or a loader, do not suit this thread.
  const worker = new Worker(path, { workerData: file, execArgv: [] });
  const [answer] = (await once(worker, 'message')) as [PreparedList | Pick<WeirgateError, 'code' | 'problem'>];
  if ('problem' in answer) throw new WeirgateError(answer.code, answer.problem);
  return answer;
}

/** `prepareList` off the event loop. */
export async function prepareInThread(file: ListFile): Promise<PreparedList> {
  const path = file.content.length > SMALL_FILE ? findWorker() : undefined;
  if (path === undefined) return prepareList(file);
  const reading = lastReading.then(() => runWorker(path, file));
  lastReading = reading.then(
    () => {},
    () => {},
  );
  return reading;
}
