// One process of a worker pool. It calls the third party as fast as its limiter lets it, until the answer is 410.
import { once } from 'node:events';
import { createLimiter } from '../../dist/index.js';
import { limitedFetch } from '../../dist/outbound.js';
import { redisStore } from '../../dist/redis.js';

const CALLERS = 10;

const [contender, redisUrl, url, limit] = process.argv.slice(2);
const store = redisStore({ url: redisUrl });
const limiter = createLimiter({ name: contender, store, limit });
const call = contender === 'wait' ? () => limiter.wait(url).then(() => fetch(url)) : limitedFetch(limiter);

async function work() {
  for (let status; status !== 410;) {
    const response = await call(url);
    await response.text();
    ({ status } = response);
  }
}

await store.ready();
process.send('ready');
await once(process, 'message');
await Promise.all(Array.from({ length: CALLERS }, work));
await store.close();
process.disconnect();
