// The thread that thread.ts starts for one file.
import { parentPort, workerData } from 'node:worker_threads';
import { WeirgateError } from '../common/errors.ts';
import { type ListFile, prepareList } from './prepare-list.ts';

try {
  const prepared = prepareList(workerData as ListFile);
  parentPort!.postMessage(
    prepared,
    prepared.slices.map(({ buffer }) => buffer),
  );
} catch (error) {
  if (!(error instanceof WeirgateError)) throw error;
  parentPort!.postMessage({ code: error.code, problem: error.problem }, []);
}
