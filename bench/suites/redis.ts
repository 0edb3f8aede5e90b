// `REDIS_SERVER=path` runs it on another build of Redis, and PLOT names a file for the plot.
import { freePort } from '../../test/support/ports.ts';
import { RedisServer } from '../../test/support/redis.ts';
import { ALL_ADMITTED, ours, peers, race, rateRow } from '../engine/race.ts';
import { isChosen, type Row } from '../harness.ts';
import { type Bars, plot } from '../plot.ts';

const PEERS = ['rate-limit-redis', 'flexible on node-redis'];
const THREE_LIMITS = `Redis, 256 in flight, three limits, against the peer's three calls`;
const CACHED_FLOOD = 'The same against a peer that caches refusals';
const WORK = { ...ALL_ADMITTED, keys: 100_000, calls: 1_000_000, inFlight: 256 };

/** Each with its target for throughput, and for Redis CPU. */
const VARIANTS = [
  ['sliding-window', ours(), 2, 0.5],
  ['sliding-window with `ban`', ours({ feature: 'ban' }), 2, undefined],
  ['token-bucket', ours({ algorithm: 'token-bucket', count: 1000 }), 2, 0.5],
  ['fixed-window', ours({ algorithm: 'fixed-window' }), 2.5, 0.5],
  ['sliding-log', ours({ algorithm: 'sliding-log' }), 1, 1],
] as const;

async function* manyKeys(redis: RedisServer): AsyncIterable<Row> {
  const results = await race([redis], WORK, { ...Object.fromEntries(VARIANTS), ...peers(...PEERS) });
  for (const [name, , atLeast] of VARIANTS)
    yield rateRow(`Redis, 256 in flight, ${name}`, results, name, PEERS, atLeast);

  const [leanest] = PEERS.toSorted((a, b) => results[a].cpuMicros - results[b].cpuMicros);
  const figures = (name: string) =>
    `${results[name].cpuMicros.toFixed(2)} µs, ${results[name].bytesPerKey.toFixed(0)} B`;
  for (const [name, , , atMost] of VARIANTS) {
    if (!atMost) continue;
    const ratio = results[name].cpuMicros / results[leanest].cpuMicros;
    const peer = `${figures(leanest)} ${leanest}`;
    yield {
      work: `Redis CPU per decision (and bytes per key), ${name}`,
      weirgate: figures(name),
      peer,
      ratio,
      target: { atMost },
    };
  }
}

async function* fewInFlight(redis: RedisServer): AsyncIterable<Row> {
  const entries = { weirgate: ours(), ...peers(...PEERS) };
  yield rateRow(
    'Redis, one hot key',
    await race([redis], { ...WORK, keys: 1, calls: 500_000 }, entries),
    'weirgate',
    PEERS,
    5,
  );
  for (const [inFlight, calls, atLeast] of [
    [16, 80_000, 1.4],
    [1, 20_000, 0.95],
  ]) {
    const results = await race([redis], { ...WORK, inFlight, calls }, entries);
    yield rateRow(`Redis, ${inFlight} in flight`, results, 'weirgate', PEERS, atLeast);
  }
}

async function* threeLimits(redis: RedisServer): AsyncIterable<Row> {
  const work = { ...WORK, calls: 400_000, feature: 'limits' } as const;
  const results = await race([redis], work, { weirgate: ours(), ...peers('rate-limit-redis') });
  yield rateRow(THREE_LIMITS, results, 'weirgate', ['rate-limit-redis'], 2);
}

async function* latency(redis: RedisServer): AsyncIterable<Row> {
  for (const offered of [5000, 50_000]) {
    const work = { ...ALL_ADMITTED, keys: 10_000, calls: 2 * offered, inFlight: 1, offered };
    const [own, peer] = Object.values(await race([redis], work, { ours: ours(), ...peers('rate-limit-redis') }));
    const [weirgate, theirs] = [own, peer].map(({ p50Ms, p99Ms }) => `${p50Ms.toFixed(2)} / ${p99Ms.toFixed(2)} ms`);
    yield {
      work: `Redis, p50 / p99 at ${offered / 1000}k/s`,
      weirgate,
      peer: `${theirs} rate-limit-redis`,
      ratio: own.p99Ms / peer.p99Ms,
      target: { atMost: 1 },
    };
  }
}

async function* flood(redis: RedisServer): AsyncIterable<Row> {
  const cached = 'flexible with its block cache';
  const long = { calls: 2_000_000 };
  const entries = { plain: ours(long), ban: ours({ feature: 'ban', ...long }), ...peers('rate-limit-redis', cached) };
  const results = await race([redis], { ...WORK, count: 5, keys: 100, calls: 300_000 }, entries, 500);
  yield rateRow('Redis, flood from 100 refused keys', results, 'plain', ['rate-limit-redis'], 5);
  yield rateRow('The same with `ban`', results, 'ban', ['rate-limit-redis'], 5);
  yield rateRow(CACHED_FLOOD, results, 'plain', [cached], 6);
  for (const [name, work] of Object.entries({ plain: 'Redis commands per 100 refusals', ban: 'The same with `ban`' })) {
    const perHundred = results[name].commands * 100;
    yield { work, weirgate: perHundred.toFixed(2), peer: '1', ratio: perHundred, target: { atMost: 1 } };
  }
}

/** The rows that are plotted, with their captions. */
const PLOTTED = {
  'Redis, 1 in flight': 'One call at a time',
  'Redis, 16 in flight': '16 calls at a time',
  'Redis, 256 in flight, sliding-window': '256 calls at a time',
  [THREE_LIMITS]: '256 calls at a time, each under three limits',
  [CACHED_FLOOD]: 'A flood from refused clients',
  'Redis, one hot key': '256 calls at a time on one key',
};

export default async function* (): AsyncIterable<Row> {
  const ratios = new Map<string, number>();
  const redis = await new RedisServer(await freePort()).start(process.env.REDIS_SERVER);
  try {
    for (const part of [fewInFlight, latency, threeLimits, manyKeys, flood].filter(({ name }) => isChosen(name))) {
      for await (const row of part(redis)) {
        ratios.set(row.work, row.ratio);
        yield row;
      }
    }
  } finally {
    await redis.stop();
  }
  const bars = Object.entries(PLOTTED).flatMap(([work, caption]): Bars[] => {
    const ratio = ratios.get(work);
    return ratio ? [[caption, [Math.min(1, ratio), Math.min(1, 1 / ratio)]]] : [];
  });
  plot('Speed on Redis, as a share of the faster', ['weirgate', 'the fastest peer'], bars);
}
