import { startRedis } from '../../test/support/redis.ts';
import { alternate } from '../harness.ts';
import { forkServer, type Shot, wrk } from '../wrk.ts';
import { LIMIT } from './workload.js';

/** How much of its limit the first shot's client has used, by the quota headers of any of the contenders. */
async function usage(url: string, { path, ...init }: Shot) {
  const answer = (await fetch(url + path, init)).headers;
  const list = answer.get('ratelimit') ?? '';
  const remaining =
    answer.get('x-ratelimit-remaining') ?? (/"api";r=(\d+)/.exec(list) ?? /(?:;r|remaining)=(\d+)/.exec(list))?.[1];
  return LIMIT - Number(remaining);
}

/** Each contender of `file` in requests a second, by round. All but the `bare` ones must have counted what they served. */
export async function race(names: string[], shots: Shot[], bare: string[] = [], file = 'app.js') {
  const redis = await startRedis();
  const servers: Awaited<ReturnType<typeof forkServer>>[] = [];
  try {
    for (const name of names) servers.push(await forkServer(new URL(file, import.meta.url), name, redis.url));
    const round = async (name: string, url: string) => {
      const before = await usage(url, shots[0]);
      const { requests, rate } = await wrk(url, shots);
      const counted = (await usage(url, shots[0])) - before - 1;
      if (bare.includes(name) || Math.abs(counted - requests / shots.length) <= 1.1) return rate;
      throw new Error(`${name} counted ${counted} for one of ${shots.length} keys in ${requests} requests`);
    };
    return await alternate(Object.fromEntries(names.map((name, at) => [name, () => round(name, servers[at].url)])));
  } finally {
    for (const { child } of servers) child.kill();
    await redis.stop();
  }
}
