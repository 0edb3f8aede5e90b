// Stores come from `require` and the adapter from `import`. Prints what a client and an operator then see.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { createLimiter, WeirgateError } from 'weirgate';
import { rateLimit } from 'weirgate/node';

const require = createRequire(import.meta.url);
const required = require('weirgate');

async function observe(store) {
  const outer = require('weirgate/node').rateLimit({ store, name: 'outer', limit: '100/1h' });
  const limit = rateLimit({
    store,
    name: 'api',
    limit: { algorithm: 'sliding-log', rate: '2/1h' },
    countStatuses: [200],
    ban: { after: 2, within: '1h', for: '2h' },
  });
  const server = createServer((request, response) =>
    outer(request, response, () =>
      limit(request, response, () =>
        response.writeHead(Number(request.url.slice(1))).end(`${request.rateLimit.limit}`),
      ),
    ),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const answers = [];
  for (const status of [404, 200, 200, 200, 200, 200]) {
    const response = await fetch(`http://127.0.0.1:${server.address().port}/${status}`);
    const body = await response.text();
    const hours = Math.round(response.headers.get('retry-after') / 3600);
    answers.push(hours > 0 ? `${response.status} for ${hours}h` : `${response.status} of ${body}`);
  }
  server.close().closeAllConnections();

  const monthly = { store, name: 'monthly', limit: { algorithm: 'calendar', rate: '10/month' } };
  const [one, other] = [createLimiter(monthly), required.createLimiter(monthly)];
  await (await one.take('k', { cost: 5 })).settle(3);
  const { remaining } = await other.take('k');
  await other.ban('k');
  const { reason } = await one.take('k');

  let conflict;
  try {
    createLimiter({ ...monthly, limit: '1/1s' });
  } catch (error) {
    conflict = error instanceof WeirgateError && error instanceof required.WeirgateError && error.code;
  }
  await store.close();
  return { answers, remaining, reason, conflict };
}

const redis = require('weirgate/redis').redisStore({ url: process.env.REDIS_URL, prefix: randomUUID(), timeout: '5s' });
const copies = new Set([WeirgateError, required.WeirgateError]).size;
console.log(JSON.stringify({ copies, memory: await observe(required.memoryStore()), redis: await observe(redis) }));
