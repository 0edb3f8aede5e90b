import { ALL_ADMITTED, type Entry, ours, peers, race, rateRow, startRunner } from '../engine/race.ts';
import type { Row } from '../harness.ts';

const WORK = { ...ALL_ADMITTED, keys: 100_000, calls: 2_000_000, inFlight: 1 };
const MILLION = 1_000_000;

/** Work that both do. */
const ALIKE = {
  'three limits': { feature: 'limits' },
  'take and settle': { feature: 'settle' },
  'take and release a lease': { feature: 'lease' },
  '300-character keys': { keySet: 'long' },
} as const;

async function bytesPerKey(entry: Entry) {
  const runner = await startRunner({
    ...WORK,
    count: 5,
    urls: [],
    keys: MILLION,
    calls: MILLION,
    measuresHeap: true,
    ...entry,
  });
  const { heapBytes } = await runner.round();
  runner.stop();
  return heapBytes / MILLION;
}

export default async function* (): AsyncIterable<Row> {
  const results = await race([], WORK, {
    sliding: ours(),
    ban: ours({ feature: 'ban' }),
    fixed: ours({ algorithm: 'fixed-window' }),
    sync: ours({ algorithm: 'fixed-window', feature: 'sync', inFlight: 0 }),
    ...peers('rate-limiter-flexible', 'express-rate-limit'),
    hitlimit: { contender: 'hitlimit', inFlight: 0 },
  });
  yield rateRow('Memory, `await take`, sliding-window', results, 'sliding', ['rate-limiter-flexible'], 3);
  yield rateRow('The same with `ban`', results, 'ban', ['rate-limiter-flexible'], 3);
  yield rateRow('Memory, `await take`, fixed-window', results, 'fixed', ['express-rate-limit']);
  yield rateRow('Memory, `takeSync`, fixed-window', results, 'sync', ['hitlimit']);

  for (const [name, work] of Object.entries(ALIKE)) {
    const alike = await race(
      [],
      { ...WORK, calls: 500_000, ...work },
      { ours: ours(), ...peers('rate-limiter-flexible') },
    );
    yield rateRow(`Memory, ${name}`, alike, 'ours', ['rate-limiter-flexible'], 2);
  }

  const [own, peer] = [await bytesPerKey(ours()), await bytesPerKey({ contender: 'hitlimit' })];
  const figures = { weirgate: `${own.toFixed(0)} B`, peer: `${peer.toFixed(0)} B hitlimit` };
  yield { work: 'Heap per key, 1M keys', ...figures, ratio: own / peer, target: { atMost: 1 } };
}
