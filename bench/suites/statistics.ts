import { createPolicy } from '../../dist/adapters/shared/mount.js';
import { gatherStatistics } from '../../dist/telemetry/statistics/gather.js';
import { Reporter } from '../../dist/telemetry/statistics/reporter.js';
import { recordHistory } from '../../dist/telemetry/history/recorder.js';
import { HistoryWriter } from '../../dist/telemetry/history/writer.js';
import { createLimiter, memoryStore, type Store } from '../../dist/index.js';
import { redisStore } from '../../dist/redis.js';
import { remoteApi } from '../../dist/admin/remote.js';
import { parseConfig } from '../../dist/server/config/load.js';
import { startServer } from '../../dist/server/server.js';
import { startRedis } from '../../test/support/redis.ts';
import { median, medians, perSecond, ROUNDS, type Row } from '../harness.ts';

const IN_FLIGHT = 256;
const SLICE = 4096;
const ROUND_MS = 2000;
const FLOOD = 1_000_000;
const ENTRIES = 100_000;

const addressOf = (index: number) => `10.${index >> 16}.${(index >> 8) & 255}.${index & 255}`;

/** Reporting may fall in either contender's slice, so its time is measured apart. */
let reportingMs = 0;
for (const [prototype, name] of [
  [Reporter.prototype, 'tick'],
  [HistoryWriter.prototype, 'send'],
] as [any, string][]) {
  const method = prototype[name];
  prototype[name] = function (...args: unknown[]) {
    const start = performance.now();
    const result = method.apply(this, args);
    reportingMs += performance.now() - start;
    return result;
  };
}

interface Subject {
  switchTo: (isOn: boolean) => void;
  decide: (address: string) => { allowed: boolean } | Promise<{ allowed: boolean }>;
}

/** Switches telemetry by taking its observers out of their list. */
function switchOf(observers: unknown[]): Subject['switchTo'] {
  const all = [...observers];
  return (isOn) => void observers.splice(0, Infinity, ...(isOn ? all : []));
}

/** Leaves the statistics on in both turns. */
function historyOf(store: Store, { decide }: Subject): Subject {
  const { refusals } = recordHistory(store.engine)!;
  const count = refusals.count.bind(refusals);
  let isCounting = true;
  refusals.count = (refusal) => isCounting && count(refusal);
  return { decide, switchTo: (isOn) => void (isCounting = isOn) };
}

function policyOn(store: Store, options: object = { limit: '1000000000/1m' }): Subject {
  const reader = { method: () => 'GET', target: () => '/', header: () => undefined, peer: (from: string) => from };
  const policy = createPolicy({ store, name: 'api', ...options }, reader);
  gatherStatistics(policy);
  return { switchTo: switchOf(policy.requestObservers), decide: (address) => policy.evaluate(address) };
}

function limiterOn(store: Store): Subject {
  const limiter = createLimiter({ store, name: 'api', limit: '1000000000/1m' });
  return {
    switchTo: switchOf(store.engine.limiterObservers.of({ name: 'api' } as never) as unknown[]),
    decide: limiter.take,
  };
}

/**
 * A few percent drown in the noise between two runs. So one subject takes turns with and without its observers, in
 * slices of some milliseconds, and all reporting is charged to the turns with them.
 */
async function costOn(work: string, store: Store, subject: Subject, clients: number, isAllowed = true): Promise<Row> {
  const addresses = Array.from({ length: clients }, (_, index) => addressOf(index));
  let next = 0;

  async function decide(count: number) {
    for (let done = 0; done < count; done++) {
      const pending = subject.decide(addresses[next++ % clients]);
      const outcome = pending instanceof Promise ? await pending : pending;
      if (outcome.allowed !== isAllowed || store.engine.outageReason) throw new Error('a request had the wrong answer');
    }
  }

  async function slice(isObserved: boolean) {
    subject.switchTo(isObserved);
    const start = performance.now() - reportingMs;
    await Promise.all(Array.from({ length: IN_FLIGHT }, () => decide(SLICE / IN_FLIGHT)));
    await new Promise(setImmediate);
    return performance.now() - reportingMs - start;
  }

  const rounds = [];
  for (let round = 0; round <= ROUNDS; round++) {
    const [on, off]: number[][] = [[], []];
    reportingMs = 0;
    for (const end = performance.now() + ROUND_MS; performance.now() < end;) {
      const order = on.length % 2 === 0 ? [on, off] : [off, on];
      for (const times of order) times.push(await slice(times === on));
    }
    const extraMs = median(on.map((ms, index) => ms - off[index])) + reportingMs / (2 * on.length);
    if (round > 0) rounds.push({ withoutMs: median(off), ratio: median(off) / (median(off) + extraMs) });
  }
  await store.close();
  const without = (1000 * SLICE) / median(rounds.map(({ withoutMs }) => withoutMs));
  const ratio = median(rounds.map((round) => round.ratio));
  const peer = `without ${perSecond(without)}`;
  return { work, weirgate: perSecond(without * ratio), peer, ratio };
}

async function timed(run: () => Promise<{ total: number }>, total: number) {
  const start = performance.now();
  if ((await run()).total !== total) throw new Error(`the list did not have ${total} entries`);
  return performance.now() - start;
}

/** Through the admin listener, as the dashboard asks. */
async function* listTimes(url: string): AsyncGenerator<Row> {
  const server = await startServer(parseConfig(`redis: { url: "${url}", prefix: lists }\nadmin: { listen: 0 }`));
  try {
    const api = remoteApi(server.urls.admin!, server.adminToken);
    const text = Array.from({ length: ENTRIES }, (_, index) => `${addressOf(index)} # entry ${index}`).join('\n');
    const importMs = await timed(async () => ({ total: (await api.import({ text, force: true })).imported }), ENTRIES);
    const { page, search, all } = await medians({
      page: () => timed(() => api.bans({ offset: ENTRIES / 2, limit: 50 }), ENTRIES),
      search: () => timed(() => api.bans({ search: 'entry 99999', limit: 50 }), 1),
      all: () => timed(() => api.bans({ limit: ENTRIES }), ENTRIES),
    });
    const times = { 'one page': page, 'a search': search, 'importing them': importMs };
    for (const [work, ms] of Object.entries(times)) {
      const peer = `listing them all ${all.toFixed(0)} ms`;
      yield { work: `Admin API, 100k bans on Redis: ${work}`, weirgate: `${ms.toFixed(0)} ms`, peer, ratio: ms / all };
    }
  } finally {
    await server.close();
  }
}

export default async function* (): AsyncGenerator<Row> {
  const redis = await startRedis();
  try {
    for (const [name, clients] of Object.entries({ '100': 100, '500k': 500_000 })) {
      const store = redisStore({ url: redis.url, prefix: name, timeout: '5s' });
      const row = await costOn(`Statistics, policy alone on Redis, ${name} clients`, store, policyOn(store), clients);
      yield { ...row, target: { atLeast: 0.97 } };
    }
    const open = (prefix: string) => redisStore({ url: redis.url, prefix, timeout: '5s' });
    const limited = open('limiter');
    yield await costOn('Statistics, a limiter on Redis, 100 clients', limited, limiterOn(limited), 100);

    for (const isHistoryAlone of [true, false]) {
      const store = open(`flood-${isHistoryAlone}`);
      const policy = policyOn(store, { limit: '1/1h' });
      for (let at = 0; at < FLOOD; at += SLICE)
        await Promise.all(Array.from({ length: SLICE }, async (_, index) => policy.decide(addressOf(at + index))));
      const work = `${isHistoryAlone ? 'History' : 'All telemetry'}, 1M addresses over their limit on Redis`;
      const row = await costOn(work, store, isHistoryAlone ? historyOf(store, policy) : policy, FLOOD, false);
      yield { ...row, target: isHistoryAlone ? { atLeast: 0.97 } : undefined };
      await redis.call('flushall');
    }
    // The cheapest refusal there is, with no trip to Redis and no HTTP around it.
    const denied = open('denied');
    const denying = policyOn(denied, { limit: '1/1h', deny: '10.0.0.0/8' });
    yield await costOn('All telemetry, 1M addresses on the deny list', denied, denying, FLOOD, false);

    // In memory only the server gathers statistics, so this shows their cost against far less than a real request.
    const memory = memoryStore();
    yield await costOn('Statistics, policy alone in memory, 100 clients', memory, policyOn(memory), 100);
    yield* listTimes(redis.url);
  } finally {
    await redis.stop();
  }
}
