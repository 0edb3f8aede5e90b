// Runs in the dashboard as well as in the command line, so it uses nothing of Node.
import type { ImportApi, ImportBatch } from './api.ts';
import { stoppedMessage } from './import-wording.ts';
import { RemoteError } from './remote.ts';

const POLL_MS = 200;
/** Longer than a job waits for its store, so that an outage is not taken for the job's end. */
const MAX_SILENCE_MS = 90_000;

export class ImportError extends Error {
  override readonly name = 'ImportError';
  readonly code = 'IMPORT_FAILED';
  /** As it was when it stopped, if that is known. */
  readonly batch: ImportBatch | undefined;

  constructor(message: string, batch?: ImportBatch) {
    super(message);
    this.batch = batch;
  }
}

/** Follows an import or a removal that runs in the background. Rejects if it stops, or if its outcome cannot be learnt. */
export async function followBatch(
  api: ImportApi,
  id: string,
  onProgress: (batch: ImportBatch) => void,
): Promise<ImportBatch> {
  for (let heardAt = Date.now(); ; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
    let batch: ImportBatch;
    try {
      [batch] = (await api.imports({ id })).imports;
    } catch (error) {
      const isShutOut = error instanceof RemoteError && (error.status === 401 || error.status === 403);
      if (!isShutOut && Date.now() - heardAt < MAX_SILENCE_MS) continue;
      const problem = `the outcome of import ${id} is not known: ${(error as Error).message}`;
      throw new ImportError(`${problem}. It may still be running; look for it in the list of imports.`);
    }
    heardAt = Date.now();
    if (batch.status === 'stopped') throw new ImportError(stoppedMessage(batch), batch);
    if (batch.status === 'imported' || batch.status === 'removed') return batch;
    onProgress(batch);
  }
}
