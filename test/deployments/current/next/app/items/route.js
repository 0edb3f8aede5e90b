import { decisionOf, rateLimit } from 'weirgate/fetch';
import { redisStore } from 'weirgate/redis';

const store = (globalThis.limitStore ??= redisStore({ url: process.env.REDIS_URL, prefix: process.env.PREFIX }));
const limit = rateLimit({ store, name: 'items', limit: '2/1m', countStatuses: [200], trustedProxies: 'platform' });

export const GET = limit((request) => {
  const status = request.nextUrl.searchParams.has('missing') ? 404 : 200;
  return Response.json({ limit: decisionOf(request).limit }, { status });
});
