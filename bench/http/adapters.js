// One contender of the adapters suite: `node adapters.js 'FRAMEWORK [memory|Redis] [FEATURE]' REDIS_URL`.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { redisStore } from '../../dist/redis.js';
import { LIMIT, WINDOW_MS } from './workload.js';

const [name, url] = process.argv.slice(2);
const [framework, where, feature] = name.split(' ');

const byUser = { key: 'header:x-user', publicKey: true };
const api = { name: 'api', ...byUser, limit: `${LIMIT}/${WINDOW_MS}ms` };
const ROOMY = 100 * LIMIT;

/** In each, `api` stays the tightest limit, so that its header tells what was counted. */
const features = {
  credential: [{ ...api, publicKey: false }],
  plans: [
    { ...api, quota: () => LIMIT, ban: { after: 20, within: '1m', for: '10m' } },
    { name: 'month', ...byUser, limit: { rate: `${ROOMY}/month`, algorithm: 'calendar' } },
  ],
  refund: [api, { name: 'failures', ...byUser, limit: `${ROOMY}/1h`, countStatuses: [401] }],
  concurrency: [api, { name: 'database', key: 'global', limit: { algorithm: 'concurrency', max: ROOMY } }],
  shadow: [api, { name: 'trial', ...byUser, limit: '1/1m', mode: 'shadow' }],
};

const store = where === 'Redis' ? redisStore({ url, prefix: name }) : undefined;
// A degraded decision fails the round.
store?.on('down', () => process.exit(1));
const options = where && { store, rules: features[feature] ?? [api] };

async function limiter(adapter) {
  return options && (await import(`../../dist/adapters/${adapter}.js`)).rateLimit(options);
}

const listeners = {
  async node() {
    const limit = await limiter('node');
    const handle = (_, response) => response.end('ok');
    return limit ? (request, response) => limit(request, response, () => handle(request, response)) : handle;
  },
  async koa() {
    const [app, limit] = [new (await import('koa')).default(), await limiter('koa')];
    if (limit) app.use(limit);
    return app.use((context) => (context.body = 'ok')).callback();
  },
  async hono() {
    const [app, limit] = [new (await import('hono')).Hono(), await limiter('hono')];
    if (limit) app.use(limit);
    return (await import('@hono/node-server')).getRequestListener(app.get('*', (context) => context.text('ok')).fetch);
  },
  async fetch() {
    const limit = (await limiter('fetch')) ?? ((handler) => handler);
    return (await import('@hono/node-server')).getRequestListener(limit(() => new Response('ok')));
  },
  async nest() {
    const [{ Controller, Get, Module }, { NestFactory }] = [
      await import('@nestjs/common'),
      await import('@nestjs/core'),
    ];
    const { RateLimitModule } = await import('../../dist/adapters/nest.js');
    class Api {
      get() {
        return 'ok';
      }
    }
    class Root {}
    Get()(Api.prototype, 'get', Object.getOwnPropertyDescriptor(Api.prototype, 'get'));
    Controller('api')(Api);
    Module({ imports: options ? [RateLimitModule.forRoot(options)] : [], controllers: [Api] })(Root);
    return (await (await NestFactory.create(Root, { logger: false })).init()).getHttpAdapter().getInstance();
  },
};

const server = createServer(await listeners[framework]()).listen(0, '127.0.0.1');
await once(server, 'listening');
process.once('disconnect', () => process.exit());
process.send(`http://127.0.0.1:${server.address().port}`);
