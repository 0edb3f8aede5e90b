import { onTestFinished } from 'vitest';
import { ownRedis } from './faults.ts';
import { freePort } from './ports.ts';
import { RedisServer } from './redis.ts';
import { until } from './until.ts';

/** A primary, its replica and a sentinel that calls them `main`. All end with the test. */
export async function ownSentinel() {
  const primary = await ownRedis(['repl-diskless-sync-delay 0']);
  const replica = await ownRedis([`replicaof 127.0.0.1 ${primary.port}`, 'repl-diskless-sync-delay 0']);
  await until(async () => (await replica.call('info', 'replication')).includes('master_link_status:up'));
  const config = [
    `monitor main 127.0.0.1 ${primary.port} 1`,
    'down-after-milliseconds main 500',
    'failover-timeout main 2000',
  ];
  const lines = config.map((line) => `sentinel ${line}`);
  const sentinel = await new RedisServer(await freePort(), lines, ['--sentinel']).start();
  onTestFinished(() => sentinel.stop());
  await until(async () => (await sentinel.call('sentinel', 'replicas', 'main')).flat().includes('ok'));
  const primaryPort = async () => Number((await sentinel.call('sentinel', 'get-master-addr-by-name', 'main'))[1]);

  /** A planned failover, with both servers healthy. Resolves once the sentinel names the new primary. */
  async function failOver() {
    const before = await primaryPort();
    await until(() => sentinel.call('sentinel', 'failover', 'main'), 40_000);
    await until(async () => (await primaryPort()) !== before);
  }

  return { primary, replica, sentinel, failOver, options: { sentinel: { name: 'main', nodes: [sentinel.url] } } };
}
