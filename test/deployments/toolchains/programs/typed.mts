import { rateLimit } from 'weirgate/node';
import { limiter, store } from './store.cjs';

export const middleware = rateLimit({ store, name: 'api', limit: '5/1m' });
console.log(String((await limiter.take('k')).limits.day.remaining));
await store.close();
