import { on } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { PolicyOptions } from '../http/options.ts';
import type { LogReader, ReadingOptions } from './log/reading.ts';
import type { ReplayOptions } from './replay.ts';
import type { Report } from './report.ts';

export interface Progress {
  readonly requests: number;
  readonly bytesRead: number;
}

/** Deliveries go in bursts, so that the reader is woken seldom. It is at most two bursts ahead. */
export const BURST = 64;

/** With room for most counters to die young, the collector has far less to do. */
const resourceLimits = { maxYoungGenerationSizeMb: 96 };

/** `replay` with the policy on a thread of its own, while this one reads. */
export async function replayInThread(
  reading: LogReader,
  policy: PolicyOptions<unknown>,
  options: ReplayOptions,
  onProgress: (progress: Progress) => void,
): Promise<Report> {
  const worker = new Worker(new URL('worker.js', import.meta.url), { workerData: { policy, options }, resourceLimits });
  const messages = on(worker, 'message');
  const nextMessage = async (): Promise<unknown> => ((await messages.next()).value as unknown[])[0];
  try {
    let sent = 0;
    let requests = 0;
    for await (const delivery of reading((await nextMessage()) as ReadingOptions)) {
      worker.postMessage(delivery, 'entries' in delivery ? [delivery.entries.cells.buffer] : []);
      if ('summary' in delivery) break;
      onProgress({ requests: (requests += delivery.entries.length), bytesRead: delivery.bytesRead });
      if (++sent % BURST === 0 && sent > BURST) await nextMessage();
    }
    for (;;) {
      const message = await nextMessage();
      if (message !== 'more') return message as Report;
    }
  } finally {
    await worker.terminate();
  }
}
