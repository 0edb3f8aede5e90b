// One contender of the features suite: `node features.js 'middleware|gateway memory|Redis FEATURE' REDIS_URL`.
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { rateLimit } from '../../dist/adapters/node.js';
import { memoryStore } from '../../dist/index.js';
import { redisStore } from '../../dist/redis.js';
import { parseConfig } from '../../dist/server/config/load.js';
import { startServer } from '../../dist/server/server.js';
import { bannedAddress, JWT_SECRET, KEYS, LIMIT, WINDOW_MS } from './workload.js';

const [name, url] = process.argv.slice(2);
const [way, where, feature] = name.split(' ');
const folder = mkdtempSync(join(tmpdir(), 'weirgate-features-'));

const byUser = { key: 'header:x-user', publicKey: true };
const api = { name: 'api', ...byUser, limit: `${LIMIT}/${WINDOW_MS}ms` };
const FEED_ENTRIES = 50_000;

function feedFile() {
  const file = join(folder, 'feed.txt');
  writeFileSync(file, Array.from({ length: FEED_ENTRIES }, (_, index) => bannedAddress(index)).join('\n'));
  return file;
}

/** In each, the header of `api` tells what was counted. */
const features = {
  plans: () => ({ rules: [{ ...api, limit: `1/${WINDOW_MS}ms`, plans: { pro: LIMIT } }] }),
  jwt: () => ({ jwt: { secret: JWT_SECRET }, rules: [{ ...api, key: 'jwt:sub' }] }),
  body: () => ({ rules: [{ ...api, key: 'body:user' }] }),
  llm: () => ({ rules: [api, { name: 'tokens', ...byUser, cost: 'llm', limit: `${1000 * LIMIT}/1h` }] }),
  distinct: () => ({ rules: [api, { name: 'paths', ...byUser, distinct: 'path', limit: '100/10m' }] }),
  overload: () => ({ rules: [api], overload: true }),
  feed: () => ({ rules: [api], feeds: [{ name: 'listed', file: feedFile() }] }),
};

const policy = features[feature]?.() ?? { rules: [api] };
const redis = where === 'Redis' ? { url, prefix: name.replaceAll(' ', '-'), timeout: '5s' } : undefined;
const stateFile = feature === 'stateFile' ? join(folder, 'state') : undefined;

function answer(request, response) {
  request.resume();
  response
    .writeHead(200, { 'content-type': 'application/json', 'content-length': 28 })
    .end('{"usage":{"total_tokens":7}}');
}

async function listen(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

async function prepare(engine, controls) {
  if (feature === 'plans')
    await Promise.all(Array.from({ length: KEYS }, (_, at) => controls.setPlan(`user-${at}`, 'pro')));
  if (feature === 'feed') while (engine.lists.entries.size < 0.8 * FEED_ENTRIES) await sleep(100);
}

const ways = {
  upstream: () => listen(answer),
  async middleware() {
    const store = redis ? redisStore(redis) : memoryStore({ stateFile });
    const limit = rateLimit({ ...policy, store });
    await prepare(store.engine, limit);
    return listen((request, response) => limit(request, response, () => answer(request, response)));
  },
  async gateway() {
    const gateway = { listen: 0, upstream: process.env.UPSTREAM };
    const server = await startServer(
      parseConfig(JSON.stringify({ ...policy, redis, stateFile, gateway, log: { level: 'warn' } })),
    );
    await prepare(server.policy.engine, server.policy.controls);
    return server.urls.gateway;
  },
};

process.once('exit', () => rmSync(folder, { recursive: true }));
for (const event of ['disconnect', 'SIGTERM']) process.once(event, () => process.exit());
process.send(await ways[way]());
