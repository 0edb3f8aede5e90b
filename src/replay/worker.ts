// The other end of `replayInThread`. It sends what to read, then 'more' after each burst, and at last the report.
import { on } from 'node:events';
import { parentPort, workerData } from 'node:worker_threads';
import type { PolicyOptions } from '../http/options.ts';
import type { Delivery, ReadingOptions } from './log/reading.ts';
import { replay, type ReplayOptions } from './replay.ts';
import { BURST } from './thread.ts';

const port = parentPort!;
const { policy, options } = workerData as { policy: PolicyOptions<unknown>; options: ReplayOptions };

async function* reading(readingOptions: ReadingOptions): AsyncGenerator<Delivery> {
  port.postMessage(readingOptions);
  let received = 0;
  for await (const [delivery] of on(port, 'message') as AsyncIterable<[Delivery]>) {
    yield delivery;
    if ('summary' in delivery) return;
    if (++received % BURST === 0) port.postMessage('more');
  }
}

port.postMessage(await replay(reading, policy, options));
