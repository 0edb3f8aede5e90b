// One process of the soak: mixed load on ever new keys, and a contest for a few keys whose admissions are reported.
import { createLimiter } from '../../dist/index.js';
import { redisStore } from '../../dist/redis.js';

export interface Plan {
  url: string;
  id: number;
  seconds: number;
  keys: number;
}

export interface Report {
  keys: number;
  calls: number;
  degraded: number;
  heapBytes: number[];
  /** For each admission of a contested key that Redis decided: the key, and the times of the call and its answer. */
  admissions: [key: string, from: number, to: number][];
}

const plan: Plan = JSON.parse(process.argv[2]);
const store = redisStore({ url: plan.url, log: false });
const fresh = [
  createLimiter({ name: 'window', store, limit: '5/3s' }),
  createLimiter({ name: 'fixed', store, limit: { rate: '5/3s', algorithm: 'fixed-window' } }),
  createLimiter({ name: 'bucket', store, limit: { rate: '5/3s', algorithm: 'token-bucket' } }),
  createLimiter({ name: 'log', store, limit: { rate: '5/3s', algorithm: 'sliding-log' } }),
];
const contested = createLimiter({ name: 'contested', store, limit: '50/2s' });
const guarded = createLimiter({
  name: 'login',
  store,
  limit: '1/s',
  ban: { after: 3, within: '2s', for: '1s', max: '4s' },
});
const jobs = createLimiter({
  name: 'jobs',
  store,
  limits: {
    month: { rate: '1000000000/month', algorithm: 'calendar' },
    slots: { algorithm: 'concurrency', max: 8, lease: '2s' },
  },
});

const report: Report = { keys: 0, calls: 0, degraded: 0, heapBytes: [], admissions: [] };
const start = Date.now();

async function mix(index: number) {
  const [key, from] = [`c${index % 5}`, Date.now()];
  const { allowed, degraded } = await contested.take(key);
  if (allowed && !degraded) report.admissions.push([key, from, Date.now()]);
  await guarded.take(`abuser${Math.floor(Date.now() / 5000)}:${index % 7}`);
  const job = await jobs.take(`org${index % 3}`, { cost: 100 });
  await Promise.all([job.settle(index % 200), job.release()]);
  report.calls += 3;
}

/** Keeps to the pace that spreads the keys over the run. */
async function caller() {
  while (report.keys < plan.keys) {
    const aheadMs = start + (report.keys / plan.keys) * plan.seconds * 1000 - Date.now();
    if (aheadMs > 0) {
      await new Promise((resolve) => setTimeout(resolve, aheadMs + 2));
      continue;
    }
    const index = report.keys++;
    report.calls++;
    if ((await fresh[index % fresh.length].take(`${plan.id}:${index}`)).degraded) report.degraded++;
    if (index % 31 === 0) await mix(index);
    // Decisions made without Redis never wait, and would keep the sockets from being read.
    if (index % 64 === 0) await new Promise(setImmediate);
  }
}

const sampler = setInterval(
  () => {
    gc!();
    report.heapBytes.push(process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers);
  },
  (plan.seconds * 1000) / 30,
);
await Promise.all(Array.from({ length: 64 }, caller));
clearInterval(sampler);
await store.close();
process.send!(report, () => process.disconnect());
