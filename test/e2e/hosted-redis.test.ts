import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { Fleet } from '../../src/admin/fleet.ts';
import { createLimiter, type Store } from '../../src/index.ts';
import { redisStore, type RedisStoreOptions } from '../../src/redis.ts';
import { RedisCluster } from '../support/cluster.ts';
import { freePort } from '../support/ports.ts';
import { startRedis } from '../support/redis.ts';
import { call, eventually, scratchFolder, serve, startUpstream } from '../support/server.ts';

function open(options: RedisStoreOptions) {
  const store = redisStore({ log: false, ...options });
  onTestFinished(() => store.close());
  return store;
}

async function ownRedis() {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  return redis;
}

test('an idle server makes at most one call in 10 s, stays listed, and heeds the lists when it wakes', async () => {
  const redis = await ownRedis();
  const gateway = { listen: 0, upstream: (await startUpstream()).url };
  const server = await serve({
    redis: redis.url,
    gateway,
    trustedProxies: 'loopback',
    match: { path: '/a' },
    limit: '9/1m',
  });
  const from = async (address: string, path: string) =>
    (await call(server.urls.gateway + path, { headers: { 'x-forwarded-for': address } })).status;
  await server.policy!.controls.ban('192.0.2.1');
  expect([await from('192.0.2.1', '/a'), await from('192.0.2.2', '/a')]).toEqual([403, 200]);
  await setTimeout(5500);

  const client = new Redis(redis.url, { lazyConnect: true });
  const monitor = await client.monitor();
  const times: number[] = [];
  monitor.on('monitor', (time: string, _args, source) => source === 'lua' || times.push(Number(time)));
  await setTimeout(50_000);
  monitor.disconnect();
  expect(times.length).toBeGreaterThan(2);
  expect(Math.min(...times.slice(1).map((time, index) => time - times[index]))).toBeGreaterThan(10);

  const operator = await serve({ redis: redis.url, admin: { listen: 0 }, name: 'other', limit: '1/s' });
  const { instances } = await new Fleet(operator.store.engine, () => []).survey();
  expect(instances.filter(({ startedAt, seenAt }) => seenAt - startedAt > 30_000)).toMatchObject([{ status: 'up' }]);
  await operator.policy!.controls.unban('192.0.2.1');
  await operator.policy!.controls.ban('192.0.2.2');
  expect(await Promise.all([from('192.0.2.1', '/a'), from('192.0.2.2', '/other')])).toEqual([200, 403]);
});

test('an idle process keeps the latest changes to the lists through a crash of Redis', async () => {
  const redis = await ownRedis();
  const limiterOn = (store: Store) => createLimiter({ store, name: 'a', limit: '9/1m' });
  const idle = limiterOn(open({ url: redis.url }));
  await idle.ban('lifted');
  await setTimeout(4000);
  const operator = open({ url: redis.url });
  await Promise.all([limiterOn(operator).unban('lifted'), limiterOn(operator).ban('kept')]);
  await operator.close();
  await setTimeout(600);
  await redis.kill();
  await redis.start();
  const later = limiterOn(open({ url: redis.url }));
  await eventually(async () => {
    const keys = [];
    for await (const { key } of later.bans()) keys.push(key);
    expect(keys).toEqual(['kept']);
  });
});

test('the lists work where scripts get scores as numbers, as on Dragonfly', async () => {
  const redis = await ownRedis();
  const source = readFileSync('src/stores/redis/lists/lists.lua', 'utf8');
  const scoresAsNumbers = `
    local real = redis
    local redis = { pcall = real.pcall, call = function(command, ...)
      local reply = real.call(command, ...)
      if command == 'ZRANGE' and reply[2] then reply[2] = tonumber(reply[2]) end
      return command == 'ZSCORE' and reply and tonumber(reply) or reply
    end }\n`;
  const write = (change: string) =>
    redis.call('eval', scoresAsNumbers + source, 4, 'e', 'c', 'x', 'p', '', 'write', change);
  expect([await write('\ninf\nid\n{"since":1}'), await write('2\ninf\nid\n{"since":3}')]).toEqual([1, 1]);
  expect([await redis.call('hget', 'e', 'id'), await redis.call('pttl', 'e')]).toEqual(['{"since":1}', -1]);
});

test('each node of a TLS Cluster is checked against its own name', async () => {
  const folder = scratchFolder();
  const names = ['DNS:localhost', 'IP:127.0.0.1'];
  const files = names.map((name, index) => {
    const [key, cert] = ['key', 'cert'].map((kind) => join(folder, `${kind}${index}`));
    const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=node${index} -addext subjectAltName=${name}`;
    execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' });
    return { key, cert };
  });
  const cluster = await new RedisCluster().start(2);
  onTestFinished(() => cluster.stop());
  const ports = [await freePort(), await freePort()];
  for (const [index, node] of cluster.masters.entries()) {
    const settings = ['tls-cert-file', files[index].cert, 'tls-key-file', files[index].key, 'tls-auth-clients', 'no'];
    await node.call('config', 'set', ...settings, 'tls-port', ports[index], 'cluster-announce-port', ports[index]);
  }
  await setTimeout(2000);
  const tls = { ca: files.map(({ cert }) => readFileSync(cert)) };
  const store = open({ cluster: [`rediss://localhost:${ports[0]}`], tls });
  await store.ready();
  const limiter = createLimiter({ store, name: 'a', limit: '1/1m' });
  const decisions = await Promise.all(Array.from({ length: 50 }, (_, key) => limiter.take(`${key}`)));
  expect(decisions.filter(({ degraded }) => degraded)).toEqual([]);
  for (const node of cluster.masters) expect(await node.call('dbsize')).toBeGreaterThan(5);
});
