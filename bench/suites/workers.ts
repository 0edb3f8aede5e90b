// `weirgate serve` with one worker and with two. Redis and the load generator share the same cores.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startRedis } from '../../test/support/redis.ts';
import { medians, perSecond, type Row } from '../harness.ts';
import { KEYS, LIMIT } from '../http/workload.js';
import { wrk } from '../wrk.ts';

const shots = Array.from({ length: KEYS }, (_, index) => ({
  path: '/v1/take',
  method: 'POST',
  body: JSON.stringify({ rule: 'api', key: `user-${index}` }),
}));

async function serve(folder: string, redis: string, workers: number) {
  const file = join(folder, `${workers}.yaml`);
  const rules = [{ name: 'api', key: 'header:x-user', limit: `${LIMIT}/1m` }];
  writeFileSync(file, JSON.stringify({ redis, workers, check: { listen: 0 }, log: { level: 'warn' }, rules }));
  const child = spawn(process.execPath, ['dist/cli/main.js', 'serve', file], { stdio: ['ignore', 'pipe', 'inherit'] });
  const [printed] = await once(child.stdout, 'data');
  return { child, url: /http\S+/.exec(String(printed))![0] };
}

export default async function* (): AsyncIterable<Row> {
  const folder = mkdtempSync(join(tmpdir(), 'weirgate-workers-'));
  const redis = await startRedis();
  const servers = [await serve(folder, redis.url, 1), await serve(folder, redis.url, 2)];
  try {
    const [first, second] = servers.map(
      ({ url }) =>
        async () =>
          (await wrk(url, shots)).rate,
    );
    const { one, two } = await medians({ one: first, two: second });
    yield {
      work: '/v1/take + Redis, `workers: 2`',
      weirgate: perSecond(two),
      peer: `one process ${perSecond(one)}`,
      ratio: two / one,
    };
  } finally {
    for (const { child } of servers) if (child.kill()) await once(child, 'exit');
    await redis.stop();
    rmSync(folder, { recursive: true });
  }
}
