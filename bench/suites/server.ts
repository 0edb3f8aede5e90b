import { startRedis } from '../../test/support/redis.ts';
import { isChosen, medians, perSecond, type Row } from '../harness.ts';
import { KEYS, LIMIT } from '../http/workload.js';
import { forkServer, type Shot, wrk } from '../wrk.ts';

const forEachUser = (shot: (user: string) => Shot) => Array.from({ length: KEYS }, (_, index) => shot(`user-${index}`));

const FORWARDED = {
  'x-forwarded-method': 'GET',
  'x-forwarded-uri': '/api',
  'x-forwarded-host': 'api.test',
  'x-forwarded-for': '198.18.0.1',
};

const WORK = {
  gateway: forEachUser((user) => ({ path: '/api', headers: { 'x-user': user } })),
  '/v1/take': forEachUser((key) => ({
    path: '/v1/take',
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ rule: 'api', key }),
  })),
  'Forward-auth': forEachUser((user) => ({ path: '/caddy', headers: { ...FORWARDED, 'x-user': user } })),
};

/** How much of its limit the shot's user has used. */
async function usage(url: string, { path, ...init }: Shot) {
  const answer = await fetch(url + path, init);
  const told = `${answer.headers.get('ratelimit')} ${await answer.text()}`;
  return LIMIT - Number(answer.headers.get('x-ratelimit-remaining') ?? /(?:;r=|"remaining":)(\d+)/.exec(told)?.[1]);
}

/** Requests a second. A limiter must have counted what it served. */
async function round(name: string, url: string, shots: Shot[]) {
  const before = await usage(url, shots[0]);
  const { requests, rate } = await wrk(url, shots);
  const counted = (await usage(url, shots[0])) - before - 1;
  if (['bare', 'unlimited', 'nginx'].includes(name) || Math.abs(counted - requests / KEYS) <= 1.1) return rate;
  throw new Error(`${name} counted ${counted} for one of ${KEYS} keys in ${requests} requests`);
}

/** The first name is the bare server, which is also the upstream of the proxies. */
async function race(shots: Shot[], names: string[], timed = names) {
  const redis = await startRedis();
  const servers: Record<string, Awaited<ReturnType<typeof forkServer>>> = {};
  try {
    const file = new URL('../server/contender.js', import.meta.url);
    for (const name of names) servers[name] = await forkServer(file, name, redis.url, servers.bare?.url ?? '');
    return await medians(Object.fromEntries(timed.map((name) => [name, () => round(name, servers[name].url, shots)])));
  } finally {
    for (const { child } of Object.values(servers)) child.kill();
    await redis.stop();
  }
}

export default async function* (): AsyncGenerator<Row> {
  if (isChosen('gateway')) {
    const proxies = ['gateway', 'peer', 'nginx', 'unlimited'];
    const { gateway, peer, nginx, unlimited } = await race(WORK.gateway, ['bare', ...proxies], proxies);
    yield {
      work: 'Gateway + Redis',
      weirgate: perSecond(gateway),
      peer: `@fastify/http-proxy + @fastify/rate-limit ${perSecond(peer)}`,
      ratio: gateway / peer,
      target: { atLeast: 2 },
    };
    const local = `nginx's limit_req, in its own memory ${perSecond(nginx)}`;
    yield {
      work: 'Gateway + Redis',
      weirgate: perSecond(gateway),
      peer: local,
      ratio: gateway / nginx,
      target: { atLeast: 0.5 },
    };
    const floor = `an undici proxy with no limits ${perSecond(unlimited)}`;
    yield { work: 'Gateway + Redis', weirgate: perSecond(gateway), peer: floor, ratio: gateway / unlimited };
  }
  for (const work of (['/v1/take', 'Forward-auth'] as const).filter(isChosen)) {
    const rates = await race(WORK[work], ['bare', 'memory', 'Redis']);
    for (const store of ['memory', 'Redis']) {
      yield {
        work: `${work}, ${store}`,
        weirgate: perSecond(rates[store]),
        peer: `bare node:http ${perSecond(rates.bare)}`,
        ratio: rates[store] / rates.bare,
        target: { atLeast: 0.7 },
      };
    }
  }
}
