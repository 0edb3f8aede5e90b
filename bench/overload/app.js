// One instance of the service under test. Its settings are the first argument, as JSON. It prints its port.
import { setTimeout } from 'node:timers/promises';
import underPressure from '@fastify/under-pressure';
import Fastify from 'fastify';
import pg from 'pg';
import { Pool } from 'undici';
import { rateLimit } from '../../dist/adapters/fastify.js';
import { poolOf } from './pool.js';

const { guard, cap, backend } = JSON.parse(process.argv[2]);
const app = Fastify();

if (guard === 'weirgate') {
  const overload = { key: 'header:x-tenant', priority: { critical: { path: '/critical' } } };
  await app.register(rateLimit, { overload });
} else if (guard === 'fixed cap') {
  await app.register(rateLimit, { key: 'global', limit: { algorithm: 'concurrency', max: cap } });
} else if (guard === 'under-pressure') {
  await app.register(underPressure, { maxEventLoopDelay: 100, maxEventLoopUtilization: 0.98 });
}

/** Each gives a function that does a request's work, which takes `ms` where there is room. */
const backends = {
  pool: () => poolOf(backend.size),
  cpu: () => (ms) => {
    for (const until = performance.now() + ms; performance.now() < until;);
  },
  awaitThenCpu: () => (ms) => setTimeout(2).then(() => backends.cpu()(ms)),
  remote() {
    const connections = new Pool(backend.url, { headersTimeout: 0 });
    return async (ms) => (await connections.request({ method: 'GET', path: `/work?ms=${ms}` })).body.dump();
  },
  postgres() {
    const connections = new pg.Pool({ connectionString: backend.url, max: backend.size, idleTimeoutMillis: 0 });
    return (ms) => connections.query('SELECT count(*), pg_sleep($1) FROM pg_class', [ms / 1000]);
  },
};
const work = backends[backend.kind]();

app.get('/*', async ({ query }) => {
  await work(Number(query.ms));
  return 'ok';
});
await app.listen({ host: '127.0.0.1', port: 0, backlog: 4096 });
console.log(app.server.address().port);
