import { createLimiter } from 'weirgate';
import { rateLimit } from 'weirgate/express';
import { RateLimitModule } from 'weirgate/nest';
import { redisStore } from 'weirgate/redis';

// Each export needs a type that a declaration file can name.
export const store = redisStore({ url: process.env.REDIS_URL!, prefix: crypto.randomUUID(), timeout: '5s' });
export const limiter = createLimiter({ store, name: 'jobs', limits: { day: '5/day' } });
export const middleware = rateLimit({ limit: '5/1m', skip: (request) => request.rateLimit?.remaining === 0 });
export const limits = RateLimitModule.forRoot({ limit: '5/1m' });
// @ts-expect-error takeSync exists only in memory
export const missing: unknown = limiter.takeSync;
