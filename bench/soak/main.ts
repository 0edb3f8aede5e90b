// `npm run soak [-- SECONDS]`: mixed load from three processes, with Redis killed and restarted three times.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startRedis } from '../../test/support/redis.ts';
import { median } from '../harness.ts';
import { bannedAddress } from '../http/workload.js';
import type { Plan, Report } from './worker.ts';

const seconds = Number(process.argv[2] ?? 300);
const [WORKERS, RESTARTS, KEYS_IN_300_S] = [3, 3, 10_000_000];
const FEED_ENTRIES = 2000;
const CONTESTED = { count: 50, windowMs: 2000 };

const redis = await startRedis();
const feedFile = join(redis.dir, 'feed.txt');

/** Half of the addresses are new each time. */
function writeFeed(version: number) {
  const addresses = Array.from({ length: FEED_ENTRIES }, (_, index) =>
    bannedAddress((version * FEED_ENTRIES) / 2 + index),
  );
  writeFileSync(feedFile, addresses.join('\n'));
}

/** The lists' few keys have no expiry while an entry has none, as a feed's do. */
async function lastingListKeys() {
  const ttls = await Promise.all(
    ['entries', 'changes', 'expiries'].map((name) => redis.call('ttl', `weirgate:1:{lists}:${name}`)),
  );
  return ttls.filter((ttl) => ttl === -1).length;
}

writeFeed(0);
const workers = Array.from({ length: WORKERS }, async (_, id) => {
  const plan: Plan = {
    url: redis.url,
    id,
    seconds,
    keys: Math.ceil((KEYS_IN_300_S * seconds) / 300 / WORKERS),
    feedFile,
  };
  const execArgv = [...process.execArgv, '--expose-gc'];
  const child = fork(new URL('worker.ts', import.meta.url), [JSON.stringify(plan)], { execArgv });
  let report: Report | undefined;
  child.on('message', (message: Report) => (report = message));
  const [code] = await once(child, 'close');
  if (code !== 0 || !report) throw new Error(`A worker ended with code ${code}.`);
  return report;
});

const restartedAt: number[] = [];
const redisBytes: number[] = [];
let lackingExpiry = 0;
for (let stretch = 0; stretch <= RESTARTS; stretch++) {
  for (let sample = 0; sample < 7; sample++) {
    await sleep((seconds * 1000) / 30);
    const info: string = await redis.call('info');
    const [, keys = 0, expiring = 0] = /db0:keys=(\d+),expires=(\d+)/.exec(info) ?? [];
    lackingExpiry += Number(keys) - Number(expiring) - (await lastingListKeys());
    writeFeed(redisBytes.length);
    redisBytes.push(Number(/used_memory:(\d+)/.exec(info)![1]));
  }
  if (stretch === RESTARTS) break;
  await redis.kill();
  restartedAt.push(Date.now());
  await sleep(2000);
  await redis.start();
}
const reports = await Promise.all(workers);
await redis.stop();

/** The most admissions of one key that certainly fell within one window, with no restart between them. */
function mostInWindow(admissions: Report['admissions']) {
  const sorted = admissions.toSorted((a, b) => a[1] - b[1]);
  return sorted.reduce((most, [key, from], index) => {
    const end = Math.min(from + CONTESTED.windowMs - 1, ...restartedAt.filter((at) => at >= from));
    return Math.max(
      most,
      sorted.slice(index, index + 1000).filter(([other, , to]) => other === key && to < end).length,
    );
  }, 0);
}

/** The medians of the second and the last quarter, in MB. */
function levels(samples: number[]) {
  return [1, 3].map(
    (quarter) => median(samples.slice((samples.length * quarter) / 4, (samples.length * (quarter + 1)) / 4)) / 1e6,
  );
}

const total = (field: 'keys' | 'calls' | 'degraded') =>
  reports.reduce((sum, report) => sum + report[field], 0).toLocaleString('en-US');
const most = mostInWindow(reports.flatMap(({ admissions }) => admissions));
const memory = [redisBytes, ...reports.map(({ heapBytes }) => heapBytes)].map(levels);
const findings: [string, boolean][] = [
  [
    `${total('calls')} calls on ${total('keys')} distinct keys, ${total('degraded')} of those keys during outages; nothing unhandled`,
    true,
  ],
  [`at most ${most} admitted in a window with a limit of ${CONTESTED.count}`, most > 0 && most <= CONTESTED.count],
  [`${lackingExpiry} keys without an expiry, other than the lists'`, lackingExpiry === 0],
  ...memory.map(([early, late], index): [string, boolean] => [
    `${index === 0 ? 'Redis' : `worker ${index}`}: ${early.toFixed(0)} MB in the second quarter, ${late.toFixed(0)} MB in the last`,
    late < early * 1.25 + 5,
  ]),
];
for (const [finding, isFine] of findings) console.log(`${isFine ? 'ok    ' : 'FAILED'} ${finding}`);
process.exitCode = findings.every(([, isFine]) => isFine) ? 0 : 1;
