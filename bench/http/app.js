// One contender of the HTTP suites: `node app.js NAME REDIS_URL`. Every limiter sends quota headers.
import { once } from 'node:events';
import fastifyRateLimit from '@fastify/rate-limit';
import express from 'express';
import { rateLimit as expressRateLimit } from 'express-rate-limit';
import Fastify from 'fastify';
import { Redis } from 'ioredis';
import { RedisStore } from 'rate-limit-redis';
import { createClient } from 'redis';
import * as forExpress from '../../dist/adapters/express.js';
import * as forFastify from '../../dist/adapters/fastify.js';
import { redisStore } from '../../dist/redis.js';
import { banMany, LIMIT, sizedPolicy, WINDOW_MS } from './workload.js';

const [name, url] = process.argv.slice(2);
const store = () => redisStore({ url, prefix: name.replaceAll(' ', '-') });
const byUser = { name: 'api', key: 'header:x-user', publicKey: true, limit: `${LIMIT}/${WINDOW_MS}ms` };
const keyGenerator = (request) => request.headers['x-user'];

/** A degraded decision fails the round. */
const statusOf = (request) => (request.rateLimit?.degraded ? 500 : 200);

async function onExpress(...limiters) {
  const app = express().get('/{*rest}', ...limiters, (request, response) => {
    response.status(statusOf(request)).send('ok');
  });
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

async function onFastify(plugin, options, prepare) {
  const app = Fastify();
  if (plugin) await app.register(plugin, options);
  await prepare?.(app);
  app.get('/*', (request, reply) => {
    reply.code(statusOf(request)).send('ok');
  });
  return app.listen({ host: '127.0.0.1', port: 0 });
}

async function expressPeer() {
  const client = await createClient({ url, commandOptions: { timeout: undefined } }).connect();
  const store = new RedisStore({ prefix: name, sendCommand: (...command) => client.sendCommand(command) });
  const headers = { standardHeaders: 'draft-7', legacyHeaders: false };
  return expressRateLimit({ store, keyGenerator, limit: LIMIT, windowMs: WINDOW_MS, validate: false, ...headers });
}

const contenders = {
  express: () => onExpress(),
  'express weirgate': () => onExpress(forExpress.rateLimit({ store: store(), ...byUser })),
  'express peer': async () => onExpress(await expressPeer()),
  fastify: () => onFastify(),
  'fastify weirgate': () => onFastify(forFastify.rateLimit, { store: store(), ...byUser }),
  'fastify peer': () => {
    const redis = new Redis(url, { enableAutoPipelining: true });
    return onFastify(fastifyRateLimit, { redis, keyGenerator, max: LIMIT, timeWindow: WINDOW_MS });
  },
  small: () => onFastify(forFastify.rateLimit, { store: store(), ...sizedPolicy('small') }),
  large: () =>
    onFastify(forFastify.rateLimit, { store: store(), ...sizedPolicy('large') }, (app) => banMany(app.rateLimit)),
};

process.once('disconnect', () => process.exit());
process.send(await contenders[name]());
