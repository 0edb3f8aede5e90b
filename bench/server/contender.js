// One contender of the server suite: `node contender.js NAME REDIS_URL UPSTREAM_URL`.
import { once } from 'node:events';
import { createServer } from 'node:http';
import httpProxy from '@fastify/http-proxy';
import fastifyRateLimit from '@fastify/rate-limit';
import Fastify from 'fastify';
import { Redis } from 'ioredis';
import { Pool } from 'undici';
import { parseConfig } from '../../dist/server/config/load.js';
import { startServer } from '../../dist/server/server.js';
import { LIMIT, WINDOW_MS } from '../http/workload.js';

const [name, url, upstream] = process.argv.slice(2);
const redis = { url, prefix: name.replaceAll(' ', '-') };
const rules = [{ name: 'api', key: 'header:x-user', publicKey: true, limit: `${LIMIT}/${WINDOW_MS}ms` }];

async function weirgate(settings) {
  const { urls, policy } = await startServer(parseConfig(JSON.stringify({ ...settings, admin: { listen: 0 }, rules })));
  // A degraded decision fails the round.
  policy.observers.push((_rule, _key, _result, _checks, degraded) => degraded && process.exit(1));
  return urls.gateway ?? urls.check;
}

async function listen(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

const contenders = {
  bare: () => listen((_, response) => response.end('{"allowed":true}')),
  /** A minimal proxy on undici, with no limits. */
  unlimited() {
    const pool = new Pool(upstream);
    return listen(({ method, url: path, headers }, response) => {
      pool.stream(
        { method, path, headers },
        (answer) => response.writeHead(answer.statusCode, answer.headers),
        () => {},
      );
    });
  },
  async peer() {
    const app = Fastify();
    await app.register(fastifyRateLimit, {
      redis: new Redis(url, { enableAutoPipelining: true }),
      keyGenerator: (request) => request.headers['x-user'],
      max: LIMIT,
      timeWindow: WINDOW_MS,
    });
    await app.register(httpProxy, { upstream });
    return app.listen({ host: '127.0.0.1', port: 0 });
  },
  gateway: () => weirgate({ redis, gateway: { listen: 0, upstream } }),
  memory: () => weirgate({ check: { listen: 0 } }),
  Redis: () => weirgate({ redis, check: { listen: 0 } }),
};

process.once('disconnect', () => process.exit());
process.send(await contenders[name]());
