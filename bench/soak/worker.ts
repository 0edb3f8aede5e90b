// One process of the soak: mixed load on ever new keys, and a contest for a few keys whose admissions are reported.
import { createPolicy } from '../../dist/adapters/shared/mount.js';
import { createLimiter } from '../../dist/index.js';
import { redisStore } from '../../dist/redis.js';

export interface Plan {
  url: string;
  id: number;
  seconds: number;
  keys: number;
  feedFile: string;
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

const policy = createPolicy<{ peer: string; path: string; bytes: Buffer }>(
  {
    store,
    overload: true,
    feeds: [{ name: 'listed', file: plan.feedFile, every: '10s' }],
    rules: [
      { name: 'tokens', key: 'body:user', cost: 'llm', limit: '500/3s', plans: { pro: 5000 } },
      { name: 'networks', key: 'network', limit: '200/3s' },
      {
        name: 'scanners',
        distinct: 'path',
        countStatuses: [404],
        limit: '3/3s',
        ban: { after: 1, within: '3s', for: '1s', max: '4s' },
      },
    ],
  },
  {
    method: () => 'POST',
    target: ({ path }) => path,
    header: (_, name) => (name === 'content-type' ? 'application/json' : undefined),
    body: ({ bytes }) => ({ bytes, isWhole: true }),
    peer: ({ peer }) => peer,
  },
);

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

/** A request under a policy. Every few seconds the clients are new ones, and some of them scan or start a trial. */
async function request(turn: number) {
  const [round, client] = [Math.floor(Date.now() / 5000) % 256, turn % 50];
  const user = `user${round}:${client}`;
  if (turn % 101 === 0) await policy.controls.setPlan(user, 'pro', { for: '2s' }).catch(() => {});
  const bytes = Buffer.from(JSON.stringify({ user, max_tokens: 50, messages: [{ content: 'a question' }] }));
  const answer = await policy.evaluate({ peer: `198.18.${round}.${client}`, path: `/page/${turn}`, bytes });
  if (answer.allowed) answer.finish({ status: client < 5 ? 404 : 200, aborted: false });
  report.calls++;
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
    if (index % 37 === 0) await request(index / 37);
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
