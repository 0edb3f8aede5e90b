// Three processes on one Redis call a third party that enforces the same limit strictly, over an uneven network.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { startRedis } from '../../test/support/redis.ts';
import type { Row } from '../harness.ts';

const PER_SECOND = 50;
const JITTER_MS = 20;
const PROCESSES = 3;
const SECONDS = 12;

/** Counts a request after a random delay, in an exact sliding window. Its run starts with the first request. */
async function startThirdParty() {
  const admitted: number[] = [];
  const counts = { admitted: 0, refused: 0 };
  let endsAt: number | undefined;
  const server = createServer((_request, response) => {
    setTimeout(() => {
      const now = performance.now();
      endsAt ??= now + SECONDS * 1000;
      const hasRoom = now - (admitted.at(-PER_SECOND) ?? -Infinity) >= 1000;
      if (hasRoom) admitted.push(now);
      if (now >= endsAt) return void response.writeHead(410).end();
      counts[hasRoom ? 'admitted' : 'refused']++;
      response.writeHead(hasRoom ? 200 : 429, hasRoom ? {} : { 'retry-after': '1' }).end('{}');
    }, Math.random() * JITTER_MS);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { server, counts, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

async function run(contender: 'limitedFetch' | 'wait', redisUrl: string) {
  const { server, counts, url } = await startThirdParty();
  const args = [contender, redisUrl, url, `${PER_SECOND}/s`];
  const workers = Array.from({ length: PROCESSES }, () =>
    fork(new URL('../outbound/worker.js', import.meta.url), args, { execArgv: [] }),
  );
  const exits = Promise.all(workers.map((worker) => once(worker, 'exit')));
  await Promise.race([exits, Promise.all(workers.map((worker) => once(worker, 'message')))]);
  for (const worker of workers) worker.send('start');
  const codes = await exits;
  server.close();
  if (codes.some(([code]) => code !== 0)) throw new Error(`A worker of ${contender} failed`);
  return { rate: counts.admitted / SECONDS, refusedShare: counts.refused / (counts.admitted + counts.refused) };
}

export default async function* (): AsyncIterable<Row> {
  const redis = await startRedis();
  try {
    const [ours, plain] = [await run('limitedFetch', redis.url), await run('wait', redis.url)];
    const work = `Outbound, ${PROCESSES} processes, a strict ${PER_SECOND}/s with ${JITTER_MS} ms of jitter`;
    const percent = (share: number) => `${(100 * share).toFixed(1)}%`;
    yield {
      work: `${work}: calls served, over the limit`,
      weirgate: `${ours.rate.toFixed(1)}/s`,
      peer: `wait, then fetch: ${plain.rate.toFixed(1)}/s`,
      ratio: ours.rate / PER_SECOND,
      target: { atLeast: 0.9 },
    };
    yield {
      work: `${work}: calls refused, over those sent`,
      weirgate: percent(ours.refusedShare),
      peer: `wait, then fetch: ${percent(plain.refusedShare)}`,
      ratio: ours.refusedShare,
      target: { atMost: 0.01 },
    };
  } finally {
    await redis.stop();
  }
}
