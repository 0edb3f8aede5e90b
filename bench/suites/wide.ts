// Features and inputs that nothing was tuned to. No peer has the features, so they stand beside its plain call.
import { type RedisServer, startRedis } from '../../test/support/redis.ts';
import { ALL_ADMITTED, ours, peers, race, rateRow } from '../engine/race.ts';
import type { Work } from '../engine/runner.ts';
import type { Row } from '../harness.ts';

const FEATURES = ['peek', 'costs', 'plan', 'distinct', 'settle', 'lease', 'calendar', 'overrides'] as const;

const INPUTS: Record<string, Partial<Work>> = {
  'Zipf keys': { keySet: 'zipf' },
  '300-character keys': { keySet: 'long' },
  'IPv6 keys': { keySet: 'ipv6' },
  'a 100 ms window': { windowMs: 100, count: 10_000_000 },
};

const daysWindow = (days: number) => ({ [`a ${days}-day window`]: { windowMs: days * 86_400_000, count: 10_000_000 } });

const REDIS_INPUTS: Record<string, Partial<Work>> = {
  ...daysWindow(30),
  'never-repeating keys, limit 5': { keys: 100_000, count: 5 },
  '1M keys': { keys: 1_000_000, calls: 1_000_000 },
  '4,096 in flight': { inFlight: 4096 },
};

async function* rows(
  where: string,
  servers: RedisServer[],
  base: Omit<Work, 'urls'>,
  peer: string,
  inputs: typeof INPUTS,
) {
  const entries = Object.fromEntries(FEATURES.map((feature) => [feature, ours({ feature })]));
  const results = await race(servers, base, { ...entries, ...peers(peer) });
  for (const feature of FEATURES) yield rateRow(`${where}, ${feature}`, results, feature, [peer]);
  for (const [name, input] of Object.entries(inputs)) {
    yield rateRow(
      `${where}, ${name}`,
      await race(servers, { ...base, ...input }, { ours: ours(), ...peers(peer) }),
      'ours',
      [peer],
    );
  }
}

export default async function* (): AsyncIterable<Row> {
  const base = { ...ALL_ADMITTED, keys: 20_000 };
  // The peer's timers overflow past 24 days.
  const manyKeys = { ...daysWindow(24), '1M keys': { keys: 1_000_000, calls: 1_000_000 } };
  yield* rows('Memory', [], { ...base, calls: 300_000, inFlight: 1 }, 'rate-limiter-flexible', {
    ...INPUTS,
    ...manyKeys,
  });
  const redis = await startRedis();
  try {
    yield* rows('Redis', [redis], { ...base, calls: 100_000, inFlight: 256 }, 'rate-limit-redis', {
      ...INPUTS,
      ...REDIS_INPUTS,
    });
  } finally {
    await redis.stop();
  }
}
