// One contender of the server suite: `node contender.js NAME REDIS_URL UPSTREAM_URL`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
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
  /** One worker, with connections to the upstream kept open. It counts each request, and its rate is never reached. */
  async nginx() {
    const probe = createServer().listen(0, '127.0.0.1');
    await once(probe, 'listening');
    const address = `127.0.0.1:${probe.address().port}`;
    probe.close();
    const folder = mkdtempSync(join(tmpdir(), 'weirgate-nginx-'));
    writeFileSync(
      join(folder, 'nginx.conf'),
      `daemon off; master_process off; pid nginx.pid; events {}
      http {
        access_log off; keepalive_requests 1000000000;
        limit_req_zone $http_x_user zone=api:10m rate=1000r/s;
        upstream app { server ${new URL(upstream).host}; keepalive 128; keepalive_requests 1000000000; }
        server {
          listen ${address};
          location / {
            limit_req zone=api burst=100000 nodelay;
            proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection '';
          }
        }
      }`,
    );
    const child = spawn('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], { stdio: 'inherit' });
    process.once('SIGTERM', () => process.exit());
    process.once('exit', () => child.kill('SIGKILL') && rmSync(folder, { recursive: true }));
    while (!(await fetch(`http://${address}`).catch(() => undefined))) await sleep(20);
    return `http://${address}`;
  },
  gateway: () => weirgate({ redis, gateway: { listen: 0, upstream } }),
  memory: () => weirgate({ check: { listen: 0 } }),
  Redis: () => weirgate({ redis, check: { listen: 0 } }),
};

process.once('disconnect', () => process.exit());
process.send(await contenders[name]());
