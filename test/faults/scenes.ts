// Deployments, each with the faults that it can have. A fault resolves when it is over.
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { LIST_SHARD, slotOf } from '../../src/stores/redis/keyspace.ts';
import { RedisCluster } from '../support/cluster.ts';
import { ownRedis } from '../support/faults.ts';
import { startProxy } from '../support/proxy.ts';
import type { RedisServer } from '../support/redis.ts';
import { ownSentinel } from '../support/sentinel.ts';
import { times } from '../support/stores.ts';

export const PROCESSES = 3;

/** A whole number from `min` to `max`. */
export type Draw = (min: number, max: number) => number;

export interface Scene {
  stores: object[];
  faults: Record<string, (draw: Draw) => Promise<unknown>>;
}

async function freeze(server: RedisServer, ms: number) {
  server.freeze();
  await sleep(ms);
  server.thaw();
}

async function oneServer(): Promise<Scene> {
  const redis = await ownRedis();
  const proxies = await times(PROCESSES, () => startProxy(redis.port));
  async function cut(some: typeof proxies, ms: number) {
    for (const proxy of some) proxy.cut();
    await sleep(ms);
    for (const proxy of some) proxy.isCut = false;
  }
  return {
    stores: proxies.map(({ url }) => ({ url })),
    faults: {
      async flapping(draw) {
        for (let flap = 0; flap < 3; flap++) await cut(proxies, draw(50, 500)).then(() => sleep(draw(100, 400)));
      },
      async 'half-open connections'() {
        for (const proxy of proxies) proxy.silence();
        await sleep(1500);
      },
      async latency(draw) {
        for (const proxy of proxies) proxy.delayMs = draw(30, 400);
        await sleep(draw(500, 1500));
        for (const proxy of proxies) proxy.delayMs = 0;
      },
      'a partition': (draw) => cut(proxies.slice(draw(1, 2)), draw(500, 2500)),
      'a freeze': (draw) => freeze(redis, draw(300, 2500)),
      async 'a restart with no data'(draw) {
        await redis.kill();
        await sleep(draw(0, 800));
        await redis.start();
      },
    },
  };
}

async function sentinel(): Promise<Scene> {
  const { options, failOver } = await ownSentinel();
  return { stores: Array(PROCESSES).fill(options), faults: { 'a planned failover': failOver } };
}

async function cluster(): Promise<Scene> {
  const nodes = new RedisCluster();
  onTestFinished(() => nodes.stop());
  const { masters, urls } = await nodes.start();
  const holders = Array.from({ length: LIST_SHARD + 1 }, (_, shard) =>
    Math.floor((slotOf(shard) * masters.length) / 16_384),
  );
  return {
    stores: Array(PROCESSES).fill({ cluster: urls }),
    faults: {
      'a frozen shard': (draw) => freeze(masters[draw(0, masters.length - 1)], draw(300, 2500)),
      async resharding(draw) {
        for (const shard of [LIST_SHARD, ...Array.from({ length: 5 }, () => draw(0, LIST_SHARD - 1))]) {
          const from = masters[holders[shard]];
          holders[shard] = (holders[shard] + 1) % masters.length;
          await nodes.moveSlot(slotOf(shard), from, masters[holders[shard]], () => sleep(30));
        }
      },
    },
  };
}

export const scenes = { 'One server': oneServer, Sentinel: sentinel, Cluster: cluster };
