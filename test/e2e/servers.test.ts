import { delimiter } from 'node:path';
import { afterAll, beforeAll, describe } from 'vitest';
import { describeConformance } from '../engine/conformance.ts';
import { freePort } from '../support/ports.ts';
import { findRedis } from '../support/redis-binary.ts';
import { RedisServer } from '../support/redis.ts';
import { openRedis } from '../support/stores.ts';

/** `REDIS_SERVERS` lists other builds, such as Redis 8 and Valkey, in the manner of PATH. */
const programs = process.env.REDIS_SERVERS?.split(delimiter) ?? [findRedis().path];

describe.each(programs)('%s', (program) => {
  let redis: RedisServer;
  beforeAll(async () => void (redis = await new RedisServer(await freePort()).start(program)));
  afterAll(() => redis.stop());
  describeConformance('conformance', (clock) => openRedis({ url: redis.url, clock }));
});
