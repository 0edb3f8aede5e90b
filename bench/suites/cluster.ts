import { RedisCluster } from '../../test/support/cluster.ts';
import { ALL_ADMITTED, ours, peers, race, rateRow } from '../engine/race.ts';
import type { Row } from '../harness.ts';

const PEERS = ['rate-limit-redis', 'flexible on node-redis', 'flexible on ioredis'];

export default async function* (): AsyncIterable<Row> {
  const cluster = await new RedisCluster().start();
  try {
    const work = { ...ALL_ADMITTED, keys: 100_000, calls: 200_000, inFlight: 256 };
    const results = await race(cluster.masters, work, { weirgate: ours(), ...peers(...PEERS) });
    yield rateRow('Redis Cluster, 3 masters, 256 in flight', results, 'weirgate', PEERS, 2.5);
  } finally {
    await cluster.stop();
  }
}
